"""Telling which entries came to a file and which still stand in it, without keeping its text."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Container, Iterable, Iterator, Set
from hashlib import blake2b
from typing import NamedTuple

from glmem.store.format import parsing
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import FileKind
from glmem.store.format.parsing import Parser, Section
from glmem.store.format.stamps import stamp_time
from glmem.store.model import Entry, Scope

File = tuple[Scope, str]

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
    bare_headings_differ: bool
    """A heading with nothing below it, such as `## Release: blocked`, is text but no entry."""
    standing: dict[str, Entry]
    """The entries with one of the stamp times that were asked for, by `key`."""


class FileWatch:
    """One file as it was last read: its signature, and a checksum of each entry."""

    MISSING: Signature = (-1, -1, -1, -1)

    def __init__(self, signature: Signature | None = None, checksums: bytes = b"") -> None:
        """Without a signature the file counts as changed. Without checksums all of it arrives."""
        self.signature, self._checksums = signature, checksums
        self._unpacked: Document | None = None

    @classmethod
    def of(cls, document: Document) -> FileWatch:
        watch = cls(document.signature or cls.MISSING)
        watch._unpacked = document
        return watch

    def pack(self) -> bytes:
        """Give the checksums. They are worked out only now, which lets go of the file's text."""
        if document := self._unpacked:
            self._unpacked = None
            units = _units(document, parsing.sections(document.data))
            self._checksums = array("I", (checksum for checksum, _ in units)).tobytes()
        return self._checksums

    def advance(self, document: Document, times: Set[str | None]) -> Change:
        """Take over a later reading of the file."""
        arrived: list[Entry] = []
        asked_for: list[Section] = []
        before, now = array("I", self.pack()) or array("I", [0]), array("I")
        known, parser = set(before[:-1]), _parser(document)
        sections = _noting(parsing.sections(document.data), times, asked_for)
        for checksum, unit in _units(document, sections):
            now.append(checksum)
            if unit and checksum not in known and len(arrived) < MANY:
                arrived += [unit] if isinstance(unit, Entry) else _entries(parser, unit)
        known.difference_update(now)
        self._checksums, self.signature = now.tobytes(), document.signature or self.MISSING
        standing = {key(entry): entry for entry in _standing(document, times, asked_for)}
        arrived = list(parsing.tell_twins_apart(reversed(arrived)))[::-1]
        return Change(arrived, len(known), now[-1] != before[-1], standing)


def _units(
    document: Document, sections: Iterable[Section]
) -> Iterator[tuple[int, Entry | Section | None]]:
    """Each entry's checksum, and last that of the bare headings. Short sections are not parsed."""
    data, parser, bare = document.data, _parser(document), 0
    is_slot = document.kind is FileKind.SLOT
    yield from ((_checksum(entry), entry) for entry in (document.entries if is_slot else ()))
    for section in () if is_slot else sections:
        if section.time is not None and section.end - section.body <= parsing.SPLIT_OVER:
            is_pinned = b"pinned" in (section.attributes or b"")
            stamp = zlib.crc32(section.time + section.tag, is_pinned)
            yield zlib.crc32(data[section.body : section.end].rstrip(), stamp), section
            continue
        spans = parser.spans(section)
        yield from ((_checksum(span.entry), span.entry) for span in spans)
        layout = spans[0].layout if spans else parser.layout(section)
        for block in layout.statements if layout else ():
            bare = bare if block.is_part else zlib.crc32(data[block.start : block.end], bare)
    yield bare, None


def _checksum(entry: Entry) -> int:
    return zlib.crc32(key(entry).encode(), entry.pinned)


def _noting(
    sections: Iterable[Section], times: Set[str | None], found: list[Section]
) -> Iterator[Section]:
    """Passes all on, and adds those of these stamp times to `found`: a large file is cut only once."""
    for section in sections:
        if (stamp_time(section.time) if section.time else None) in times:
            found.append(section)
        yield section


def _standing(document: Document, times: Set[str | None], sections: list[Section]) -> list[Entry]:
    if document.kind is FileKind.SLOT:
        return list(document.entries) if times else []
    parser = _parser(document)
    return [entry for section in sections for entry in _entries(parser, section)]


def _parser(document: Document) -> Parser:
    return Parser(document.scope, document.name, document.data)


def _entries(parser: Parser, section: Section) -> list[Entry]:
    return [span.entry for span in parser.spans(section)]


def others_removed_from(file: File, change: Change, written: Set[str], removed: Set[str]) -> bool:
    """Whether the file lost more than the agent took out, or lost what the agent had just written."""
    own = {id for id in removed ^ written if id[:2] == parsing.file_key(*file)}
    missing = own - set(removed) - {entry.id for entry in change.arrived}
    return change.dropped > len(own & removed) or bool(missing)


def extension_of(keys: Container[str], entry: Entry) -> tuple[str, str] | None:
    """If `entry` is one with these keys, with more lines at its end: that one's key, and the new lines."""
    end = len(entry.text)
    while (end := entry.text.rfind("\n", 0, end)) > 0:
        if (earlier := key(entry._replace(text=entry.text[:end]))) in keys:
            return earlier, entry.text[end:].lstrip("\n")
    return None
