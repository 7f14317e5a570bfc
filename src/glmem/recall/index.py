"""One store's index, and the files that it has yet to catch up with."""

from __future__ import annotations

import time
from collections.abc import Sequence

from glmem.recall import indexing
from glmem.recall.freshness import changed
from glmem.recall.index_file import FAULTS, IndexFile, is_busy, transaction
from glmem.recall.indexing import FileUpdate
from glmem.store import names
from glmem.store.database import Connection
from glmem.store.document import Signature
from glmem.store.errors import JournalError
from glmem.store.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry
from glmem.store.names import FileKind

_STEP_SECONDS = 0.05
_MAX_FAILURES = 4


class Index:
    """For one thread at a time. No method raises for an index that cannot be used."""

    def __init__(self, memory: Memory, store: Store) -> None:
        self.store, self._memory = store, memory
        self.file = IndexFile(memory.dirs, store, memory.warn)
        self.pending: list[str] = []
        """The files to index, the next one last."""
        self.frequencies: dict[str, dict[str, int]] = {}
        """What the vocabulary said of each term, for as long as the index stays the same."""
        self._listed: dict[str, Signature] = {}
        self._known: dict[str, Signature | None] = {}
        self._problems: dict[str, str] = {}
        self._seen: tuple[Connection, int] | None = None
        self._update: FileUpdate | None = None
        self._failures = 0

    @property
    def is_usable(self) -> bool:
        return self._failures < _MAX_FAILURES

    @property
    def can_work(self) -> bool:
        return bool(self.pending) and self.is_usable

    @property
    def bytes_left(self) -> int:
        sizes = (self._listed[name][2] for name in self.pending if name in self._listed)
        return max(0, sum(sizes) - (self._update.bytes_done if self._update else 0))

    def look(self) -> None:
        """Find out which files differ from what is indexed."""
        listing = self.store.scan()
        for name in (names.SCRATCHPAD, names.SETTINGS):
            listing.files.pop(name, None)
        self._listed, self._failures = listing.files, 0
        try:
            self._follow_others(self.file.open())
        except FAULTS as error:
            self.failed(error)
        self._queue()
        faults = [problem for name, problem in self._problems.items() if name not in self.pending]
        for problem in (*listing.problems, *faults):
            self._memory.warn(problem)

    def step(self) -> None:
        """Index for a moment, in one transaction."""
        deadline = time.monotonic() + _STEP_SECONDS
        try:
            with transaction(self.file.open(), write=True) as db:
                if self._follow_others(db):
                    self._queue()
                self.frequencies.clear()
                while self.pending and time.monotonic() < deadline:
                    self._advance(db)
        except FAULTS as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        if is_busy(error):
            return
        self._failures += 1
        if self._failures == _MAX_FAILURES:
            self._memory.warn(f"Cannot build the search index: {error}. Search reads the files.")
        self.file.recover(error)
        self._known, self._seen, self._update = {}, None, None
        self._queue()

    def _advance(self, db: Connection) -> None:
        name = self.pending[-1]
        if self._update is None or self._update.document.name != name:
            self._update = FileUpdate(self.store, name, listed=name in self._listed)
            self._update.plan(db)
        if not self._update.advance(db, self._origins):
            return
        document = self._update.document
        self._problems.pop(name, None)
        if document.problem:
            self._problems[name] = document.problem
            self._memory.warn(document.problem)
        if document.exists:
            self._known[name] = self._update.signature
        else:
            self._known.pop(name, None)
        self._update = None
        self.pending.pop()

    def _follow_others(self, db: Connection) -> bool:
        """Read anew what is indexed if another process has written. True if one has."""
        seen = (db, db.execute("PRAGMA data_version").fetchone()[0])
        if seen == self._seen:
            return False
        self._known, self._problems = indexing.known_files(db)
        self._seen, self._update = seen, None
        self.frequencies.clear()
        return True

    def _queue(self) -> None:
        # Logs go in oldest first and long-term memory last, so that a higher key matters more.
        self.pending = sorted(changed(self._listed, self._known), key=_importance, reverse=True)
        if update := self._update:
            name = update.document.name
            if self.pending[-1:] != [name] or update.signature != self._listed.get(name):
                self._update = None

    def _origins(self, entries: Sequence[Entry]) -> dict[str, Actor]:
        try:
            return (
                self._memory.history.origins(entries) if self._memory.database.path.exists() else {}
            )
        except (JournalError, OSError):
            return {}


def _importance(name: str) -> tuple[bool, bool, str]:
    return name == names.MEMORY, names.kind_of(name) is not FileKind.DAILY, name
