"""The journal's rows. Each file is kept as one compressed base and a chain of patches.

A change is `pending` from just before its files are written until just after, so that a
writer who is killed in between leaves enough for `recovery` to finish or drop the change.
"""

from __future__ import annotations

import os
import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk.folder import Store
from glmem.store.disk.locking import identity
from glmem.store.format.document import Document, Signature
from glmem.store.journal import diffing
from glmem.store.journal.damage import DamagedError
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk
from glmem.store.model import Actor, Scope, Who, iso_time

OUTSIDE = Actor(Who.OUTSIDE, "file")
_MAX_NAMED_ENTRIES = 50


class State(StrEnum):
    PENDING = "pending"
    DONE = "done"
    REVERTED = "reverted"
    SKIPPED = "skipped"
    """Undo met a conflict here, and steps over it from then on."""


@dataclass(frozen=True)
class Change:
    action: str
    summary: str
    actor: Actor
    time: float
    entries: Sequence[str] = ()
    """The ids of the entries that it wrote."""
    reverts: int | None = None
    id: int = 0
    state: State = State.PENDING
    files: Sequence[tuple[Store, str]] = ()

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "time": iso_time(self.time),
            "action": self.action,
            "summary": self.summary,
            "who": self.actor.who,
            "interface": self.actor.interface,
            "session": self.actor.session,
            "files": [{"scope": store.scope, "file": name} for store, name in self.files],
            "reverted": self.state is State.REVERTED,
        }


class Known(NamedTuple):
    """A file as the journal last saw it. No encoding means that it did not exist."""

    id: int
    signature: str | None
    size: int
    crc: int
    encoding: str | None


class Patch(NamedTuple):
    file: int
    encoding_before: str | None
    encoding_after: str | None
    mode: int | None
    size: int
    crc: int
    hunks: Sequence[Hunk]
    id: int = 0


def signature_text(signature: Signature | None) -> str | None:
    return "{} {} {} {}".format(*signature) if signature else None


def store_ids(db: Connection, stores: Iterable[Store | None]) -> str:
    """The ids of those stores that the journal knows, as a list for SQL's `IN`."""
    found = (find_store(db, store) for store in stores if store)
    return "(" + ",".join(str(id) for id in found if id is not None) + ")"


def find_store(db: Connection, store: Store) -> int | None:
    """The store's row: by its path, unless its identity shows that it was moved here."""
    mark = identity(store.root)
    row = db.execute(
        "SELECT id, identity FROM stores WHERE path = ?", (os.fsencode(store.root),)
    ).fetchone()
    if mark and not (row and row[1] == mark):
        for id, path in db.execute("SELECT id, path FROM stores WHERE identity = ?", (mark,)):
            # If the other folder is still there, this one is a copy, with a history of its own.
            if path is None or identity(Path(os.fsdecode(path))) != mark:
                return int(id)
    return int(row[0]) if row else None


def store_id(db: Connection, store: Store) -> int:
    """The store's row, made or brought up to date."""
    id, path, mark = find_store(db, store), os.fsencode(store.root), identity(store.root)
    if id is None:
        sql = "INSERT INTO stores (path, scope, identity) VALUES (?, ?, ?)"
        return db.execute(sql, (path, store.scope, mark)).lastrowid or 0
    db.execute("UPDATE stores SET path = NULL WHERE path = ? AND id != ?", (path, id))
    db.execute(
        "UPDATE stores SET path = :path, identity = coalesce(:mark, identity) WHERE id = :id"
        " AND (path IS NOT :path OR identity IS NOT coalesce(:mark, identity))",
        {"path": path, "mark": mark, "id": id},
    )
    return id


def known(db: Connection, store: int | None, name: str) -> Known | None:
    row = db.execute(
        "SELECT id, signature, size, crc, encoding FROM files WHERE store = ? AND name = ?",
        (store, name.encode(errors="surrogateescape")),
    ).fetchone()
    return Known(*row) if row else None


def catch_up(db: Connection, store: Store, id: int, document: Document) -> Known:
    """Bring the journal level with a file, recording whatever was done to it outside glmem."""
    data, encoding = document.data, document.encoding if document.exists else None
    last = known(db, id, document.name)
    if last and last.id in being_written(db):
        return last
    if last is None:
        # In a store that was seen before, a new file is news. Otherwise it is where history starts.
        is_news = db.execute("SELECT observed FROM stores WHERE id = ?", (id,)).fetchone()[0]
        base, base_encoding = (b"", None) if is_news else (data, encoding)
        file = db.execute(
            "INSERT INTO files (store, name, size, crc) VALUES (?, ?, 0, 0)",
            (id, document.name.encode(errors="surrogateescape")),
        ).lastrowid
        last = Known(file or 0, None, len(base), zlib.crc32(base), base_encoding)
        set_base(db, last.id, base)
    now = Known(last.id, signature_text(document.signature), len(data), zlib.crc32(data), encoding)
    if (last.size, last.crc, last.encoding is None) != (now.size, now.crc, encoding is None):
        _record_outside(db, store, document, last, now)
    if now != last:
        set_known(db, now)
    return now


def _record_outside(
    db: Connection, store: Store, document: Document, last: Known, now: Known
) -> None:
    data = document.data
    at_line_end = last.size == 0 or b"\n" in data[last.size - 1 : last.size + 2]
    if (
        now.size > last.size
        and at_line_end
        and zlib.crc32(memoryview(data)[: last.size]) == last.crc
    ):
        hunks, verb = [Hunk(last.size, b"", data[last.size :])], "Added to"
    else:
        hunks, verb = (
            diffing.diff(content(db, last.id), data),
            "Changed" if data.strip() else "Emptied",
        )
    verb = "Deleted" if now.encoding is None else "Created" if last.encoding is None else verb
    change = Change("outside", f"{verb} {store.scope} {document.name}", OUTSIDE, time.time())
    patch = Patch(last.id, last.encoding, now.encoding, None, now.size, now.crc, hunks)
    insert_change(db, replace(change, state=State.DONE), None, [patch])


def set_known(db: Connection, file: Known) -> None:
    sql = "UPDATE files SET signature = ?, size = ?, crc = ?, encoding = ? WHERE id = ?"
    db.execute(sql, (*file[1:], file.id))


def set_base(db: Connection, file: int, data: bytes) -> None:
    db.execute("INSERT OR REPLACE INTO bases VALUES (?, ?)", (file, zlib.compress(data, 1)))


def content(db: Connection, file: int, before_patch: int = 1 << 62) -> bytes:
    """The file as it stood just before a patch; by default, as it was last seen."""
    base = db.execute("SELECT content FROM bases WHERE file = ?", (file,)).fetchone()
    data = bytearray(zlib.decompress(base[0] if base else b""))
    sql = "SELECT hunks FROM patches WHERE file = ? AND id < ? ORDER BY id"
    for (hunks,) in db.execute(sql, (file, before_patch)):
        diffing.apply(data, diffing.unpack(hunks))
    return bytes(data)


def around(db: Connection, patch: Patch) -> tuple[bytes, bytes]:
    """The file just before and just after a patch, checked so that no damage is ever restored."""
    before = content(db, patch.file, patch.id)
    after = bytearray(before)
    diffing.apply(after, patch.hunks)
    if zlib.crc32(after) != patch.crc or not all(
        before.startswith(old, offset) for offset, old, _ in patch.hunks
    ):
        raise DamagedError("a checksum does not match")
    return before, bytes(after)


def being_written(db: Connection) -> set[int]:
    """The files that have a pending patch, after which no other may be recorded."""
    sql = "SELECT file FROM changes c JOIN patches p ON p.change = c.id WHERE c.state = 'pending'"
    return {file for (file,) in db.execute(sql)}


def insert_change(
    db: Connection, change: Change, origin: int | None, patches: Iterable[Patch]
) -> int:
    actor = change.actor
    id = db.execute(
        "INSERT INTO changes (time, action, summary, who, interface, session, origin, reverts,"
        " entries, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(change.time, change.action, storable(change.summary), actor.who, actor.interface),
            *(actor.session and storable(actor.session), origin, change.reverts),
            *(" ".join(change.entries[:_MAX_NAMED_ENTRIES]), change.state),
        ),
    ).lastrowid
    db.executemany(
        "INSERT INTO patches (change, file, encoding_before, encoding_after, mode, size, crc, hunks)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(id, *patch[:6], diffing.pack(patch.hunks)) for patch in patches],
    )
    return id or 0


def storable(text: str) -> str:
    """SQLite takes no lone surrogates, which undecodable file names and cut JSON strings bring."""
    return text.encode(errors="replace").decode()


def finish(db: Connection, change: int, written: dict[int, Signature | None]) -> None:
    """End a pending change. `written` has the files that it reached; its other patches go."""
    found = patches_of(db, change)
    for patch in found:
        if patch.file in written:
            signature = signature_text(written[patch.file])
            set_known(db, Known(patch.file, signature, patch.size, patch.crc, patch.encoding_after))
        else:
            db.execute("DELETE FROM patches WHERE id = ?", (patch.id,))
    if not written:
        db.execute("DELETE FROM changes WHERE id = ?", (change,))
        return
    # Reverting an undo puts back what that undo had reverted, and so on down the chain.
    state = State.DONE
    next_id: int | None = change
    sql = "SELECT CASE WHEN reverts < id THEN reverts END FROM changes WHERE id = ?"
    while row := db.execute(sql, (next_id,)).fetchone():
        db.execute("UPDATE changes SET state = ? WHERE id = ?", (state, next_id))
        state = State.REVERTED if state is State.DONE else State.DONE
        next_id = row[0] if len(written) == len(found) else None


def patches_of(db: Connection, change: int) -> list[Patch]:
    rows = db.execute(
        "SELECT file, encoding_before, encoding_after, mode, size, crc, hunks, id"
        " FROM patches WHERE change = ? ORDER BY id",
        (change,),
    )
    return [Patch._make([*row[:6], diffing.unpack(row[6]), row[7]]) for row in rows]


def changes_where(
    db: Connection, condition: str, *arguments: object, limit: int = -1
) -> list[Change]:
    """The changes that meet an SQL condition, newest first."""
    rows = db.execute(
        "SELECT id, time, action, summary, who, interface, session, reverts, entries, state"
        f" FROM changes WHERE ({condition}) AND who IN {one_of(Who)} AND state IN {one_of(State)}"
        " AND NOT EXISTS (SELECT 1 FROM patches p JOIN files f ON f.id = p.file JOIN stores s"
        f" ON s.id = f.store WHERE p.change = changes.id AND s.scope NOT IN {one_of(Scope)})"
        " ORDER BY id DESC LIMIT ?",
        (*arguments, limit),
    ).fetchall()
    return [
        Change(
            *(action, summary, Actor(Who(who), interface, session), at, entries.split(), reverts),
            *(id, State(state), _files_of(db, id)),
        )
        for id, at, action, summary, who, interface, session, reverts, entries, state in rows
    ]


def one_of(kind: type[StrEnum]) -> str:
    """A list for SQL's `IN`, by which rows of a kind that only a newer glmem knows are skipped."""
    return "(" + ",".join(f"'{member}'" for member in kind) + ")"


def _files_of(db: Connection, change: int) -> list[tuple[Store, str]]:
    """In the order of `patches_of`."""
    rows = db.execute(
        "SELECT s.scope, s.path, f.name FROM patches p JOIN files f ON f.id = p.file"
        " JOIN stores s ON s.id = f.store WHERE p.change = ? ORDER BY p.id",
        (change,),
    )
    return [
        # A store whose place another has taken has no path. Nothing can be written to devnull.
        (Store(Scope(scope), Path(os.fsdecode(path or os.devnull))), name_text(name))
        for scope, path, name in rows
    ]


def name_text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def touching(ids: str) -> str:
    """An SQL condition on `changes`: those that wrote to one of these stores."""
    return (
        "EXISTS (SELECT 1 FROM patches p JOIN files f ON f.id = p.file"
        f" WHERE p.change = changes.id AND f.store IN {ids})"
    )
