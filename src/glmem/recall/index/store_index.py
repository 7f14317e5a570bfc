"""One store's index, and the files that it has yet to catch up with."""

from __future__ import annotations

import heapq
import math
import os
import time
from collections.abc import Iterator, Sequence

from glmem.recall.freshness import changed
from glmem.recall.index import file_update
from glmem.recall.index.file_update import FileUpdate
from glmem.recall.index.index_file import FAULTS, IndexFile
from glmem.recall.index.vocabulary import Vocabulary
from glmem.store.disk.folder import Store, signature_of
from glmem.store.disk.locking import WAIT_SECONDS
from glmem.store.errors import JournalError
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import FileKind
from glmem.store.journal.connecting import is_busy, transaction
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry

_STEP_SECONDS = 0.05
_LITTLE_BYTES = 256 * 1024
_MOMENT_BYTES = 64 * 1024
_FEW_FILES = 4
_WATCHED = 100
_MAX_FAILURES = 4


class Index:
    """For one thread at a time. No method raises for an index that cannot be used."""

    def __init__(self, memory: Memory, store: Store) -> None:
        self.store, self._memory = store, memory
        self.file = IndexFile(memory.dirs, store, memory.warn)
        self.pending: list[str] = []
        """The files to index, the next one last."""
        self.vocabulary = Vocabulary()
        self._listed: dict[str, Signature] = {}
        self._folders: list[Signature | None] = []
        self._watched: list[str] | None = None
        self._known: dict[str, Signature | None] = {}
        self._problems: dict[str, str] = {}
        self._seen: tuple[Connection, int] | None = None
        self._update: FileUpdate | None = None
        self._failures = 0
        self._blocked_since: float | None = None

    @property
    def is_usable(self) -> bool:
        return self._failures < _MAX_FAILURES

    @property
    def has_looked(self) -> bool:
        return bool(self._folders)

    @property
    def can_work(self) -> bool:
        return bool(self.pending) and self.is_usable

    @property
    def bytes_left(self) -> int:
        sizes = (self._listed[name][2] for name in self.pending if name in self._listed)
        return max(0, sum(sizes) - (self._update.bytes_done if self._update else 0))

    def unindexed(self) -> Iterator[Document]:
        """The pending files, those that matter most first."""
        for name in self.pending:
            is_open = self._update and self._update.document.name == name
            yield self._update.document if self._update and is_open else self.store.read(name)

    def look(self) -> None:
        """Find out which files differ from what is indexed."""
        self._failures, self._blocked_since = 0, None
        try:
            self._reload(self.file.open())
        except FAULTS as error:
            self.failed(error)
        self._compare()
        for name, problem in self._problems.items():
            if name not in self.pending:
                self._memory.warn(problem)

    def glance(self) -> None:
        """`look`, but only if a folder, long-term memory or a recently written file has changed.

        Listing thousands of logs takes too long to do after every tool call.
        """
        if len(self._listed) > _WATCHED and not self.pending:
            if self._watched is None:
                recent = heapq.nlargest(_WATCHED, self._listed, self._listed.__getitem__)
                self._watched = [*recent, *self._listed.keys() & names.LONG_TERM]
            root, known = self.store.root, self._known
            if self._folders == self._folder_signatures() and all(
                _signature(f"{root}/{name}") == known.get(name) for name in self._watched
            ):
                return
        self.look()

    def is_as_listed(self, name: str) -> bool:
        return self.store.signature(name) == self._listed.get(name)

    def follow_others(self, db: Connection) -> None:
        """Begin a transaction with this: another process may have indexed more, or purged."""
        if self._reload(db):
            self._compare()

    def step(self, largest: float = math.inf) -> None:
        """Index for a moment, in one transaction. It stops at a chunk of over `largest` bytes."""
        try:
            with transaction(self.file.open(), write=True) as db:
                self.follow_others(db)
                self._blocked_since, deadline = None, time.monotonic() + _STEP_SECONDS
                while self.pending and time.monotonic() < deadline:
                    update = self._next_update(db)
                    if update.next_bytes > largest:
                        break
                    self._advance(db, update)
                self.vocabulary.follow(db)
        except FAULTS as error:
            self.failed(error)

    def finish_if_little(self) -> None:
        """Catch up now if that is quick. A few steps at most, as the index may be held."""
        for _ in range(4):
            if self.can_work and len(self.pending) < 50 and self.bytes_left < _LITTLE_BYTES:
                self.step()

    def catch_up_briefly(self) -> None:
        """Take in a little text, or a change to a file that is indexed, but begin no long build."""
        is_edit = len(self.pending) <= _FEW_FILES and not self._known.keys().isdisjoint(
            self.pending
        )
        if self.can_work and (is_edit or self.bytes_left < _MOMENT_BYTES):
            self.step(_MOMENT_BYTES)

    def failed(self, error: Exception) -> None:
        if is_busy(error):
            # A process that was suspended in the middle of a step holds the index for good.
            self._blocked_since = self._blocked_since or time.monotonic()
            if time.monotonic() - self._blocked_since > WAIT_SECONDS:
                self._failures = _MAX_FAILURES
        else:
            self._failures += 1
            self.file.recover(error)
            self._known, self._seen, self._update = {}, None, None
            self._compare()
        if not self.is_usable:
            self._memory.warn(f"Cannot update the search index {self.file.path}: {error}.")

    def _next_update(self, db: Connection) -> FileUpdate:
        name = self.pending[-1]
        if self._update is None or self._update.document.name != name:
            self._update = FileUpdate(self.store, name, listed=name in self._listed)
            self._update.plan(db)
        return self._update

    def _advance(self, db: Connection, update: FileUpdate) -> None:
        if not update.advance(db, self._origins):
            return
        document, name = update.document, update.document.name
        self._problems.pop(name, None)
        if document.problem:
            self._problems[name] = document.problem
            self._memory.warn(document.problem)
        if document.exists:
            self._known[name] = update.signature
        else:
            self._known.pop(name, None)
        self._update = None
        self.pending.pop()

    def _reload(self, db: Connection) -> bool:
        """Read anew what is indexed if another process has written. True if one has."""
        seen = (db, db.execute("PRAGMA data_version").fetchone()[0])
        if seen == self._seen:
            return False
        self._known, self._problems = file_update.known_files(db)
        self._seen, self._update = seen, None
        self.vocabulary = Vocabulary()
        self.vocabulary.follow(db)
        return True

    def _folder_signatures(self) -> list[Signature | None]:
        return [_signature(f"{self.store.root}/{folder}") for folder in ("", *names.FOLDERS)]

    def _compare(self) -> None:
        self._folders, self._watched = self._folder_signatures(), None
        listing = self.store.scan()
        for problem in listing.problems:
            self._memory.warn(problem)
        self._listed = listing.files
        for name in (names.SCRATCHPAD, names.SETTINGS):
            self._listed.pop(name, None)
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


def _signature(path: str) -> Signature | None:
    try:
        return signature_of(os.stat(path))
    except (OSError, UnicodeError):
        return None


def _importance(name: str) -> tuple[bool, bool, str]:
    return name in names.LONG_TERM, names.kind_of(name) is not FileKind.DAILY, name
