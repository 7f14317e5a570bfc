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
from pathlib import Path
from typing import TypeVar

from glmem.store.errors import JournalError, cause
from glmem.store.journal import connecting
from glmem.store.journal.connecting import inode_of, set_patience, transaction
from glmem.store.journal.damage import is_damaged
from glmem.store.journal.migrations import empty_journal, migrate, missing_steps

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
        connecting.require_sqlite()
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
                if not connecting.is_busy(error):
                    raise
            finally:
                set_patience(db, connecting.WAIT_SECONDS, durable=True)

        self._run(hurried)

    def read(self, work: Callable[[Connection], T]) -> T:
        """Run `work` on a snapshot. If there is no journal yet, an empty one stands in for it."""
        if os.path.exists(self.path):
            return self._run(lambda db: self._in_transaction(db, work, write=False))
        with contextlib.closing(empty_journal()) as empty:
            return work(empty)

    def compact(self) -> bool:
        """Rewrite the file and empty its log. False if a reader kept old pages in the log."""
        return self._run(connecting.compact)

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
            connecting.create_private(self.path)
        except OSError as error:
            raise JournalError(f"Cannot use the journal {self.path}: {cause(error)}.") from error
        self._inode = inode_of(self.path)
        db = connecting.connect(self.path)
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
