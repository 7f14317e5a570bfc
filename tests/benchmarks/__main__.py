"""Every speed figure, as a Markdown table: python -m tests.benchmarks [--sizes N...] [--only TOPIC...]"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from tests.benchmarks.harness import make_site

TOPICS = [
    "ui_speed",
    "pi_start",
    "hook_speed",
    "command_speed",
    "long_conversation",
    "search_speed",
    "tool_calls",
    "append",
    "history_speed",
    "git_checks",
    "review_speed",
    "growth",
]


def cell(figure):
    if figure is None:
        return ""
    value = f"{figure.value:,.{int(figure.value < 20) + int(figure.value < 2)}f} {figure.unit}"
    measured = figure.value / figure.baseline if figure.baseline else figure.value
    text = f"{measured:.2f}× ({value})" if figure.baseline else value
    return f"**{text}**" if figure.target and measured > figure.target else text


def target(figure):
    unit = "×" if figure.baseline else f" {figure.unit}"
    return f"{figure.target:g}{unit}" if figure.target else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--one-file", action="store_true", help="put all entries in MEMORY.md")
    parser.add_argument("--only", nargs="+", choices=TOPICS, default=TOPICS, metavar="TOPIC")
    arguments = parser.parse_args()
    sizes = sorted(arguments.sizes)
    columns = {f"{size:,}": (size, arguments.one_file) for size in sizes}
    table = {}
    for topic in arguments.only:
        for column, shape in columns.items():
            print(f"{topic}: {column}", end="", file=sys.stderr, flush=True)
            start = time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                figures = import_module(f"tests.benchmarks.{topic}").measure(
                    make_site(Path(folder), *shape)
                )
            print(f" took {time.monotonic() - start:.0f} s", file=sys.stderr)
            for figure in figures:
                row = table.setdefault(figure.name, {})
                smallest = next(iter(row.values()), figure)
                row[column] = (
                    replace(figure, baseline=smallest.value) if figure.against_smallest else figure
                )
    print(f"| What | {' | '.join(columns)} | Target |\n|{'---|' * (len(columns) + 2)}")
    for name, row in table.items():
        cells = [name, *(cell(row.get(column)) for column in columns), target([*row.values()][-1])]
        print(f"| {' | '.join(cells)} |")


main()
