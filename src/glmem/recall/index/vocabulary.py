"""What one index has said of each term, kept so that it need not count again."""

from __future__ import annotations

from glmem.store.journal.database import Connection

_MANY, _FEW = 400, 20
"""A count of the first size is kept while only the second number of entries have come or gone.

SQLite counts a term's entries one by one, and an agent writes something in most turns.
"""


class Vocabulary:
    def __init__(self) -> None:
        self.frequencies: dict[str, int] = {}
        """How many entries have a term."""
        self.forms: dict[str, dict[str, int]] = {}
        """The terms that match one of a query, with their frequencies."""
        self._exact_at = 0

    def follow(self, db: Connection) -> None:
        """Forget what a change to the index has made wrong."""
        sql = "SELECT entries, (SELECT seq FROM sqlite_sequence WHERE name = 'memories') FROM about"
        entries, came = db.execute(sql).fetchone()
        changes = 2 * (came or 0) - entries
        if changes - self._exact_at > _FEW:
            self._exact_at, self.frequencies = changes, {}
        self.frequencies = {term: n for term, n in self.frequencies.items() if n >= _MANY}
        self.forms = {}
