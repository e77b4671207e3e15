"""`cargo install`, outside the checkout."""

from support import TOP, VERSION, ReleaseTest, Word

# Unoptimised, and in a folder that is kept, so that the dependencies are built only once.
QUICKLY = ["--debug", "--target-dir", str(TOP / "target/install")]


class CrateTest(ReleaseTest):
    def install_and_use(self, *source: Word) -> None:
        self.output("cargo", "install", "--locked", *QUICKLY, "--root", self.folder, *source)
        command = self.folder / "bin/dovetail"
        self.assertEqual(f"dovetail {VERSION}\n", self.output(command, "--version").decode())
        root = self.folder / "root"
        root.mkdir()
        self.output(command, "check", root)

    def test_from_the_package_which_stays_as_it_was(self) -> None:
        package = self.unpack(f"dovetail-{VERSION}.crate")
        before = {path: path.stat().st_mtime_ns for path in package.rglob("*")}
        self.install_and_use("--path", package)
        self.assertEqual(before, {path: path.stat().st_mtime_ns for path in package.rglob("*")})

    def test_from_a_git_url(self) -> None:
        self.output("git", "clone", "--quiet", "--bare", TOP, "clone.git")
        self.install_and_use("--git", (self.folder / "clone.git").as_uri(), "dovetail")
