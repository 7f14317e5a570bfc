"""How often recall brings something in real conversations, replayed against a real store.

    python -m tests.benchmarks.replay MEMORY TRANSCRIPT...

MEMORY is a folder of Markdown files, which become the notes of a new store. A TRANSCRIPT is one of
Claude Code's or pi's. Its prompts, the agent's words and its calls are read, and nothing is run.
Tools' results are not read, so errors bring nothing here.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from glmem.context.feed import Feed
from glmem.search.recall import Recall
from glmem.search.work import FinishedCall, work_of
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory
from glmem.transcripts import claude_code, pi
from glmem.transcripts.prompts import typed_words
from glmem.transcripts.reader import records


def replay(memory, recall, path):
    """Each prompt or call of one conversation, with the updates that it brings."""
    feed, said = Feed(memory, {}, recall=lambda: recall), ""
    for message in (pi if pi.transcript(path) else claude_code).decode(records(path)):
        if message.by_user:
            said = ""
            yield "prompt", feed.deliver(typed_words(message.text))
            continue
        said += message.text
        for call in message.calls:
            work, said = work_of(said, [FinishedCall(call.arguments)], str(memory.directory)), ""
            yield "call", feed.after_tool("", work)


def measure(memory, recall, paths, is_verbose):
    counts, prompts = Counter(), []
    for path in paths:
        for kind, updates in replay(memory, recall, path):
            recalled = [update for update in updates if update.cause.is_recall]
            counts.update({kind: 1, f"{kind} that brought": int(bool(recalled))})
            prompts += [Counter()] if kind == "prompt" or not prompts else []
            for update in recalled:
                prompts[-1][update.cause] += len(update.items)
                for item in update.items.values() if is_verbose else ():
                    print(f"{update.cause} {item.score:.2f} {item.why}: {item.entry.text[:80]!r}")
    by_cause = sum(prompts, Counter())
    print(
        f"{len(memory.entries()):,} entries, {len(paths)} conversations. Something came at "
        f"{counts['prompt that brought']} of {counts['prompt']} prompts, and "
        f"{counts['call that brought']} of {counts['call']:,} calls. "
        f"{sum(not prompt for prompt in prompts)} prompts got nothing from start to end. Entries by "
        f"cause: {', '.join(f'{cause} {count}' for cause, count in by_cause.most_common())}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("memory", type=Path)
    parser.add_argument("transcripts", type=Path, nargs="+")
    parser.add_argument("--verbose", action="store_true", help="Print each entry that comes.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        (place := Path(folder, "project")).mkdir()
        init_project(place)
        for file in options.memory.rglob("*.md"):
            shutil.copy(file, place / ".pi-gl-mem/notes")
        dirs = Dirs.under(Path(folder, "home"))
        with Memory(place, dirs=dirs) as memory, Recall(memory) as recall:
            recall.sync()
            measure(memory, recall, options.transcripts, options.verbose)


if __name__ == "__main__":
    main()
