"""Bringing the index's rows in line with one file. Every function here runs inside a transaction."""

from __future__ import annotations

import json
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from glmem.recall.freshness import settled
from glmem.recall.index.entry_terms import entry_terms
from glmem.store.disk.folder import Store
from glmem.store.format.chunks import Chunk, chunks, entries_in
from glmem.store.format.document import Document, Signature
from glmem.store.journal.database import Connection
from glmem.store.model import Actor, Entry
from glmem.text.display import printable

Origins = Callable[[Sequence[Entry]], Mapping[str, Actor]]

_SWEEP_ROWS = 500
_FIRST_DETAIL = Entry._fields.index("heading")
_NO_DETAILS = tuple(Entry._field_defaults[name] for name in Entry._fields[_FIRST_DETAIL:])


def _details(entry: Entry) -> str:
    """The fields that no query looks at, such as an entry's place and cues. Most have none."""
    details = entry[_FIRST_DETAIL:]
    return "" if details == _NO_DETAILS else json.dumps(details, ensure_ascii=False)


def read_details(details: str) -> list[Any]:
    return [tuple(v) if isinstance(v, list) else v for v in json.loads(details or "[]")]


def name_of(raw: bytes) -> str:
    return raw.decode(errors="surrogatepass")


def known_files(db: Connection) -> tuple[dict[str, Signature | None], dict[str, str]]:
    """Each file's signature when it was indexed, and what is wrong with those that have a fault."""
    rows = db.execute("SELECT name, signature, problem FROM files").fetchall()
    return (
        {name_of(name): raw and _signature(raw) for name, raw, _ in rows},
        {name_of(name): problem for name, _, problem in rows if problem},
    )


def _signature(raw: bytes) -> Signature:
    mtime, ctime, size, inode = raw.split()
    return int(mtime), int(ctime), int(size), int(inode)


class FileUpdate:
    """The work on one file. It can stop after any block, and any process can take it up again."""

    def __init__(self, store: Store, name: str, *, listed: bool = True) -> None:
        read_at = time.time_ns()
        self.document = store.read(name) if listed else Document(store.scope, name)
        self.signature = settled(self.document.signature, read_at)
        self.bytes_done = 0
        self._file = 0
        self._missing: deque[tuple[int, Chunk]] = deque()

    @property
    def next_bytes(self) -> int:
        """How much text the next `advance` has to parse."""
        return self._missing[0][1].size if self._missing else 0

    def plan(self, db: Connection) -> None:
        """Take out what the file no longer has, and note what the index does not have yet."""
        name = self.document.name.encode(errors="surrogatepass")
        db.execute(
            "INSERT INTO files (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET signature = NULL",
            (name,),
        )
        (self._file,) = db.execute("SELECT key FROM files WHERE name = ?", (name,)).fetchone()
        sql = "SELECT key, line, lines, size, head, crc FROM blocks WHERE file = ?"
        known = {row[0]: Chunk(*row) for row in db.execute(sql, (self._file,))}
        missing, members = [], "key IN (SELECT key FROM memories WHERE block = ?)"
        for start, block in chunks(self.document, list(known.values())):
            if block.key is None:
                missing.append((start, block))
            elif moved := block.line - known.pop(block.key).line:
                db.execute("UPDATE blocks SET line = ? WHERE key = ?", (block.line, block.key))
                db.execute(
                    f"UPDATE sources SET line = line + ? WHERE {members}", (moved, block.key)
                )
        # Without a source an entry is never found. Its row waits in case a new block has it too.
        for key in known:
            db.execute(f"DELETE FROM sources WHERE {members}", (key,))
            db.execute("UPDATE memories SET block = NULL WHERE block = ?", (key,))
            db.execute("DELETE FROM blocks WHERE key = ?", (key,))
        self._missing = deque(missing)

    def advance(self, db: Connection, origins: Origins) -> bool:
        """Do a little of what was planned. True when the file is done."""
        if self._missing:
            start, block = self._missing.popleft()
            sql = "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            key = db.execute(sql, (self._file, *block[1:])).lastrowid
            entries = entries_in(self.document, start, start + block.size, block.line)
            while some := list(islice(entries, 1000)):
                self._insert(db, key, some, origins(some))
            self.bytes_done = start + block.size
            return False
        if sweep(db):
            return False
        if self.document.exists:
            raw = self.signature and b"%d %d %d %d" % self.signature
            sql = "UPDATE files SET signature = ?, problem = ? WHERE key = ?"
            db.execute(sql, (raw, printable(self.document.problem), self._file))
        else:
            db.execute("DELETE FROM files WHERE key = ?", (self._file,))
        return True

    def _insert(
        self, db: Connection, block: int | None, entries: list[Entry], actors: Mapping[str, Actor]
    ) -> None:
        may_reuse = db.execute("SELECT 1 FROM memories WHERE block IS NULL").fetchone()
        words, sources, total = [], [], 0
        for e in entries:
            key = _reuse(db, block, e) if may_reuse else None
            if key is None:
                length, terms = entry_terms(e)
                facts = (e.time, e.session, e.type, e.pinned)
                key = db.execute(
                    "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (e.id, block, *facts, length, terms, _details(e), e.text),
                ).lastrowid
                words.append((key, terms))
                total += length
            actor = actors.get(e.id)
            session = (actor and actor.session) or e.session
            sources.append((key, self._file, e.line, session, actor and actor.interface))
        db.executemany("INSERT INTO words (rowid, terms) VALUES (?, ?)", words)
        db.executemany("INSERT INTO sources VALUES (?, ?, ?, ?, ?)", sources)
        _count(db, len(words), total)


def _reuse(db: Connection, block: int | None, entry: Entry) -> int | None:
    """Give an entry its former row, and with that its embedding."""
    found = db.execute(
        "SELECT key FROM memories INDEXED BY memories_by_id WHERE id = ? AND block IS NULL"
        " AND type IS ? AND pinned = ? AND details = ?",
        (entry.id, entry.type, entry.pinned, _details(entry)),
    ).fetchone()
    if found is None:
        return None
    db.execute("UPDATE memories SET block = ? WHERE key = ?", (block, found[0]))
    return int(found[0])


def sweep(db: Connection) -> bool:
    """Delete some of the entries that no file has any more. False if there were none."""
    sql = "SELECT key, terms, length FROM memories WHERE block IS NULL LIMIT ?"
    if rows := db.execute(sql, (_SWEEP_ROWS,)).fetchall():
        sql = "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)"
        db.executemany(sql, [row[:2] for row in rows])
        for table in ("memories", "embeddings"):
            db.executemany(f"DELETE FROM {table} WHERE key = ?", [row[:1] for row in rows])
        _count(db, -len(rows), -sum(row[2] for row in rows))
    return bool(rows)


def _count(db: Connection, entries: int, length: int) -> None:
    db.execute("UPDATE about SET entries = entries + ?, length = length + ?", (entries, length))
