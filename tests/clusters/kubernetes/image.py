"""Puts container images together from this machine's files, laid out like Spark's own."""

import hashlib
import json
import platform
import re
import shutil
import tarfile
from pathlib import Path

import shuffle_job
from network import run

SPARK_IMAGE = "dovetail.test/spark:local"
PAUSE_IMAGE = "dovetail.test/pause:local"
JOB_JAR = "/opt/jobs/shuffle-job.jar"
SPARK_USER = 185

# What Spark's scripts and Hadoop run.
PROGRAMS = [
    "bash",
    "chmod",
    "dirname",
    "env",
    "grep",
    "head",
    "id",
    "ls",
    "ps",
    "rm",
    "setsid",
    "sleep",
    "tail",
    "uname",
]


def write_archive(folder, spark_home, tini):
    """Writes both images into one file for `ctr images import`, and returns its path."""
    folder.mkdir()
    java_home = Path(shutil.which("java")).resolve().parents[1]
    system = system_files(java_home) | {"/usr/bin/tini": tini}
    passwd = folder / "passwd"
    passwd.write_text(f"spark:x:{SPARK_USER}:{SPARK_USER}::/opt/spark:/bin/false\n")
    spark = {
        "/etc/passwd": passwd,
        "/opt/entrypoint": Path(__file__).with_name("entrypoint"),
        "/opt/spark/jars/dovetail-spark.jar": shuffle_job.TOP / "dist/dovetail-spark.jar",
        JOB_JAR: shuffle_job.JAR,
        **tree("/opt/spark/bin", spark_home / "bin"),
        **tree("/opt/spark/jars", spark_home / "jars"),
    }
    for part in ["bin", "conf", "lib"]:
        spark |= tree(f"/opt/java/{part}", java_home / part)
    layers = [write_layer(folder / "system.tar", system), write_layer(folder / "spark.tar", spark)]
    manifest = [
        describe(folder / "pause.json", PAUSE_IMAGE, layers[:1], Entrypoint=["sleep", "infinity"]),
        describe(
            folder / "spark.json",
            SPARK_IMAGE,
            layers,
            Entrypoint=["/opt/entrypoint"],
            WorkingDir="/opt/spark/work-dir",
        ),
    ]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    archive = folder / "images.tar"
    run("tar", "--create", "--remove-files", "--file", archive, *names_in(folder), cwd=folder)
    return archive


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def tree(target, source):
    return {f"{target}/{it.relative_to(source)}": it for it in source.rglob("*") if it.is_file()}


def system_files(java_home):
    """The programs, and the shared libraries that they, the JVM and the jars' libraries load."""
    programs = {f"/usr/bin/{name}": Path(shutil.which(name)) for name in PROGRAMS}
    jvm = [java_home / "lib" / name for name in ["server/libjvm.so", "libzip.so"]]
    needed = {Path(it) for it in re.findall(r"(/\S+) \(0x", run("ldd", *programs.values(), *jvm))}
    libc = next(path for path in needed if path.name == "libc.so.6")
    needed |= {libc.with_name(name) for name in ["libdl.so.2", "libpthread.so.0", "librt.so.1"]}
    libraries = {str(path): path for path in needed if java_home not in path.parents}
    return programs | libraries | {"/bin/bash": programs["/usr/bin/bash"]}


def write_layer(path, files):
    def readable_by_all(entry):
        entry.mode, entry.uid, entry.gid = 0o755, 0, 0
        return entry

    with tarfile.open(path, "w", dereference=True, copybufsize=1 << 20) as layer:
        for target, source in files.items():
            layer.add(source, target, filter=readable_by_all)
    with open(path, "rb") as layer:
        return path.name, "sha256:" + hashlib.file_digest(layer, "sha256").hexdigest()


def describe(path, name, layers, **settings):
    """Writes an image's configuration, and returns its entry in the manifest."""
    variables = ["PATH=/usr/bin", "JAVA_HOME=/opt/java", "SPARK_HOME=/opt/spark"]
    configuration = {
        "os": "linux",
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "config": {"User": str(SPARK_USER), "Env": variables, **settings},
        "rootfs": {"type": "layers", "diff_ids": [digest for _, digest in layers]},
    }
    path.write_text(json.dumps(configuration))
    return {"Config": path.name, "RepoTags": [name], "Layers": [file for file, _ in layers]}
