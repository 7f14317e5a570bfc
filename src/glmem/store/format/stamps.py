"""The comment lines that begin an entry, and the escaping that keeps written text from forging one."""

from __future__ import annotations

import re

from glmem.store.errors import RefusedError
from glmem.store.model import EntryType

MAX_WRITE_BYTES = 1024 * 1024

_STAMP = rb"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) \[([^\]\n]{0,64})\] -->"
# The line start is checked after the literal, which lets `re` skip ahead to each `<!--`.
STAMP = re.compile(rb"<!-- (?<![^\n]<!-- )" + _STAMP)
HEADER = re.compile(
    STAMP.pattern + rb"[ \t\r]*(?:\n(?:<!-- glmem\b([^\n>]{0,200})-->[ \t\r]*(?:\n|\Z))?)?"
)
_LOOKALIKE = r"(\\*<!-- (?:glmem\b|" + _STAMP.decode() + "))"
# ASCII, so that `\b` means here what it means in the bytes that HEADER reads.
_ESCAPE = re.compile("^(?=" + _LOOKALIKE + ")", re.MULTILINE | re.ASCII)
_UNESCAPE = re.compile(r"^\\(?=" + _LOOKALIKE + ")", re.MULTILINE | re.ASCII)
_TYPES = {f"type={member}".encode(): member for member in EntryType}


def stamp_line(time: str, tag: str) -> bytes:
    return f"<!-- {time[:10]} {time[11:19]} [{tag}] -->".encode()


def stamp_time(raw: bytes) -> str:
    return raw.decode().replace(" ", "T") + "Z"


def read_attributes(attributes: bytes) -> tuple[EntryType | None, bool]:
    words = attributes.lower().split()
    return next((_TYPES[word] for word in words if word in _TYPES), None), b"pinned" in words


def attributes_line(type: EntryType | None, pinned: bool, earlier: bytes = b"") -> bytes:
    """The `glmem` line, keeping any words of the `earlier` one that this version does not know."""
    words = [f"type={type}".encode()] if type else []
    words += [b"pinned"] if pinned else []
    words += [word for word in earlier.split() if word.lower() not in (*_TYPES, b"pinned")]
    return b"<!-- glmem " + b" ".join(words) + b" -->" if words else b""


def escape(text: str) -> str:
    return _ESCAPE.sub(r"\\", text) if "<!-- " in text else text


def unescape(text: str) -> str:
    return _UNESCAPE.sub("", text) if "\\<!-- " in text else text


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
