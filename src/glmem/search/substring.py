"""Substring search over the local store's file names and lines, for `search_local_memory`."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

from glmem.store.errors import RefusedError
from glmem.store.format import names, parsing
from glmem.store.format.document import Document
from glmem.store.format.layout import Layout, lines_above
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.folding import fold, normalized

_MAX_LINE_CHARACTERS = 2000
_MAX_COUNT = 1 << 40
"""`islice` refuses a number that does not fit a machine word."""


class MatchingLine(NamedTuple):
    file: str
    number: int
    text: str
    above: tuple[str, ...] = ()
    """The headings, lead-ins and outer list items that it stands under."""

    def __str__(self) -> str:
        return f"{self.file}:{self.number}: {self.text}"


@dataclass(frozen=True)
class TextMatches:
    files: list[str]
    """The files whose name matches. They come with the first page only."""
    lines: list[MatchingLine]
    more: bool
    entries: list[Entry]
    """The long-term entries that these lines belong to."""


class _Occurrence(NamedTuple):
    document: Document
    number: int
    offset: int
    """Where the line starts in the document's bytes."""
    text: str


def find_text(memory: Memory, query: str, limit: int, offset: int) -> TextMatches:
    """One page of the lines that hold `query`: root files, notes, then logs from the newest."""
    store, wanted = memory.store(Scope.LOCAL), fold(query)
    if not wanted.strip():
        raise RefusedError("The query is empty. Give the text to look for.")
    if limit < 1 or offset < 0:
        raise RefusedError("Ask for at least 1 result, from an offset of 0 or more.")
    listing = store.scan(folders=(FileKind.DAILY, FileKind.NOTE))
    for problem in listing.problems:
        memory.warn(problem)
    files = _in_search_order(listing.files.keys() - {names.SETTINGS})

    def occurrences() -> Iterator[_Occurrence]:
        for document in map(store.read, files):
            if document.problem:
                memory.warn(document.problem)
            yield from _occurrences(document, wanted)

    start, end = min(offset, _MAX_COUNT), min(offset + limit, _MAX_COUNT)
    found = list(islice(occurrences(), start, end + 1))
    lines: list[MatchingLine] = []
    entries: list[Entry] = []
    for document, group in groupby(found[:limit], key=lambda one: one.document):
        in_file = list(group)
        lines += _matching_lines(document, in_file, wanted)
        if document.name in names.LONG_TERM:
            entries += entries_on(document, {one.number for one in in_file})
    named = [] if offset else [name for name in files if wanted in fold(name.rpartition("/")[2])]
    return TextMatches(named, lines, len(found) > limit, entries)


def _in_search_order(files: set[str]) -> list[str]:
    logs = {name for name in files if names.kind_of(name) is FileKind.DAILY}
    rest = sorted(files - logs, key=lambda n: (n != names.MEMORY, n != names.PRIVATE, "/" in n, n))
    return [*rest, *sorted(logs, reverse=True)]


def _occurrences(document: Document, wanted: str) -> Iterator[_Occurrence]:
    offset = 0
    for number, raw in enumerate(document.data.split(b"\n"), 1):
        if wanted in fold(text := raw.decode(errors="replace")):
            yield _Occurrence(document, number, offset, text.rstrip("\r"))
        offset += len(raw) + 1


def _matching_lines(
    document: Document, found: Sequence[_Occurrence], wanted: str
) -> Iterator[MatchingLine]:
    @cache
    def layout_of(section: parsing.Section) -> Layout:
        return Layout(document.data, section.body, section.end, document.merge_markers)

    for _, number, offset, text in found:
        section = parsing.section_at(document.data, offset)
        above = lines_above(layout_of(section), offset) if offset > section.body else ()
        yield MatchingLine(document.name, number, _cut_around(wanted, text), tuple(above))


def _cut_around(wanted: str, text: str) -> str:
    """A very long line is cut to the part around its first match."""
    room = _MAX_LINE_CHARACTERS
    if len(text) <= room:
        return text
    text = normalized("NFC", text)
    # Folding changes lengths, as from `ﾃﾞ` to `デ`, so the match's offset is not the original's.
    before = fold(text).find(wanted)
    at = bisect_left(range(len(text)), before, key=lambda end: len(fold(text[:end])))
    start = max(0, min(at - room // 2, len(text) - room))
    end = start + room
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def entries_on(document: Document, numbers: set[int]) -> list[Entry]:
    return [
        entry
        for entry in document.entries
        if not numbers.isdisjoint(range(entry.line, entry.line + entry.text.count("\n") + 1))
    ]
