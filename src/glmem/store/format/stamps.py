"""The comment lines that begin an entry, and the escaping that keeps written text from forging one."""

from __future__ import annotations

import re

from glmem.store.errors import RefusedError
from glmem.store.format.marks import MARK
from glmem.text.patterns import regex

MAX_WRITE_BYTES = 1024 * 1024

_STAMP = rb"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) \[([^\]\n]{0,64})\] -->"
# The line start is checked after the literal, which lets `re` skip ahead to each `<!--`.
STAMP = regex(rb"<!-- (?<![^\n]<!-- )" + _STAMP)
_LINE_END = rb"[ \t\r]*(?:\n|\Z)"
HEADER = regex(
    STAMP.pattern
    + rb"[ \t\r]*(?:\n(?:<!-- glmem\b([^\n>]{0,200})-->%b)?(?:<!-- cues:([^\n<>]*)-->%b)?)?"
    % (_LINE_END, _LINE_END)
)
# What `escape` guards: stamps, marks and conflict markers at a line's start, and marks at its end.
_AT_START = rf"<!-- (?:glmem\b|cues:|{_STAMP.decode()})|(?:<{{7}}|>{{7}})(?:\s|$)"
_AT_END = rf"{MARK.decode()}[^\S\n]*$"
# ASCII, so that `\b` means here what it means in the bytes that HEADER reads.
_FLAGS = re.MULTILINE | re.ASCII
_ESCAPE = regex(rf"(?:^(\\*+)(?={_AT_START})|(?={_AT_END}))(?P<first>.)", _FLAGS)
_UNESCAPE = regex(rf"^\\(\\*+)(?={_AT_START})|\\(?={_AT_END})", _FLAGS)


def stamp_line(time: str, tag: str) -> bytes:
    return f"<!-- {time[:10]} {time[11:19]} [{tag}] -->".encode()


def stamp_time(raw: bytes) -> str:
    return raw.decode().replace(" ", "T") + "Z"


def escape(text: str) -> str:
    """Put a backslash before what would read as a stamp, a mark or a conflict marker."""
    is_plain = "<!-- " not in text and "<<<<<<<" not in text and ">>>>>>>" not in text
    return text if is_plain else _ESCAPE.sub(r"\\\1\g<first>", text)


def unescape(text: str) -> str:
    return _UNESCAPE.sub(r"\1", text) if "\\<" in text or "\\>" in text else text


def checked(text: str) -> str:
    """`text` ready to be written: LF line ends, no blank lines around it. Refuses what is not text."""
    try:
        too_long = len(text) > MAX_WRITE_BYTES or len(text.encode()) > MAX_WRITE_BYTES
    except UnicodeError:
        raise RefusedError("The text is not valid Unicode. Send it again as UTF-8.") from None
    if too_long:
        raise RefusedError("The text is over the limit of 1 MB for one write. Split or shorten it.")
    if "\0" in text:
        raise RefusedError("The text holds a NUL character, so it is not text. Remove it.")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
    if not text:
        raise RefusedError("The text is empty. Give something to remember.")
    first = len(text) - len(text.lstrip())
    return text[text.rfind("\n", 0, first) + 1 :]
