"""The released jar, in a JVM whose temporary folder is really mounted in a hostile way."""

import subprocess

from support import QUICK_JVM, RELEASE, TOP, ReleaseTest

CLASS_PATH = f"{RELEASE}/dovetail-spark.jar:{TOP}/java/core/target/test-classes"
JAVA = ["java", *QUICK_JVM.split(), "-cp", CLASS_PATH]
IN_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
LOADED = b"ready\nloaded on amd64\n"


class LoaderTest(ReleaseTest):
    def start(self, mount_options: str, *properties: str) -> subprocess.CompletedProcess[bytes]:
        """The mount is in a namespace of its own, and ends with the JVM."""
        (self.folder / "tmp").mkdir(exist_ok=True)
        return self.attempt(
            *IN_OWN_MOUNTS,
            f'mount -t tmpfs -o {mount_options} tmpfs tmp && "$@" && ls -A tmp',
            *["sh", *JAVA, f"-Djava.io.tmpdir={self.folder}/tmp", *properties],
            *["io.dovetail.FirstUse", self.folder / "root"],
        )

    def check(self, mount_options: str, cause: str) -> None:
        errors = self.start(mount_options).stderr.decode()
        for words in [cause, f"{self.folder}/tmp", "dovetail.tmpdir", "dovetail.library"]:
            self.assertIn(words, errors)

        installed = self.unpack_c("x86_64") / "lib/libdovetail.so"
        for remedy in [f"-Ddovetail.tmpdir={self.folder}/other", f"-Ddovetail.library={installed}"]:
            done = self.start(mount_options, remedy)
            self.assertEqual(LOADED, done.stdout, done.stderr)

    def test_noexec(self) -> None:
        self.check("noexec", "probably mounted noexec")

    def test_an_installed_library_on_a_noexec_mount_is_copied(self) -> None:
        folder = self.unpack_c("x86_64") / "lib"
        output = self.output(
            *IN_OWN_MOUNTS,
            'mount --bind "$0" "$0" && mount -o remount,bind,noexec "$0" && "$@"',
            *[folder, *JAVA, f"-Ddovetail.library={folder}/libdovetail.so"],
            *["io.dovetail.FirstUse", self.folder / "root"],
        )
        self.assertEqual(LOADED, output)

    def test_read_only(self) -> None:
        self.check("ro", "Read-only file system")

    def test_full(self) -> None:
        self.check("size=1m", "No space left on device")

    def test_the_real_library_of_the_other_processor(self) -> None:
        installed = self.unpack_c("aarch64") / "lib/libdovetail.so"
        errors = self.start("rw", f"-Ddovetail.library={installed}").stderr
        self.assertIn(b"it was built for aarch64, and this JVM is amd64", errors)
