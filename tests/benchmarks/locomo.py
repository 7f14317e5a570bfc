"""How often `memory_recall` has a question's evidence in its top 10.

    python -m tests.benchmarks.locomo DATA.json [--semantic]

DATA.json is a list of conversations: `name`, `entries` (`id`, `time`, `session`, `text`) and
`questions` (`question`, `evidence`). docs/quality.md credits the data.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from hashlib import blake2b
from pathlib import Path

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.search.embeddings import download_model
from glmem.search.recall import Recall
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option

TOP = 10
HELD_OUT = ("conv-30", "conv-42")


def write_logs(project, entries):
    """Write the turns into daily logs, as sessions of pi would. Gives each turn's id by place."""
    files, ids = defaultdict(str), {}
    for entry in entries:
        name = f"daily/{entry['time'][:10]}.md"
        tag = blake2b(entry["session"].encode(), digest_size=4).hexdigest()
        files[name] += f"<!-- {entry['time']} [{tag}] -->\n"
        ids[name, files[name].count("\n") + 1] = entry["id"]
        files[name] += entry["text"].strip() + "\n\n"
    project.mkdir(parents=True)
    init_project(project)
    for name, text in files.items():
        (project / ".pi-gl-mem" / name).write_text(text, encoding="utf-8")
    return ids


def answered(conversation, folder, semantic):
    dirs, project = Dirs.under(folder / "home"), folder / "project"
    ids = write_logs(project, conversation["entries"])
    set_option(dirs, "semantic", semantic)
    with Memory(project, dirs=dirs) as memory, Recall(memory) as recall:
        if semantic:
            download_model(memory.config.embedding_model)
        recall.sync()
        recall.embed()
    session, count = Session.open(project, "mcp", dirs=dirs), 0
    for question in conversation["questions"]:
        reply = call(session, "memory_recall", {"query": question["question"], "limit": TOP})
        if reply.error:
            raise SystemExit(reply.text)
        found = {ids[entry["file"], entry["line"]] for entry in reply.data}
        count += not found.isdisjoint(question["evidence"])
    session.close()
    return count


def report(conversations, semantic):
    rows = []
    for conversation in conversations:
        with tempfile.TemporaryDirectory() as folder:
            count = answered(conversation, Path(folder), semantic)
        rows.append((conversation["name"], count, len(conversation["questions"])))
    groups = {"held out": [row for row in rows if row[0] in HELD_OUT], "all": list(rows)}
    for name, group in groups.items():
        if group:
            rows.append((name, sum(row[1] for row in group), sum(row[2] for row in group)))
    for name, count, asked in rows:
        print(f"{name:10} {count:4} of {asked:4}  {count / asked:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--semantic", action="store_true", help="Add the default model.")
    options = parser.parse_args()
    report(json.loads(options.data.read_text(encoding="utf-8")), options.semantic)


if __name__ == "__main__":
    main()
