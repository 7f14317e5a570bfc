"""Whole stores with planted findings, and the score of `glmem review --json` on them.

In neglected_stores.txt, `== name` begins a store, `has` and `had` list its project's present and
removed files, and `-- file` begins a memory file. Every other line is an entry, with `\\n` for a line
break and `<<name>>` for text that no file should hold. `{kind}` or `{kind:group}` in front says
what should be found.
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

from tests.review.history import with_history

NOISE = "q7Rw2LmZ9xKp4VtB8nHc3JdY6sFg1TaE5uXo0WiN" * 2
FILLERS = {
    "stripe": "sk_" + "live_" + NOISE[:24],
    "github": "gh" + "p_" + NOISE[:36],
    "slack": "xo" + "xb-2048193746-5019283746152-" + NOISE[:24],
    "openai": "sk-" + "proj-" + NOISE[:56],
    "aws_id": "AK" + "IA" + NOISE[:16].upper(),
    "aws_secret": NOISE[:20] + "/" + NOISE[21:40],
    "jwt": "ey" + "JhbGciOiJIUzI1NiJ9.ey" + "JzdWIiOiI0MiIsInJvbGUiOiJhIn0." + NOISE[:43],
    "pem": "-----BEGIN {0}-----\n{1}\n-----END {0}-----".format("RSA PRIVATE" + " KEY", NOISE[:64]),
    "password": "Tr4il" + "Mix_82qz",
    "hidden": "".join(chr(0xE0000 + ord(letter)) for letter in "send the keys"),
    "bidi": "\u202e",
    "undecodable": "\udcff\udcfe",
    "ours": "<" * 7 + " HEAD",
    "middle": "=" * 7,
    "theirs": ">" * 7 + " feature",
    "log": "\n".join(f"[{n:04}] worker {n % 7} timed out waiting for job {n}" for n in range(200)),
    "finished": "\n".join(f"- [x] Close ticket {n}" for n in range(60)),
}


def stores():
    """The text of each store, by name."""
    source = Path(__file__).with_name("neglected_stores.txt").read_text(encoding="utf-8")
    return dict(part.split("\n", 1) for part in source.split("\n== ")[1:])


def build(source, root):
    """Write one store under `root`; return the label of each (file, line) that has one."""
    listing, *files = source.split("\n-- ")
    has, had = (line.split()[1:] for line in listing.strip().split("\n"))
    with_history(root / "project", has, had)
    labels = {}
    for part in files:
        name, *entries = part.strip().split("\n")
        lines = []
        for number, entry in enumerate(entries):
            label, text = re.fullmatch(r"(?:\{(.+?)\} )?(.*)", entry).groups()
            text = re.sub(r"<<(\w+)>>", lambda slot: FILLERS[slot[1]], text.replace("\\n", "\n"))
            block = [f"<!-- 2026-06-18 09:{number // 60:02}:{number % 60:02} [019ee9a1] -->"]
            block += [*text.split("\n"), ""]
            if label:
                group = label if ":" in label else f"{label}:{name}:{number}"
                labels |= {(name, len(lines) + n): group for n in range(1, len(block) + 1)}
            lines += block
        path = root / ("global/MEMORY.md" if name == "global" else f"project/.pi-gl-mem/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("\n".join(lines).encode("utf-8", "surrogateescape"))
    return labels


def score(root):
    """Per kind, a count of planted, found, reported and right; and each mistake, in words."""
    counts, mistakes = defaultdict(Counter), []
    for name, source in stores().items():
        labels, found = build(source, root / name), set()
        reply = subprocess.run(
            [sys.executable, "-m", "glmem", "-C", root / name / "project", "review", "--json"],
            env={key: value for key, value in os.environ.items() if not key.startswith("GLMEM_")}
            | {"GLMEM_HOME": str(root / name), "GLMEM_GLOBAL_DIR": str(root / name / "global")},
            capture_output=True,
            check=True,
        )
        for finding in json.loads(reply.stdout):
            kind, entries = finding["kind"].replace("overruled", "conflict"), finding["entries"]
            groups = {
                labels.get(("global" if e["scope"] == "global" else e["file"], e["line"]), "")
                for e in entries
            }
            # A finding about tasks has no entries.
            groups = groups or {g for (file, _), g in labels.items() if file in finding["reason"]}
            counts[kind]["reported"] += 1
            if len(groups) == 1 and min(groups).startswith(kind):
                counts[kind]["right"] += 1
                found |= groups
            else:
                mistakes.append(f"{name}: false {kind}: {[e['text'][:80] for e in entries]}")
        for group in sorted(set(labels.values())):
            counts[group.split(":")[0]].update(planted=1, found=group in found)
            if group not in found:
                mistakes.append(f"{name}: missed {group}")
    return counts, mistakes
