"""What the person has deleted or rejected, which is not to be proposed again."""

from __future__ import annotations

from functools import partial

from glmem.store.disk.folder import Store
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.journal import diffing, rows
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory
from glmem.store.proposals import Proposals


def declined_texts(memory: Memory, stores: list[Store]) -> list[str]:
    """Rejected texts, and all that has left long-term memory. What was purged is known no more."""
    scopes = {store.scope for store in stores}
    found = [p.text for p in Proposals(memory).rejected() if p.text and p.scope in scopes]
    for store in stores:
        present = {e.text for name in names.LONG_TERM for e in store.read(name).entries}
        removed = memory.database.read(partial(_removed, store))
        found += [text for text in removed if text not in present]
    return list(dict.fromkeys(found))


def _removed(store: Store, db: Connection) -> list[str]:
    found: list[str] = []
    for name in names.LONG_TERM:
        if file := rows.known(db, rows.find_store(db, store), name):
            for (hunks,) in db.execute("SELECT hunks FROM patches WHERE file = ?", (file.id,)):
                for old in (hunk.old for hunk in diffing.unpack(hunks) if hunk.old):
                    found += (entry.text for entry in Document(store.scope, name, old).entries)
    return found
