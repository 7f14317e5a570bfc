"""How far `learn` and `tidy` have come, and the calls that they made. No text is kept here."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from glmem.store.access import StoreAccess
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.model import Entry, Scope

_DAY = 24 * 3600


class Bookmark(NamedTuple):
    lines: int = 0
    size: int = 0
    """The file's size once it is read to its end, which spares opening it again. Until then, 0."""


@dataclass(frozen=True)
class Progress:
    memory: StoreAccess

    def bookmarks(self) -> dict[str, Bookmark]:
        """How far each of this project's conversations has been read, by its key."""

        def find(db: Connection) -> dict[str, Bookmark]:
            sql = "SELECT conversation, lines, size FROM conversations_read WHERE store = ?"
            found = db.execute(sql, (rows.find_store(db, self.memory.store(Scope.LOCAL)),))
            return {key: Bookmark(lines, size) for key, lines, size in found}

        return self.memory.database.read(find)

    def set_bookmarks(self, db: Connection, bookmarks: Mapping[str, Bookmark]) -> None:
        store = rows.store_id(db, self.memory.store(Scope.LOCAL))
        db.executemany(
            "INSERT OR REPLACE INTO conversations_read VALUES (?, ?, ?, ?)",
            [(store, rows.storable(key), *bookmark) for key, bookmark in bookmarks.items()],
        )

    def tidied(self) -> set[str]:
        """The ids of the entries that were sent. An edit gives an entry a new one."""

        def find(db: Connection) -> set[str]:
            ids = rows.store_ids(db, self.memory.stores)
            sql = f"SELECT entry FROM entries_tidied WHERE store IN {ids}"
            return {id for (id,) in db.execute(sql)}

        return self.memory.database.read(find)

    def set_tidied(self, db: Connection, entries: Iterable[Entry]) -> None:
        stores: dict[Scope, int] = {}
        for entry in entries:
            if entry.scope not in stores:
                stores[entry.scope] = rows.store_id(db, self.memory.store(entry.scope))
            sql = "INSERT OR IGNORE INTO entries_tidied VALUES (?, ?)"
            db.execute(sql, (stores[entry.scope], entry.id))

    def count_call(self, *, automatic: bool) -> None:
        """Record a call before it is made, so that one that crashes counts too."""
        sql = "INSERT INTO model_calls (time, automatic) VALUES (?, ?)"
        self.memory.database.write(lambda db: db.execute(sql, (time.time(), automatic)))

    def calls_ever(self) -> int:
        return self._count("1")

    def automatic_calls_today(self) -> int:
        """How many calls `auto_learn` made in the last 24 hours, in all projects."""
        return self._count(f"automatic AND time > {time.time() - _DAY}")

    def _count(self, condition: str) -> int:
        sql = f"SELECT count(*) FROM model_calls WHERE {condition}"
        return int(self.memory.database.read(lambda db: db.execute(sql).fetchone()[0]))
