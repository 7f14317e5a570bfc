"""A file's text, prepared so that a substring is found in it quickly and in any letter case."""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_PAGE_BYTES = 128 * 1024


class Page(NamedTuple):
    """Some whole lines."""

    words: bytes
    """Each folded word once. A fraction of the size, it rules most pages out."""
    folded: bytes | None
    """None where lowering the ASCII letters gives it, which is nearly everywhere."""
    start: int
    end: int
    crc: int
    line: int
    lines: int


def fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def paged(data: bytes, earlier: Sequence[Page]) -> Iterator[Page]:
    """Takes over the `earlier` pages that are still in place, so that an append costs one."""
    known = {(page.start, page.end, page.crc): page for page in earlier}
    start, line = 0, 1
    while start < len(data):
        end = data.find(b"\n", start + _PAGE_BYTES) + 1 or len(data)
        raw = data[start:end]
        place = (start, end, zlib.crc32(raw))
        if page := known.get(place):
            page = page._replace(line=line)
        else:
            lowered = raw.lower()
            folded = lowered if raw.isascii() else fold(raw.decode(errors="replace")).encode()
            words = b" ".join(set(folded.split())) if len(raw) < 2 * _PAGE_BYTES else folded
            page = Page(
                words, None if folded == lowered else folded, *place, line, raw.count(b"\n")
            )
        yield page
        start, line = end, line + page.lines


def matches(data: bytes, page: Page, needle: bytes) -> Iterator[tuple[int, int]]:
    """The number and the offset of each line that holds the folded `needle`."""
    folded = page.folded or data[page.start : page.end].lower()
    start, number = 0, page.line
    offset, offset_number = page.start, page.line
    while (at := folded.find(needle, start)) >= 0:
        number += folded.count(b"\n", start, at)
        if page.folded:  # Folding keeps every line, but not every offset.
            for _ in range(number - offset_number):
                offset = data.index(b"\n", offset) + 1
            offset_number = number
        else:
            offset = page.start + folded.rfind(b"\n", 0, at) + 1
        yield number, offset
        start, number = folded.find(b"\n", at) + 1 or len(folded), number + 1
