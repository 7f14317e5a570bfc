"""Scoring candidates: BM25, with a little from neighbours, dates and embeddings."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from glmem.recall.query import Query, may_begin_a_word
from glmem.store.model import Entry, Scope

_K1, _B = 0.9, 0.4
_LONGER_WORD = 0.4
_AROUND = 0.5
NEIGHBOURS = {-1: 0.5, 1: 0.3, -2: 0.3, 2: 0.2}
"""What a term counts for in an entry that lacks it, by where the entry that has it stands."""
_DATE = 1.0
_SIMILAR = 0.35
_MEANING = 1.0


@dataclass(eq=False, slots=True)
class Candidate:
    scope: Scope
    key: int
    terms: str
    length: int
    time: str | None
    neighbours: dict[int, Candidate] = field(default_factory=dict)
    similarity: float | None = None
    entry: Entry | None = None
    """Set where it comes straight from a file, and so has no row to be read from."""


@dataclass
class Statistics:
    """Counts over both stores together, so that their scores can be compared."""

    entries: int = 0
    length: int = 0
    frequencies: dict[str, int] = field(default_factory=dict)

    def add(self, entries: int, length: int, frequencies: Mapping[str, int]) -> None:
        self.entries += entries
        self.length += length
        for term, count in frequencies.items():
            self.frequencies[term] = self.frequencies.get(term, 0) + count

    def rarity(self, term: str) -> float:
        count = min(self.frequencies.get(term, 0), self.entries)
        return math.log(1 + (self.entries - count + 0.5) / (count + 0.5))


@dataclass(frozen=True)
class Ranked:
    candidate: Candidate
    score: float
    direct: bool


class _Bm25:
    def __init__(self, query: Query, statistics: Statistics) -> None:
        self._average = max(1.0, statistics.length / max(1, statistics.entries))
        self._terms = [
            (f" {term} ", may_begin_a_word(term), weight * statistics.rarity(term))
            for term, weight in query.weights.items()
        ]
        self._scores: dict[Candidate, dict[str, float]] = {}

    def by_term(self, candidate: Candidate) -> dict[str, float]:
        if (scores := self._scores.get(candidate)) is not None:
            return scores
        scores = self._scores[candidate] = {}
        damping = _K1 * (1 - _B + _B * candidate.length / self._average)
        terms = candidate.terms
        for term, may_begin, weight in self._terms:
            if (term[:-1] if may_begin else term) in terms:
                count = terms.count(term, 0, terms.index("\t"))
                share = 1.0 if count else _AROUND if term in terms else _LONGER_WORD
                count = count or 1
                scores[term] = share * weight * count * (_K1 + 1) / (count + damping)
        return scores

    def with_neighbours(self, candidate: Candidate) -> float:
        best = dict(self.by_term(candidate))
        for place, neighbour in candidate.neighbours.items():
            for term, score in self.by_term(neighbour).items():
                best[term] = max(best.get(term, 0.0), score * NEIGHBOURS[place])
        return sum(best.values())


def rank(query: Query, candidates: Iterable[Candidate], statistics: Statistics) -> list[Ranked]:
    """Best first. An entry that only stands beside a match comes after every match."""
    bm25, ranked = _Bm25(query, statistics), []
    for candidate in candidates:
        score = bm25.with_neighbours(candidate) if query.weights else 1.0
        direct = bool(bm25.by_term(candidate)) or not query.weights
        ranked.append(Ranked(candidate, score, direct))
    ranked = [hit for hit in ranked if hit.score]
    ranked.sort(key=lambda h: (h.direct, h.score, h.candidate.time or ""), reverse=True)
    return ranked
