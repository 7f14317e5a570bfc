"""Markdown's lines, fences, headings and comments, and text as it is read from them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from glmem.text.folding import fold, normalized
from glmem.text.patterns import regex

SPACE = rb"(?:[ \t]|\xc2\xa0|\xe3\x80\x80)"
"""Pasted text brings no-break spaces, and a Japanese input method types full-width ones."""

_LINE = regex(rb"[^\n]*\n|[^\n]+")
_HEADING = regex(rb" {0,3}#{1,6}(?:%b|$)" % SPACE)
_FENCE = regex(rb"[ \t]*(?:(?:[-*+]|\d{1,9}[.)])[ \t]+)?(`{3,}+(?![^`]*`)|~{3,})")
_QUOTES_MARKDOWN = regex(rb" ?(?:markdown|md)\s*$")
_CODE_OR_COMMENT = regex(r"\\<|(?<!`)(`{1,3}+)[^\n]{1,500}?(?<!`)\1(?!`)|<!--")
_FRONT_MATTER = regex(rb"---[ \t]*\r?\n(?=[\w-]+:|#|---)(?:[^\n]*\n){0,200}?---[ \t]*(?:\r?\n|\Z)")


class Fence:
    """Tells, line by line, whether a line belongs to a fenced code block.

    People quote Markdown with its own code blocks and forget to lengthen the outer fence. Read
    strictly, that would turn the rest of the file inside out, so there an inner block is counted.
    """

    def __init__(self) -> None:
        self.marker = b""
        self._quotes_markdown = self._in_inner_block = False

    def holds(self, line: bytes) -> bool:
        if self.marker:
            bare = line.strip()
            if not bare.startswith(self.marker):
                return True
            if language := bare.strip(self.marker[:1]):
                self._in_inner_block |= self._quotes_markdown and bare.endswith(language)
            elif self._in_inner_block:
                self._in_inner_block = False
            else:
                self.marker = b""
            return True
        if opening := _FENCE.match(line):
            self.marker = opening[1]
            self._quotes_markdown = bool(_QUOTES_MARKDOWN.match(line, opening.end()))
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
    """`text` in NFC, as entries are read."""
    return normalized("NFC", text)


def comparable(text: str) -> str:
    """A phrase folded for a substring match, with every run of white space as one space."""
    return " ".join(fold(text).split())


def heading_text(line: bytes) -> str | None:
    return plain(line.strip().lstrip(b"#")).strip()[:200] if _HEADING.match(line) else None


def indent_of(line: bytes) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def front_matter_end(data: bytes) -> int:
    match = _FRONT_MATTER.match(data)
    return match.end() if match else 0


def newline_of(data: bytes) -> bytes:
    """The line end that new lines should take: that of the last line that has one."""
    last = data.rfind(b"\n")
    return b"\r\n" if last > 0 and data[last - 1] == 13 else b"\n"


def spliced(data: bytes, changes: Iterable[tuple[int, int, bytes]]) -> bytes:
    """`data` with new bytes for each range. The ranges are in order, and may overlap."""
    pieces, position = [], 0
    for start, end, new in changes:
        pieces += [data[position:start], new]
        position = max(position, end)
    return b"".join([*pieces, data[position:]])


def uncommented(text: str) -> str:
    """`text` without its HTML comments. One in code, or one that is never closed, is text."""
    if "<!--" not in text:
        return text
    kept, fence, offset = [], Fence(), 0
    in_comment, last_closing = False, text.rfind("-->")
    for line in text.split("\n"):
        start, offset = offset, offset + len(line) + 1
        if not in_comment and fence.holds(line.encode(errors="replace")):
            kept.append(line)
            continue
        visible, at = [], 0
        while at < len(line):
            if in_comment:
                closing = line.find("-->", at)
                in_comment, at = closing < 0, closing + 3 if closing >= 0 else len(line)
            elif found := _CODE_OR_COMMENT.search(line, at):
                in_comment = found[0] == "<!--" and start + found.end() <= last_closing
                visible.append(line[at : found.start() if in_comment else found.end()])
                at = found.end()
            else:
                visible.append(line[at:])
                break
        if (rest := "".join(visible).rstrip()) or not (line or in_comment):
            kept.append(rest)
    return "\n".join(kept).strip("\n")


# The date in a heading.

Date = tuple[int, int, int]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH, _MONTH_NAME = r"(?P<month>\d\d?)", rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_FORMS = (
    rf"(?<![\d.]){_YEAR}[-/.年년] ?{_MONTH}(?:[-/.月월] ?{_DAY})?(?!\d)",
    rf"(?<![\d.]){_DAY} {_MONTH_NAME},? {_YEAR}",
    rf"{_MONTH_NAME}(?: {_DAY})?,? {_YEAR}",
    rf"(?<![\d.]){_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
)
_ANY_YEAR = regex(_YEAR)


def date_in(heading: str) -> Date | None:
    """Parse a date: `2026-05-28`, `2026年5月28日`, `May 28, 2026`, `28.05.2026` and the like."""
    for form in _FORMS if _ANY_YEAR.search(heading) else ():
        if found := re.search(form, heading.lower()):
            name, day = found["month"], int(found["day"] or 0)
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            if month > 12 >= day > 0:  # 05/28/2026
                month, day = day, month
            if 1 <= month <= 12 and day <= 31:
                return int(found["year"]), month, day
    return None
