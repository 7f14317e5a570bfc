"""One store's index, kept fresh by comparing each file's signature with the one that was indexed."""

from __future__ import annotations

import time
from collections.abc import Container, Sequence

from glmem.recall.index.file_update import (
    importance,
    insert_entries,
    known_files,
    mark_indexed,
    prune_file,
)
from glmem.recall.index.index_file import FAULTS, IndexFile
from glmem.store.disk.folder import Store
from glmem.store.disk.locking import WAIT_SECONDS
from glmem.store.errors import JournalError
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.journal.connecting import is_busy, transaction
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry

_STEP_SECONDS = 0.05
"""After this long a transaction begins no further file, so that others can write."""
_BATCH_ENTRIES = 500
"""How many entries are inserted between two checks of the deadline."""
_MAX_FAILURES = 4
_SECOND_NS = 1_000_000_000


class Index:
    """One store's index. For one thread at a time. No method raises for an unusable index."""

    def __init__(self, memory: Memory, store: Store) -> None:
        self.store, self._memory = store, memory
        self.file = IndexFile(memory.dirs, store, memory.warn)
        self.pending: list[str] = []
        """The files to index, the next one last: long-term memory, notes, then the newest logs."""
        self._listed: dict[str, Signature] = {}
        self._known: dict[str, Signature | None] = {}
        self._problems: dict[str, str] = {}
        self._db: Connection | None = None
        self._data_version = 0
        self._cut_short: str | None = None
        self._failures = 0
        self._blocked_since: float | None = None

    @property
    def is_usable(self) -> bool:
        return self._failures < _MAX_FAILURES

    @property
    def can_work(self) -> bool:
        return bool(self.pending) and self.is_usable

    @property
    def bytes_left(self) -> int:
        return sum(self._listed[name][2] for name in self.pending if name in self._listed)

    @property
    def outdated_files(self) -> set[str]:
        """The files whose rows must not be shown, because the text may have left the file."""
        return {name for name in self.pending if name != self._cut_short}

    def scan(self) -> None:
        """List the store's files, and find out which differ from what is indexed."""
        self._failures, self._blocked_since = 0, None
        try:
            self._load_known(self.file.open())
        except FAULTS as error:
            self.failed(error)
        self._find_pending()
        for name, problem in self._problems.items():
            if name not in self.pending:
                self._memory.warn(problem)

    def step(self, deadline: float) -> None:
        """Index the next few files in one transaction. Only the `deadline` cuts a file short."""
        try:
            with transaction(self.file.open(), write=True) as db:
                self._blocked_since = None
                self._follow_other_processes(db)
                pause = min(deadline, time.monotonic() + _STEP_SECONDS)
                while self.pending:
                    self._index_next_file(db, deadline)
                    if time.monotonic() >= pause:
                        break
        except FAULTS as error:
            self.failed(error)

    def failed(self, error: Exception) -> None:
        """Rebuild a damaged index, and give up on one that stays locked or keeps failing."""
        if is_busy(error):
            # A process that was suspended in the middle of a step holds the lock for good.
            self._blocked_since = self._blocked_since or time.monotonic()
            if time.monotonic() - self._blocked_since > WAIT_SECONDS:
                self._failures = _MAX_FAILURES
        else:
            self._failures += 1
            self.file.recover(error)
            self._known, self._db = {}, None
            self._find_pending()
        if not self.is_usable:
            self._memory.warn(f"Cannot update the search index {self.file.path}: {error}.")

    def _index_next_file(self, db: Connection, deadline: float) -> None:
        name, read_at = self.pending[-1], time.time_ns()
        document = read_listed(self.store, name, self._listed)
        file, missing = prune_file(db, document)
        for start in range(0, len(missing), _BATCH_ENTRIES):
            if start and time.monotonic() >= deadline:
                self._known[name], self._cut_short = None, name  # Its rows so far are reused.
                return
            batch = missing[start : start + _BATCH_ENTRIES]
            insert_entries(db, file, batch, self._origins(batch))
        signature = _settled(document.signature, read_at)
        mark_indexed(db, file, document, signature)
        self._problems.pop(name, None)
        if document.problem:
            self._problems[name] = document.problem
            self._memory.warn(document.problem)
        if document.exists:
            self._known[name] = signature
        else:
            self._known.pop(name, None)
        self.pending.pop()

    def _follow_other_processes(self, db: Connection) -> None:
        """Skip the files that another process has indexed. Start over if it replaced the index."""
        is_replaced = db is not self._db
        self._load_known(db)
        if is_replaced:
            self._find_pending()
        else:
            self.pending = [name for name in self.pending if self._is_changed(name)]

    def _load_known(self, db: Connection) -> None:
        """Read the files' signatures from the index, if another connection has written to it."""
        (version,) = db.execute("PRAGMA data_version").fetchone()
        if db is not self._db or version != self._data_version:
            self._known, self._problems = known_files(db)
            self._db, self._data_version = db, version

    def _find_pending(self) -> None:
        listing = self.store.scan()
        for problem in listing.problems:
            self._memory.warn(problem)
        self._listed, self._cut_short = listing.files, None
        for name in (names.SCRATCHPAD, names.SETTINGS):
            self._listed.pop(name, None)
        changed = filter(self._is_changed, self._listed.keys() | self._known.keys())
        self.pending = sorted(changed, key=lambda name: (importance(name), name))

    def _is_changed(self, name: str) -> bool:
        if name not in self._listed:
            return name in self._known
        return self._known.get(name) != self._listed[name]

    def _origins(self, entries: Sequence[Entry]) -> dict[str, Actor]:
        try:
            return (
                self._memory.history.origins(entries) if self._memory.database.path.exists() else {}
            )
        except (JournalError, OSError):
            return {}


def read_listed(store: Store, name: str, listed: Container[str]) -> Document:
    """A file that the store does not list counts as deleted, even if its name can be opened."""
    return store.read(name) if name in listed else Document(store.scope, name)


def _settled(signature: Signature | None, read_at: int) -> Signature | None:
    """The signature, unless a later write could fall in the same tick of the file system's clock."""
    if signature is None:
        return None
    tick = _SECOND_NS // 50 if signature[0] % _SECOND_NS else 2 * _SECOND_NS
    return None if -tick < read_at - signature[0] < tick else signature
