"""What the tests of dist/release share. `make test-release` sets the variables."""

import os
import signal
import subprocess
import tempfile
import unittest
from contextlib import suppress
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
RELEASE = TOP / "dist/release"
TOOLS = Path(os.environ["DOVETAIL_TOOLS"])
VERSION = os.environ["DOVETAIL_VERSION"]
ARCHITECTURES = ["x86_64", "aarch64"]
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
HANG_SECONDS = 3600

Word = str | Path


class ReleaseTest(unittest.TestCase):
    """Each test works in an empty folder outside the checkout."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def attempt(
        self, *command: Word, stdin: bytes = b"", cwd: Path | None = None, **variables: Word
    ) -> subprocess.CompletedProcess[bytes]:
        with subprocess.Popen(
            command,
            cwd=cwd or self.folder,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(stdin, HANG_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return subprocess.CompletedProcess(command, process.returncode, output, errors)

    def output(
        self, *command: Word, stdin: bytes = b"", cwd: Path | None = None, **variables: Word
    ) -> bytes:
        done = self.attempt(*command, stdin=stdin, cwd=cwd, **variables)
        self.assertEqual(0, done.returncode, done.stderr.decode(errors="replace")[-8000:])
        return done.stdout

    def unpack(self, name: str) -> Path:
        """Returns the archive's one folder, which is put where it was not built to be."""
        into = Path(tempfile.mkdtemp(dir=self.folder))
        self.output("tar", "--extract", "--file", RELEASE / name, "--directory", into)
        (top,) = into.iterdir()
        return top

    def unpack_c(self, architecture: str) -> Path:
        return self.unpack(f"dovetail-{VERSION}-linux-{architecture}.tar.gz")
