"""A file skimmed once for its stamps, so that only the entries which are needed get parsed."""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cached_property
from itertools import chain, repeat
from typing import NamedTuple

from glmem.context.passage import Parts, Passage, Statement, WholeEntry
from glmem.context.prompt_text import Rules, section_of
from glmem.store.format import chunks, parsing
from glmem.store.format.document import Document
from glmem.store.format.names import BOOTSTRAP, FileKind
from glmem.store.format.stamps import HEADER, STAMP, stamp_time
from glmem.store.model import HUMAN_TAG, Entry, EntryType
from glmem.text.patterns import regex

_OPENING = b"<!-- "
# A stamp with its marks, unless no text follows. It has no groups, which halves the time, and
# begins with a literal, which `re` skips ahead to. The usual case is spelt out, to be quicker still.
_USUAL = rb"(?<=\n<!-- )0000-00-00 00:00:00 \[\w{8}\] -->\n[^\s<]".replace(b"0", b"[0-9]")
_HEADER_OF_TEXT = regex(
    re.sub(
        rb"\((?!\?)",
        b"(?:",
        rb"%s(?:%s|(?>%s)(?!\s*+(?:%s|\Z)))"
        % (_OPENING, _USUAL, HEADER.pattern.removeprefix(_OPENING), STAMP.pattern),
    )
)
_TIME = slice(len(_OPENING), len("<!-- 2026-06-21 09:14:03"))
_COMMENT = b"<!--"


class Group(Enum):
    """Which entries are wanted, by what their section must hold."""

    PINNED = b"pinned"
    BY_PERSON = f"[{HUMAN_TAG}]".encode()
    PREFERENCE = f"type={EntryType.PREFERENCE}".encode()
    ANY = b""

    def includes(self, entry: Entry) -> bool:
        if self is Group.PREFERENCE:
            return entry.type is EntryType.PREFERENCE
        return self is Group.ANY or (entry.pinned if self is Group.PINNED else entry.by_person)


class _Stretch(NamedTuple):
    """A chunk of the file, and what its stamps say."""

    start: int
    end: int
    sections: int
    latest: bytes
    groups: list[Group]
    has_comments: bool
    """Besides its stamps and the marks below them."""


class Outline:
    """One file's statements, and the passages that they are shown in."""

    def __init__(self, document: Document, rules: Rules) -> None:
        self.document, self._rules = document, rules
        self.section = section_of(document.scope, document.name)
        self.is_trusted = rules.trusts(document.scope)
        self.is_bootstrap = self.is_trusted and document.name.casefold() == BOOTSTRAP
        self._parser = parsing.Parser(document.scope, document.name, document.data)
        self._passages: dict[int, Passage | None] = {}

    @property
    def passages(self) -> list[Passage]:
        """Those that were parsed so far, in the order of the file."""
        return [passage for _, passage in sorted(self._passages.items()) if passage]

    @cached_property
    def count(self) -> int:
        """How many entries could be shown."""
        irregular = {*self._long_sections(), *self._sections_with_comments()}
        stamped = sum(stretch.sections for stretch in self._stretches) - len(irregular)
        passages = map(self._passage_at, [*self._unstamped, *sorted(irregular)])
        return stamped + sum(passage.count for passage in passages if passage)

    def statements(self) -> Iterator[Statement]:
        headers = _HEADER_OF_TEXT.finditer(self.document.data) if self._stretches else ()
        return self._statements_at(chain(self._unstamped, (h.start() for h in headers)))

    def newest_first(self, group: Group) -> Iterator[Statement]:
        """By stamp, not by place: an entry that was moved or merged in keeps its old time.

        Unstamped text stands above the first stamp, so it counts as the oldest.
        """
        statements = self._statements_at(chain(self._newest_sections(group), self._unstamped))
        return (statement for statement in statements if group.includes(statement.entry))

    @cached_property
    def _unstamped(self) -> list[int]:
        data, is_slot = self.document.data, self.document.kind is FileKind.SLOT
        return [0] if data and (is_slot or not STAMP.match(data)) else []

    @cached_property
    def _stretches(self) -> list[_Stretch]:
        data, found = self.document.data, []
        for start, end in () if self.document.kind is FileKind.SLOT else chunks.ranges(data):
            if headers := _HEADER_OF_TEXT.findall(data, start, end):
                joined = b"".join(headers)
                has_comments = data.count(_COMMENT, start, end) > joined.count(_COMMENT)
                marked = (data[start:end] if has_comments else joined).lower()
                groups = [group for group in Group if group.value in marked]
                latest = max(headers)[_TIME]
                found.append(_Stretch(start, end, len(headers), latest, groups, has_comments))
        return found

    def _long_sections(self) -> Iterator[int]:
        """Those that may be cut into parts. Each of them covers a window that has no stamp."""
        data, size = self.document.data, parsing.SPLIT_OVER // 2
        starts, ends = range(0, len(data), size), range(size, len(data), size)
        stamps = map(STAMP.search, repeat(data), starts, ends)
        return self._stamped_at(
            at + size // 2 for at, stamp in zip(starts, stamps, strict=False) if stamp is None
        )

    def _sections_with_comments(self) -> Iterator[int]:
        """A part's marks or a conflict marker cut a section too, and a comment may be all of it."""
        data = self.document.data
        comments = (
            at
            for stretch in self._stretches
            if stretch.has_comments
            for header, end in self._headers_in(stretch)
            if (at := data.find(_COMMENT, header.end(), end)) >= 0
        )
        return self._stamped_at(sorted([*comments, *self.document.merge_markers]))

    def _stamped_at(self, offsets: Iterable[int]) -> Iterator[int]:
        data, done = self.document.data, 0
        for offset in offsets if self._stretches else ():
            if offset >= done:
                section = parsing.section_at(data, offset)
                done = section.end
                if _HEADER_OF_TEXT.match(data, section.start):
                    yield section.start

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
                for header, end in self._headers_in(stretch):
                    if group.value in data[header.start() : end].lower():
                        heapq.heappush(opened, _order(header[0][_TIME], header.start()))
            else:
                yield -heapq.heappop(opened)[1]

    def _headers_in(self, stretch: _Stretch) -> Iterator[tuple[re.Match[bytes], int]]:
        """Each header that text follows, and where the next one begins."""
        headers = list(_HEADER_OF_TEXT.finditer(self.document.data, stretch.start, stretch.end))
        return zip(headers, [*(header.start() for header in headers[1:]), stretch.end], strict=True)

    def _statements_at(self, starts: Iterable[int]) -> Iterator[Statement]:
        for passage in filter(None, map(self._passage_at, starts)):
            yield from passage.statements

    def _passage_at(self, start: int) -> Passage | None:
        if start not in self._passages:
            self._passages[start] = self._passage(start)
        return self._passages[start]

    def _passage(self, start: int) -> Passage | None:
        document = self.document
        if document.kind is FileKind.SLOT:
            return next((WholeEntry(entry, self._rules) for entry in document.entries), None)
        section = next(parsing.sections(document.data, start))
        spans = self._parser.spans(section)
        if spans and not spans[0].entry.part:
            return WholeEntry(spans[0].entry, self._rules)
        time = stamp_time(section.time) if section.time else None
        session = section.tag.decode(errors="replace") if section.time else None
        head = Entry("", document.scope, document.name, 0, "", time, session, *section.marks[:2])
        layout = (spans and spans[0].layout) or self._parser.layout(section)
        return Parts(head, layout, spans, self._rules)

    def shown(self) -> list[Entry]:
        """The entries that are shown, in the order of the file."""
        parsed = [entry for passage in self.passages for entry in passage.all_entries]
        # Twins share a stamp, so the later ones, which decide an id, were parsed first.
        distinct = reversed(list(parsing.tell_twins_apart(reversed(parsed))))
        shown = {entry for passage in self.passages for entry in passage.entries}
        return [own for entry, own in zip(parsed, distinct, strict=True) if entry in shown]


def _order(time: bytes, offset: int) -> tuple[int, int]:
    """Smallest for the newest, as a heap wants it."""
    return -int.from_bytes(time), -offset
