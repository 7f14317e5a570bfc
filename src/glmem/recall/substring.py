"""Substring search over the local store's file names and lines."""

from __future__ import annotations

import time
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from glmem.recall.blocks import entries_in
from glmem.recall.freshness import changed, settled
from glmem.recall.pages import Page, fold, matches, paged
from glmem.store import names, parsing
from glmem.store.document import Document, Signature
from glmem.store.errors import RefusedError
from glmem.store.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.names import FileKind

_KEPT_BYTES = 64 * 1024 * 1024
_MAX_LINE = 2000
_MAX_SECTION_BYTES = 256 * 1024
_FAR = 1 << 40


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.number}: {self.text}"


@dataclass(frozen=True)
class TextMatches:
    files: list[str]
    """The files whose name matches. They come with the first page only."""
    lines: list[Line]
    more: bool
    entries: list[Entry]
    """The entries of MEMORY.md under the stamps that these lines stand under."""


class _Match(NamedTuple):
    name: str
    data: bytes
    line: int
    offset: int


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
        stale = self._look(store)
        named = [] if offset else [name for name, folded in self._order if wanted in folded]
        every = self._matches(store, stale, wanted.encode(errors="surrogatepass"))
        found = list(islice(every, min(offset, _FAR), min(offset + limit, _FAR) + 1))
        for problem in self._problems.values():
            self._memory.warn(problem)
        lines = [Line(match.name, match.line, _shown(match, wanted)) for match in found[:limit]]
        return TextMatches(named, lines, len(found) > limit, _long_term(found[:limit]))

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
            rest = sorted(files.keys() - logs, key=lambda n: (n != names.MEMORY, "/" in n, n))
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
        kept = sum(self._listed[name][2] for name in self._signatures) if stale else 0
        for name, _ in self._order if b"\n" not in needle else ():
            if name in stale:
                kept += self._listed[name][2]
                data, pages = self._read(store, name, keep=kept <= _KEPT_BYTES)
            else:
                data, pages = self._texts[name]
            for page in pages:
                if word in page.words:
                    for line, offset in matches(data, page, needle):
                        yield _Match(name, data, line, offset)

    def _read(self, store: Store, name: str, *, keep: bool) -> tuple[bytes, list[Page]]:
        # The old text is let go first, so that a large file is never in memory twice.
        earlier = self._texts.pop(name, (b"", []))[1]
        read_at, document = time.time_ns(), store.read(name)
        self._problems.pop(name, None)
        if document.problem:
            self._problems[name] = document.problem
        text = document.data, list(paged(document.data, earlier))
        if keep:
            self._texts[name], self._signatures[name] = text, settled(document.signature, read_at)
        return text


def _shown(match: _Match, wanted: str) -> str:
    raw = match.data[match.offset : match.data.find(b"\n", match.offset) + 1 or None]
    text = raw.decode(errors="replace").rstrip("\r\n")
    if len(text) <= _MAX_LINE:
        return text
    text = unicodedata.normalize("NFC", text)
    start = max(0, min(fold(text).find(wanted) - _MAX_LINE // 2, len(text) - _MAX_LINE))
    end = start + _MAX_LINE
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def _long_term(found: list[_Match]) -> list[Entry]:
    entries: list[Entry] = []
    end = 0
    for name, data, line, offset in found:
        if name == names.MEMORY and offset >= end:
            start, _, end = parsing.section_at(data, offset)[:3]
            if end - start <= _MAX_SECTION_BYTES:
                first = line - data.count(b"\n", start, offset)
                entries += entries_in(Document(Scope.LOCAL, name, data), start, end, first)
    return list(parsing.tell_twins_apart(reversed(entries)))[::-1]
