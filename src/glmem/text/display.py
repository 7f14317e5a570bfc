"""Stored text made safe and short enough to show on a terminal."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime

from glmem.text.patterns import regex

# Controls drive the terminal; the others are invisible or reorder what is around them.
_UNPRINTABLE = regex(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
_VISIBLE_ASCII = "".join(map(chr, range(0x21, 0x7F)))
_STUMP = 6
_AGES = ((365 * 86400, "y"), (61 * 86400 / 2, "mo"), (7 * 86400, "wk"), (86400, "d"), (3600, "h"))


def _sign(char: str) -> str:
    return chr(0x2400 + ord(char)) if char < " " else f"<U+{ord(char):04X}>"


def printable(text: str, sign: Callable[[str], str] = _sign) -> str:
    """`text` with every character that could act on a terminal replaced by a visible sign."""
    return _UNPRINTABLE.sub(lambda match: sign(match[0]), text)


def excerpt(text: str, width: int = 60) -> str:
    """The start of `text` on one line.

    Little is kept of a word that the cut goes through: half a credential could not be masked.
    """
    line = " ".join(text[: width * 4].split())
    if len(line) <= width and len(text) <= width * 4:
        return line
    line = line[: width - 1]
    return line[: len(line.rstrip(_VISIBLE_ASCII)) + _STUMP] + "…"


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def compact(number: int) -> str:
    """410, 1.2k, 8k, 35k."""
    for size, unit in ((1_000_000, "M"), (1000, "k")):
        if number >= size:
            return f"{number / size:.{int(number < 10 * size)}f}".removesuffix(".0") + unit
    return str(number)


def age(when: datetime | None) -> str:
    if when is None:
        return ""
    seconds = (datetime.now(UTC) - when).total_seconds()
    for size, unit in (*_AGES, (60, "min")):
        if seconds >= size:
            return f"{int(seconds // size)} {unit}"
    return "now"


def in_local_zone(when: datetime) -> datetime:
    """The moment in this time zone, or as it is if the system cannot say: Windows cannot before 1970."""
    try:
        return when.astimezone()
    except (OverflowError, ValueError, OSError):
        return when


def local_time(when: datetime | None) -> str:
    """A moment as people are shown it: in their time zone, with the year unless it is this one."""
    if when is None:
        return ""
    local = in_local_zone(when)
    year = "" if local.year == datetime.now().year else f" {local.year}"
    return f"{local.day} {local:%b}{year} {local:%H:%M}"
