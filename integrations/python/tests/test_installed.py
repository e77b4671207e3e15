"""What the package brings besides its API: the jar, the command and the types."""

import os
import re
import subprocess
import sys
from pathlib import Path

import dovetail
import pytest

TOP = Path(__file__).parents[3]


def run(folder, *command, **variables):
    environment = {
        **{name: value for name, value in os.environ.items() if name != "SPARK_HOME"},
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
        **variables,
    }
    return subprocess.check_output(command, cwd=folder, env=environment, text=True, timeout=600)


def test_the_command_is_installed(tmp_path):
    assert dovetail.__version__ in run(tmp_path, Path(sys.executable).with_name("dovetail"), "-V")


def test_the_stubs_match_the_module(tmp_path):
    run(tmp_path, sys.executable, "-m", "mypy.stubtest", "--ignore-missing-stub", "dovetail")


def test_spark_conf_keeps_the_jars_of_spark_defaults(tmp_path, monkeypatch):
    (tmp_path / "spark-defaults.conf").write_text(
        "spark.jars.ivy /x\nspark.jars a.jar,\\\n  b.jar\r\n"
    )
    monkeypatch.setenv("SPARK_CONF_DIR", str(tmp_path))
    conf = dovetail.spark_conf(tmp_path, check_on_start=False, **{"cache.size": 0})
    assert conf["spark.jars"] == f"a.jar,b.jar,{dovetail.spark_jar()}"
    assert conf["spark.shuffle.dovetail.check-on-start"] == "false"
    assert conf["spark.shuffle.dovetail.cache.size"] == "0"
    assert Path(dovetail.spark_jar()).is_file()


@pytest.mark.long
@pytest.mark.parametrize("master", ["local[2]", "local-cluster[1,1,1024]"])
def test_the_readmes_first_example_runs(tmp_path, master):
    example = re.findall(r"```python\n(.*?)```", (TOP / "README.md").read_text(), re.DOTALL)[0]
    example = example.replace('"/tmp/shuffle"', f'"{tmp_path}/root", inline_size=0')
    example += "import glob; print(len(glob.glob('root/*/*/*/*-*-*')) > 0)"
    arguments = f"--master {master} --conf spark.ui.enabled=false pyspark-shell"
    printed = run(
        tmp_path,
        sys.executable,
        "-c",
        example,
        PYSPARK_SUBMIT_ARGS=arguments,
        SPARK_SCALA_VERSION="2.13",
    )
    assert printed.split() == ["1000000", "True"]


@pytest.mark.long
def test_the_dask_example_survives_its_kills(tmp_path):
    printed = run(
        tmp_path, sys.executable, TOP / "examples/python/dask_shuffle.py", tmp_path / "root"
    )
    assert printed.count("killed the worker") == 2
    shuffled, memory = map(int, re.search(r"right: (\d+) MiB .* (\d+) MiB", printed).groups())
    assert shuffled > 2 * memory
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
