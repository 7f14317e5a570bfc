"""Precision and recall of each finder: python -m tests.benchmarks.review_quality [--mistakes]."""

import sys
import tempfile
from pathlib import Path

from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from tests.review import neglected
from tests.review.labelled import HELD_OUT, KINDS, TUNING, score


def report(path, show_mistakes):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        init_project(project)
        with Memory(project, dirs=Dirs.under(Path(folder, "home"))) as memory:
            result = score(path, memory)
    print(f"{path.name}: {result.negatives} cases with nothing to find")
    for kind in KINDS:
        print(
            f"  {kind:<10} {result.right[kind] + result.missed[kind]:>3} cases"
            f"  precision {result.precision(kind):.2f}  recall {result.recall(kind):.2f}"
        )
    for mistake in result.mistakes if show_mistakes else ():
        print("   ", mistake)


def report_stores(show_mistakes):
    with tempfile.TemporaryDirectory() as folder:
        counts, mistakes = neglected.score(Path(folder))
    print("neglected_stores.txt")
    for kind in KINDS:
        count = counts[kind]
        print(
            f"  {kind:<10} {count['planted']:>3} cases"
            f"  precision {count['right'] / max(1, count['reported']):.2f}"
            f"  recall {count['found'] / count['planted']:.2f}"
        )
    for mistake in mistakes if show_mistakes else ():
        print("   ", mistake)


if __name__ == "__main__":
    for cases in (TUNING, HELD_OUT):
        report(cases, "--mistakes" in sys.argv)
    report_stores("--mistakes" in sys.argv)
