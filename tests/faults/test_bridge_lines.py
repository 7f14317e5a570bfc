"""Whatever arrives on the bridge's input, each line gets one reply and the child lives on."""

import json
import random
import select
import subprocess
import sys

from glmem.agent.registry import TOOLS
from tests.support.stores import HANG_SECONDS, check_journal, stamp, texts

VALUES = [
    *(None, True, 0, -1, 2**70, 1.5, float("nan"), [], ["x"], {}, {"\ud83d": "\ud83d"}),
    *("", " ", "x", "한글", "\ud83d", "a\0b", "a\u2028b", "\x1b[2J", '"*(', "../x", "x" * 3000),
    *("long_term", "daily", "note", "list", "scratchpad", "add", "done", "overwrite", "global"),
    *("2026-06-21", "0000-00-00", "bug", "focus", stamp()),
]
FIELDS = ["id", "op", "client", "session", "env", "original", "renew", "name", "arguments"]
LARGE = [b"[" * 10**6, b'"' * 10**7, b"9" * 10**6, b'{"op":"call","name":"%s"}' % (b"x" * 10**6)]


def plausible(chance, schema):
    """Mostly of the right type, so that calls get past validation and into the tools."""
    kind = {"string": str, "integer": int, "boolean": bool}.get(str(schema.get("type")), object)
    wanted = object if chance.random() < 0.1 else kind
    return chance.choice([value for value in VALUES if isinstance(value, wanted)])


def random_line(chance):
    tool = chance.choice(list(TOOLS.values()))
    arguments = {
        name: plausible(chance, schema)
        for name, schema in tool.schema.get("properties", {}).items()
        if name in tool.schema.get("required", ()) or chance.random() < 0.3
    }
    op = chance.choice(["call"] * 12 + ["hello", "look", "prompt", "bye"])
    message = {"op": op, "name": tool.name, "arguments": arguments}
    if chance.random() < 0.3:
        message[chance.choice(FIELDS)] = chance.choice(VALUES)
    line = bytearray(json.dumps(message).encode())
    if chance.random() < 0.15:
        at = chance.randrange(1, len(line))
        line[at : at + chance.choice([0, 1, 1000])] = chance.randbytes(2)
    return bytes(line).replace(b"\n", b"")


def test_no_line_goes_unanswered_or_harms_a_pinned_entry(memory, long_run):
    memory.add("precious", pinned=True)
    chance = random.Random(1)
    lines = LARGE + [random_line(chance) for _ in range(10_000 if long_run else 300)]
    command = [sys.executable, "-m", "glmem.agent.bridge"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        for line in lines:
            child.stdin.write(line + b"\n")
            child.stdin.flush()
            assert select.select([child.stdout], [], [], HANG_SECONDS)[0], line[:300]
            reply = child.stdout.readline()
            assert reply.startswith(b"{"), line[:300]
            assert b"unexpectedly" not in reply, line[:300]
    assert child.returncode == 0
    assert "precious" in texts(memory.entries())
    check_journal(memory)
