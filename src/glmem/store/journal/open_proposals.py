"""Whether the inbox has changed. It is apart from `store.proposals`, which pi's start need not load."""

from __future__ import annotations

import os

from glmem.store.journal.database import Database


def open_proposals(database: Database) -> str:
    """The ids of all projects' undecided proposals as one text, which tells when the inbox has changed.

    It is here, and not in `store.proposals`, so that pi's start need not load that.
    """
    if not os.path.exists(database.path):
        return ""
    sql = "SELECT group_concat(id) FROM proposals WHERE NOT rejected"
    return database.read(lambda db: db.execute(sql).fetchone()[0] or "")
