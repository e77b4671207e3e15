"""The settings that turn Dovetail on in PySpark."""

from __future__ import annotations

import os
import re
from importlib import import_module, util
from pathlib import Path

from dovetail._settings import Setting, as_text


def spark_jar() -> str:
    """The path of the Spark plugin's jar, which this package brings."""
    return str(Path(__file__).with_name("dovetail-spark.jar"))


def spark_conf(root: Setting, **settings: Setting) -> dict[str, str]:
    """Spark settings that put the shuffle in `root`, for `SparkSession.builder.config(map=...)`.

    The keywords are Dovetail's own settings, in which an underscore stands for a dot or a dash.
    They are checked when Spark starts.
    """
    conf = {"spark.shuffle.manager": "io.dovetail.spark.DovetailShuffleManager"}
    for name, value in as_text({"root": root, **settings}).items():
        conf[f"spark.shuffle.dovetail.{name.replace('_', '-')}"] = value
    # Under spark-submit the JVM runs already, and these would only replace the job's own `--jars`.
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        conf.update(_after_defaults("spark.jars", ",", spark_jar()))
        if _is_spark_3():
            # Its executors make the shuffle manager before they fetch jars. YARN puts the jar in
            # their working folder, and other clusters need this package at the same path.
            paths = f"{spark_jar()}:{Path(spark_jar()).name}"
            conf.update(_after_defaults("spark.executor.extraClassPath", ":", paths))
    return conf


def _is_spark_3() -> bool:
    has_spark = util.find_spec("pyspark") is not None
    return has_spark and import_module("pyspark").__version__.startswith("3.")


def _after_defaults(name: str, separator: str, value: str) -> dict[str, str]:
    """A setting of the builder replaces that of `spark-defaults.conf`, so this keeps both."""
    home = os.environ.get("SPARK_HOME")
    folder = os.environ.get("SPARK_CONF_DIR") or (home and os.path.join(home, "conf"))
    file = Path(folder, "spark-defaults.conf") if folder else None
    text = re.sub(r"\\\n[ \t]*", "", file.read_text("utf-8")) if file and file.is_file() else ""
    defaults = re.findall(rf"^[ \t]*{re.escape(name)}[ \t=:]+(\S.*?)\s*$", text, re.MULTILINE)
    return {name: separator.join([*defaults[-1:], value])}
