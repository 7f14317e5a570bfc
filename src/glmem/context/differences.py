"""Which entries came and went between two readings of a file."""

from __future__ import annotations

from typing import NamedTuple

from glmem.context.outline import Outline
from glmem.store import parsing
from glmem.store.document import Document
from glmem.store.model import Entry
from glmem.store.names import FileKind

Key = tuple[str | None, ...]


def key(entry: Entry) -> Key:
    """What must stay the same for an entry to be the one that a model was shown."""
    return entry.scope, entry.file, entry.time, entry.session, entry.heading, entry.text


class Difference(NamedTuple):
    gone: list[Entry]
    new: list[Entry]
    newly_pinned: list[Entry]


def compare(old: Document, new: Document) -> Difference:
    """An edited entry is both gone and new. Only the sections that differ are parsed."""
    if old.data and old.kind is not FileKind.SLOT and new.data.startswith(old.data):
        tail = parsing.section_at(old.data, len(old.data) - 1).start
        old, new = (Document(d.scope, d.name, d.data[tail:]) for d in (old, new))
    earlier, later = Outline(old), Outline(new)
    before = {key(entry): entry for entry in earlier.missing_from(later)}
    after = {key(entry): entry for entry in later.missing_from(earlier)}
    return Difference(
        [entry for k, entry in before.items() if k not in after],
        [entry for k, entry in after.items() if k not in before],
        [entry for k, entry in after.items() if k in before and entry.pinned > before[k].pinned],
    )
