"""Undo beside a later change, and purges: of one entry, and of a slot with a long history."""

import uuid

from glmem.purge.purge import purge
from glmem.store.model import Actor, Who
from tests.benchmarks.harness import Figure, milliseconds

REWRITES = 2000


def measure(site):
    with site.memory() as memory:
        memory.history.observe()
        entries = memory.read("local").entries
        memory.delete(entry := entries[len(entries) // 2])
        memory.acting_as(Actor(Who.AGENT, "pi", "s")).add("Written since.")
        undo = milliseconds(memory.history.undo)
        one = milliseconds(lambda: purge(memory, entry))
        for n in range(REWRITES):
            slot = memory.files.write_slot("focus", f"Step {n}, ticket {uuid.uuid4().hex}.")
        rewritten = milliseconds(lambda: purge(memory, slot))
    return [
        Figure("Undo a deletion, after a later append", undo),
        Figure("Purge one entry", one),
        Figure(f"Purge a slot rewritten {REWRITES:,} times", rewritten),
    ]
