"""The Makefile's lock and stages, in a scratch repository whose targets only leave notes."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
HANG_SECONDS = 300

TARGETS = """
test-rust test-c:
\t@echo $@ >> ../ran; echo output of $@; test ! -e ../break-$@
test-java:
\t@echo $@ >> ../ran; touch stray
hold:
\t@echo holding; read -r
outer:
\t@$(MAKE) test-rust
server:
\t@cat <&0 >/dev/null 2>&1 &
"""


class MakeTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.checkout = self.folder / "checkout"
        shutil.copytree(TOP / "scripts", self.checkout / "scripts")
        for name in ["Makefile", "Cargo.toml", ".gitignore"]:
            shutil.copy(TOP / name, self.checkout)
        (self.checkout / "mk").mkdir()
        (self.checkout / "mk/targets.mk").write_text(TARGETS)
        self.environment = {"PATH": os.environ["PATH"]}
        self.git("init")
        self.commit()

    def git(self, *arguments: str) -> None:
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
        subprocess.run(
            command, cwd=self.checkout, env=self.environment, check=True, capture_output=True
        )

    def commit(self) -> None:
        self.git("add", ".")
        self.git("commit", "--allow-empty", "--message=A change")

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        process = subprocess.Popen(
            ["timeout", str(HANG_SECONDS), "make", *arguments],
            cwd=self.checkout,
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.enterContext(process)
        self.addCleanup(process.stdin.close)
        return process

    def make(self, *arguments: str, status: int = 0) -> str:
        process = self.start(*arguments)
        output, _ = process.communicate()
        self.assertEqual(status, process.returncode, output)
        return output

    def ran(self) -> list[str]:
        """The targets that have run since the last call."""
        notes = self.folder / "ran"
        targets = notes.read_text().split() if notes.exists() else []
        notes.unlink(missing_ok=True)
        return targets

    def stages(self, *arguments: str, status: int = 0) -> list[str]:
        self.output = self.make("test-all", "STAGES=test-rust test-c", *arguments, status=status)
        return self.ran()

    def test_a_second_run_waits_and_says_so_but_a_question_does_not(self) -> None:
        first = self.start("hold")
        self.assertEqual("holding\n", first.stdout.readline())
        second = self.start("test-rust")
        self.assertIn("Waiting for another make", second.stdout.readline())
        self.assertIn("echo test-c", self.make("-n", "test-c"))
        self.assertIn("\nhold:", self.make("-pq", "test-c", status=1))
        self.assertEqual([], self.ran())
        first.communicate("\n")
        self.assertEqual(0, second.wait())
        self.assertEqual(["test-rust"], self.ran())

    def test_a_sub_make_shares_the_lock(self) -> None:
        self.make("outer")
        self.assertEqual(["test-rust"], self.ran())

    def test_a_server_that_outlives_its_run_does_not_keep_the_lock(self) -> None:
        self.assertEqual(0, self.start("server").wait())
        self.make("test-rust")
        self.assertEqual(["test-rust"], self.ran())

    def test_a_failure_stops_no_other_stage_and_only_it_runs_again(self) -> None:
        (self.folder / "break-test-rust").touch()
        self.assertEqual(["test-rust", "test-c"], self.stages(status=2))
        self.assertRegex(self.output, r"test-rust +FAILED .*\ntest-c +passed ")
        (self.folder / "break-test-rust").unlink()
        self.assertEqual(["test-rust"], self.stages())
        self.assertEqual([], self.stages())
        self.assertEqual("output of test-c\n", Path(self.output.split()[-1]).read_text())

    def test_a_pass_counts_only_for_its_commit_profile_and_variables(self) -> None:
        self.stages("QUERIES=q1 q2")
        self.assertEqual([], self.stages("QUERIES=q1 q2"))
        self.assertEqual(["test-rust", "test-c"], self.stages())
        self.assertEqual(["test-rust", "test-c"], self.stages("PROFILE=dev"))
        self.commit()
        self.assertEqual(["test-rust", "test-c"], self.stages())

    def test_since_counts_later_commits_until_the_stage_fails(self) -> None:
        self.stages()
        self.commit()
        self.assertEqual([], self.stages("SINCE=HEAD~1"))
        (self.folder / "break-test-c").touch()
        self.assertEqual(["test-rust", "test-c"], self.stages("SINCE=HEAD", status=2))
        self.assertEqual(["test-c"], self.stages("SINCE=HEAD~1", status=2))

    def test_a_dirty_tree_neither_makes_a_record_nor_uses_one(self) -> None:
        self.make("test-all", "STAGES=test-rust")
        self.ran()
        (self.checkout / "stray").touch()
        self.assertEqual(["test-rust", "test-c"], self.stages())
        (self.checkout / "stray").unlink()
        self.assertEqual(["test-c"], self.stages())

    def test_a_tree_that_changes_during_a_stage_is_not_recorded(self) -> None:
        self.assertIn("not recorded", self.make("test-all", "STAGES=test-java"))
        (self.checkout / "stray").unlink()
        self.make("test-all", "STAGES=test-java")
        self.assertEqual(["test-java", "test-java"], self.ran())

    def test_an_unknown_stage_or_commit_is_named(self) -> None:
        self.assertIn("named test-rest", self.make("test-all", "STAGES=test-rest", status=2))
        self.assertIn("SINCE=absent names no commit", self.make("bench", "SINCE=absent", status=2))

    def test_the_order_check_finds_a_variable_of_another_file(self) -> None:
        (self.checkout / "mk/a.mk").write_text("NEEDS := hold\nnative: ;\n")
        check = ["scripts/check-make-order", "mk/a.mk", "mk/b.mk"]
        for rule, status in [("other: hold\n", 0), ("other: $(NEEDS)\n", 1)]:
            (self.checkout / "mk/b.mk").write_text(rule)
            result = subprocess.run(check, cwd=self.checkout, capture_output=True, check=False)
            self.assertEqual(status, result.returncode, result)
