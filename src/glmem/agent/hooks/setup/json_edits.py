"""Changes deep inside a JSON file that leave every other byte, and each comment, as it was."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from glmem.store.format import jsonc
from glmem.store.format.markdown import newline_of

_INDENT = re.compile(rb"[ \t]*")
_FIRST_INDENT = re.compile(rb'\n([ \t]+)"')


def loads(data: bytes) -> dict[str, Any]:
    """Parse a JSON object that may have comments. Raises ValueError."""
    try:
        if isinstance(plain := json.loads(data), dict):  # Much faster, for a file of megabytes.
            return plain
    except (ValueError, RecursionError):
        pass
    try:
        return jsonc.loads(data)
    except jsonc.JsonError as error:
        raise ValueError(f"line {error.line}: {error}") from None


def add(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    """Put a new member last in its object. With a number for its name, an item in its array."""
    found, start, end = jsonc.container(data, path[:-1])
    name = b"" if isinstance(path[-1], int) else json.dumps(path[-1]).encode() + b": "
    at = start + len(data[start:end].rstrip())
    newline, margin = newline_of(data), _margin(data, start)
    closing = b""
    if b"\n" in data[at:end] or start == end:
        inner = _margin(data, found[-1].key_start) if found else margin + _step(data)
        text = newline + inner + name + _encoded(data, value, inner)
        closing = newline + margin if start == end else b""
    else:
        text = b" " + name + _encoded(data, value, None)
    if not found:
        return data[:at] + text + closing + data[at:]
    if jsonc.comma_after(data, found[-1]) is not None:
        return data[:at] + text + b"," + data[at:]
    return data[: found[-1].end] + b"," + data[found[-1].end : at] + text + data[at:]


def replace(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    found = jsonc.container(data, path[:-1])[0]
    old = found[jsonc.index_of(found, path[-1])]
    margin = _margin(data, old.key_start) if b"\n" in data[old.start : old.end] else None
    return data[: old.start] + _encoded(data, value, margin) + data[old.end :]


def remove(data: bytes, path: Sequence[str | int]) -> bytes:
    """Take a member or an item out, with its comma and the white space that adding it brought."""
    found, start, end = jsonc.container(data, path[:-1])
    index = jsonc.index_of(found, path[-1])
    old = found[index]
    gap = data[len(data[: old.key_start].rstrip()) : old.key_start]
    comma = jsonc.comma_after(data, old)
    after = data[old.end :] if comma is None else data[old.end : comma] + data[comma + 1 :]
    # The line end before it may close a comment, which must not swallow what follows.
    is_line_shared = b"\n" in gap and after.partition(b"\n")[0].strip()
    before = data[: old.key_start - (0 if is_line_shared else len(gap))]
    if comma is None and index and (comma := jsonc.comma_after(data, found[index - 1])):
        before = before[:comma] + before[comma + 1 :]
    inside = before[start:] + after[: len(after) - len(data[end:])]
    return data[:start] + (inside if inside.strip() or b"\n" not in gap else b"") + data[end:]


def _margin(data: bytes, offset: int) -> bytes:
    found = _INDENT.match(data, data.rfind(b"\n", 0, offset) + 1)
    return found[0] if found else b""


def _step(data: bytes) -> bytes:
    found = _FIRST_INDENT.search(data)
    return found[1] if found else b"  "


def _encoded(data: bytes, value: object, margin: bytes | None) -> bytes:
    """`value` as JSON in the file's own style; without a margin, on one line."""
    indent = None if margin is None else _step(data).decode()
    text = json.dumps(value, indent=indent, ensure_ascii=False).encode(errors="surrogateescape")
    return text.replace(b"\n", newline_of(data) + (margin or b""))
