"""What each released file holds."""

from zipfile import ZipFile

from support import ARCHITECTURES, RELEASE, TOP, VERSION, ReleaseTest

LEGAL_FILES = ["LICENSE", "THIRD-PARTY.txt"]
TRINO_ARCHIVE = f"dovetail-trino-{VERSION}.tar.gz"
A_CLASS = {
    "core": "io/dovetail/Client",
    "spark": "io/dovetail/spark/DovetailShuffleManager",
    "trino": "io/dovetail/trino/DovetailPlugin",
}


def maven_jar(module: str, suffix: str = "") -> ZipFile:
    name = f"dovetail-{module}"
    return ZipFile(RELEASE / f"maven/io/dovetail/{name}/{VERSION}/{name}-{VERSION}{suffix}.jar")


class ContentsTest(ReleaseTest):
    def test_archives_and_jars_carry_the_licences(self) -> None:
        folders = [self.unpack(TRINO_ARCHIVE), self.unpack(f"dovetail-{VERSION}.crate")]
        folders += map(self.unpack_c, ARCHITECTURES)
        for name in LEGAL_FILES:
            text = (TOP / name).read_bytes()
            for folder in folders:
                self.assertTrue(text == (folder / name).read_bytes(), folder)
            for module in A_CLASS:
                with maven_jar(module) as jar:
                    self.assertTrue(text == jar.read(f"META-INF/{name}"), module)

    def test_the_plugins_carry_the_libraries_of_both_c_archives(self) -> None:
        trino_core = self.unpack(TRINO_ARCHIVE) / f"dovetail-core-{VERSION}.jar"
        for architecture, platform in [("x86_64", "amd64"), ("aarch64", "aarch64")]:
            library = (self.unpack_c(architecture) / "lib/libdovetail.so").read_bytes()
            for path in [RELEASE / "dovetail-spark.jar", trino_core]:
                with ZipFile(path) as jar:
                    carried = jar.read(f"io/dovetail/linux-{platform}/libdovetail.so")
                self.assertTrue(library == carried, path)

    def test_the_trino_archive_is_a_plugin_folder(self) -> None:
        plugin = self.unpack(TRINO_ARCHIVE)
        jars = [f"dovetail-{module}-{VERSION}.jar" for module in ["core", "trino"]]
        self.assertEqual("dovetail", plugin.name)
        self.assertCountEqual(jars + LEGAL_FILES, [path.name for path in plugin.iterdir()])
        with ZipFile(plugin / jars[1]) as jar:
            self.assertIn(b"DovetailPlugin", jar.read("META-INF/services/io.trino.spi.Plugin"))

    def test_each_module_has_sources_and_javadoc(self) -> None:
        for module, name in A_CLASS.items():
            with maven_jar(module, "-sources") as sources, maven_jar(module, "-javadoc") as pages:
                self.assertIn(f"{name}.java", sources.namelist())
                self.assertEqual([], [each for each in sources.namelist() if each.endswith(".so")])
                self.assertIn(f"{name}.html", pages.namelist())

    def test_the_checksums_hold(self) -> None:
        self.output("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=RELEASE)
