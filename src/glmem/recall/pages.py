"""A file's text, prepared so that a substring is found in it quickly and in any letter case."""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glmem.store.format.stamps import STAMP

_PAGE_BYTES = 128 * 1024


class Page(NamedTuple):
    """Some whole lines, and whole entries too unless one is longer than a page."""

    words: bytes
    """Each folded word once. A fraction of the size, it rules most pages out."""
    folded: bytes | None
    """None where lowering the ASCII letters gives it, which is nearly everywhere."""
    start: int
    end: int
    crc: int
    line: int
    lines: int
    ends_an_entry: bool


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def paged(data: bytes, earlier: Sequence[Page]) -> Iterator[Page]:
    """Takes over the `earlier` pages that are still in place, so that an append costs one."""
    known = {(page.start, page.end, page.crc): page for page in earlier}
    start, line = 0, 1
    while start < len(data):
        stamp = STAMP.search(data, start + _PAGE_BYTES, start + 2 * _PAGE_BYTES)
        end = stamp.start() if stamp else data.find(b"\n", start + 2 * _PAGE_BYTES) + 1 or len(data)
        raw, is_whole = data[start:end], bool(stamp) or end == len(data)
        place = (start, end, zlib.crc32(raw))
        if page := known.get(place):
            page = page._replace(line=line, ends_an_entry=is_whole)
        else:
            page = Page(*_folded(raw), *place, line, raw.count(b"\n"), is_whole)
        yield page
        start, line = end, line + page.lines


def _folded(raw: bytes) -> tuple[bytes, bytes | None]:
    lowered = raw.lower()
    folded = lowered if raw.isascii() else fold(raw.decode(errors="replace")).encode()
    # Splitting one huge line would take many times its size.
    words = b" ".join(set(folded.split())) if len(raw) < 4 * _PAGE_BYTES else folded
    return words, None if folded == lowered else folded


def matches(page: Page, raw: bytes, needle: bytes) -> Iterator[tuple[int, int]]:
    """The number of each line that holds the folded `needle`, and its offset in the page."""
    folded = page.folded or raw.lower()
    start, number = 0, page.line
    offset, offset_number = 0, page.line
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
