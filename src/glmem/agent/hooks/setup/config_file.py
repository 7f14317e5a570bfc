"""One of a client's files, changed in memory until it is saved."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from glmem.agent.hooks.setup import json_edits, toml_edits
from glmem.store.disk import atomic
from glmem.store.disk.foreign_files import dig
from glmem.store.disk.locations import resolved
from glmem.store.errors import FileError, file_error

Key = tuple[str | int, ...]


class _Syntax(NamedTuple):
    """How one kind of file is parsed and edited. Each function raises ValueError."""

    empty: bytes
    loads: Callable[[bytes], dict[str, Any]]
    add: Callable[[bytes, Key, object], bytes]
    replace: Callable[[bytes, Key, object], bytes]
    remove: Callable[[bytes, Key], bytes]


_JSON = _Syntax(b"{}\n", json_edits.loads, json_edits.add, json_edits.replace, json_edits.remove)
_TOML = _Syntax(b"", toml_edits.loads, toml_edits.add, toml_edits.replace, toml_edits.remove)


class Change(NamedTuple):
    verb: str
    key: Key
    value: object = None


class ConfigFile:
    """One of a client's JSON or TOML files, changed in memory until it is saved."""

    def __init__(self, path: Path) -> None:
        """Raises FileError if it cannot be read or understood."""
        self.path, self.exists = path, os.path.exists(path)
        self.changes: list[Change] = []
        self._syntax = _TOML if path.suffix == ".toml" else _JSON
        if self.exists and not path.is_file():
            raise FileError(f"{path} is not a file.")
        try:
            raw = path.read_bytes() if self.exists else b""
        except OSError as error:
            raise file_error("read", path, error) from error
        self._mark = codecs.BOM_UTF8 if raw.startswith(codecs.BOM_UTF8) else b""
        self._data = raw.removeprefix(self._mark)
        self.blank = self._data.decode() if self.exists and self.is_empty else None
        """The text of a file that is there and says nothing."""
        self._data = self._syntax.empty if self.is_empty else self._data
        self.value = self._parsed(self._data)

    @property
    def is_empty(self) -> bool:
        return b"".join(self._data.split()) in (b"", self._syntax.empty.strip())

    def get(self, key: Key) -> Any:
        return dig(self.value, *key)

    def set(self, key: Key, value: object) -> None:
        """Give `key` this value, making what leads to it. The number after a list's last appends."""
        if self.get(key) == value:
            return
        self.changes.append(Change("add" if self.get(key) is None else "change", key, value))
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
            self.changes += [] if quietly else [Change("remove", key)]

    def make_blank(self, text: str) -> None:
        self._data = text.encode()

    def require_writable(self) -> None:
        atomic.require_writable(resolved(self.path))

    def save(self, *, delete: bool = False) -> None:
        """Write or delete the file. A link stays a link, and a file keeps its mode."""
        try:
            if delete:
                atomic.remove(self.path)
            else:
                atomic.replace(resolved(self.path), self._mark + self._data, 0o600)
        except OSError as error:
            raise file_error("write", self.path, error) from error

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
