"""The journal's SQLite file: its schema, and what happens when it cannot be used."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from glmem.store.disk.locations import make_private
from glmem.store.errors import JournalError, cause

T = TypeVar("T")
Connection = sqlite3.Connection

SCHEMA_VERSION = 1
FILE_NAME = "journal.sqlite3"
_BUSY_SECONDS = 10.0
_JOT_SECONDS = 0.5
_GARBLED = ("no such", "no column", "already exists", "Could not decode", "file format")
_SURPRISES = (AttributeError, OverflowError, TypeError, ValueError)
_SCHEMA = """
CREATE TABLE stores (
    id INTEGER PRIMARY KEY, path BLOB UNIQUE, scope TEXT NOT NULL, identity TEXT,
    observed INTEGER NOT NULL DEFAULT 0, listed INTEGER NOT NULL DEFAULT 1);
CREATE TABLE files (
    id INTEGER PRIMARY KEY, store INTEGER NOT NULL, name BLOB NOT NULL,
    signature TEXT, size INTEGER NOT NULL, crc INTEGER NOT NULL, encoding TEXT,
    UNIQUE (store, name));
CREATE TABLE bases (file INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, action TEXT NOT NULL,
    summary TEXT NOT NULL, who TEXT NOT NULL, interface TEXT NOT NULL, session TEXT,
    origin INTEGER, reverts INTEGER, entries TEXT NOT NULL, state TEXT NOT NULL);
CREATE INDEX changes_by_time ON changes (time);
CREATE INDEX changes_pending ON changes (id) WHERE state = 'pending';
CREATE TABLE patches (
    id INTEGER PRIMARY KEY, change INTEGER NOT NULL, file INTEGER NOT NULL,
    encoding_before TEXT, encoding_after TEXT, mode INTEGER,
    size INTEGER NOT NULL, crc INTEGER NOT NULL, hunks BLOB NOT NULL);
CREATE INDEX patches_by_change ON patches (change);
CREATE INDEX patches_by_file ON patches (file);
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, kind TEXT NOT NULL,
    summary TEXT NOT NULL, who TEXT NOT NULL, interface TEXT NOT NULL, session TEXT,
    origin INTEGER, entries TEXT NOT NULL);
CREATE TABLE recalls (
    store INTEGER NOT NULL, entry TEXT NOT NULL, count INTEGER NOT NULL, last REAL NOT NULL,
    PRIMARY KEY (store, entry));
CREATE TABLE dismissals (store INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (store, key));
"""


class DamagedError(sqlite3.DatabaseError):
    """A row that SQLite reads without complaint, but that glmem never wrote."""


class Database:
    """One connection, shared by a process's threads and opened when it is first needed."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.path = folder / FILE_NAME
        self._warn = warn
        self._guard = threading.RLock()
        self._connection: Connection | None = None
        self._inode: int | None = None

    def write(self, work: Callable[[Connection], T]) -> T:
        """Run `work` in one transaction that is on disk on return. Raises JournalError."""
        return self._run(work, "BEGIN IMMEDIATE")

    def jot(self, work: Callable[[Connection], object]) -> None:
        """`write` for what may be lost: it waits neither for the disk nor long for another writer."""

        def hurried(db: Connection) -> None:
            _set_patience(db, "NORMAL", _JOT_SECONDS)
            try:
                db.execute("BEGIN IMMEDIATE")
                with db:
                    work(db)
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise
            finally:
                _set_patience(db, "FULL", _BUSY_SECONDS)

        self._run(hurried, None)

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on a snapshot. If there is no journal yet, an empty one stands in for it."""
        if os.path.exists(self.path):
            return self._run(work, "BEGIN")
        with _empty_journal() as empty:
            return work(empty)

    def compact(self) -> bool:
        """Rewrite the file and empty its log. False if a reader kept old pages in the log."""

        def work(db: Connection) -> bool:
            db.execute("VACUUM")
            return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

        return self._run(work, None)

    def set_aside_copies(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{FILE_NAME}.corrupt-*"))

    def close(self) -> None:
        with self._guard:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _run(self, work: Callable[[Connection], T], begin: str | None, again: bool = True) -> T:
        with self._guard:
            try:
                db = self._connect()
                if begin is None:
                    return work(db)
                db.execute(begin)
                with db:
                    return work(db)
            except (sqlite3.Error, zlib.error, struct.error, *_SURPRISES) as error:
                if isinstance(error, _SURPRISES) and _has_sound_values(self._connection):
                    raise  # A fault of the code, which must not cost anyone their history.
                if again and _means_corrupt(error):
                    self._set_aside()
                    return self._run(work, begin, again=False)
                raise JournalError(f"Cannot use the journal {self.path}: {error}.") from error

    def _connect(self) -> Connection:
        if self._connection and self._inode == _inode(self.path):
            return self._connection
        self.close()
        try:
            make_private(self.path.parent)
            # Never opened if it exists: closing any descriptor would drop SQLite's locks on it.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        except OSError as error:
            raise JournalError(f"Cannot use the journal {self.path}: {cause(error)}.") from error
        self._inode = _inode(self.path)
        db = sqlite3.connect(
            self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._prepare(db)
        except BaseException as error:
            db.close()
            if isinstance(error, UnicodeError):  # SQLite's complaint quotes a garbled schema.
                raise DamagedError("its schema is garbled") from error
            raise
        self._connection = db
        return db

    def _prepare(self, db: Connection) -> None:
        _set_patience(db, "FULL", _BUSY_SECONDS)
        db.execute("PRAGMA secure_delete = ON")
        if (version := db.execute("PRAGMA user_version").fetchone()[0]) > SCHEMA_VERSION:
            raise JournalError(
                f"The journal {self.path} has format {version}, from a newer glmem. Upgrade glmem."
            )
        if version == 0:
            use_write_ahead_log(db)
            db.execute("BEGIN IMMEDIATE")
            with db:
                if db.execute("PRAGMA user_version").fetchone()[0] == 0:
                    for statement in _SCHEMA.split(";"):
                        db.execute(statement)
                    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")

    def _set_aside(self) -> None:
        aside = f"{self.path}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
        self.close()
        if self._inode != _inode(self.path):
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


def use_write_ahead_log(db: Connection) -> None:
    """Switch to WAL. SQLite does not wait here when several processes create a file at once."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


def _set_patience(db: Connection, synchronous: str, seconds: float) -> None:
    db.execute(f"PRAGMA synchronous = {synchronous}")
    db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _empty_journal() -> contextlib.closing[Connection]:
    db = sqlite3.connect(":memory:")
    db.executescript(_SCHEMA)
    return contextlib.closing(db)


def _has_sound_values(db: Connection | None) -> bool:
    """Whether every value has its column's type. SQLite notices no damage that only alters one."""
    with _empty_journal() as empty:
        columns = empty.execute(
            'SELECT t.name, c.name, lower(c.type), c."notnull" OR c.pk FROM sqlite_master t,'
            " pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type != ''"
        ).fetchall()
    try:
        return db is None or not any(
            db.execute(
                f"SELECT 1 FROM {table} WHERE typeof({column}) NOT IN (?, ?)",
                (kind, kind if required else "null"),
            ).fetchone()
            for table, column, kind, required in columns
        )
    except sqlite3.Error:
        return False


def _means_corrupt(error: Exception) -> bool:
    if not isinstance(error, sqlite3.Error):
        return True
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    garbled = isinstance(error, DamagedError | sqlite3.IntegrityError) or any(
        sign in str(error) for sign in _GARBLED
    )
    return garbled or code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None
