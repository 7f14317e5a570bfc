"""Scoring candidates: BM25, with a little from neighbours, dates and embeddings."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from glmem.recall.query import Query, may_begin_a_word
from glmem.store.model import Entry, Scope

_K1, _B = 0.9, 0.4
_LONGER_WORD = 0.4
_AROUND = 0.5
NEIGHBOURS = {-1: 0.5, 1: 0.3, -2: 0.3, 2: 0.2}
"""What a term counts for in an entry that lacks it, by where the entry that has it stands."""
_LABEL = 0.0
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


def rank(query: Query, candidates: Sequence[Candidate], statistics: Statistics) -> list[Ranked]:
    """Best first. An entry that only stands beside a match comes after every match."""
    bm25 = _Bm25(query, statistics)
    words = {c: bm25.with_neighbours(c) if query.weights else 1.0 for c in candidates}
    best = max(words.values(), default=0.0) or 1.0
    closest = max((c.similarity for c in candidates if c.similarity is not None), default=0.0)
    direct, beside = [], []
    for candidate, score in words.items():
        share, similarity = score / best, candidate.similarity
        boost = _DATE * max((p.nearness(candidate.time or "") for p in query.periods), default=0)
        if bm25.by_term(candidate) or not query.weights:
            # An entry without a vector is taken to be as close as its words suggest.
            meaning = closest * share if similarity is None else similarity
            if _LABEL and candidate.terms.split(None, 1)[0] in query.weights:
                boost += _LABEL
            score = (share + _MEANING * max(0.0, meaning)) * (1 + boost)
            direct.append(Ranked(candidate, score, direct=True))
        elif similarity is not None and similarity >= _SIMILAR:
            direct.append(Ranked(candidate, _MEANING * similarity * (1 + boost), direct=True))
        elif share:
            beside.append((candidate, share))
    weakest = min((hit.score for hit in direct), default=1.0)
    ranked = direct + [Ranked(c, weakest * share / 2, direct=False) for c, share in beside]
    return sorted(ranked, key=lambda hit: (hit.score, hit.candidate.time or ""), reverse=True)
