"""The list of known local stores."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from glmem.store.disk.folder import Store
from glmem.store.journal import rows
from glmem.store.journal.database import Connection, Database
from glmem.store.model import Scope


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
                datetime.fromtimestamp(rows.stored_time(at), UTC) if at else None,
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
            db.execute(
                "UPDATE stores SET listed = ? WHERE id = ?", (listed, rows.store_id(db, store))
            )

    if wanted:
        database.write(update)
