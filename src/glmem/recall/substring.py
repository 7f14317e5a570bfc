"""Substring search over the local store's file names and lines."""

from __future__ import annotations

import contextlib
import time
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from glmem.recall.freshness import changed, settled
from glmem.recall.pages import Page, fold, matches, paged
from glmem.store.disk.folder import Store
from glmem.store.errors import FileError, RefusedError
from glmem.store.format import names, parsing
from glmem.store.format.chunks import entries_in
from glmem.store.format.document import Document, Signature
from glmem.store.format.encoding import UTF8
from glmem.store.format.excerpts import lines_above
from glmem.store.format.layout import Layout
from glmem.store.format.merge_markers import merge_markers
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope

_KEPT_BYTES = 256 * 1024
"""Of a larger file only the words are kept, and a page is read again when they match."""
_MAX_LINE = 2000
_FAR = 1 << 40


class Line(NamedTuple):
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
    lines: list[Line]
    more: bool
    entries: list[Entry]
    """The long-term entries under the stamps that these lines stand under."""


class _Match(NamedTuple):
    name: str
    page: Page
    raw: bytes
    line: int
    offset: int


class _ChangedMeanwhileError(Exception):
    """A file was written between being listed and being read."""


class TextFinder:
    """Keeps the files' text between searches. For one thread at a time."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._listed: Mapping[str, Signature] = {}
        self._order: list[tuple[str, str]] = []
        self._signatures: dict[str, Signature | None] = {}
        self._texts: dict[str, tuple[bytes, list[Page]]] = {}
        self._problems: dict[str, str] = {}

    def find(self, query: str, limit: int, offset: int) -> TextMatches:
        store, wanted = self._memory.store(Scope.LOCAL), fold(query)
        if not wanted.strip():
            raise RefusedError("The query is empty. Give the text to look for.")
        if limit < 1 or offset < 0:
            raise RefusedError("Ask for at least 1 result, from an offset of 0 or more.")
        needle, found = wanted.encode(errors="surrogatepass"), None
        while found is None:
            with contextlib.suppress(_ChangedMeanwhileError):
                every = self._matches(store, self._look(store), needle)
                found = list(islice(every, min(offset, _FAR), min(offset + limit, _FAR) + 1))
        named = [] if offset else [name for name, folded in self._order if wanted in folded]
        for problem in self._problems.values():
            self._memory.warn(problem)
        layouts: dict[tuple[str, int], Layout] = {}
        lines = [
            Line(match.name, match.line, _shown(match, wanted), self._above(match, layouts))
            for match in found[:limit]
        ]
        return TextMatches(named, lines, len(found) > limit, _long_term(found[:limit]))

    def _above(self, match: _Match, layouts: dict[tuple[str, int], Layout]) -> tuple[str, ...]:
        """Of a large file only the page is at hand, so a text that began before it gives nothing."""
        whole = self._texts[match.name][0]
        data, base = (whole, 0) if whole else (match.raw, match.page.start)
        offset = match.page.start + match.offset - base
        section = parsing.section_at(data, offset)
        if offset <= section.body or (base and not section.time):
            return ()
        if (key := (match.name, base + section.start)) not in layouts:
            layouts[key] = Layout(data, section.body, section.end, merge_markers(data))
        return tuple(lines_above(layouts[key], offset))

    def _look(self, store: Store) -> set[str]:
        """List the files, and give those that have to be read."""
        listing = store.scan(folders=(FileKind.DAILY, FileKind.NOTE))
        for problem in listing.problems:
            self._memory.warn(problem)
        files = listing.files
        files.pop(names.SETTINGS, None)
        stale = set(changed(files, self._signatures))
        if (stale or len(files) != len(self._listed)) and files.keys() != self._listed.keys():
            logs = {name for name in files if names.kind_of(name) is FileKind.DAILY}
            rest = sorted(
                files.keys() - logs,
                key=lambda n: (n != names.MEMORY, n != names.PRIVATE, "/" in n, n),
            )
            order = (*rest, *sorted(logs, reverse=True))
            self._order = [(name, fold(name.rpartition("/")[2])) for name in order]
            for name in self._listed.keys() - files.keys():
                self._texts.pop(name, None)
                self._problems.pop(name, None)
        for name in stale:
            self._signatures.pop(name, None)
        self._listed = files
        return stale

    def _matches(self, store: Store, stale: set[str], needle: bytes) -> Iterator[_Match]:
        word = max(needle.split(), key=len)
        for name, _ in self._order if b"\n" not in needle else ():
            data, pages = self._read(store, name) if name in stale else self._texts[name]
            for page in pages:
                if word in page.words:
                    raw = data[page.start : page.end] or self._reread(store, name, page)
                    for line, offset in matches(page, raw, needle):
                        yield _Match(name, page, raw, line, offset)

    def _read(self, store: Store, name: str) -> tuple[bytes, list[Page]]:
        read_at, document = time.time_ns(), store.read(name)
        self._problems.pop(name, None)
        if document.problem:
            self._problems[name] = document.problem
        data = document.data
        pages = list(paged(document, self._texts.get(name, (b"", []))[1]))
        stays_on_disk = len(data) > _KEPT_BYTES and document.encoding == UTF8
        self._texts[name] = b"" if stays_on_disk else data, pages
        self._signatures[name] = settled(document.signature, read_at)
        return data, pages

    def _reread(self, store: Store, name: str, page: Page) -> bytes:
        with contextlib.suppress(OSError, FileError), open(store.target(name), "rb", 0) as file:
            file.seek(page.start)
            if zlib.crc32(raw := file.read(page.end - page.start)) == page.chunk.crc:
                return raw
        self._signatures[name] = None
        raise _ChangedMeanwhileError


def _shown(match: _Match, wanted: str) -> str:
    raw = match.raw[match.offset : match.raw.find(b"\n", match.offset) + 1 or None]
    text = raw.decode(errors="replace").rstrip("\r\n")
    if len(text) <= _MAX_LINE:
        return text
    text = unicodedata.normalize("NFC", text)
    start = max(0, min(fold(text).find(wanted) - _MAX_LINE // 2, len(text) - _MAX_LINE))
    end = start + _MAX_LINE
    return ("…" if start else "") + text[start:end] + ("…" if end < len(text) else "")


def _long_term(found: list[_Match]) -> list[Entry]:
    """An entry that is longer than a page is left out."""
    entries: list[Entry] = []
    done: dict[str, int] = {}
    for name, page, raw, line, offset in found:
        if name in names.LONG_TERM and page.start + offset >= done.get(name, 0):
            section = parsing.section_at(raw, offset)
            done[name] = page.start + section.end
            if (section.time or not page.start) and (section.end < len(raw) or page.ends_an_entry):
                first = line - raw.count(b"\n", section.start, offset)
                document = Document(Scope.LOCAL, name, raw)
                entries += entries_in(document, section.start, section.end, first)
    return list(parsing.tell_twins_apart(reversed(entries)))[::-1]
