"""How many of the entries that nearly any task needs are in the snapshot.

    python -m tests.benchmarks.foundations DATA... [--budgets N...]

DATA is a JSON file as tests/benchmarks/overruled.py takes it, whose projects also have `foundations`:
the ids of the entries that nearly any task needs, and that no prompt would call up.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from glmem.context.snapshot import build_context
from tests.benchmarks.delivery import numbers
from tests.benchmarks.overruled import stored

BUDGETS = (1500, 4000)


def measure(project, has_types, totals):
    entries = [entry if has_types else entry | {"type": None} for entry in project["entries"]]
    foundations = set(project.get("foundations", ()))
    with stored(entries) as memory:
        for budget, total in totals.items():
            told = numbers(build_context(memory, env={}, at_most=budget).entries)
            alone = sum(old in told and new not in told for old, new in project["superseded"])
            total.update(told=len(foundations & told), all=len(foundations), alone=alone)
            total.update(pairs=len(project["superseded"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--budgets", type=int, nargs="+", default=BUDGETS, metavar="N")
    options = parser.parse_args()
    print("| Set | Budget | Foundations told | Overruled facts told alone |\n|---|---|---|---|")
    for path in options.data:
        for has_types in (True, False):
            totals = {budget: Counter() for budget in options.budgets}
            for project in json.loads(path.read_text(encoding="utf-8"))["projects"]:
                measure(project, has_types, totals)
            name = path.stem if has_types else f"{path.stem}, without types"
            for budget, n in totals.items():
                share = f"{n['told'] / n['all']:.2f} ({n['told']}/{n['all']})" if n["all"] else ""
                print(f"| {name} | {budget:,} | {share} | {n['alone']} of {n['pairs']} |")


if __name__ == "__main__":
    main()
