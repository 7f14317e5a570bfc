"""Whether the inbox has changed. It is apart from `store.proposals`, which pi's start need not load."""

from __future__ import annotations

import os

from glmem.store.journal.database import Database


def open_proposals(database: Database) -> str:
    """The ids of the undecided proposals of all projects, as one text that is empty without any."""
    if not os.path.exists(database.path):
        return ""
    sql = "SELECT group_concat(id) FROM proposals WHERE NOT rejected"
    return database.read(lambda db: db.execute(sql).fetchone()[0] or "")
