"""Telling which entries came to a file and which still stand in it, without keeping its text."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Iterator, Set
from hashlib import blake2b
from typing import NamedTuple

from glmem.store.format import parsing
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import FileKind
from glmem.store.format.parsing import Section
from glmem.store.format.stamps import stamp_time
from glmem.store.model import Entry

MANY = 2000
"""Past this many new entries the rest are not parsed: no update could hold them."""


def key(entry: Entry) -> str:
    """A digest of what must stay the same for an entry to be the one that a model was shown."""
    where = (entry.scope, entry.file, entry.time or "", entry.session or "")
    text = "\0".join((*where, *entry.headings, entry.lead_in, entry.text))
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class Change(NamedTuple):
    arrived: list[Entry]
    """New, edited or newly pinned since the last reading."""
    dropped: int
    """How many entries of the last reading are no longer there as they were."""
    standing: dict[str, Entry]
    """The entries with one of the stamp times that were asked for, by `key`."""


class FileWatch:
    """One file as it was last read: its signature, and a checksum of each entry."""

    MISSING: Signature = (-1, -1, -1, -1)

    def __init__(self, signature: Signature | None = None, checksums: bytes | None = None) -> None:
        """Without a signature the file counts as changed. Without checksums nothing arrives."""
        self.signature, self._checksums = signature, checksums
        self._unpacked: Document | None = None

    @classmethod
    def of(cls, document: Document, *, has_news: bool) -> FileWatch:
        watch = cls(document.signature or cls.MISSING)
        watch._unpacked = document if has_news else None
        return watch

    def pack(self) -> bytes | None:
        """Give the checksums. They are worked out only now, which lets go of the file's text."""
        if document := self._unpacked:
            self._unpacked = None
            self._checksums = array("I", (checksum for checksum, _ in _units(document))).tobytes()
        return self._checksums

    def advance(self, document: Document, times: Set[str | None]) -> Change:
        """Take over a later reading of the file."""
        arrived: list[Entry] = []
        dropped = 0
        if (earlier := self.pack()) is not None:
            known, now = set(array("I", earlier)), array("I")
            for checksum, unit in _units(document):
                now.append(checksum)
                if checksum not in known and len(arrived) < MANY:
                    arrived += [unit] if isinstance(unit, Entry) else _entries(document, [unit])
            known.difference_update(now)
            self._checksums, dropped = now.tobytes(), len(known)
        self.signature = document.signature or self.MISSING
        return Change(arrived, dropped, {key(e): e for e in _stamped_at(document, times)})


def _units(document: Document) -> Iterator[tuple[int, Entry | Section]]:
    """Each entry's checksum. A section that is one entry is not parsed, which saves most time."""
    if document.kind is FileKind.SLOT:
        yield from ((_checksum(entry), entry) for entry in document.entries)
        return
    data = document.data
    for section in parsing.sections(data):
        if section.time is None or section.end - section.body > parsing.SPLIT_OVER:
            yield from ((_checksum(entry), entry) for entry in _entries(document, [section]))
        else:
            is_pinned = b"pinned" in (section.attributes or b"")
            stamp = zlib.crc32(section.time + section.tag, is_pinned)
            yield zlib.crc32(data[section.body : section.end].rstrip(), stamp), section


def _checksum(entry: Entry) -> int:
    return zlib.crc32(key(entry).encode(), entry.pinned)


def _stamped_at(document: Document, times: Set[str | None]) -> list[Entry]:
    if not times or document.kind is FileKind.SLOT:
        return list(document.entries) if times else []
    sections = parsing.sections(document.data)
    return _entries(
        document, [s for s in sections if ((s.time and stamp_time(s.time)) or None) in times]
    )


def _entries(document: Document, sections: list[Section]) -> list[Entry]:
    data = b"".join(document.data[section.start : section.end] for section in sections)
    return list(Document(document.scope, document.name, data).entries)
