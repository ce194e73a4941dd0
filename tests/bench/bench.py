"""Measures snipd beside the bare interpreters and bubblewrap, and prints Markdown tables.

Each rows_*.py in this folder has ROWS, a dict from a row's name to a function. That takes the
options and yields lines for the report, made by `figures` and `target` in report.py.
"""

import argparse
import fnmatch
import importlib
import os
import sys
from pathlib import Path

import report

# `headline` stands for these: what the project's README quotes, and the targets for speed.
HEADLINE = """
    latency/python latency/python-env latency/typescript latency/javascript latency/sql
    latency/pandas floor sustained/* humaneval monitor/*
""".split()


def load_rows():
    rows = {}
    for path in sorted(Path(__file__).parent.glob("rows_*.py")):
        rows.update(importlib.import_module(path.stem).ROWS)
    return rows


def parse_options(rows):
    parser = argparse.ArgumentParser(epilog="rows: headline " + " ".join(rows))
    parser.add_argument("rows", nargs="*", default=["*"], help="names or glob patterns")
    parser.add_argument("--samples", type=int, default=300, help="runs for a latency")
    parser.add_argument("--duration", type=float, default=10, help="seconds for a rate")
    parser.add_argument("--runs", type=int, default=2000, help="runs for the verdicts")
    parser.add_argument("--data", type=Path, help="HumanEval.jsonl.gz")
    options = parser.parse_args()
    if "headline" in options.rows:
        options.rows = [*HEADLINE, *(row for row in options.rows if row != "headline")]
    for pattern in options.rows:
        if not fnmatch.filter(rows, pattern):
            parser.error(f"no row matches {pattern!r}. The rows are: {' '.join(rows)}")
    if options.samples < 1 or options.runs < 1 or not options.duration > 0:
        parser.error("--samples, --runs and --duration must be above zero")
    if options.data and not options.data.is_file():
        parser.error(f"--data: {options.data} is not a file")
    if os.geteuid() != 0:
        parser.error("run this with sudo: it starts daemons of its own")
    return options


def main():
    rows = load_rows()
    options = parse_options(rows)
    lines = []
    try:
        for name, row in rows.items():
            if any(fnmatch.fnmatch(name, pattern) for pattern in options.rows):
                print(f"measuring {name}", file=sys.stderr)
                lines.extend(row(options))
    finally:
        print(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores")
        report.show(lines)


if __name__ == "__main__":
    main()
