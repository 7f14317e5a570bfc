"""How well and how fast past conversations are searched.

    python -m tests.benchmarks.conversations --locomo DATA.json
    python -m tests.benchmarks.conversations --megabytes 100 1000 [--sample FOLDER]

DATA.json is as for `tests.benchmarks.locomo`; each of its sessions becomes one transcript. The
sizes are reached by repeating Claude Code's transcripts in FOLDER under new ids, or else by
inventing some, in which what is said is 1% of the bytes. Sizes need Linux or macOS, and `rg`.
"""

import argparse
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from itertools import count, cycle, groupby
from operator import itemgetter
from pathlib import Path
from unittest.mock import patch

from glmem.context.injection import InjectionSettings
from glmem.context.snapshot import build_context
from glmem.search.conversations import ConversationSearch
from glmem.search.index import index_folder
from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.benchmarks.locomo import HELD_OUT

QUERIES = ("why did the migration fail", "timezone", "flaky test in the parser", "cache eviction")


@contextmanager
def fresh_project():
    """Gives a project's memory and its folder of transcripts, in a temporary home."""
    with tempfile.TemporaryDirectory() as name:
        home = Path(name).resolve()
        moved = {"HOME": name, "GLMEM_HOME": name, "CLAUDE_CONFIG_DIR": str(home / ".claude")}
        with patch.dict(os.environ, moved | {"PATH": os.environ["PATH"]}, clear=True):
            for folder in (home / "project", transcripts := home / ".claude/projects/p"):
                folder.mkdir(parents=True)
            init_project(home / "project")
            with Memory(home / "project") as memory:
                yield memory, transcripts


def line(project, id, role, content, when="2026-03-02T10:00:00Z"):
    fields = {"type": role, "cwd": str(project), "uuid": id, "timestamp": when}
    return json.dumps(fields | {"message": {"role": role, "content": content}}) + "\n"


def first_hits(conversation):
    """For how many of the questions the first hit is in a session that holds evidence."""
    entries = conversation["entries"]
    with fresh_project() as (memory, folder), ConversationSearch(memory) as past:
        first_speaker = entries[0]["text"].partition(":")[0]
        for session, turns in groupby(entries, itemgetter("session")):
            with (folder / f"{session}.jsonl").open("w") as file:
                for turn in turns:
                    role = "user" if turn["text"].startswith(first_speaker) else "assistant"
                    when = turn["time"].replace(" ", "T") + "Z"
                    file.write(line(memory.project, turn["id"], role, turn["text"], when))
        past.sync()
        sessions = {entry["id"]: entry["session"] for entry in entries}
        return sum(
            said.transcript.id in map(sessions.get, question["evidence"])
            for question in conversation["questions"]
            for said in past.search(question["question"])[:1]
        )


def report_locomo(conversations):
    rows = [(c["name"], first_hits(c), len(c["questions"])) for c in conversations]
    groups = {"held out": [row for row in rows if row[0] in HELD_OUT], "all": list(rows)}
    rows += [(n, sum(r[1] for r in g), sum(r[2] for r in g)) for n, g in groups.items() if g]
    for name, right, asked in rows:
        print(f"{name:10} {right:4} of {asked:4}  {right / asked:.3f}")


def invented(project):
    """Transcripts of about 400 KB, with words drawn from the docs."""
    docs = Path(__file__).parents[2] / "docs"
    words = re.findall(
        r"[\w./-]+", " ".join(p.read_text("utf-8") for p in sorted(docs.glob("*.md")))
    )
    draw = random.Random(0).choices
    for number in count():
        lines = []
        for turn in range(20):
            said, output = (" ".join(draw(words, k=size)) for size in (34, 3200))
            role, result = "assistant" if turn % 5 else "user", {"type": "tool_result"}
            lines.append(line(project, f"{number}-{turn}", role, said))
            lines.append(line(project, f"{number}+{turn}", "user", [result | {"content": output}]))
        yield "".join(lines)


def repeated(project, sample):
    for number, path in enumerate(cycle(sorted(sample.rglob("*.jsonl")))):
        text = re.sub(r'"cwd": ?"[^"]*"', f'"cwd":"{project}"', path.read_text("utf-8", "replace"))
        yield re.sub(r'"uuid": ?"', f'"uuid":"{number}-', text)


def milliseconds(work, before=lambda: None):
    times = []
    for query in QUERIES * 5:
        before()
        began = time.perf_counter()
        work(query)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def report_size(megabytes, sample):
    with fresh_project() as (memory, folder):
        project, size = memory.project, 0
        for number, text in enumerate(repeated(project, sample) if sample else invented(project)):
            size += (last := folder / f"{number:08}.jsonl").write_text(text, "utf-8")
            if size >= megabytes * 1e6:
                break
        began = time.perf_counter()
        command = [sys.executable, "-m", "glmem", "search", "--conversations", "timezone"]
        subprocess.run(
            command, cwd=project, env=CHILD | os.environ, capture_output=True, check=True
        )
        took = time.perf_counter() - began
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
        stored = sum(path.stat().st_size for path in index_folder(memory.dirs).iterdir())
        print(f"{size / 1e6:,.0f} MB in {number + 1:,} transcripts")
        print(
            f"  indexing: {took:.1f} s, {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB"
        )
        print(f"  index: {stored / 1e6:.1f} MB, {stored / size:.1%}")
        ids = count()

        def append():
            with last.open("a") as file:
                file.write(line(project, f"new-{next(ids)}", "user", "and the timezone too"))

        def rg(query):
            subprocess.run(["rg", "-i", "-F", query, folder], stdout=subprocess.PIPE)

        baseline = milliseconds(rg)
        print(f"  rg -i -F: {baseline:.0f} ms")
        with ConversationSearch(memory) as past:
            for name, before in (("a warm search", lambda: None), ("after a new message", append)):
                took = milliseconds(past.search, before)
                print(f"  {name}: {took:.0f} ms, {took / baseline:.2f}× rg")
        print(f"  what a snapshot gains: {snapshot_delay(memory)}")
        shutil.rmtree(index_folder(memory.dirs))
        print(f"  the same with no index: {snapshot_delay(memory)}")


def snapshot_delay(memory):
    injection, times = InjectionSettings.of(memory, {}), []
    for is_on in (False, False, True):  # The first warms the caches.
        began = time.perf_counter()
        with patch("glmem.search.conversations.start_builder"):
            context = build_context(memory, injection=injection._replace(conversations=is_on))
        times.append(time.perf_counter() - began)
    return f"{(times[2] - times[1]) * 1000:.0f} ms, {context.text.count('- claude-code')} lines"


CHILD = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--locomo", type=Path, metavar="DATA")
    parser.add_argument("--megabytes", type=int, nargs="+", default=[], metavar="N")
    parser.add_argument("--sample", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if not (options.locomo or options.megabytes):
        parser.error("give --locomo or --megabytes")
    for megabytes in sorted(options.megabytes):  # The peak is that of all children so far.
        report_size(megabytes, options.sample)
    if options.locomo:
        report_locomo(json.loads(options.locomo.read_text("utf-8")))


if __name__ == "__main__":
    main()
