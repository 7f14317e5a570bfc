"""What an append needs to know so that the entry it returns has its own id and its true line."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

from glmem.store.format.document import Document, Signature
from glmem.store.model import iso_time

_CHUNK = 1 << 18
_line_counts: dict[Path, tuple[Signature, int]] = {}


def distinct_block(end: Document, make: Callable[[str], bytes], now: float) -> bytes:
    """`make(time)`, stamped a second later while the file's `end` has that very entry.

    A twin would take over the id of the entry that is there.
    """
    for later in count():
        block = make(iso_time(now + later))
        if block.rpartition(b"\n")[2] not in end.data:
            break
        taken = {entry.id for entry in end.containing(block.partition(b"\n")[0])}
        if not any(entry.id in taken for entry in Document(end.scope, end.name, block).entries):
            break
    return block


def line_ends(path: Path, signature: Signature) -> int:
    """How many the file has. It is read only if another program wrote to it last."""
    known = _line_counts.get(path)
    if known and known[0] == signature:
        return known[1]
    with path.open("rb") as file:
        return sum(chunk.count(b"\n") for chunk in iter(partial(file.read, _CHUNK), b""))


def remember_line_ends(path: Path, signature: Signature, line_ends: int) -> None:
    _line_counts[path] = (signature, line_ends)
