"""From a file's content to its entries, with the byte range of each."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from typing import NamedTuple

from glmem.store.format.markdown import blocks, front_matter_end, plain
from glmem.store.format.stamps import HEADER, read_attributes, stamp_time, unescape
from glmem.store.model import Entry, Scope

SPLIT_OVER = 2000
"""A stamped entry of more characters than this counts as one entry per part."""

_BLANK_LINES = re.compile(rb"(?:[ \t\r]*+\n)*+")


class Section(NamedTuple):
    """A stamp with all that follows up to the next one, or the text before the first stamp."""

    start: int
    body: int
    end: int
    time: bytes | None = None
    tag: bytes = b""
    attributes: bytes | None = None


class Span(NamedTuple):
    """An entry, and where its text lies in the content."""

    entry: Entry
    start: int
    end: int
    section: Section


def file_key(scope: Scope, name: str) -> str:
    """The first two characters of every id in this file, which narrow the search for an id."""
    return blake2b(f"{scope}/{name}".encode(errors="replace"), digest_size=1).hexdigest()


def sections(data: bytes, start: int = 0) -> Iterator[Section]:
    """The sections from `start`, which is 0 or the start of a stamp."""
    opened = Section(0, front_matter_end(data), 0) if start == 0 else None
    for header in HEADER.finditer(data, start):
        at = header.start()
        if opened and at > opened.start:
            yield Section(opened[0], min(opened[1], at), at, *opened[3:])
        opened = Section(at, header.end(), 0, *header.groups())
    if opened and len(data) > opened.start:
        yield opened._replace(end=len(data))


def section_at(data: bytes, offset: int) -> Section:
    """The section that holds the byte at `offset`."""
    at = offset + len(b"<!-- ")
    while (found := data.rfind(b"<!-- ", 0, at)) > 0 and not HEADER.match(data, found):
        at = found
    return next(sections(data, max(found, 0)))


def sections_with(data: bytes, needle: bytes) -> Iterator[Section]:
    at = 0
    while (at := data.find(needle, at)) >= 0:
        section = section_at(data, at)
        yield section
        at = section.end


class Parser:
    """Makes the entries of one file's sections, visited in any order."""

    def __init__(
        self, scope: Scope, name: str, data: bytes, known: tuple[int, int] = (0, 1)
    ) -> None:
        """`known` is an offset and its line, from which other lines are counted."""
        self._scope, self._name, self._data = scope, name, data
        self._key = file_key(scope, name)
        self._offset, self._line = known

    def spans(self, section: Section, *, split: bool = False) -> list[Span]:
        """The section's entries. With `split`, its parts, however short it is."""
        data = self._data
        if section.time is not None and not split:
            whole = self.whole(section)
            if not whole or len(whole[0].entry.text) <= SPLIT_OVER:
                return whole
        found = blocks(data, section.body, section.end)
        if section.time is not None and (not found or (len(found) == 1 and not found[0].heading)):
            return self.whole(section)
        return [self._span(section, *block, part=True) for block in found]

    def whole(self, section: Section) -> list[Span]:
        """All of the section's text as one entry; none if it is blank."""
        data, start = self._data, section.body
        end = start + len(data[start : section.end].rstrip())
        if end == start:
            return []
        if data[start] in b" \t\r\n" and (blank := _BLANK_LINES.match(data, start, end)):
            start = blank.end()
        return [self._span(section, start, end, "", part=False)]

    def _span(self, section: Section, start: int, end: int, heading: str, *, part: bool) -> Span:
        data = self._data
        if start >= self._offset:
            self._line += data.count(b"\n", self._offset, start)
        else:
            self._line -= data.count(b"\n", start, self._offset)
        self._offset = start
        text = unescape(plain(data[start:end]))
        time = session = None
        if section.time is not None:
            time = stamp_time(section.time)
            session = sys.intern(section.tag.decode(errors="replace"))
        type, pinned = read_attributes(section.attributes) if section.attributes else (None, False)
        identity = f"{self._scope}/{self._name}\n{time}{session}\n{text}"
        id = self._key + blake2b(identity.encode(errors="replace"), digest_size=5).hexdigest()
        entry = Entry(
            id,
            self._scope,
            self._name,
            self._line,
            text,
            time,
            session,
            type,
            pinned,
            heading,
            part,
        )
        return Span(entry, start, end, section)


def tell_twins_apart(last_first: Iterable[Entry]) -> Iterator[Entry]:
    """Give entries with the same stamp and text their own ids.

    Twins are counted from the end of the file, so that the id of an appended entry, and of
    entries read newest first, is known without reading the rest.
    """
    seen: dict[str, int] = {}
    for entry in last_first:
        count = seen[entry.id] = seen.get(entry.id, 0) + 1
        if count == 1:
            yield entry
        else:
            twin = blake2b(f"{entry.id}/{count}".encode(), digest_size=5).hexdigest()
            yield entry._replace(id=entry.id[:2] + twin)
