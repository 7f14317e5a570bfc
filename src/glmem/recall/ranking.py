"""Scoring candidates: BM25, with a little from neighbours, labels, dates and embeddings."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from glmem.recall.index.entry_terms import AROUND, label_term
from glmem.recall.query import Query, may_begin_a_word
from glmem.store.model import Scope

NEIGHBOURS = {-1: 0.6, 1: 0.6, -2: 0.4, 2: 0.4}
"""An entry borrows a term that it lacks from a neighbour: the weight, by the neighbour's distance."""

# BM25's parameters. Entries are short, and a longer one mostly says more, so both are low.
_K1 = 0.9
_B = 0.3
_INDIRECT_WEIGHT = 0.5
"""For a term that only begins a longer word, or stands in a heading or a note's name."""
_LABEL_BOOST = 0.25
"""For an entry that opens with a query word as its subject, as in `auth: …`."""
_DATE_BOOST = 1.0
"""For an entry that was written on a date which the query names."""
_SIMILARITY_WEIGHT = 1.5
"""For the embeddings' cosine, beside a score for words that is at most 1."""
_NEIGHBOUR_SIMILARITY_WEIGHT = 0.3
_MIN_SIMILARITY = 0.2
"""The cosine from which an entry matches by meaning alone."""


@dataclass(eq=False, slots=True)
class Candidate:
    """An entry's row in an index, with what scoring needs and without its text."""

    scope: Scope
    key: int
    terms: str
    length: int
    time: str | None
    id: str
    file: str
    line: int
    neighbours: dict[int, Candidate] = field(default_factory=dict)
    similarity: float | None = None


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


class Ranked(NamedTuple):
    candidate: Candidate
    score: float
    direct: bool


def rank(query: Query, candidates: Sequence[Candidate], statistics: Statistics) -> list[Ranked]:
    """Score and sort the candidates. An entry that only stands beside a match comes after every match."""
    own = _bm25(query, candidates, statistics)
    words = _with_neighbours(own)
    best = max(words.values(), default=0.0) or 1.0
    closest = max((c.similarity for c in candidates if c.similarity is not None), default=0.0)
    labels = [f" {label_term(term)} " for term in query.weights]
    direct, beside = [], []
    for candidate, score in words.items():
        share, similarity = score / best, candidate.similarity
        if own[candidate]:
            # An entry without a vector is taken to be as close as its words suggest.
            meaning = closest * share if similarity is None else _similarity_in_context(candidate)
            score = share + _SIMILARITY_WEIGHT * max(0.0, meaning)
        elif similarity is not None and similarity >= _MIN_SIMILARITY:
            score = _SIMILARITY_WEIGHT * similarity
        else:
            beside.append((candidate, share))
            continue
        boost = _LABEL_BOOST * any(map(candidate.terms.__contains__, labels))
        if query.periods and candidate.time:
            boost += _DATE_BOOST * max(period.nearness(candidate.time) for period in query.periods)
        direct.append(Ranked(candidate, score * (1 + boost), direct=True))
    weakest = min((hit.score for hit in direct), default=1.0)
    ranked = direct + [Ranked(c, weakest * share / 2, direct=False) for c, share in beside if share]
    return sorted(ranked, key=lambda hit: (hit.score, hit.candidate.time or ""), reverse=True)


def _bm25(
    query: Query, candidates: Sequence[Candidate], statistics: Statistics
) -> dict[Candidate, dict[str, float]]:
    """Each candidate's score for each term that it has."""
    if not query.weights:  # Bare punctuation counts less inside a longer sign: `==` in `===`.
        whole = f" {query.text} "
        return {c: {whole: 1.0 if whole in c.terms else _INDIRECT_WEIGHT} for c in candidates}
    average = max(1.0, statistics.length / max(1, statistics.entries))
    wanted = [
        (f" {t} ", f" {t}" if may_begin_a_word(t) else f" {t} ", weight * statistics.rarity(t))
        for t, weight in query.weights.items()
    ]
    found = {}
    for candidate in candidates:
        terms, scores = candidate.terms, {}
        damping = _K1 * (1 - _B + _B * candidate.length / average)
        for term, start, weight in wanted:
            if start in terms:
                count = terms.count(term, 0, terms.index(AROUND))
                share = count / (count + damping) if count else _INDIRECT_WEIGHT / (1 + damping)
                scores[term] = weight * share
        found[candidate] = scores
    return found


def _with_neighbours(own: Mapping[Candidate, dict[str, float]]) -> dict[Candidate, float]:
    """Each total score, with terms borrowed from neighbours. That never beats having them all."""
    every = len({term for scores in own.values() for term in scores})
    complete = [sum(scores.values()) for scores in own.values() if len(scores) == every]
    ceiling = 0.99 * min(complete, default=math.inf)
    totals = {}
    for candidate, scores in own.items():
        borrowed: dict[str, float] = {}
        for place, neighbour in candidate.neighbours.items():
            for term, score in own.get(neighbour, {}).items():
                if term not in scores:
                    borrowed[term] = max(borrowed.get(term, 0.0), score * NEIGHBOURS[place])
        total = sum(scores.values())
        totals[candidate] = max(total, min(total + sum(borrowed.values()), ceiling))
    return totals


def _similarity_in_context(candidate: Candidate) -> float:
    adjacent = [other for place, other in candidate.neighbours.items() if abs(place) == 1]
    beside = max((other.similarity or 0.0 for other in adjacent), default=None)
    own = candidate.similarity or 0.0
    # An entry that stands alone is its own context, or every fact would lose to the logs.
    return own + _NEIGHBOUR_SIMILARITY_WEIGHT * (own if beside is None else beside)
