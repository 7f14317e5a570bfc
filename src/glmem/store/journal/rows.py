"""The journal's rows. Each file is kept as one compressed base and a chain of patches.

A change is `pending` from just before its files are written until just after, so that a
writer who is killed in between leaves enough for `upkeep` to finish or drop the change.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from glmem.store.disk.folder import Store
from glmem.store.disk.locking import identity
from glmem.store.format.document import Signature
from glmem.store.journal import diff
from glmem.store.journal.connection import inode_of
from glmem.store.journal.database import Connection, DamagedError, Database
from glmem.store.journal.diff import Hunk
from glmem.store.model import Actor, Scope, Who, iso_time

E = TypeVar("E", bound=StrEnum)

_MAX_NAMED_ENTRIES = 50
_YEAR_3000 = 32_503_680_000
"""In seconds since 1970. Windows converts no time much later."""


class State(StrEnum):
    PENDING = "pending"
    DONE = "done"
    REVERTED = "reverted"
    SKIPPED = "skipped"
    """Undoing this change met a conflict, and said so. Undo skips it while the conflict lasts."""


@dataclass(frozen=True)
class Change:
    action: str
    summary: str
    actor: Actor
    time: float
    entries: Sequence[str] = ()
    """The ids of the entries that the change wrote."""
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
    """The id of the store's row. A moved store keeps its row; a copy or a new store does not get it.

    A store is recognised by the identity in its lock file. Copies share that, and a new store has none
    yet, so the inode of the project's folder decides between them.
    """
    mark, inode, here = identity(store.root), _folder_inode(store.root), os.fsencode(store.root)
    found = db.execute(
        "SELECT id, path, identity, inode FROM stores"
        " WHERE path = ? OR identity = ? ORDER BY inode IS ? DESC, path IS ? DESC, id",
        (here, mark, inode, here),
    ).fetchall()
    for id, path, its_mark, its_inode in found:
        if mark and its_mark == mark:
            old = path and Path(os.fsdecode(path))
            if path in (here, None) or identity(old) != mark:
                return int(id)
            if its_inode == inode != _folder_inode(old):
                return int(id)  # A copy has taken its old place.
    for id, path, its_mark, its_inode in found:
        # The lock file, or the whole store, may have been deleted and made again.
        if path == here and (
            store.scope is Scope.GLOBAL
            or inode in (its_inode, None)
            or (its_inode is None and (its_mark is None or _has_known_file(db, id, store)))
        ):
            return int(id)
    return None


def _folder_inode(root: Path) -> str | None:
    inode = inode_of(root.parent)
    return None if inode is None else str(inode)  # It can be too large for SQLite's integers.


def _has_known_file(db: Connection, id: int, store: Store) -> bool:
    """Whether one of the store's files is just as the journal last saw it."""
    sql = "SELECT name, signature FROM files WHERE store = ? AND signature NOT NULL"
    return any(
        signature_text(store.signature(name_text(name))) == signature
        for name, signature in db.execute(sql, (id,)).fetchall()
    )


def was_made_anew(db: Connection, id: int | None, store: Store) -> bool:
    """Whether the store of this row was deleted, and another made in the same folder."""
    sql = "SELECT 1 FROM stores WHERE id = ? AND identity != ? AND scope = 'local'"
    other_mark = db.execute(sql, (id, identity(store.root) or "")).fetchone()
    return bool(id and other_mark and store.exists and not _has_known_file(db, id, store))


def store_id(db: Connection, store: Store, *, is_writing: bool = False) -> int:
    """The id of the store's row, which is inserted or updated as needed.

    A copy of a moved project looks like a move to another disk, and is given the row. Until it is
    written to, the row keeps the original's inode, by which the original takes it back.
    """
    id, path, mark = find_store(db, store), os.fsencode(store.root), identity(store.root)
    db.execute("UPDATE stores SET path = NULL WHERE path = ? AND id IS NOT ?", (path, id))
    if was_made_anew(db, id, store):
        # What the old store held can still be restored on purpose, but no undo brings it in.
        db.execute(
            "UPDATE stores SET identity = NULL,"
            " made_anew_after = (SELECT coalesce(max(id), 0) FROM changes) WHERE id = ?",
            (id,),
        )
    if id is None:
        sql = "INSERT INTO stores (path, scope, identity) VALUES (?, ?, ?)"
        id = db.execute(sql, (path, store.scope, mark)).lastrowid or 0
    db.execute(
        "UPDATE stores SET path = :path, identity = coalesce(:mark, identity) WHERE id = :id"
        " AND (path IS NOT :path OR identity IS NOT coalesce(:mark, identity))",
        {"path": path, "mark": mark, "id": id},
    )
    if inode := _folder_inode(store.root):
        db.execute(
            "UPDATE stores SET inode = :inode WHERE id = :id"
            " AND (inode IS NULL OR :is_writing AND inode != :inode)",
            {"inode": inode, "id": id, "is_writing": is_writing},
        )
    return id


def known(db: Connection, store: int | None, name: str) -> Known | None:
    row = db.execute(
        "SELECT id, signature, size, crc, encoding FROM files WHERE store = ? AND name = ?",
        (store, name.encode(errors="surrogateescape")),
    ).fetchone()
    return Known(*row) if row else None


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
        diff.apply(data, diff.unpack(hunks))
    return bytes(data)


def around(db: Connection, patch: Patch) -> tuple[bytes, bytes]:
    """The file just before and just after a patch, checked so that no damage is ever restored."""
    before = content(db, patch.file, patch.id)
    after = bytearray(before)
    diff.apply(after, patch.hunks)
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
        " entries, state, checks_format) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 1)",
        (
            *(change.time, change.action, storable(change.summary), actor.who, actor.interface),
            *(actor.session and storable(actor.session), origin, change.reverts),
            *(" ".join(change.entries[:_MAX_NAMED_ENTRIES]), change.state),
        ),
    ).lastrowid
    db.executemany(
        "INSERT INTO patches (change, file, encoding_before, encoding_after, mode, size, crc, hunks)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(id, *patch[:6], diff.pack(patch.hunks)) for patch in patches],
    )
    return id or 0


def storable(text: str) -> str:
    """`text` without lone surrogates, which SQLite refuses. Undecodable file names and cut JSON have them."""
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
    return [Patch._make([*row[:6], diff.unpack(row[6]), row[7]]) for row in rows]


def changes_where(
    db: Connection, condition: str, *arguments: object, limit: int = -1
) -> list[Change]:
    """The changes that meet an SQL condition, newest first."""
    rows = db.execute(
        "SELECT id, time, action, summary, who, interface, session, reverts, entries, state"
        f" FROM changes WHERE {condition} ORDER BY id DESC LIMIT ?",
        (*arguments, limit),
    ).fetchall()
    return [
        Change(
            *(action, summary, stored_actor(who, interface, session), stored_time(at)),
            entries=entries.split(),
            reverts=reverts,
            id=id,
            state=member(State, state),
            files=_files_of(db, id),
        )
        for id, at, action, summary, who, interface, session, reverts, entries, state in rows
    ]


def member(kind: type[E], stored: str) -> E:
    """The enum member for a stored value. An unknown one is damage, since the format is checked."""
    try:
        return kind(stored)
    except ValueError:
        raise DamagedError(f"a stored {kind.__name__} is garbled") from None


def stored_time(seconds: float) -> float:
    """A stored time. One that no date can show is damage."""
    if not 0 <= seconds < _YEAR_3000:
        raise DamagedError("a stored time is garbled")
    return seconds


def stored_actor(who: str, interface: str, session: str | None) -> Actor:
    return Actor(member(Who, who), interface, session)


def _files_of(db: Connection, change: int) -> list[tuple[Store, str]]:
    """The store and name of each file that a change wrote, in the order of `patches_of`."""
    rows = db.execute(
        "SELECT s.scope, s.path, f.name FROM patches p JOIN files f ON f.id = p.file"
        " JOIN stores s ON s.id = f.store WHERE p.change = ? ORDER BY p.id",
        (change,),
    )
    return [
        # A store whose place another has taken has no path. Nothing can be written to devnull.
        (Store(member(Scope, scope), Path(os.fsdecode(path or os.devnull))), name_text(name))
        for scope, path, name in rows
    ]


def name_text(name: bytes) -> str:
    return name.decode(errors="surrogateescape")


def touching(ids: str, *, other: bool = False) -> str:
    """An SQL condition on `changes`: those that wrote to one of these stores, or to any `other`."""
    return (
        "EXISTS (SELECT 1 FROM patches p JOIN files f ON f.id = p.file"
        f" WHERE p.change = changes.id AND f.store {'NOT IN' if other else 'IN'} {ids})"
    )


AFTER_FRESH_START = """NOT EXISTS (
    SELECT 1 FROM patches p JOIN files f ON f.id = p.file JOIN stores s ON s.id = f.store
    WHERE p.change = changes.id AND p.change <= s.made_anew_after)"""
"""An SQL condition on `changes`: those whose stores have not been deleted and made anew since."""


def versions_back(db: Connection, file: int) -> Iterator[tuple[bytearray, Sequence[Hunk]]]:
    """The file just before each patch, with that patch, newest first. The buffer is reused."""
    data = bytearray(content(db, file))
    sql = "SELECT hunks FROM patches WHERE file = ? ORDER BY id DESC"
    for (packed,) in db.execute(sql, (file,)):
        diff.apply(data, diff.inverse(hunks := diff.unpack(packed)))
        yield data, hunks


# The list of known local stores.


@dataclass(frozen=True)
class KnownStore:
    store: Store
    last_used: datetime | None
    """The latest change or event that the journal has from there."""
    listed: bool
    """False once the person has taken it off the list."""


def known_stores(database: Database) -> list[KnownStore]:
    """Every project's store that the journal knows, by path."""
    sql = """
        SELECT path, max(time), listed FROM stores LEFT JOIN (
            SELECT origin, max(time) AS time FROM changes GROUP BY origin
            UNION ALL SELECT origin, max(time) FROM events GROUP BY origin
        ) ON origin = id WHERE scope = 'local' AND path NOT NULL GROUP BY id ORDER BY path"""

    def find(db: Connection) -> list[KnownStore]:
        return [
            KnownStore(
                Store(Scope.LOCAL, Path(os.fsdecode(path))),
                datetime.fromtimestamp(stored_time(at), UTC) if at else None,
                bool(listed),
            )
            for path, at, listed in db.execute(sql)
        ]

    return database.read(find)


def set_listed(database: Database, stores: Iterable[Store], listed: bool = True) -> None:
    """Put stores on the list, or take them off it. Their files and history stay as they are."""
    wanted = list(stores)

    def update(db: Connection) -> None:
        for store in wanted:
            db.execute("UPDATE stores SET listed = ? WHERE id = ?", (listed, store_id(db, store)))

    if wanted:
        database.write(update)
