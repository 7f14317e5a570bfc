"""The search index: one SQLite file for each store, kept fresh by comparing each file's signature."""

from __future__ import annotations

import contextlib
import json
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

from glmem.search.ranking import entry_terms
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import WAIT_SECONDS
from glmem.store.errors import JournalError, cause
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import FileKind
from glmem.store.journal.connection import (
    compact,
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
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry
from glmem.text.display import printable
from glmem.text.terms import OPERATORS

# Updating the index's rows for one file. Every function here runs inside a transaction.

_FIRST_DETAIL = Entry._fields.index("heading")
_NO_DETAILS = tuple(Entry._field_defaults[name] for name in Entry._fields[_FIRST_DETAIL:])


def _details(entry: Entry) -> str:
    """As JSON, the fields that no query looks at, such as headings and cues. Most have none."""
    details = entry[_FIRST_DETAIL:]
    return "" if details == _NO_DETAILS else json.dumps(details, ensure_ascii=False)


def read_details(details: str) -> list[Any]:
    return [tuple(v) if isinstance(v, list) else v for v in json.loads(details or "[]")]


def raw_name(name: str) -> bytes:
    """A file's name as it is stored. It may hold bytes that are not UTF-8."""
    return name.encode(errors="surrogatepass")


def name_of(raw: bytes) -> str:
    return raw.decode(errors="surrogatepass")


def known_files(db: Connection) -> tuple[dict[str, Signature | None], dict[str, str]]:
    """Each file's signature when it was indexed, and what is wrong with those that have a fault."""
    rows = db.execute("SELECT name, signature, problem FROM files").fetchall()
    return (
        {name_of(name): raw and _parse_signature(raw) for name, raw, _ in rows},
        {name_of(name): problem for name, _, problem in rows if problem},
    )


def _parse_signature(raw: bytes) -> Signature:
    mtime, ctime, size, inode = raw.split()
    return int(mtime), int(ctime), int(size), int(inode)


def importance(name: str) -> int:
    """2 for long-term memory, 0 for a log, and 1 for any other file."""
    return 2 if name in names.LONG_TERM else int(names.kind_of(name) is not FileKind.DAILY)


def prune_file(db: Connection, document: Document) -> tuple[int, list[Entry]]:
    """Delete the rows of entries that left the file. Gives its key and the entries without a row.

    An unchanged entry keeps its row, and with that its embedding. The file counts as changed until
    `mark_indexed`.
    """
    name = raw_name(document.name)
    db.execute(
        "INSERT INTO files (name, importance) VALUES (?, ?)"
        " ON CONFLICT (name) DO UPDATE SET signature = NULL",
        (name, importance(document.name)),
    )
    (file,) = db.execute("SELECT key FROM files WHERE name = ?", (name,)).fetchone()
    # An id stands for the stamp and the text, so with the marks and details it is the whole row.
    missing = {(e.id, e.type, e.pinned, _details(e)): e for e in document.entries}
    rows = db.execute(
        "SELECT key, line, id, type, pinned, details FROM sources JOIN memories USING (key)"
        " WHERE file = ?",
        (file,),
    )
    moved, gone = [], []
    for row in rows.fetchall():
        if (entry := missing.pop(row[2:], None)) is None:
            gone.append(row[0])
        elif entry.line != row[1]:
            moved.append((entry.line, row[0]))
    db.executemany("UPDATE sources SET line = ? WHERE key = ?", moved)
    _delete_entries(db, gone)
    return file, list(missing.values())


def insert_entries(
    db: Connection,
    file: int,
    entries: Sequence[Entry],
    actors: Mapping[str, Actor],
    terms_of: Callable[[Entry], tuple[int, str]] = entry_terms,
) -> None:
    words, sources, total = [], [], 0
    for e in entries:
        length, terms = terms_of(e)
        key = db.execute(
            "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (e.id, e.time, e.session, e.type, e.pinned, length, terms, _details(e), e.text),
        ).lastrowid
        words.append((key, terms))
        total += length
        actor = actors.get(e.id)
        session = (actor and actor.session) or e.session
        sources.append((key, file, e.line, session, actor and actor.interface))
    db.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", words)
    db.executemany("INSERT INTO sources VALUES (?, ?, ?, ?, ?)", sources)
    _add_to_totals(db, len(words), total)


def mark_indexed(
    db: Connection, file: int, document: Document, signature: Signature | None
) -> None:
    if document.exists:
        raw = signature and b"%d %d %d %d" % signature
        sql = "UPDATE files SET signature = ?, problem = ? WHERE key = ?"
        db.execute(sql, (raw, printable(document.problem), file))
    else:
        db.execute("DELETE FROM files WHERE key = ?", (file,))


def _delete_entries(db: Connection, keys: Sequence[int]) -> None:
    sql = "SELECT key, terms, length FROM memories WHERE key = ?"
    rows = [db.execute(sql, (key,)).fetchone() for key in sorted(keys)]
    sql = "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)"
    db.executemany(sql, [row[:2] for row in rows])
    for table in ("memories", "sources", "embeddings"):
        db.executemany(f"DELETE FROM {table} WHERE key = ?", [row[:1] for row in rows])
    _add_to_totals(db, -len(rows), -sum(row[2] for row in rows))


def _add_to_totals(db: Connection, entries: int, length: int) -> None:
    db.execute("UPDATE about SET entries = entries + ?, length = length + ?", (entries, length))


# One store's index as a SQLite file: its schema, and what stands in when it cannot be used.

VERSION = 5
"""Raise it when the schema or the terms of any text change: every index is then rebuilt.

It is part of the file's name, so that a process which outlives an upgrade does not fight over it.
"""

FAULTS = (sqlite3.Error, ValueError, TypeError, KeyError)
"""What a damaged index raises: SQLite does not notice every row that has become nonsense."""

CONVERSATIONS = "conversations-"
"""Begins the file name of a project's index of conversations."""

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
CREATE TABLE transcripts (name BLOB PRIMARY KEY, header TEXT NOT NULL, state TEXT) WITHOUT ROWID;
CREATE TABLE embeddings (key INTEGER PRIMARY KEY, vector BLOB NOT NULL);
CREATE VIRTUAL TABLE words USING fts5 (
    terms, content = memories, content_rowid = key, tokenize = "ascii tokenchars '_{OPERATORS}'");
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (words, row)
"""


def index_folder(dirs: Dirs) -> Path:
    return dirs.cache / "index"


def index_path(dirs: Dirs, store: Store, *, conversations: bool = False) -> Path:
    name = blake2b(store.scope.encode() + os.fsencode(store.root), digest_size=8).hexdigest()
    return index_folder(dirs) / f"{CONVERSATIONS * conversations}{name}-v{VERSION}.sqlite3"


def remove_index(path: Path) -> None:
    """Delete an index, or else empty it to the byte. Raises OSError or sqlite3.Error."""
    try:
        _unlink(path, "-wal", "-shm", "")
    except PermissionError:  # Windows deletes no file that a process has open.
        with (
            contextlib.closing(connect(":memory:")) as empty,
            contextlib.closing(connect(path, WAIT_SECONDS, durable=False)) as db,
        ):
            empty.backup(db, progress=_give_up_if_busy)
            if not compact(db):
                raise


def _give_up_if_busy(status: int, *_: int) -> None:
    """Otherwise `backup` tries again for ever."""
    if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise sqlite3.OperationalError("database is locked")


def _unlink(path: Path, *suffixes: str) -> None:
    for suffix in suffixes:
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _schema_version(db: Connection) -> int:
    return int(db.execute("PRAGMA schema_version").fetchone()[0])


class IndexFile:
    """A connection that follows the file when it is deleted, replaced or emptied. For one thread at a time."""

    def __init__(self, path: Path, store: Store, warn: Callable[[str], None]) -> None:
        self.path, self.store, self._warn = path, store, warn
        self._db: Connection | None = None
        self._inode: int | None = None
        self._schema = 0
        self.is_temporary = False

    def open(self) -> Connection:
        """The connection. Raises sqlite3.Error, which the caller hands to `recover`."""
        if self._db and (self.is_temporary or self._is_same_file(self._db)):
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
            self._schema = _schema_version(db)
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
        except (OSError, sqlite3.Error) as failure:
            self._go_temporary(cause(failure) if isinstance(failure, OSError) else str(failure))

    def _is_same_file(self, db: Connection) -> bool:
        return self._inode == inode_of(self.path) and self._schema == _schema_version(db)

    def _create(self) -> None:
        make_private(self.path.parent.parent)
        if not self.path.exists():
            _unlink(self.path, "-wal", "-shm")  # Another process may hold a deleted file's.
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


# Finding the files that changed, and indexing them step by step.

_STEP_SECONDS = 0.05
"""After this long a transaction begins no further file, so that others can write."""
_BATCH_ENTRIES = 500
"""How many entries are inserted between two checks of the deadline."""
_MAX_FAILURES = 4
_SECOND_NS = 1_000_000_000


class Index:
    """One store's index. For one thread at a time. No method raises for an unusable index."""

    holds_conversations = False

    def __init__(self, memory: Memory, store: Store) -> None:
        self.store, self._memory = store, memory
        path = index_path(memory.dirs, store, conversations=self.holds_conversations)
        self.file = IndexFile(path, store, memory.warn)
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
                self.follow_other_processes(db)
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

    def follow_other_processes(self, db: Connection) -> None:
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


# The indexes of one project's stores, shared between the threads of a process.

BREATH_SECONDS = 0.004
"""The pause between two steps of long work, in which searches and other processes get the index."""


class Indexes:
    """The indexes of a project's stores. Threads share them, so use them inside a `turn`."""

    def __init__(self, memory: Memory, only: Sequence[Index] = ()) -> None:
        """With `only`, it has those indexes in place of the stores' own."""
        self._memory, self._only, self._lock = memory, only, threading.Lock()
        self._by_store: dict[Store, Index] = {}

    def __iter__(self) -> Iterator[Index]:
        return iter(self._only or self._by_store.values())

    def of(self, stores: Sequence[Store]) -> list[Index]:
        for store in stores:
            if store not in self._by_store:
                self._by_store[store] = Index(self._memory, store)
        return [self._by_store[store] for store in stores]

    @contextlib.contextmanager
    def turn(self, patience: float = -1) -> Iterator[bool]:
        """Lock the indexes. Gives False if another thread held them for over `patience` seconds."""
        is_mine = self._lock.acquire(timeout=patience)
        try:
            yield is_mine
        finally:
            if is_mine:
                self._lock.release()

    def sync(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Index all that has changed, however long it takes. It takes its own turns.

        `progress` is given the bytes that are done, and all: at the start, and after each step.
        """
        with self.turn():
            indexes, total = self._only or self.of(self._memory.stores), 0
            for index in indexes:
                index.scan()
        while True:
            with self.turn():
                total = max(total, left := sum(index.bytes_left for index in indexes))
            if progress and total:
                progress(total - left, total)
            with self.turn():
                if not index_next(indexes, math.inf):
                    return
            time.sleep(BREATH_SECONDS)


def index_next(indexes: Sequence[Index], deadline: float) -> bool:
    """One step in the index whose next file matters most. False if none has work to do."""
    if behind := [index for index in indexes if index.can_work]:
        max(behind, key=lambda index: importance(index.pending[-1])).step(deadline)
    return bool(behind)
