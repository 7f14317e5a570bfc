"""A file's text, prepared so that a substring is found in it quickly and in any letter case."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glmem.store.format.chunks import Chunk, chunks
from glmem.store.format.document import Document
from glmem.store.format.stamps import STAMP

_PAGE_BYTES = 128 * 1024


class Page(NamedTuple):
    """Some whole lines, and whole entries too unless one is longer than a page."""

    words: bytes
    """Each folded word once. A fraction of the size, it rules most pages out."""
    folded: bytes | None
    """None where lowering the ASCII letters gives it, which is nearly everywhere."""
    start: int
    chunk: Chunk
    ends_an_entry: bool

    @property
    def end(self) -> int:
        return self.start + self.chunk.size


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def paged(document: Document, earlier: Sequence[Page]) -> Iterator[Page]:
    """Takes over the `earlier` pages that are still there, so that a change costs one."""
    data = document.data
    # The last is cut anew, or each append would leave a page of its own.
    known = [page.chunk._replace(key=n) for n, page in enumerate(earlier[:-1])]
    for start, chunk in chunks(document, known, _PAGE_BYTES, longest=2 * _PAGE_BYTES):
        end = start + chunk.size
        words, folded = _folded(data[start:end]) if chunk.key is None else earlier[chunk.key][:2]
        yield Page(words, folded, start, chunk, end == len(data) or bool(STAMP.match(data, end)))


def _folded(raw: bytes) -> tuple[bytes, bytes | None]:
    lowered = raw.lower()
    folded = lowered if raw.isascii() else fold(raw.decode(errors="replace")).encode()
    # Splitting one huge line would take many times its size.
    words = b" ".join(set(folded.split())) if len(raw) < 4 * _PAGE_BYTES else folded
    return words, None if folded == lowered else folded


def matches(page: Page, raw: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    """The number of each line that holds the folded `needle`, and its offset in the page."""
    folded = page.folded or raw.lower()
    start, number = 0, page.chunk.line
    offset, offset_number = 0, page.chunk.line
    while (at := folded.find(needle, start)) >= 0:
        number += folded.count(b"\n", start, at)
        if page.folded:  # Folding keeps every line, but not every offset.
            for _ in range(number - offset_number):
                offset = raw.index(b"\n", offset) + 1
            offset_number = number
        else:
            offset = folded.rfind(b"\n", 0, at) + 1
        yield number, offset
        start, number = folded.find(b"\n", at) + 1 or len(folded), number + 1
