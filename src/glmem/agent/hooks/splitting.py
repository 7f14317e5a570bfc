"""Cutting the snapshot into parts that each make sense alone, since they arrive in no fixed order."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SECTION = re.compile(r"^(<glmem-[\w-]+>\n.*?\n)(.*?)(^</glmem-[\w-]+>)$", re.DOTALL | re.MULTILINE)
# Only glmem's own lines begin at the margin, so this ends no entry in the middle.
_ENTRY = re.compile(r"^\S.*\n(?:[ \t].*\n|\n)*", re.MULTILINE)


def split(text: str, room: int) -> list[str]:
    """Each has at most `room` UTF-16 units. A section that is cut is closed, and opened again."""
    parts = [""]
    for section in _sections(text, room) if _size(text) > room else [text]:
        if parts[-1] and _size(f"{parts[-1]}\n{section}") > room:
            parts.append("")
        parts[-1] += f"\n{section}" if parts[-1] else section
    return parts


def _sections(text: str, room: int) -> Iterator[str]:
    for opening, body, closing in _SECTION.findall(text):
        free, held = room - _size(opening + closing), ""
        for entry in _ENTRY.findall(body):
            if held and _size(held + entry) > free:
                yield opening + held + closing
                held = ""
            held += entry
        yield opening + held + closing


def _size(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
