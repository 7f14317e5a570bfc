"""How much of real Markdown files reaches the model: python -m tests.benchmarks.real_files FOLDER

Each distinct file is copied into an empty project as its MEMORY.md. markdown-it, not glmem's
parser, says what the headings are.
"""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from markdown_it import MarkdownIt

from glmem.context.render import PromptSection
from glmem.context.snapshot import build_context
from glmem.store.creation import init_project
from glmem.store.format.markdown import front_matter_end
from glmem.store.memory import Memory

PINS_PER_FILE = 3


def headings(data):
    tokens = MarkdownIt().parse(data[front_matter_end(data) :].decode(errors="replace"))
    return [tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"]


def measure(memory, counts):
    """Adds to the counts, and gives the size of the injected text over that of the file."""
    document = memory.read("local")
    section = build_context(memory).sections.get(PromptSection.LOCAL, "")
    text = "\n".join(section.split("\n")[2:-2])
    for heading in headings(document.data):
        counts["headings"] += 1
        counts["shown"] += all(line.strip() in text for line in heading.split("\n"))
    placed = [entry for entry in document.entries if entry.headings]
    for entry in random.Random(0).sample(placed, min(PINS_PER_FILE, len(placed))):
        memory.pin(entry)
        expected = [(e.text, e.trail, e.pinned or e is entry) for e in document.entries]
        counts["pins"] += 1
        counts["in place"] += [(e.text, e.trail, e.pinned) for e in memory.entries()] == expected
        memory.history.undo()
    return len(text) / len(document.text)


def main(folder):
    files = {path.read_bytes() for path in Path(folder).rglob("*.md") if path.is_file()} - {b""}
    counts, ratios = Counter(), []
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(GLMEM_HOME=home, GLMEM_GLOBAL_DIR=f"{home}/global")
        init_project(Path(home))
        with Memory(home) as memory:
            memory.set_project_settings({"budget": 0})
            for data in sorted(files):
                memory.local.path("MEMORY.md").write_bytes(data)
                ratios.append(measure(memory, counts))
    print(f"Files: {len(files):,}")
    print(f"Headings that reach the model: {counts['shown']:,} of {counts['headings']:,}")
    print(f"Injected size over the file's, without the section's frame: at most {max(ratios):.3f}")
    print(f"Pins that left every part in its place: {counts['in place']:,} of {counts['pins']:,}")


if __name__ == "__main__":
    main(sys.argv[1])
