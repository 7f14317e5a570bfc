"""A file skimmed once for its stamps, so that only the entries which are needed get parsed."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import NamedTuple

from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.format.stamps import HEADER, STAMP
from glmem.store.model import HUMAN_TAG, Entry

_OPENING = b"<!-- "
# A stamp with its marks, unless no text follows. It has no groups, which halves the time, and
# begins with a literal, which `re` skips ahead to. The usual case is spelt out, to be quicker still.
_USUAL = rb"(?<=\n<!-- )0000-00-00 00:00:00 \[\w{8}\] -->\n[^\s<]".replace(b"0", b"[0-9]")
_HEADER_OF_TEXT = re.compile(
    re.sub(
        rb"\((?!\?)",
        b"(?:",
        rb"%s(?:%s|(?>%s)(?!\s*+(?:%s|\Z)))"
        % (_OPENING, _USUAL, HEADER.pattern.removeprefix(_OPENING), STAMP.pattern),
    )
)
_TIME = slice(len(_OPENING), len("<!-- 2026-06-21 09:14:03"))
_STRETCH_BYTES = 16 * 1024


class Group(Enum):
    """Which entries are wanted, by what their header must hold."""

    PINNED = b"pinned"
    BY_PERSON = f"[{HUMAN_TAG}]".encode()
    ANY = b""

    def includes(self, entry: Entry) -> bool:
        return self is Group.ANY or (entry.pinned if self is Group.PINNED else entry.by_person)


class _Stretch(NamedTuple):
    """A run of whole sections."""

    start: int
    end: int
    sections: int
    latest: bytes
    groups: list[Group]


class Outline:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._is_small = document.kind is FileKind.SLOT or len(document.data) < _STRETCH_BYTES

    @cached_property
    def _stretches(self) -> list[_Stretch]:
        data, found, start = self.document.data, [], 0
        needles = [(group, group.value) for group in Group]
        while start < len(data):
            following = STAMP.search(data, start + _STRETCH_BYTES)
            end = following.start() if following else len(data)
            if headers := _HEADER_OF_TEXT.findall(data, start, end):
                joined = b"".join(headers).lower()
                groups = [group for group, needle in needles if needle in joined]
                found.append(_Stretch(start, end, len(headers), max(headers)[_TIME], groups))
            start = end
        return found

    @cached_property
    def _unstamped(self) -> list[Entry]:
        return [] if STAMP.match(self.document.data) else list(self._parse([0]))

    @cached_property
    def count(self) -> int:
        if self._is_small:
            return len(self.document.entries)
        long = list(self._long_sections())
        parts = sum(1 for _ in self._parse(long))
        return len(self._unstamped) + sum(s.sections for s in self._stretches) - len(long) + parts

    def _long_sections(self) -> Iterator[int]:
        """Those that may be cut into parts. Each of them covers a window that has no stamp."""
        data, size, done = self.document.data, parsing.SPLIT_OVER // 2, 0
        starts, ends = range(0, len(data), size), range(size, len(data), size)
        for at, stamp in zip(starts, map(STAMP.search, repeat(data), starts, ends), strict=False):
            if stamp is None and (middle := at + size // 2) >= done:
                section = parsing.section_at(data, middle)
                done = section.end
                if _HEADER_OF_TEXT.match(data, section.start):
                    yield section.start

    def newest_first(self, group: Group) -> Iterator[Entry]:
        """By stamp, not by place: an entry that was moved or merged in keeps its old time."""
        if self._is_small:
            return filter(group.includes, newest_first(self.document.entries))
        entries = chain(self._parse(self._newest_sections(group)), self._unstamped)
        return filter(group.includes, parsing.tell_twins_apart(entries))

    def _newest_sections(self, group: Group) -> Iterator[int]:
        """A stretch is opened only when its latest stamp is the latest of all that remain."""
        data = self.document.data
        unopened = [s for s in self._stretches if group in s.groups]
        unopened.sort(key=lambda stretch: (stretch.latest, stretch.start))
        opened: list[tuple[int, int]] = []
        while unopened or opened:
            if unopened and (
                not opened or _order(unopened[-1].latest, unopened[-1].end) <= opened[0]
            ):
                stretch = unopened.pop()
                for header in _HEADER_OF_TEXT.finditer(data, stretch.start, stretch.end):
                    if group.value in header[0].lower():
                        heapq.heappush(opened, _order(header[0][_TIME], header.start()))
            else:
                yield -heapq.heappop(opened)[1]

    def missing_from(self, other: Outline) -> list[Entry]:
        """The entries of the sections that `other` lacks; all of them, if either file is small."""
        if self._is_small or other._is_small:
            return newest_first(self.document.entries)
        theirs = {fingerprint for _, fingerprint in other._fingerprints()}
        starts = (at for at, mine in self._fingerprints() if mine not in theirs)
        return newest_first(self._parse(starts))

    def _fingerprints(self) -> Iterator[tuple[int, int]]:
        data = self.document.data
        stamps = map(re.Match.start, STAMP.finditer(data))
        for start, end in pairwise(chain([0], stamps, [len(data)])):
            if start < end:
                yield start, hash(data[start:end].rstrip())

    def _parse(self, starts: Iterable[int]) -> Iterator[Entry]:
        """The entries of the sections that begin at `starts`, each section's last one first."""
        document = self.document
        parser = parsing.Parser(document.scope, document.name, document.data)
        for start in starts:
            for span in reversed(parser.spans(next(parsing.sections(document.data, start)))):
                yield span.entry


def _order(time: bytes, offset: int) -> tuple[int, int]:
    """Smallest for the newest, as a heap wants it."""
    return -int.from_bytes(time), -offset


def newest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Unstamped text stands above the first stamp, so it counts as the oldest."""
    return sorted(entries, key=lambda entry: (entry.time or "", entry.line), reverse=True)
