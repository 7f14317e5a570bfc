"""What a search asks for, and the hits that answer it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from glmem.recall.index.entry_terms import entry_terms
from glmem.recall.index.reader import Reader
from glmem.recall.query import Query
from glmem.recall.ranking import Candidate, Statistics, rank
from glmem.store.model import Entry, EntryType

_MIN_CANDIDATES = 50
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

    def answer(self, readers: Sequence[Reader]) -> Results:
        query, statistics = self.query, Statistics()
        count = max(_MIN_CANDIDATES, self.limit * 2)
        found = [one for reader in readers for one in reader.candidates(query, count, statistics)]
        by_scope = {reader.index.store.scope: reader for reader in readers}
        hits = [
            Hit(by_scope[one.scope].entry(one.key), score, direct)
            for one, score, direct in rank(query, found, statistics)[: self.limit]
        ]
        return Results(hits, not any(reader.index.pending for reader in readers))


def rank_entries(query: Query, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that match a word of the query, best first, for a caller that may not write."""
    candidates, statistics = [], Statistics()
    for key, entry in enumerate(entries):
        length, terms = entry_terms(entry)
        place = (entry.id, entry.file, entry.line)
        candidates.append(Candidate(entry.scope, key, terms, length, entry.time, *place))
        statistics.add(1, length, {term: 1 for term in query.weights if f" {term} " in terms})
    ranked = rank(query, candidates, statistics) if query.weights else []
    return [entries[hit.candidate.key] for hit in ranked]
