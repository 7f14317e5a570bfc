"""One of a client's files, changed in memory until it is saved."""

from __future__ import annotations

import codecs
import os
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk import atomic
from glmem.store.disk.foreign_files import dig
from glmem.store.disk.locations import resolved
from glmem.store.errors import FileError, file_error

Key = tuple[str | int, ...]


class Change(NamedTuple):
    verb: str
    key: Key
    value: object = None


class ConfigFile:
    def __init__(self, path: Path) -> None:
        """Raises FileError if it cannot be read or understood."""
        self.path, self.exists = path, os.path.exists(path)
        self.changes: list[Change] = []
        self._edits: Any
        if path.suffix == ".toml":
            from glmem.agent.hooks.setup import toml_edits

            self._edits = toml_edits
        else:
            from glmem.agent.hooks.setup import json_edits

            self._edits = json_edits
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
        self._data = self._edits.EMPTY if self.is_empty else self._data
        self.value = self._parsed(self._data)

    @property
    def is_empty(self) -> bool:
        return b"".join(self._data.split()) in (b"", self._edits.EMPTY.strip())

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
        self._edit(self._edits.replace if is_there else self._edits.add, key, value)

    def remove(self, key: Key, *, quietly: bool = False) -> None:
        if self.get(key) is not None:
            self._edit(self._edits.remove, key)
            self.changes += [] if quietly else [Change("remove", key)]

    def make_blank(self, text: str) -> None:
        self._data = text.encode()

    def require_writable(self) -> None:
        atomic.require_writable(resolved(self.path))

    def save(self, *, delete: bool = False) -> None:
        """A link stays a link, and a file keeps its mode."""
        try:
            if delete:
                atomic.remove(self.path)
            else:
                atomic.replace(resolved(self.path), self._mark + self._data, 0o600)
        except OSError as error:
            raise file_error("write", self.path, error) from error

    def _edit(self, edit: Any, key: Key, *value: object) -> None:
        """Checked by reading the result: nothing but `key` may have changed."""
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
            value: dict[str, Any] = self._edits.loads(data)
        except (ValueError, RecursionError) as error:
            raise self._refusal(str(error)) from None
        return value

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
