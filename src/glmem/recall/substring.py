"""Substring search over the local store's file names and lines."""

from __future__ import annotations

import time
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from glmem.recall.freshness import changed, settled
from glmem.store import names
from glmem.store.document import Signature
from glmem.store.errors import RefusedError
from glmem.store.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.names import FileKind

_PAGE_BYTES = 128 * 1024
_KEPT_BYTES = 64 * 1024 * 1024
_MAX_LINE = 2000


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


class _Page(NamedTuple):
    """Some whole lines of a file."""

    words: bytes
    """Each folded word once. A fraction of the size, it rules most pages out."""
    data: bytes
    folded: bytes | None
    """None where lowering the ASCII letters gives it, which is nearly everywhere."""
    line: int


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


class TextFinder:
    """Keeps the files' text between searches. For one thread at a time."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._listed: Mapping[str, Signature] = {}
        self._order: list[tuple[str, str]] = []
        self._signatures: dict[str, Signature | None] = {}
        self._pages: dict[str, list[_Page]] = {}
        self._problems: dict[str, str] = {}

    def find(self, query: str, limit: int, offset: int) -> TextMatches:
        store, wanted = self._memory.store(Scope.LOCAL), _fold(query)
        if not wanted.strip():
            raise RefusedError("The query is empty. Give the text to look for.")
        if limit < 1 or offset < 0:
            raise RefusedError("Ask for at least 1 result, from an offset of 0 or more.")
        stale = self._look(store)
        named = [] if offset else [name for name, folded in self._order if wanted in folded]
        found = self._lines(store, stale, wanted.encode(errors="surrogatepass"))
        page = list(islice(found, min(offset, 1 << 40), min(offset + limit, 1 << 40) + 1))
        for problem in self._problems.values():
            self._memory.warn(problem)
        lines = [Line(name, number, _shown(raw, wanted)) for name, number, raw in page[:limit]]
        return TextMatches(named, lines, len(page) > limit)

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
            self._order = [(name, _fold(name.rpartition("/")[2])) for name in order]
        for name in stale:
            self._problems.pop(name, None)
            self._signatures.pop(name, None)
            if name not in files:
                self._pages.pop(name, None)
        self._listed = files
        return stale

    def _lines(
        self, store: Store, stale: set[str], needle: bytes
    ) -> Iterator[tuple[str, int, bytes]]:
        word = max(needle.split(), key=len)
        kept = sum(self._listed[name][2] for name in self._signatures) if stale else 0
        for name, _ in self._order if b"\n" not in needle else ():
            if name in stale:
                kept += self._listed[name][2]
                pages = self._read(store, name, keep=kept <= _KEPT_BYTES)
            else:
                pages = self._pages[name]
            for page in pages:
                if word in page.words:
                    for number, raw in _matches(page, needle):
                        yield name, number, raw

    def _read(self, store: Store, name: str, *, keep: bool) -> list[_Page]:
        read_at, document = time.time_ns(), store.read(name)
        if document.problem:
            self._problems[name] = document.problem
        pages = list(_paged(document.data, self._pages.pop(name, [])))
        if keep:
            self._pages[name], self._signatures[name] = pages, settled(document.signature, read_at)
        return pages


def _paged(data: bytes, earlier: list[_Page]) -> Iterator[_Page]:
    """Takes over the `earlier` pages up to the first that has changed, so an append costs one."""
    at, line = 0, 1
    while at < len(data):
        end = data.find(b"\n", at + _PAGE_BYTES) + 1 or len(data)
        page = earlier.pop(0) if earlier else None
        if (
            page
            and (len(page.data), page.line) == (end - at, line)
            and data.startswith(page.data, at)
        ):
            line = earlier[0].line if earlier else line + page.data.count(b"\n")
        else:
            raw = data[at:end]
            lowered = raw.lower()
            folded = lowered if raw.isascii() else _fold(raw.decode(errors="replace")).encode()
            words = b" ".join(set(folded.split()))
            page = _Page(words, raw, None if folded == lowered else folded, line)
            line += raw.count(b"\n")
        yield page
        at = end


def _matches(page: _Page, needle: bytes) -> Iterator[tuple[int, bytes]]:
    folded = page.folded or page.data.lower()
    # Folding keeps every line, and every offset too unless the page has a folded copy.
    lines = page.data.split(b"\n") if page.folded else None
    start = index = 0
    while (at := folded.find(needle, start)) >= 0:
        index += folded.count(b"\n", start, at)
        start = folded.find(b"\n", at) + 1 or len(folded)
        raw = lines[index] if lines else page.data[folded.rfind(b"\n", 0, at) + 1 : start]
        yield page.line + index, raw
        index += 1


def _shown(raw: bytes, wanted: str) -> str:
    text = raw.decode(errors="replace").rstrip("\r\n")
    if len(text) <= _MAX_LINE:
        return text
    text = unicodedata.normalize("NFC", text)
    start = max(0, min(_fold(text).find(wanted) - _MAX_LINE // 2, len(text) - _MAX_LINE))
    end = start + _MAX_LINE
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
