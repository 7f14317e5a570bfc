"""Edits to a client's JSON or TOML settings, made in memory, that leave every other byte as it was."""

from __future__ import annotations

import codecs
import contextlib
import json
import os
import re
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk import file_io
from glmem.store.disk.file_io import dig
from glmem.store.disk.locations import resolved
from glmem.store.errors import ConflictError, FileError, file_error
from glmem.store.format import jsonc
from glmem.store.format.markdown import newline_of

# JSON, with comments.

_INDENT = re.compile(rb"[ \t]*")
_FIRST_INDENT = re.compile(rb'\n([ \t]+)"')


def json_loads(data: bytes) -> dict[str, Any]:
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


def json_add(data: bytes, path: Sequence[str | int], value: object) -> bytes:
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


def json_replace(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    found = jsonc.container(data, path[:-1])[0]
    old = found[jsonc.index_of(found, path[-1])]
    margin = _margin(data, old.key_start) if b"\n" in data[old.start : old.end] else None
    return data[: old.start] + _encoded(data, value, margin) + data[old.end :]


def json_remove(data: bytes, path: Sequence[str | int]) -> bytes:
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


# TOML.


def _toml_loads(data: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    return tomllib.loads(data.decode())


def _toml_add(data: bytes, path: Sequence[str | int], value: object) -> bytes:
    """Add a value. A table goes to the end of the file, where it can be removed without a trace."""
    import tomlkit  # Slow to import, and the MCP server only reads these files.

    if isinstance(value, dict):
        nested = value
        for key in reversed(path):
            nested = {str(key): nested}
        text = ("\n" if data else "") + tomlkit.dumps(nested)
        appended = data + text.encode().replace(b"\n", newline_of(data))
        with contextlib.suppress(ValueError):  # An inline table cannot be continued so.
            _toml_loads(appended)
            return appended
    return _toml_replace(data, path, value)


def _toml_replace(data: bytes, path: Sequence[str | int], value: object) -> bytes:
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


def _toml_remove(data: bytes, path: Sequence[str | int]) -> bytes:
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
        data = _toml_remove(data, (*path, key))
    # The last, since the same words may stand in a long string above.
    found = list(re.finditer(rb"(?m)\r?\n" + header + rb"\Z|^(?:\r?\n)?" + header, data))
    return data[: found[-1].start()] + data[found[-1].end() :] if found else data


def _table(document: Any, path: Sequence[str | int]) -> Any:
    for key in path:
        document = document[key]
    return document


# A file of either kind.

Key = tuple[str | int, ...]


class _Syntax(NamedTuple):
    """How one kind of file is parsed and edited. Each function raises ValueError."""

    empty: bytes
    loads: Callable[[bytes], dict[str, Any]]
    add: Callable[[bytes, Key, object], bytes]
    replace: Callable[[bytes, Key, object], bytes]
    remove: Callable[[bytes, Key], bytes]


_JSON = _Syntax(b"{}\n", json_loads, json_add, json_replace, json_remove)
_TOML = _Syntax(b"", _toml_loads, _toml_add, _toml_replace, _toml_remove)


class ConfigChange(NamedTuple):
    verb: str
    key: Key
    value: object = None


class ConfigFile:
    """One of a client's JSON or TOML files, changed in memory until it is saved."""

    def __init__(self, path: Path) -> None:
        """Raises FileError if it cannot be read or understood."""
        self.path, self.exists = path, os.path.exists(path)
        self.changes: list[ConfigChange] = []
        self._syntax = _TOML if path.suffix == ".toml" else _JSON
        if self.exists and not path.is_file():
            raise FileError(f"{path} is not a file.")
        try:
            self.as_read = self._on_disk()
        except OSError as error:
            raise file_error("read", path, error) from error
        self._mark = codecs.BOM_UTF8 if self.as_read.startswith(codecs.BOM_UTF8) else b""
        self._data = self.as_read.removeprefix(self._mark)
        self._data = self._syntax.empty if self.is_empty else self._data
        self.value = self._parsed(self._data)

    @property
    def is_empty(self) -> bool:
        return b"".join(self._data.split()) in (b"", self._syntax.empty.strip())

    @property
    def edited(self) -> bytes:
        return self._mark + self._data

    def get(self, key: Key) -> Any:
        return dig(self.value, *key)

    def set(self, key: Key, value: object) -> None:
        """Give `key` this value, making what leads to it. The number after a list's last appends."""
        if self.get(key) == value:
            return
        self.changes.append(ConfigChange("add" if self.get(key) is None else "change", key, value))
        while self.get(key[:-1]) is None:
            key, value = key[:-1], [value] if isinstance(key[-1], int) else {key[-1]: value}
        holder, kind = self.get(key[:-1]), list if isinstance(key[-1], int) else dict
        if not isinstance(holder, kind):
            name = ".".join(map(str, key[:-1]))
            raise self._refusal(f'"{name}" is not {"a list" if kind is list else "a table"}')
        is_there = key[-1] in (range(len(holder)) if kind is list else holder)
        self._edit(self._syntax.replace if is_there else self._syntax.add, key, value)

    def remove(self, key: Key, *, quietly: bool = False) -> None:
        if self.get(key) is not None:
            self._edit(self._syntax.remove, key)
            self.changes += [] if quietly else [ConfigChange("remove", key)]

    def restore(self, raw: bytes) -> None:
        self._data = raw.removeprefix(self._mark)

    def require_writable(self) -> None:
        file_io.require_writable(resolved(self.path))

    def save(self, *, delete: bool = False) -> None:
        """Write or delete the file. A link stays a link, and a file keeps its mode.

        Raises ConflictError if the client has written to it since it was read.
        """
        target = resolved(self.path)
        try:
            file_io.stage(target, self.edited, 0o600)  # First, since syncing it takes a while.
            if self._on_disk() != self.as_read:
                raise ConflictError(
                    f"{self.path} keeps changing. Close its program, and try again."
                )
            if delete:
                file_io.remove(self.path)
            else:
                file_io.rename(file_io.staging_path(target), target)
            self.as_read = b"" if delete else self.edited
        except OSError as error:
            raise file_error("write", self.path, error) from error
        finally:
            file_io.unstage(target)

    def _on_disk(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""

    def _edit(self, edit: Callable[..., bytes], key: Key, *value: object) -> None:
        """Make an edit, and check by parsing the result that nothing but `key` has changed."""
        try:
            data = edit(self._data, key, *value)
        except ValueError as error:
            raise self._refusal(str(error)) from None
        after = self._parsed(data)
        if _beside(after, key) != _beside(self.value, key):
            raise self._refusal(f'"{key[-1]}" cannot be changed without the rest')
        self._data, self.value = data, after

    def _parsed(self, data: bytes) -> dict[str, Any]:
        try:
            return self._syntax.loads(data)
        except (ValueError, RecursionError) as error:
            raise self._refusal(str(error)) from None

    def _refusal(self, reason: str) -> FileError:
        return FileError(f"Cannot understand {self.path} ({reason}). It is left as it is.")


def _beside(value: Any, key: Key) -> list[str]:
    """All that the tables on the way to `key` hold besides it."""
    found = []
    for step in key:
        table = value if isinstance(value, dict) else {}
        found.append(repr(sorted((name, table[name]) for name in table if name != step)))
        value = dig(value, step)
    return found
