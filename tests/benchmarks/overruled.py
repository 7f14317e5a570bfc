"""How many overruled facts Review finds, and how many of its findings are right.

    python -m tests.benchmarks.overruled [DATA...] [--mistakes]

DATA is a JSON file as tests/benchmarks/delivery.py takes it, whose projects have `superseded`: pairs
of an entry's id and the id of the later one that makes it wrong. Without it, invented.json is measured.
A folder is taken to hold one folder of real Markdown memory for each project. It has no labels, so
its findings are printed.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

from glmem.review.finding import Kind
from glmem.review.overruled import Overrulings
from glmem.review.queue import review
from glmem.safety.secrets import mask
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from tests.benchmarks.delivery import INVENTED, numbers, write_entries
from tests.support.stores import document


@contextmanager
def stored(entries):
    """A temporary project that holds these entries."""
    with tempfile.TemporaryDirectory() as folder:
        (place := Path(folder, "project")).mkdir()
        init_project(place)
        write_entries(place / ".pi-gl-mem", entries, True)
        with Memory(place, dirs=Dirs.under(Path(folder, "home"))) as memory:
            yield memory


def pairs_found(project):
    with stored(project["entries"]) as memory:
        findings = [finding for finding in review(memory) if finding.kind is Kind.OVERRULED]
    return {tuple(numbers([entry]).pop() for entry in finding.entries) for finding in findings}


def report_labelled(path, show_mistakes):
    totals = defaultdict(Counter)
    for project in json.loads(path.read_text(encoding="utf-8"))["projects"]:
        found, labelled = pairs_found(project), set(map(tuple, project["superseded"]))
        counts = {"right": len(found & labelled), "found": len(found), "labelled": len(labelled)}
        totals[project.get("half", "all")].update(counts)
        texts = {entry["id"]: entry["text"] for entry in project["entries"]}
        for old, new in sorted(found ^ labelled) if show_mistakes else ():
            print("false" if (old, new) in found else "missed", repr(texts[old]), repr(texts[new]))
    for half, total in totals.items():
        right, found, labelled = total["right"], total["found"], total["labelled"]
        print(
            f"{path.stem}, {half}: {right / labelled:.2f} of the pairs found ({right}/{labelled}), "
            f"{right / max(1, found):.2f} of the findings right ({right}/{found})"
        )


def report_real(folder):
    total = Counter()
    for project in sorted(filter(Path.is_dir, folder.iterdir())):
        entries = []
        for path in project.rglob("*.md"):
            kind = "daily/" if re.match(r"\d{4}-\d\d-\d\d", path.name) else "notes/"
            name = path.name if path.name == "MEMORY.md" else kind + path.name
            entries += document(path.read_text(encoding="utf-8", errors="replace"), name).entries
        overrulings = Overrulings(entries)
        pairs = [(old, new) for old in entries if (new := overrulings.of(old))]
        for pair in pairs:
            print(project.name, *(f"\n    {e.place} {mask(e.text)[:200]!r}" for e in pair))
        total.update(entries=len(entries), pairs=len(pairs))
    print(f"{folder.name}: {total['pairs']} of {total['entries']:,} entries are overruled")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="*", default=[INVENTED])
    parser.add_argument("--mistakes", action="store_true", help="Print what is missed or false.")
    options = parser.parse_args()
    for path in options.data:
        if path.is_dir():
            report_real(path)
        else:
            report_labelled(path, options.mistakes)


if __name__ == "__main__":
    main()
