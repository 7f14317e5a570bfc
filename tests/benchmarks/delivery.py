"""How often automatic recall delivers the entry that a prompt needs, and is quiet when none is.

    python -m tests.benchmarks.delivery [DATA...] [--semantic] [--among N]

DATA is a JSON file, or a folder that has prompts.json, curl-followups.json or locomo-half.json.
Without it, invented.json beside this module is measured.
A file has `projects`, each with `entries` (`id`, `time`, `file`, `type`, `text`, `cues`) and
`prompts` (`text`, `files`, `needs`, `fine`, and optionally the agent's `say` and `calls`, whose
commands are only text). docs/quality.md gives the method and credits the data.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from itertools import takewhile
from pathlib import Path

from glmem.context.auto_recall import preview
from glmem.context.snapshot import build_context
from glmem.search.embeddings import download_model
from glmem.search.recall import Recall
from glmem.search.work import FinishedCall, work_of
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from tests.benchmarks import locomo
from tests.support.make_store import make_store

BUDGET = 1500
FILES = ("prompts.json", "curl-followups.json", "locomo-half.json")
INVENTED = Path(__file__).with_name("invented.json")
HALVES = ("tuning", "held out")
"""The prompts at even places were read and tuned on, and those at odd places were not.

A project with `half` belongs to that one whole.
"""
COLUMNS = {
    "Delivered": ("delivered", "needs"),
    "before the first edit": ("delivered in time", "needs"),
    "by prompt and files": ("delivered by files", "needs"),
    "by the prompt alone": ("delivered by prompt", "needs"),
    "Entries": ("entries", "needs"),
    "Quiet": ("quiet", "needs none"),
    "on the prompt alone": ("quiet on prompt", "needs none"),
    "or only `fine` entries": ("only fine", "needs none"),
}


def write_entries(root, entries, cues):
    """An entry's number is its session's tag, by which it is known again."""
    files = defaultdict(list)
    for entry in entries:
        lines = [f"<!-- {entry['time']} [no{entry['id']:06}] -->"]
        if entry["type"]:
            lines.append(f"<!-- glmem type={entry['type']} -->")
        if cues and entry.get("cues"):
            lines.append(f"<!-- cues: {', '.join(entry['cues'])} -->")
        files[entry["file"]].append("\n".join([*lines, entry["text"]]))
    for name, sections in files.items():
        with (root / name).open("a", encoding="utf-8") as file:
            file.write("\n\n" + "\n\n".join(sections))


def numbers(entries):
    return {int(e.session[2:]) if (e.session or "")[:2] == "no" else None for e in entries}


def brought(updates):
    return numbers(e for update in updates for e in update.entries)


def steps(prompt, directory):
    """The agent speaks, opens the prompt's files one by one, and makes its calls."""
    calls = [{"path": file} for file in prompt["files"]] + [
        {"command": call["command"]}
        if call["tool"] == "bash"
        else {"path": call["path"], "content": call["text"]}
        for call in prompt.get("calls", ())
    ]
    for n, call in enumerate(calls):
        yield work_of("" if n else prompt.get("say", ""), [FinishedCall(call)], str(directory))


def converse(memory, recall, context, prompt):
    """One new conversation. Gives what is to be counted."""
    needs, text = set(prompt["needs"]), prompt["text"]
    if needs & numbers(context.entries):
        return {}
    work = list(steps(prompt, memory.directory))

    def after(done):
        return brought(preview(recall, context, [text, *done]).updates)

    first, every = after([]), after(work)
    if needs:
        looks = list(takewhile(lambda step: not step.written, work))
        files = list(steps({"files": prompt["files"]}, memory.directory))
        return {
            "needs": 1,
            "entries": len(every),
            "delivered": bool(needs & every),
            "delivered in time": bool(needs & (every if looks == work else after(looks))),
            "delivered by files": bool(needs & (every if files == work else after(files))),
            "delivered by prompt": bool(needs & first),
        }
    is_fine = every <= set(prompt["fine"])
    return {"needs none": 1, "quiet": not every, "quiet on prompt": not first, "only fine": is_fine}


def measure(project, folder, cues, options):
    dirs, place = Dirs.under(folder / "home"), folder / project["name"]
    place.mkdir()
    init_project(place)
    if options.among:
        make_store(folder / "home", place, options.among)
    write_entries(place / ".pi-gl-mem", project["entries"], cues)
    set_option(dirs, "budget", BUDGET)
    set_option(dirs, "semantic", options.semantic)
    counts = {half: Counter() for half in HALVES}
    with Memory(place, dirs=dirs) as memory, Recall(memory) as recall:
        if options.semantic:
            download_model(memory.config.embedding_model)
        recall.sync()
        recall.embed()
        context = build_context(memory)
        for n, prompt in enumerate(project["prompts"]):
            if (half := project.get("half", HALVES[n % 2])) in options.halves:
                counts[half].update(converse(memory, recall, context, prompt))
    return counts


def report(name, projects, cues, options):
    totals = {half: Counter() for half in options.halves}
    for project in (p for p in projects if p.get("half", options.halves[0]) in options.halves):
        with tempfile.TemporaryDirectory() as folder:
            counts = measure(project, Path(folder), cues, options)
        for half, total in totals.items():
            total.update(counts[half])
    if len(totals) > 1:
        totals["all"] = sum(totals.values(), Counter())
    for half, total in totals.items():
        cells = [
            f"{total[part] / total[whole]:.2f} ({total[part]:d}/{total[whole]})"
            if total[whole]
            else ""
            for part, whole in COLUMNS.values()
        ]
        print(f"| {name} | {half} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="*", default=[INVENTED])
    parser.add_argument("--semantic", action="store_true", help="Add the default model.")
    parser.add_argument("--among", type=int, metavar="N", help="Add N synthetic entries.")
    parser.add_argument("--halves", nargs="+", choices=HALVES, default=HALVES)
    options = parser.parse_args()
    paths = [
        path
        for given in options.data
        for path in (filter(Path.exists, map(given.joinpath, FILES)) if given.is_dir() else [given])
    ]
    if not paths:
        parser.error(f"none of {', '.join(FILES)} is there")
    print(f"| Set | Half | {' | '.join(COLUMNS)} |\n|{'---|' * (len(COLUMNS) + 2)}")
    for path in paths:
        data = json.loads(path.read_text(encoding="utf-8"))
        if isinstance(data, list):
            print(f"\n{path.stem}, in the top {locomo.TOP} of memory_recall:")
            locomo.report(data, options.semantic)
            continue
        projects = data["projects"]
        report(path.stem, projects, False, options)
        if any(entry.get("cues") for project in projects for entry in project["entries"]):
            report(f"{path.stem}, with cues", projects, True, options)


if __name__ == "__main__":
    main()
