"""Updating the index's rows for one file. Every function here runs inside a transaction."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from glmem.recall.index.entry_terms import entry_terms
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import FileKind
from glmem.store.journal.database import Connection
from glmem.store.model import Actor, Entry
from glmem.text.display import printable

_FIRST_DETAIL = Entry._fields.index("heading")
_NO_DETAILS = tuple(Entry._field_defaults[name] for name in Entry._fields[_FIRST_DETAIL:])


def _details(entry: Entry) -> str:
    """As JSON, the fields that no query looks at, such as headings and cues. Most have none."""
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
    name = document.name.encode(errors="surrogatepass")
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
    db: Connection, file: int, entries: Sequence[Entry], actors: Mapping[str, Actor]
) -> None:
    words, sources, total = [], [], 0
    for e in entries:
        length, terms = entry_terms(e)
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
