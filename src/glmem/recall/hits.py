"""What a search asks for, and the hits that answer it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glmem.recall.index.reader import Reader
from glmem.recall.query import Query
from glmem.recall.ranking import Statistics, rank
from glmem.recall.skimming import skim
from glmem.store.format.document import Document
from glmem.store.model import Entry, EntryType

_CANDIDATES = 50
_SKIMMING_EFFORT = 5
_INCOMPLETE = "The search index is still being built, so some matches may be missing."


class Hit(NamedTuple):
    entry: Entry
    score: float
    direct: bool
    """False for an entry that only stands beside a match."""


class Results(NamedTuple):
    hits: list[Hit]
    complete: bool = True

    @property
    def note(self) -> str:
        return "" if self.complete else _INCOMPLETE


class Request(NamedTuple):
    query: Query
    limit: int
    type: EntryType | None

    def answer(self, readers: Sequence[Reader], unindexed: Iterable[Document]) -> Results:
        query, statistics = self.query, Statistics()
        count = max(_CANDIDATES, self.limit * 2)
        found = [one for reader in readers for one in reader.candidates(query, count, statistics)]
        for one in skim(unindexed, query.weights or [query.text], statistics, _SKIMMING_EFFORT):
            is_wanted = one.entry and self.type in (None, one.entry.type)
            if is_wanted and one.entry and (query.weights or query.text in one.entry.text):
                found.append(one)
        by_scope = {reader.index.store.scope: reader for reader in readers}
        hits = [
            Hit(one.entry or by_scope[one.scope].entry(one.key), ranked.score, ranked.direct)
            for ranked in rank(query, found, statistics)[: self.limit]
            for one in [ranked.candidate]
        ]
        return Results(hits, not any(reader.index.pending for reader in readers))
