"""From a file's content to its entries, with the byte range of each."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from glmem.store.format.layout import Block, Layout
from glmem.store.format.markdown import Fence, front_matter_end, lines, plain, spliced, uncommented
from glmem.store.format.marks import HEADER, NO_MARKS, STAMP, Marks, stamp_time, unescape
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex

# The lines that git leaves in a file while a merge is open.

MARKER = regex(rb"(?:<{7}|>{7}|\|{7})(?: |$)|={7}$")


def merge_markers(data: bytes) -> frozenset[int]:
    """The offset of each marker line.

    `=======` can also underline a heading, so it counts only inside a conflict. A conflict that
    lies wholly within a code block is an example that somebody saved, and stays text.
    """
    if b"<<<<<<<" not in data and b">>>>>>>" not in data:
        return frozenset()
    found: list[int] = []
    quoted: list[int] = []
    fence, is_open = Fence(), False
    for offset, line in lines(data):
        if STAMP.match(line):
            fence, is_open = Fence(), is_open or bool(quoted)
            found += quoted
            quoted = []
        elif not MARKER.match(line):
            fence.holds(line)
        elif fence.marker and not is_open:
            if line.startswith(b">"):
                quoted = []
            elif quoted or line.startswith(b"<"):
                quoted.append(offset)
        elif is_open or line.startswith((b"<", b">")):
            found.append(offset)
            fence, is_open = Fence(), not line.startswith(b">")
    return frozenset(found)


def without_markers(data: bytes) -> bytes:
    """The content with each marker line left blank, so that line numbers hold."""
    starts = sorted(merge_markers(data))
    return spliced(data, ((at, data.find(b"\n", at) % (len(data) + 1), b"") for at in starts))


# Sections, and the entries in them.

SPLIT_OVER = 2000
"""A stamped entry of more characters than this counts as one entry per part."""

_MARKER_SIGNS = (b"<" * 7, b"|" * 7, b"=" * 7, b">" * 7)
_BLANK_LINES = regex(rb"(?:[ \t\r]*+\n)*+")


class Section(NamedTuple):
    """A stamp with all that follows up to the next one, or the text before the first stamp."""

    start: int
    body: int
    end: int
    time: bytes | None = None
    tag: bytes = b""
    attributes: bytes | None = None
    cues: bytes | None = None
    before: bytes | None = None

    @property
    def marks(self) -> Marks:
        comments = self.attributes, self.cues, self.before
        return Marks.read(*comments) if any(comments) else NO_MARKS


class Span(NamedTuple):
    """An entry, and where its text lies in the content."""

    entry: Entry
    start: int
    end: int
    section: Section
    block: Block | None = None
    """For a part, its block in the `layout` of its section. Both are None for a whole entry."""
    layout: Layout | None = None


def file_key(scope: Scope, name: str) -> str:
    """The first two characters of every id in this file, which narrow the search for an id."""
    return blake2b(f"{scope}/{name}".encode(errors="replace"), digest_size=1).hexdigest()


def sections(data: bytes, start: int = 0) -> Iterator[Section]:
    """The sections from `start`, which is 0 or the start of a stamp."""
    # A plain tuple until its end is known, since a large file has many thousands of them.
    opened: tuple[int, int, tuple[bytes, ...]] | None
    opened = (0, front_matter_end(data), ()) if start == 0 else None
    for header in HEADER.finditer(data, start):
        at = header.start()
        if opened and at > opened[0]:
            yield Section(opened[0], min(opened[1], at), at, *opened[2])
        opened = at, header.end(), header.groups()
    if opened and len(data) > opened[0]:
        yield Section(opened[0], opened[1], len(data), *opened[2])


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

    def __init__(self, scope: Scope, name: str, data: bytes) -> None:
        self._scope, self._name, self._data = scope, name, data
        self._key = file_key(scope, name)
        self._offset, self._line = 0, 1  # Each entry's line is counted from that of the last.

    def layout(self, section: Section) -> Layout:
        data, start, end = self._data, section.body, section.end
        may_conflict = any(data.find(sign, start, end) >= 0 for sign in _MARKER_SIGNS)
        return Layout(data, start, end, self._markers if may_conflict else frozenset())

    def spans(self, section: Section, *, split: bool = False) -> list[Span]:
        """The section's entries. With `split`, its parts, however short it is."""
        if section.time is None:
            return self.parts(section, self.layout(section))
        whole = self.whole(section)
        split = split or not whole or len(whole[0].entry.text) > SPLIT_OVER
        if not split and not _may_split(whole[0].entry.text):
            return whole
        layout = self.layout(section)
        parts = layout.parts
        is_several = len(parts) > 1 or any(part.headings for part in parts)
        # A mark belongs to one part, and a conflict marker to none.
        if (split and is_several) or layout.has_merge_markers or any(p.marks_at for p in parts):
            return self.parts(section, layout)
        return whole

    def whole(self, section: Section) -> list[Span]:
        """All of the section's text as one entry; none if it is blank."""
        data, start = self._data, section.body
        end = start + len(data[start : section.end].rstrip())
        if end == start:
            return []
        if data[start] in b" \t\r\n" and (blank := _BLANK_LINES.match(data, start, end)):
            start = blank.end()
        raw = data[start:end] if section.time else without_markers(data[start:end]).strip(b"\n")
        return [Span(self._entry(section, start, raw, section.marks), start, end, section)]

    def parts(self, section: Section, layout: Layout) -> list[Span]:
        outer, found = section.marks, []
        titles: dict[tuple[Block, ...], tuple[str, ...]] = {}
        for block in layout.parts:
            if (headings := titles.get(block.headings)) is None:
                headings = tuple(uncommented(heading.title) for heading in block.headings)
                titles[block.headings] = headings
            marks = block.marks.over(outer) if block.marks_at else outer
            lead_in = unescape(block.lead_in.title) if block.lead_in else ""
            start = block.start
            if block.marks_at and block.marks_at[0] == start:
                start = block.marks_at[1]
            entry = self._entry(section, start, layout.raw(block), marks, (headings, lead_in))
            found.append(Span(entry, block.start, block.end, section, block, layout))
        return _told_apart_by_place(found)

    @cached_property
    def _markers(self) -> frozenset[int]:
        return merge_markers(self._data)

    def _entry(
        self,
        section: Section,
        start: int,
        raw: bytes,
        marks: Marks,
        place: tuple[tuple[str, ...], str] | None = None,
    ) -> Entry:
        data = self._data
        if start >= self._offset:
            self._line += data.count(b"\n", self._offset, start)
        else:
            self._line -= data.count(b"\n", start, self._offset)
        self._offset = start
        text = unescape(plain(raw))
        time = session = None
        if section.time is not None:
            time = stamp_time(section.time)
            session = sys.intern(section.tag.decode(errors="replace"))
        identity = f"{self._scope}/{self._name}\n{time}{session}\n{text}"
        headings, lead_in = place or ((), "")
        return Entry(
            self._key + blake2b(identity.encode(errors="replace"), digest_size=5).hexdigest(),
            self._scope,
            self._name,
            self._line,
            text,
            time,
            session,
            marks.type,
            marks.pinned,
            headings[-1] if headings else "",
            place is not None,
            headings,
            lead_in,
            marks.cues,
            marks.before,
            marks.folder if self._scope is Scope.LOCAL else "",  # Global memory has no folders.
        )


def _may_split(text: str) -> bool:
    """Whether a short entry could hold a part's marks or a conflict marker. Few do."""
    return (
        "-->" in text
        or "=======" in text
        or "<<<<<<<" in text
        or ">>>>>>>" in text
        or "|||||||" in text
    )


def placed_id(entry: Entry) -> str:
    """The id that a part has while the same words stand in another place of its text.

    It goes on naming the part when the others are gone, and never names one of them.
    """
    identity = f"{entry.scope}/{entry.file}\n{entry.time}{entry.session}\n{entry.text}"
    digest = blake2b(f"{identity}\0{entry.trail}".encode(errors="replace"), digest_size=5)
    return entry.id[:2] + digest.hexdigest()


def _told_apart_by_place(spans: list[Span]) -> list[Span]:
    if len({span.entry.id for span in spans}) == len(spans):
        return spans
    places = Counter(id for id, _ in {(span.entry.id, span.entry.trail) for span in spans})
    return [
        span._replace(entry=span.entry._replace(id=placed_id(span.entry)))
        if places[span.entry.id] > 1
        else span
        for span in spans
    ]


def tell_twins_apart(last_first: Iterable[Entry]) -> Iterator[Entry]:
    """Give entries with the same stamp and text their own ids.

    Twins are counted from the end of the file, so the last of them has the plain id.
    """
    seen: dict[str, int] = {}
    for entry in last_first:
        count = seen[entry.id] = seen.get(entry.id, 0) + 1
        if count == 1:
            yield entry
        else:
            twin = blake2b(f"{entry.id}/{count}".encode(), digest_size=5).hexdigest()
            yield entry._replace(id=entry.id[:2] + twin)
