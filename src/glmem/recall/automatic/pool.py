"""The entries that automatic recall chooses from: those of one or both stores' indexes."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from glmem.recall.index.reader import Reader
from glmem.recall.ranking import Candidate, Statistics
from glmem.store.model import Entry

_MAX_POSTINGS = 4000
"""Candidates come from the rarest terms, up to this many entries. A common word says little."""


class Pool:
    """Both stores' indexes, read as one. It lives inside their transactions."""

    def __init__(self, readers: Sequence[Reader]) -> None:
        self._readers = {reader.index.store.scope: reader for reader in readers}

    def count(self, terms: Collection[str]) -> Statistics:
        """How many entries there are, and how many have each term."""
        counts = Statistics(frequencies=dict.fromkeys(terms, 0))
        for reader in self._readers.values():
            counts.add(*reader.size(), {term: reader.frequency(term) for term in terms})
        return counts

    def count_beginning(self, start: str) -> int:
        """How many entries have a term that begins with `start`, over the first few dozen terms."""
        return sum(reader.count_beginning(start) for reader in self._readers.values())

    def best(
        self, worth: Mapping[str, float], count: int, least: float = 0, budget: int = _MAX_POSTINGS
    ) -> list[Candidate]:
        """The `count` entries of each store whose terms are worth most, if they may reach `least`."""
        found = []
        for reader in self._readers.values():
            terms = sorted(filter(reader.frequency, worth), key=reader.frequency)
            postings = accumulate(map(reader.frequency, terms))
            rare = terms[: max(1, sum(total <= budget for total in postings))]
            # Any entry may have the common terms as well.
            needed = least - sum(worth[term] for term in terms[len(rare) :])
            totals: defaultdict[int, float] = defaultdict(float)
            for term in rare if sum(map(worth.__getitem__, rare)) >= needed else ():
                for key in reader.having(term):
                    totals[key] += worth[term]
            cutoff = max(needed, min(heapq.nlargest(count, totals.values()), default=0.0))
            keys = [key for key, total in totals.items() if total > cutoff]
            tied = [key for key, total in totals.items() if total == cutoff]
            found += reader.rows([*keys, *reader.most_important(tied, count - len(keys))])
        return _recallable(found)

    def closest(self, count: int) -> list[Candidate]:
        """The entries nearest in meaning; none without embeddings."""
        readers = self._readers.values()
        return _recallable(c for r in readers if r.near for c in r.rows(r.near.nearest(count)))

    def with_ids(self, ids: Collection[str]) -> list[Candidate]:
        readers = self._readers.values()
        return _recallable(c for reader in readers for c in reader.rows(reader.keys_of(ids)))

    def usual_similarity(self) -> float:
        """The median similarity: what an unrelated entry scores, which depends on the model."""
        nears = [reader.near for reader in self._readers.values() if reader.near]
        return max(nears, key=len).median() if nears else 0.0

    def entry(self, candidate: Candidate) -> Entry:
        return self._readers[candidate.scope].entry(candidate.key)


def _recallable(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Without slots: a slot is injected whole, or not at all."""
    return [candidate for candidate in candidates if not candidate.file.startswith("slots/")]
