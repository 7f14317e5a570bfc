"""The journal's SQLite file, and what happens when it cannot be used."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from glmem.store.errors import JournalError, cause
from glmem.store.journal import connection
from glmem.store.journal.connection import (
    connect,
    error_code,
    inode_of,
    set_patience,
    transaction,
    version_of,
)
from glmem.store.journal.migrations import STEPS, empty_journal, migrate, missing_steps

# Telling a damaged journal from a mistake in the code, which must not cost anyone their history.

# A busy, full or read-only disk has a code of its own, and says nothing about the file.
_SUSPICIOUS = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_COLUMNS = """
    SELECT t.name, c.name, lower(c.type), c."notnull" OR c.pk
    FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type != ''"""
_TRIGGERS = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"


class DamagedError(sqlite3.DatabaseError):
    """Stored bytes that fail their checksum, or a value that glmem cannot have written."""


def is_damaged(path: Path, error: Exception) -> bool:
    """Whether the file is damaged: either `error` proves it, or a check of the file then finds it."""
    if isinstance(error, DamagedError | zlib.error | struct.error) or error_code(error) in _DAMAGED:
        return True
    if error_code(error) not in _SUSPICIOUS:
        return False
    try:
        with closing(connect(path)) as db, transaction(db):
            sound = db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            return not sound or _is_garbled(db)
    except (sqlite3.Error, UnicodeError) as failure:  # SQLite may quote a garbled schema.
        return error_code(failure) in (*_SUSPICIOUS, *_DAMAGED)


def _is_garbled(db: sqlite3.Connection) -> bool:
    """Look for what `integrity_check` misses, by comparing with an empty journal of the same format."""
    if not 0 <= (version := version_of(db)) <= len(STEPS):
        return False
    try:
        with closing(empty_journal(version)) as empty:
            columns, triggers = empty.execute(_COLUMNS).fetchall(), dict(empty.execute(_TRIGGERS))
    except sqlite3.Error:
        return False  # A step that fails even on an empty journal is itself the mistake.
    has_other_trigger = any(triggers.get(name, sql) != sql for name, sql in db.execute(_TRIGGERS))
    return has_other_trigger or _has_garbled_column(db, columns)


def _has_garbled_column(db: sqlite3.Connection, expected: list[tuple[str, str, str, int]]) -> bool:
    """Whether a value has the wrong type. Raises on a garbled column name, or on bad UTF-8."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for table, column, kind, required in expected:
        if table not in tables:
            continue
        sql = f"SELECT 1 FROM {table} WHERE typeof(`{column}`) NOT IN (?, ?)"
        if db.execute(sql, (kind, kind if required else "null")).fetchone():
            return True
        if kind == "text":
            db.execute(f"SELECT DISTINCT `{column}` FROM {table}").fetchall()  # Decodes each.
    return False


# Transactions, and setting a damaged journal aside.

T = TypeVar("T")
Connection = sqlite3.Connection

FILE_NAME = "journal.sqlite3"
FAULTS = (sqlite3.Error, zlib.error, struct.error)
_JOT_SECONDS = 0.5
_WRONG_VALUE_ERRORS = (AttributeError, OverflowError, TypeError, ValueError)
"""What Python raises on a stored value of the wrong type. It means damage, or a bug in glmem."""


class Database:
    """One connection, shared by a process's threads and opened when it is first needed."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        connection.require_sqlite()
        self.path = folder / FILE_NAME
        self._warn = warn
        self._guard = threading.RLock()
        self._connection: Connection | None = None
        self._inode: int | None = None

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction that is on disk on return. Raises JournalError."""
        return self._run(lambda db: self._in_transaction(db, work, write=True))

    def jot(self, work: Callable[[Connection], object]) -> None:
        """A best-effort `write`, which waits neither for the disk nor long for another writer."""

        def hurried(db: Connection) -> None:
            set_patience(db, _JOT_SECONDS, durable=False)
            try:
                self._in_transaction(db, work, write=True)
            except sqlite3.OperationalError as error:
                if not connection.is_busy(error):
                    raise
            finally:
                set_patience(db, connection.WAIT_SECONDS, durable=True)

        self._run(hurried)

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on a snapshot. If there is no journal yet, an empty one stands in for it."""
        if os.path.exists(self.path):
            return self._run(lambda db: self._in_transaction(db, work, write=False))
        with contextlib.closing(empty_journal()) as empty:
            return work(empty)

    def compact(self) -> bool:
        """Rewrite the file and empty its log. False if a reader kept old pages in the log."""
        return self._run(connection.compact)

    def set_aside_copies(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{FILE_NAME}.corrupt-*"))

    def close(self) -> None:
        with self._guard:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _run(self, work: Callable[[Connection], T], again: bool = True) -> T:
        with self._guard:
            try:
                return work(self._connect())
            except (*FAULTS, *_WRONG_VALUE_ERRORS) as error:
                if again and is_damaged(self.path, error):
                    self._set_aside()
                    return self._run(work, again=False)
                if isinstance(error, _WRONG_VALUE_ERRORS):
                    raise
                raise JournalError(f"Cannot use the journal {self.path}: {error}.") from error

    def _in_transaction(self, db: Connection, work: Callable[[Connection], T], *, write: bool) -> T:
        with transaction(db, write=write):
            missing_steps(db, self.path)  # Raises if a newer glmem has migrated it meanwhile.
            return work(db)

    def _connect(self) -> Connection:
        if self._connection and self._inode == inode_of(self.path):
            return self._connection
        self.close()
        try:
            connection.create_private(self.path)
        except OSError as error:
            raise JournalError(f"Cannot use the journal {self.path}: {cause(error)}.") from error
        self._inode = inode_of(self.path)
        db = connection.connect(self.path)
        try:
            migrate(db, self.path)
        except BaseException:
            db.close()
            raise
        self._connection = db
        return db

    def _set_aside(self) -> None:
        aside = f"{self.path}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self.close()
        if self._inode != inode_of(self.path):
            return  # Another process has already done it.
        for suffix in ("-shm", "-wal", ""):
            try:
                os.replace(f"{self.path}{suffix}", aside + suffix)
            except FileNotFoundError:
                continue
            except OSError as error:
                raise JournalError(
                    f"The journal {self.path} is corrupt and cannot be set aside: {cause(error)}."
                ) from error
        self._warn(
            f"The journal was corrupt and is set aside as {aside}. "
            "Memory is intact; history and undo start afresh."
        )


def open_proposals(database: Database) -> str:
    """The ids of all projects' undecided proposals as one text, which tells when the inbox has changed.

    It is here, and not in `store.proposals`, so that pi's start need not load that.
    """
    if not os.path.exists(database.path):
        return ""
    sql = "SELECT group_concat(id) FROM proposals WHERE NOT rejected"
    return database.read(lambda db: db.execute(sql).fetchone()[0] or "")
