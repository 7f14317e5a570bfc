"""A view of the memory through which not one byte of the journal can change."""

from __future__ import annotations

import os
import sqlite3
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from glmem.store.errors import JournalError
from glmem.store.journal.database import SCHEMA_VERSION, Connection, Database
from glmem.store.memory import Memory

T = TypeVar("T")


@contextmanager
def read_only_view(memory: Memory) -> Iterator[Memory]:
    """The same stores, with a journal whose writes go to a copy in RAM."""
    with Memory(memory.directory, actor=memory.actor, dirs=memory.dirs) as view:
        view.database = _Untouched(memory.dirs.data, view.warn)
        yield view


class _Untouched(Database):
    _copy: Connection | None = None

    def read(self, work: Callable[[Connection], T]) -> T:
        # These connections take no part in SQLite's locking, so a writer that is just opening
        # or closing the journal can spoil one attempt.
        for pause in (0.05, 0.25):
            with suppress(JournalError):
                return self._read(work)
            time.sleep(pause)
        return self._read(work)

    def _read(self, work: Callable[[Connection], T]) -> T:
        try:
            if self._copy:
                return work(self._copy)
            if not os.path.isfile(self.path):
                return self._in_empty(work)
            with closing(self._open()) as db:
                version = db.execute("PRAGMA user_version").fetchone()[0]
                if version > SCHEMA_VERSION:
                    raise sqlite3.DatabaseError("it is from a newer glmem")
                return work(db) if version else self._in_empty(work)  # 0: it is only being made.
        except (sqlite3.Error, zlib.error, struct.error, OSError) as error:
            raise JournalError(f"Cannot read the journal {self.path}: {error}.") from error

    def write(self, work: Callable[[Connection], T]) -> T:
        if not self._copy:
            copy = sqlite3.connect(":memory:", isolation_level=None)
            self.read(lambda db: db.backup(copy))
            self._copy = copy
        return self.read(work)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def _in_empty(self, work: Callable[[Connection], T]) -> T:
        """A journal in a folder that cannot exist, for which `read` makes an empty one."""
        return Database(self.path / "none", self._warn).read(work)

    def _open(self) -> Connection:
        # An ordinary connection, even a read-only one, makes or marks the -wal and -shm files.
        # Without them nobody has the journal open, and the main file is all of it.
        has_log = all(os.path.exists(f"{self.path}{suffix}") for suffix in ("-wal", "-shm"))
        how = "mode=ro&readonly_shm=1" if has_log else "immutable=1"
        return sqlite3.connect(f"{self.path.absolute().as_uri()}?{how}", uri=True)
