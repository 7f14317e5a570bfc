"""Which entries came and went between two readings of a file."""

from __future__ import annotations

import zlib
from typing import NamedTuple

from glmem.context.stamp_index import Outline
from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.format.stamps import STAMP
from glmem.store.model import Entry

Key = tuple[str | None, ...]
_PIECE = 32 * 1024
_LONGEST_STAMP = 100


def key(entry: Entry) -> Key:
    """What must stay the same for an entry to be the one that a model was shown."""
    return entry.scope, entry.file, entry.time, entry.session, entry.heading, entry.text


class Difference(NamedTuple):
    gone: list[Entry]
    new: list[Entry]
    newly_pinned: list[Entry]


class Reading:
    """A file as it was last read. It is kept for a whole session, so it can be packed small."""

    def __init__(self, document: Document) -> None:
        self.signature = document.signature
        self._size = len(document.data)
        self._unpacked = memoryview(document.data)
        self._pieces: list[bytes] = []

    def pack(self) -> None:
        """Compress what is not yet. Left to the caller, who knows when nobody is waiting."""
        data, self._unpacked = self._unpacked, memoryview(b"")
        starts = range(0, len(data), _PIECE)
        self._pieces += (zlib.compress(data[at : at + _PIECE], 1) for at in starts)

    def advance(self, new: Document) -> Difference:
        """Take over a later reading. An edited entry is both gone and new."""
        self.pack()
        data, pieces, shift = new.data, self._pieces, len(new.data) - self._size
        first, last = 0, len(pieces)
        if new.kind is not FileKind.SLOT:
            while first < last - 1 and self._stands_in(data, first, 0):
                first += 1
            while first < last and (last - 1) * _PIECE + shift >= first * _PIECE:
                if not self._stands_in(data, last - 1, shift):
                    break
                last -= 1
        # What lies between the common start and end is widened to whole sections.
        head, tail = first * _PIECE, min(last * _PIECE, self._size) + shift
        start = parsing.section_at(data, head - _LONGEST_STAMP).start if head else 0
        end = stamp.start() if (stamp := STAMP.search(data, tail + 1)) else len(data)
        old = [data[start:head], *map(zlib.decompress, pieces[first:last]), data[tail:end]]
        self.signature, self._size = new.signature, len(data)
        self._pieces, self._unpacked = pieces[:first], memoryview(data)[head:]
        return _compare(
            *(Document(new.scope, new.name, d) for d in (b"".join(old), data[start:end]))
        )

    def _stands_in(self, data: bytes, piece: int, shift: int) -> bool:
        return data.startswith(zlib.decompress(self._pieces[piece]), piece * _PIECE + shift)


def _compare(old: Document, new: Document) -> Difference:
    earlier, later = Outline(old), Outline(new)
    before = {key(entry): entry for entry in earlier.missing_from(later)}
    after = {key(entry): entry for entry in later.missing_from(earlier)}
    return Difference(
        [entry for k, entry in before.items() if k not in after],
        [entry for k, entry in after.items() if k not in before],
        [entry for k, entry in after.items() if k in before and entry.pinned > before[k].pinned],
    )
