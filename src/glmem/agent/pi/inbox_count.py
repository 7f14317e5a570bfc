"""How many proposals wait, for pi's footer, which is asked for before every turn."""

from __future__ import annotations

import contextlib

from glmem.store.errors import JournalError
from glmem.store.format.names import LONG_TERM
from glmem.store.journal.open_proposals import open_proposals
from glmem.store.memory import Memory


class InboxCount:
    """The number of waiting proposals. Counting parses the files, so it is cached until they change."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._counted_at: object = None
        self._count = 0

    def current(self) -> int:
        try:
            revision = open_proposals(self._memory.database)
        except JournalError:
            return 0
        if not revision:
            return 0
        files = [store.signature(name) for store in self._memory.stores for name in LONG_TERM]
        if self._counted_at != (revision, files):
            self._counted_at = (revision, files)
            from glmem.store.proposals import Proposals

            with contextlib.suppress(JournalError):
                self._count = len(Proposals(self._memory).waiting())
        return self._count
