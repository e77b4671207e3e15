"""The C archives, as a user builds against them, and on the real glibc 2.17 of each processor."""

import json
import shutil
from pathlib import Path

from support import ARCHITECTURES, TOOLS, TOP, ReleaseTest, Word

EXAMPLE_ANSWER = b"100000 numbers add up to 4999950000\n"
GOLDEN_KEY = "000102030405060708090a0b0c0d0e0f"
# The arguments of golden.c for each.
GOLDEN_SHUFFLES = {
    "arrow": ["1", "0"],
    "columns": ["1", "0"],
    "encrypted": ["2", "7", "encryption.key", GOLDEN_KEY],
    "letters": ["1", "7"],
    "lz4-planes": ["2", "7"],
    "plain": ["2", "7"],
    "runs": ["2", "7"],
    "zstd-rows": ["2", "7"],
}


class NativeTest(ReleaseTest):
    def flags(self, prefix: Path, *options: str) -> list[str]:
        command = ["pkg-config", *options, "--cflags", "--libs", "dovetail"]
        return self.output(*command, PKG_CONFIG_PATH=prefix / "lib/pkgconfig").decode().split()

    def on_old_glibc(self, architecture: str, prefix: Path) -> list[Word]:
        """The words that start a program with none of this machine's libraries."""
        sysroot = TOOLS / f"cross/{architecture}-conda-linux-gnu/sysroot/lib64"
        (libgcc,) = TOOLS.glob(f"cross/lib/gcc/{architecture}-*/*/libgcc_s.so.1")
        emulator = ["qemu-aarch64"] if architecture == "aarch64" else []
        path = f"{prefix}/lib:{sysroot}:{libgcc.parent}"
        return [*emulator, sysroot / "ld-2.17.so", "--inhibit-cache", "--library-path", path]

    def build(self, architecture: str, source: str) -> list[Word]:
        prefix = self.unpack_c(architecture)
        compiler = TOOLS / f"cross/bin/{architecture}-conda-linux-gnu-gcc"
        # Run by hand, glibc 2.17's loader leaves `stdout` null in a position-independent program.
        self.output(
            compiler, "-no-pie", TOP / source, *self.flags(prefix), "-o", prefix / "program"
        )
        return [*self.on_old_glibc(architecture, prefix), prefix / "program"]

    def test_this_machines_compiler_links_both_libraries_with_pkg_config(self) -> None:
        prefix = self.unpack_c("x86_64")
        source, root = prefix / "examples/shuffle.c", f"root={self.folder}/root"
        self.output("cc", source, *self.flags(prefix), "-o", "shared")
        answer = self.output("./shared", root, LD_LIBRARY_PATH=prefix / "lib")
        self.assertEqual(EXAMPLE_ANSWER, answer)

        flags = self.flags(prefix, "--static")
        flags[flags.index("-ldovetail")] = "-l:libdovetail.a"
        self.output("cc", source, *flags, "-o", "static")
        shutil.rmtree(prefix)
        self.assertEqual(EXAMPLE_ANSWER, self.output("./static", root))

    def test_the_example_runs_on_a_folder_and_on_s3(self) -> None:
        for architecture in ARCHITECTURES:
            with self.subTest(architecture):
                example = self.build(architecture, "examples/c/shuffle.c")
                self.output("tests/c/example", *example, cwd=TOP)

    def test_the_command_runs_and_verifies_the_golden_packs(self) -> None:
        for architecture in ARCHITECTURES:
            with self.subTest(architecture):
                prefix = self.unpack_c(architecture)
                start = self.on_old_glibc(architecture, prefix)
                self.output(*start, prefix / "bin/dovetail", "check", self.folder)
                packs = TOP / "tests/golden/v1/packs/root"
                report = self.output(*start, prefix / "bin/dovetail", "verify", packs, "--json")
                self.assertGreater(json.loads(report)["blocks"], 0)

    def test_each_processor_reads_what_the_other_wrote(self) -> None:
        x86, arm = (self.build(each, "tests/interop/peer.c") for each in ARCHITECTURES)
        for name, writer, reader in [("to Arm", x86, arm), ("from Arm", arm, x86)]:
            with self.subTest(name):
                plan = self.output(*writer, "write", self.folder / name)
                self.output(*reader, "read", self.folder / name, stdin=plan)

    def test_both_processors_read_the_same_records_from_the_golden_files(self) -> None:
        programs = [self.build(each, "tests/release/golden.c") for each in ARCHITECTURES]
        for name, arguments in GOLDEN_SHUFFLES.items():
            with self.subTest(name):
                golden = TOP / "tests/golden/v1" / name
                descriptor = (golden / "shuffle").read_bytes()
                x86, arm = (
                    self.output(*program, *arguments, "root", golden / "root", stdin=descriptor)
                    for program in programs
                )
                self.assertTrue(x86, "it has no records")
                self.assertTrue(x86 == arm)

    def test_the_symbol_check_refuses_a_newer_glibc(self) -> None:
        library = self.unpack_c("x86_64") / "lib/libdovetail.so"
        self.output(TOP / "scripts/check-symbols", "2.17", library)
        refusal = self.attempt(TOP / "scripts/check-symbols", "2.12", library)
        self.assertEqual(1, refusal.returncode)
        self.assertIn(b"may need only GLIBC_2.12", refusal.stderr)
