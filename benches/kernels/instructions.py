"""Counts each kernel's instructions with Callgrind, and compares them with the baseline.

Unlike a time, a count does not depend on what else the machine is doing. It does depend on the
compiler and the CPU's features, so each architecture has a baseline, which names its compiler.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

TOLERANCE = 0.03
FUNCTION = "kernel_instructions::counted_by_callgrind"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def measure(program: Path) -> dict[str, tuple[int, int]]:
    """Each case's instructions and bytes. Callgrind writes a numbered file after each."""
    with tempfile.TemporaryDirectory() as folder:
        cases = output_of(
            "valgrind",
            "--quiet",
            "--tool=callgrind",
            f"--toggle-collect={FUNCTION}",
            f"--dump-after={FUNCTION}",
            f"--callgrind-out-file={folder}/case",
            str(program),
        )
        counts = {}
        for number, line in enumerate(cases.splitlines(), start=1):
            name, size = line.split("\t")
            dump = Path(folder, f"case.{number}").read_text()
            total = re.search(r"^totals: ([1-9]\d*)", dump, re.MULTILINE)
            if total is None:
                sys.exit(f"Callgrind counted nothing for {name}")
            counts[name] = (int(total[1]), int(size))
        return counts


def compare(counts: dict[str, tuple[int, int]], baseline: dict[str, int]) -> list[str]:
    """Prints a table, and returns the problems."""
    problems = [f"{name} is only in the baseline" for name in baseline if name not in counts]
    print(f"{'case':<36} {'instructions':>13} {'a byte':>7} {'change':>8}")
    for name, (count, size) in counts.items():
        change = count / baseline.get(name, count) - 1
        print(f"{name:<36} {count:>13,} {count / size:>7.2f} {change:>+8.1%}")
        if name not in baseline:
            problems.append(f"{name} is not in the baseline")
        elif change > TOLERANCE:
            problems.append(f"{name} takes {change:.1%} more; the tolerance is {TOLERANCE:.0%}")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("baseline", type=Path)
    parser.add_argument("--renew", action="store_true", help="make these counts the baseline")
    arguments = parser.parse_args()
    renewal = "`make bench-instructions-baseline` records the present counts."
    if not arguments.renew and not arguments.baseline.is_file():
        sys.exit(f"{arguments.baseline} does not exist. {renewal}")

    compiler = output_of("rustc", "--version").strip()
    counts = measure(arguments.program)
    if arguments.renew:
        cases = {name: count for name, (count, _) in counts.items()}
        text = json.dumps({"compiler": compiler, "instructions": cases}, indent=2)
        arguments.baseline.write_text(text + "\n")
    baseline = json.loads(arguments.baseline.read_text())
    problems = compare(counts, baseline["instructions"])
    if baseline["compiler"] != compiler:
        print(f"The baseline is from {baseline['compiler']}, and this is {compiler}.")
    if problems:
        sys.exit("\n".join([*problems, f"If that is meant, {renewal}"]))


if __name__ == "__main__":
    main()
