"""A view of the memory through which not one byte of the journal can change."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TypeVar

from glmem.store.errors import JournalError
from glmem.store.journal.connecting import connect
from glmem.store.journal.database import FAULTS, Connection, Database
from glmem.store.journal.migrations import empty_journal, migrate, missing_steps
from glmem.store.memory import Memory

T = TypeVar("T")


@contextmanager
def read_only_view(memory: Memory) -> Iterator[Memory]:
    """The same stores, with a journal whose writes go to a copy in RAM."""
    with Memory(memory.directory, actor=memory.actor, dirs=memory.dirs) as view:
        view.database = _Untouched(memory.dirs.data, view.warn)
        view.notes_trust = False
        yield view


class _Untouched(Database):
    _copy: Connection | None = None

    def read(self, work: Callable[[Connection], T]) -> T:
        return self._patiently(work, writes=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        return self._patiently(work, writes=True)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def _patiently(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        # These connections take no part in SQLite's locking, so a writer that is just opening
        # or closing the journal can spoil one attempt.
        for pause in (0.05, 0.25):
            with suppress(JournalError):
                return self._attempt(work, writes)
            time.sleep(pause)
        return self._attempt(work, writes)

    def _attempt(self, work: Callable[[Connection], T], writes: bool) -> T:
        try:
            if not self._copy and os.path.isfile(self.path):
                with closing(connect(self.path, untouched=True)) as db:
                    if not (missing_steps(db, self.path) or writes):
                        return work(db)
                    copy = connect(":memory:")
                    db.backup(copy)
                migrate(copy, self.path)
                self._copy = copy
            self._copy = self._copy or empty_journal()
            return work(self._copy)
        except (*FAULTS, OSError) as error:
            raise JournalError(f"Cannot read the journal {self.path}: {error}.") from error
