"""One store's index as a SQLite file: its schema, and what stands in when it cannot be used."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path

from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.errors import cause
from glmem.store.journal.connecting import (
    connect,
    create_private,
    error_code,
    inode_of,
    is_busy,
    transaction,
    use_write_ahead_log,
    version_of,
)
from glmem.store.journal.database import Connection
from glmem.text.terms import OPERATORS

VERSION = 4
"""Raise it when the schema or the terms of any text change: every index is then rebuilt.

It is part of the file's name, so that a process which outlives an upgrade does not fight over it.
"""

FAULTS = (sqlite3.Error, ValueError, TypeError, KeyError)
"""What a damaged index raises: SQLite does not notice every row that has become nonsense."""

_BUSY_SECONDS = 0.05
_SCHEMA = f"""
CREATE TABLE about (
    root BLOB NOT NULL, scope TEXT NOT NULL, entries INTEGER NOT NULL, length INTEGER NOT NULL,
    model TEXT);
CREATE TABLE files (
    key INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE, importance INTEGER NOT NULL, signature BLOB,
    problem TEXT);
CREATE TABLE memories (
    key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, time TEXT, tag TEXT,
    type TEXT, pinned INTEGER NOT NULL, length INTEGER NOT NULL, terms TEXT NOT NULL,
    details TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX memories_by_id ON memories (id);
CREATE TABLE sources (
    key INTEGER PRIMARY KEY, file INTEGER NOT NULL, line INTEGER NOT NULL, session TEXT,
    interface TEXT);
CREATE INDEX sources_by_place ON sources (file, line);
CREATE TABLE embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE VIRTUAL TABLE words USING fts5 (
    terms, content = memories, content_rowid = key, tokenize = "ascii tokenchars '_{OPERATORS}'");
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row)
"""


def index_folder(dirs: Dirs) -> Path:
    return dirs.cache / "index"


def index_path(dirs: Dirs, store: Store) -> Path:
    name = blake2b(store.scope.encode() + os.fsencode(store.root), digest_size=8).hexdigest()
    return index_folder(dirs) / f"{name}-v{VERSION}.sqlite3"


def remove_index(path: Path, suffixes: tuple[str, ...] = ("-wal", "-shm", "")) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


class IndexFile:
    """A connection that follows the file when it is deleted or replaced. For one thread at a time."""

    def __init__(self, dirs: Dirs, store: Store, warn: Callable[[str], None]) -> None:
        self.path, self.store, self._warn = index_path(dirs, store), store, warn
        self._db: Connection | None = None
        self._inode: int | None = None
        self.is_temporary = False

    def open(self) -> Connection:
        """The connection. Raises sqlite3.Error, which the caller hands to `recover`."""
        if self._db and (self.is_temporary or self._inode == inode_of(self.path)):
            return self._db
        self.close()
        if not self.is_temporary:
            try:
                self._create()
            except OSError as error:
                self._go_temporary(cause(error))
        self._inode = inode_of(self.path)
        # Under an empty name SQLite keeps a private file that goes when it is closed.
        db = connect("" if self.is_temporary else self.path, _BUSY_SECONDS, durable=False)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        self._db = db
        return db

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def recover(self, error: Exception) -> None:
        """Start afresh after a failure: the index holds nothing that the Markdown does not."""
        if is_busy(error):
            return
        self.close()
        if self.is_temporary or self._inode != inode_of(self.path):
            return
        unusable = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_FULL)
        if error_code(error) in (*unusable, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_PERM):
            self._go_temporary(str(error))
            return
        try:
            remove_index(self.path)
        except OSError as failure:
            self._go_temporary(cause(failure))

    def _create(self) -> None:
        make_private(self.path.parent.parent)
        if not self.path.exists():
            remove_index(self.path, ("-wal", "-shm"))  # Another process may hold a deleted file's.
        create_private(self.path)

    def _prepare(self, db: Connection) -> None:
        if version_of(db) == 0:
            use_write_ahead_log(db)
            with transaction(db, write=True):
                if version_of(db) == 0:
                    for statement in _SCHEMA.split(";"):
                        db.execute(statement)
                    about = (os.fsencode(self.store.root), self.store.scope)
                    db.execute("INSERT INTO about VALUES (?, ?, 0, 0, NULL)", about)
                    db.execute(f"PRAGMA user_version = {VERSION}")
        if version_of(db) != VERSION:
            raise sqlite3.DatabaseError("it is from another version of glmem")

    def _go_temporary(self, reason: str) -> None:
        self.is_temporary = True
        self._warn(
            f"Cannot keep the search index in {self.path.parent}: {reason}. "
            "Search works, but builds its index anew at each start."
        )
