"""Prints the Spark benchmark's results as Markdown tables, and can draw them as a chart."""

import argparse
from pathlib import Path

import chart
import results
import tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that the benchmark wrote")
    parser.add_argument("--last-run", action="store_true", help="leave out earlier runs")
    parser.add_argument("--chart", type=Path, help="where to write the newest Spark's chart")
    arguments = parser.parse_args()
    if not arguments.results.is_file():
        parser.error(f"{arguments.results} does not exist: run `make bench-spark` first")

    versions = results.by_version(results.load(arguments.results, arguments.last_run))
    for version, jobs in versions.items():
        print(f"\n### Spark {version}", *tables.markdown(jobs), sep="\n\n")
    if arguments.chart and versions:
        try:
            arguments.chart.write_text(chart.svg(*next(iter(versions.items()))), encoding="utf-8")
        except ValueError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
