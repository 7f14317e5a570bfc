"""Just enough of Markdown's block structure to cut text into paragraphs and list items.

It works on byte offsets, so that an edit can leave every other byte alone, and in one pass.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_SLICE = 256
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_HEADING = re.compile(rb" {0,3}#{1,6}(?:[ \t]|$)")
_RULE = re.compile(rb" {0,3}(?:-[- ]{2,}|\*[* ]{2,}|_[_ ]{2,})$")
_UNDERLINE = re.compile(rb" {0,3}(?:={3,6}|={8,}|-{3,})$")  # Seven `=` are git's conflict marker.
_BULLET = re.compile(rb"([ \t]*)(?:[-*+]|\d{1,9}[.)])[ \t]")
_FENCE = re.compile(rb"[ \t]*(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?(`{3,}+(?![^`]*`)|~{3,})")
_FRONT_MATTER = re.compile(
    rb"---[ \t]*\r?\n(?=[\w-]+:|#|---)(?:[^\n]*\n){0,200}?---[ \t]*(?:\r?\n|\Z)"
)


class Block(NamedTuple):
    start: int
    end: int
    heading: str


class Fence:
    """Tells, line by line, whether a line belongs to a fenced code block."""

    def __init__(self) -> None:
        self.marker = b""

    def holds(self, line: bytes) -> bool:
        if self.marker:
            bare = line.strip()
            if bare.startswith(self.marker) and not bare.strip(self.marker[:1]):
                self.marker = b""
            return True
        if opening := _FENCE.match(line):
            self.marker = opening[1]
        return bool(self.marker)


def lines(data: bytes, start: int = 0, end: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Each line's offset, and the line without its line end and trailing spaces."""
    for match in _LINE.finditer(data, start, len(data) if end is None else end):
        yield match.start(), match[0].rstrip()


def plain(raw: bytes) -> str:
    """Text as it is read: LF line ends, no trailing spaces, composed accents and Hangul."""
    if b"\n" in raw:
        raw = b"\n".join([line.rstrip() for line in raw.split(b"\n")])
    return composed(raw.decode(errors="replace"))


def composed(text: str) -> str:
    """NFC, a slice at a time, because Python sorts a run of combining marks in quadratic time."""
    if len(text) <= _SLICE or text.isascii():
        return unicodedata.normalize("NFC", text)
    slices, start = [], 0
    while start < len(text):
        end = start + _SLICE
        for char in text[end : end + 32]:
            if unicodedata.category(char)[0] != "M" and not "\u1160" <= char <= "\u11ff":
                break  # Neither a mark nor the rest of a Hangul syllable.
            end += 1
        slices.append(unicodedata.normalize("NFC", text[start:end]))
        start = end
    return "".join(slices)


def heading_text(line: bytes) -> str | None:
    return plain(line.strip().lstrip(b"#").strip())[:200] if _HEADING.match(line) else None


def indent_of(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def front_matter_end(data: bytes) -> int:
    match = _FRONT_MATTER.match(data)
    return match.end() if match else 0


def newline_of(data: bytes) -> bytes:
    """The line end that new lines should take: that of the last line that has one."""
    last = data.rfind(b"\n")
    return b"\r\n" if last > 0 and data[last - 1] == 13 else b"\n"


def blocks(data: bytes, start: int, end: int) -> list[Block]:
    """The paragraphs, top-level list items and code blocks. Headings and rules are not blocks."""
    found: list[Block] = []
    fence, heading = Fence(), ""
    item_indent: int | None = None  # Set while the last block is a list item.
    is_open = after_blank = False
    for offset, line in lines(data, start, end):
        in_code = bool(fence.marker)
        fenced = fence.holds(line)
        if not line:
            after_blank = True
            continue
        nested = item_indent is not None and indent_of(line) >= item_indent + 2
        if in_code or (is_open and nested):
            joins = True
        elif not fenced and (title := heading_text(line)) is not None:
            heading, is_open = title, False
            continue
        elif (
            is_open
            and not after_blank
            and item_indent is None
            and _UNDERLINE.match(line)
            and data.rfind(b"\n", found[-1].start, found[-1].end) < 0
        ):
            above = found.pop()
            heading, is_open = plain(data[above.start : above.end].strip())[:200], False
            continue
        elif _RULE.match(line):
            is_open = False
            continue
        elif _BULLET.match(line):
            joins, item_indent = False, indent_of(line)
        else:
            joins = is_open and (not after_blank or indent_of(line) >= 4)
            item_indent = item_indent if joins else None
        if joins:
            found[-1] = Block(found[-1].start, offset + len(line), heading)
        else:
            found.append(Block(offset, offset + len(line), heading))
        is_open, after_blank = True, False
    return found
