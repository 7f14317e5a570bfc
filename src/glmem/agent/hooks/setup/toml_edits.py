"""The same changes as in `json_edits`, for the tables of a TOML file."""

from __future__ import annotations

import contextlib
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from glmem.store.format.markdown import newline_of


def loads(data: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    return tomllib.loads(data.decode())


def add(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    """Add a value. A table goes to the end of the file, where it can be removed without a trace."""
    import tomlkit  # Slow to import, and the MCP server only reads these files.

    if isinstance(value, dict):
        nested = value
        for key in reversed(path):
            nested = {str(key): nested}
        text = ("\n" if data else "") + tomlkit.dumps(nested)
        appended = data + text.encode().replace(b"\n", newline_of(data))
        with contextlib.suppress(ValueError):  # An inline table cannot be continued so.
            loads(appended)
            return appended
    return replace(data, path, value)


def replace(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    import tomlkit
    from tomlkit.items import InlineTable

    document = tomlkit.parse(data)
    table = _table(document, path[:-1])
    if isinstance(value, dict) and isinstance(table, InlineTable):
        (inline := tomlkit.inline_table()).update(value)
        value = inline
    table[path[-1]] = value
    edited = document.as_string().encode()
    has_only_crlf = 0 < data.count(b"\r\n") == data.count(b"\n")
    return re.sub(rb"\r?\n", b"\r\n", edited) if has_only_crlf else edited


def remove(data: bytes, path: Sequence[str | int]) -> bytes:
    """Remove a value. A table goes key by key, because tomlkit counts the comments below as part of it."""
    import tomlkit

    document = tomlkit.parse(data)
    table = _table(document, path[:-1])
    name = r"\s*\.\s*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in path)
    header = rf"[ \t]*\[\s*{name}\s*\][^\n]*(?:\n|\Z)".encode()
    if not re.search(b"(?m)^" + header.replace(rb"\s*\]", rb"\s*[].]"), data):
        del table[path[-1]]
        return document.as_string().encode()
    for key in list(table[path[-1]]):
        data = remove(data, (*path, key))
    # The last, since the same words may stand in a long string above.
    found = list(re.finditer(rb"(?m)\r?\n" + header + rb"\Z|^(?:\r?\n)?" + header, data))
    return data[: found[-1].start()] + data[found[-1].end() :] if found else data


def _table(document: Any, path: Sequence[str | int]) -> Any:
    for key in path:
        document = document[key]
    return document
