"""Comparing a file with its last reading, by a checksum of each entry, so that no text is kept."""

from __future__ import annotations

import zlib
from array import array
from collections.abc import Container
from typing import NamedTuple

from glmem.context.updates import key
from glmem.store.format import parsing
from glmem.store.format.document import Document, Signature
from glmem.store.model import Entry, Scope

File = tuple[Scope, str]


class FileDiff(NamedTuple):
    """How a file differs from its last reading."""

    arrived: list[Entry]
    """The entries that are new, edited or newly pinned."""
    dropped: int
    """How many entries are no longer there as they were."""
    bare_headings_differ: bool
    """A heading with nothing below it, such as `## Release: blocked`, is text but no entry."""
    present: set[str]
    """The key of every entry that the file has now."""


class FileWatch:
    """One file as it was last read: its signature, and a checksum of each entry."""

    MISSING: Signature = (-1, -1, -1, -1)

    def __init__(self, signature: Signature | None = None, checksums: bytes = b"") -> None:
        """Without a signature the file counts as changed. Without checksums every entry is new."""
        self.signature, self._checksums = signature, checksums
        self._unparsed: Document | None = None

    @classmethod
    def of(cls, document: Document) -> FileWatch:
        watch = cls(document.signature or cls.MISSING)
        watch._unparsed = document
        return watch

    @property
    def checksums(self) -> bytes:
        """One for each entry, then one for the bare headings. pi's first prompt never needs them."""
        if document := self._unparsed:
            first = FileWatch()
            first.advance(document)
            self._unparsed, self._checksums = None, first.checksums
        return self._checksums

    def advance(self, document: Document) -> FileDiff:
        """Compare a later reading of the file with the last one, which it then replaces."""
        *before, headings_before = array("I", self.checksums) or [0]
        entries, headings = _parse(document)
        keys = [key(entry) for entry in entries]
        now = [zlib.crc32(k.encode(), entry.pinned) for k, entry in zip(keys, entries, strict=True)]
        known = set(before)
        arrived = [e for e, checksum in zip(entries, now, strict=True) if checksum not in known]
        self.signature = document.signature or self.MISSING
        self._checksums = array("I", [*now, headings]).tobytes()
        return FileDiff(arrived, len(known.difference(now)), headings != headings_before, set(keys))


def _parse(document: Document) -> tuple[list[Entry], int]:
    """A file's entries, and one checksum of all its bare headings."""
    data, headings = document.data, 0
    entries: list[Entry] = []
    for _, spans, layout in document.parsed_sections:
        entries += (span.entry for span in spans)
        for block in layout.statements if layout else ():
            if not block.is_part:
                headings = zlib.crc32(data[block.start : block.end], headings)
    return list(parsing.tell_twins_apart(reversed(entries)))[::-1], headings


def extension_of(keys: Container[str], entry: Entry) -> tuple[str, str] | None:
    """If `entry` is one with these keys, with more lines at its end: that one's key, and the new lines."""
    end = len(entry.text)
    while (end := entry.text.rfind("\n", 0, end)) > 0:
        if (earlier := key(entry._replace(text=entry.text[:end]))) in keys:
            return earlier, entry.text[end:].lstrip("\n")
    return None
