"""The review findings that the person has dismissed."""

from __future__ import annotations

from dataclasses import dataclass

from glmem.store.access import StoreAccess
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.model import Scope


@dataclass(frozen=True)
class Dismissals:
    memory: StoreAccess

    def keys(self) -> set[str]:
        def find(db: Connection) -> set[str]:
            ids = rows.store_ids(db, self.memory.stores)
            return {
                key for (key,) in db.execute(f"SELECT key FROM dismissals WHERE store IN {ids}")
            }

        return self.memory.database.read(find)

    def add(self, key: str, scope: Scope) -> None:
        """Remember a key, which must not hold entries' text. A global one holds in every project."""
        store, sql = self.memory.store(scope), "INSERT OR IGNORE INTO dismissals VALUES (?, ?)"
        self.memory.database.write(lambda db: db.execute(sql, (rows.store_id(db, store), key)))

    def remove(self, key: str | None = None) -> None:
        """Forget one dismissal, or all of them."""

        def delete(db: Connection) -> None:
            ids = rows.store_ids(db, self.memory.stores)
            db.execute(
                f"DELETE FROM dismissals WHERE store IN {ids} AND key = coalesce(?, key)", (key,)
            )

        self.memory.database.write(delete)
