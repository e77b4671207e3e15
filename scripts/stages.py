"""Runs make targets as stages, records the commit on which each passed, and skips those later."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path

FAILURE_LINES = 40


@dataclass(frozen=True)
class Run:
    stage: str
    # None if the tree was not that of one commit from start to end.
    commit: str | None
    variables: str
    passed: bool
    seconds: int
    log: str


def git(*arguments: str) -> str | None:
    """What git prints, or None if it fails."""
    result = subprocess.run(["git", *arguments], capture_output=True, text=True, check=False)
    return result.stdout.strip() if result.returncode == 0 else None


def clean_commit() -> str | None:
    return git("rev-parse", "HEAD") if git("status", "--porcelain") == "" else None


class Records:
    """The runs on clean trees, one to a line and oldest first, beside the logs of all runs."""

    def __init__(self, folder: Path, variables: str) -> None:
        self.folder = folder
        self.file = folder / "runs.jsonl"
        self.variables = variables

    def earlier_pass(self, stage: str, since: str | None) -> Run | None:
        """The latest run that counts for this tree, if it passed."""
        lines = self.file.read_text().splitlines() if self.file.exists() else []
        runs = [Run(**json.loads(line)) for line in reversed(lines)]
        commit = clean_commit()
        for run in runs:
            if (run.stage, run.variables) != (stage, self.variables):
                continue
            if run.commit == commit or (since and contains(str(run.commit), since)):
                return run if run.passed else None
        return None

    def new_log(self, stage: str, commit: str | None) -> Path:
        folder = self.folder / (commit[:12] if commit else "uncommitted")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{stage}-{time.strftime('%Y%m%d-%H%M%S')}.log"

    def add(self, run: Run) -> None:
        if run.commit:
            with self.file.open("a") as file:
                file.write(json.dumps(asdict(run)) + "\n")


def contains(commit: str, ancestor: str) -> bool:
    return git("merge-base", "--is-ancestor", ancestor, commit) is not None


def run_stage(stage: str, records: Records, show_output: bool) -> Run:
    commit = clean_commit()
    log = records.new_log(stage, commit)
    print(f"{stage}: running, with its log in {log}", flush=True)
    start = time.monotonic()
    # A file, since a server that outlived its stage would keep a pipe open.
    with log.open("w") as output:
        status = subprocess.call(
            ["make", "--no-print-directory", stage],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    seconds = round(time.monotonic() - start)
    if clean_commit() != commit:
        commit = None
    run = Run(stage, commit, records.variables, status == 0, seconds, str(log))
    records.add(run)

    lines = log.read_text(errors="replace").splitlines(keepends=True)
    if show_output or not run.passed:
        sys.stdout.writelines(lines if show_output else lines[-FAILURE_LINES:])
    print(f"{stage}: {outcome(run)} in {duration(seconds)}", flush=True)
    return run


def outcome(run: Run) -> str:
    return "passed" if run.passed else "FAILED"


def duration(seconds: int) -> str:
    return f"{seconds // 60}:{seconds % 60:02}"


def print_table(results: list[tuple[str, Run]]) -> None:
    row = "{:<30} {:<14} {:>7}  {:<12}  {}".format
    print("\n" + row("Stage", "Result", "Time", "Commit", "Log"))
    for result, run in results:
        commit = (run.commit or "not recorded")[:12]
        print(row(run.stage, result, duration(run.seconds), commit, run.log))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="+")
    parser.add_argument("--records", type=Path, required=True, help="a folder for runs and logs")
    parser.add_argument("--only", default="", help="the stages to run, separated by spaces")
    parser.add_argument("--since", default="", help="count passes on commits that contain this")
    parser.add_argument("--show-output", action="store_true", help="print each stage's whole log")
    arguments = parser.parse_args()

    stages = arguments.only.split() or arguments.stages
    if unknown := [stage for stage in stages if stage not in arguments.stages]:
        sys.exit(f"No stage is named {unknown[0]}. The stages are: {' '.join(arguments.stages)}")
    since = None
    if arguments.since:
        since = git("rev-parse", "--verify", arguments.since + "^{commit}")
        if since is None:
            sys.exit(f"SINCE={arguments.since} names no commit")
    if clean_commit() is None:
        print("The tree has uncommitted changes, so no stage will be recorded.")

    records = Records(arguments.records, os.environ.get("DOVETAIL_STAGE_VARIABLES", ""))
    results = []
    try:
        for stage in stages:
            if earlier := records.earlier_pass(stage, since):
                results.append(("passed earlier", earlier))
            else:
                run = run_stage(stage, records, arguments.show_output)
                results.append((outcome(run), run))
    except KeyboardInterrupt:
        return 130
    finally:
        print_table(results)
    return 0 if all(run.passed for _, run in results) else 1


if __name__ == "__main__":
    sys.exit(main())
