"""The entries that can be recalled at this moment: those in the indexes, and those not yet."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate

from glmem.recall.index.reader import Reader
from glmem.recall.ranking import Candidate, Statistics
from glmem.recall.skimming import skim
from glmem.store.format.document import Document
from glmem.store.model import Entry

_POSTINGS = 4000
"""How many entries of the rarest terms are weighed. A word that thousands have says little."""


class Pool:
    """Lives inside the indexes' transactions."""

    def __init__(self, readers: Sequence[Reader], unindexed: Iterable[Document]) -> None:
        self._readers = {reader.index.store.scope: reader for reader in readers}
        self._unindexed = unindexed
        self._skimmed: list[Candidate] = []
        self._has_skimmed = False

    def count(self, terms: Collection[str]) -> Statistics:
        """How many entries there are, and how many have each term.

        Files that are not indexed are skimmed once, for the first terms that are asked about.
        """
        counts = Statistics()
        for reader in self._readers.values():
            counts.add(*reader.size(), {term: reader.frequency(term) for term in terms})
        if not self._has_skimmed:
            self._skimmed, self._has_skimmed = skim(self._unindexed, terms, counts), True
        elif self._skimmed:
            here = {t: sum(f" {t} " in one.terms for one in self._skimmed) for t in terms}
            counts.add(len(self._skimmed), 0, here)
        return counts

    def count_beginning(self, start: str) -> int:
        """How often a term begins so, up to a few dozen."""
        indexed = sum(reader.count_beginning(start) for reader in self._readers.values())
        return indexed + sum(f" {start}" in one.terms for one in self._skimmed)

    def best(
        self, worth: Mapping[str, float], count: int, least: float = 0, budget: int = _POSTINGS
    ) -> list[Candidate]:
        """The entries whose terms are worth most together. The terms must have been counted."""
        found = [c for c in self._skimmed if any(f" {t} " in c.terms for t in worth)]
        for reader in self._readers.values():
            terms = sorted(filter(reader.frequency, worth), key=reader.frequency)
            postings = accumulate(map(reader.frequency, terms))
            rare = terms[: max(1, sum(total <= budget for total in postings))]
            # Any entry may have the common terms as well.
            needed = least - sum(worth[term] for term in terms[len(rare) :])
            totals: defaultdict[int, float] = defaultdict(float)
            for term in rare if sum(map(worth.__getitem__, rare)) >= needed else ():
                for key in reader.having(term, budget):
                    totals[key] += worth[term]
            best = heapq.nlargest(count, zip(totals.values(), totals, strict=True))
            found += reader.rows(key for total, key in best if total >= needed)
        return _recallable(found)

    def closest(self, count: int) -> list[Candidate]:
        """The entries nearest in meaning; none without embeddings."""
        readers = self._readers.values()
        return _recallable(c for r in readers if r.near for c in r.rows(r.near.nearest(count)))

    def with_ids(self, ids: Collection[str]) -> list[Candidate]:
        found = [candidate for candidate in self._skimmed if candidate.id in ids]
        for reader in self._readers.values():
            found += reader.rows(reader.keys_of(ids))
        return _recallable(found)

    def usual_similarity(self) -> float:
        """What an unrelated entry scores, which differs from one model to the next."""
        nears = [reader.near for reader in self._readers.values() if reader.near]
        return max(nears, key=len).median() if nears else 0.0

    def entry(self, candidate: Candidate) -> Entry:
        return candidate.entry or self._readers[candidate.scope].entry(candidate.key)


def _recallable(candidates: Iterable[Candidate]) -> list[Candidate]:
    """A slot is injected whole, or not at all."""
    return [candidate for candidate in candidates if not candidate.file.startswith("slots/")]
