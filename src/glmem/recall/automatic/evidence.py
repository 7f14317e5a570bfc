"""How much an entry has in common with a passage, against how much it could have by luck.

Evidence is counted in words that no other entry has. The score is the evidence over the bar, and
the bar rises with every chance of a coincidence: more words, a longer entry, a larger store.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import Passage
from glmem.recall.index.entry_terms import AROUND
from glmem.recall.ranking import Candidate, Statistics

_IMAGINED_ENTRIES = 300
"""Added to every store, so that a word which two of five entries have is not thought common."""
_COMMON = 1 / 8
"""A word that this share of the entries have is no evidence."""
_FURTHER_TERMS = 0.25
"""What the terms of one word count for after its best."""
_PLACE = 0.5
"""What a word counts for in a heading, a lead-in or a note's name."""
_PHRASE, _MOST_PHRASES = 0.25, 4
_BAR, _BAR_PER_CHANCE = 1.0, 0.25
_USUAL_LENGTH = 40
_STORE = 0.25
_CANDIDATES = 60


class Scored(NamedTuple):
    candidate: Candidate
    score: float
    words: Sequence[str] = ()
    """Those that matched, as they were typed, the most telling first."""


def rarity(count: int, entries: int) -> float:
    """1 for a word that one entry has, falling to 0 for a common one."""
    common = (entries + _IMAGINED_ENTRIES) * _COMMON
    return max(0.0, 1 - math.log(max(1, count)) / math.log(common))


def rarities(counts: Statistics) -> dict[str, float]:
    """Of the terms that some entry has, and that are not common."""
    found = ((t, rarity(n, counts.entries)) for t, n in counts.frequencies.items() if n)
    return {term: worth for term, worth in found if worth}


def word_evidence(worths: Sequence[float]) -> float:
    best = max(worths, default=0.0)
    return best + _FURTHER_TERMS * min(sum(worths) - best, 3.0)


class Weigher:
    """Scores entries for the passages of one prompt or error."""

    def __init__(self, pool: Pool, passages: Sequence[Passage]) -> None:
        self._pool, self._passages = pool, passages
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        for i, passage in enumerate(passages):
            for j, word in enumerate(passage.words):
                for term in word.terms:
                    self._places[term].append((i, j))
        counts = pool.count(self._places)
        self._worth = rarities(counts)
        self._store_chances = (1 + counts.entries / _IMAGINED_ENTRIES) ** _STORE

    def candidates(self, more: int) -> list[Candidate]:
        return self._pool.best(self._worth, _CANDIDATES + more)

    def score(self, candidate: Candidate) -> Scored:
        """By the passage that the entry matches best."""
        text, _, place = candidate.terms.partition(AROUND)
        shared = {t: _PLACE * self._worth[t] for t in self._worth.keys() & place.split()}
        shared |= {t: self._worth[t] for t in self._worth.keys() & text.split()}
        found: defaultdict[int, defaultdict[int, list[float]]]
        found = defaultdict(partial(defaultdict, list))
        for term, worth in shared.items():
            for i, j in self._places[term]:
                found[i][j].append(worth)
        best = Scored(candidate, 0.0)
        chances = self._store_chances * max(1.0, candidate.length / _USUAL_LENGTH)
        for i, words in found.items():
            passage = self._passages[i]
            evidence = {j: word_evidence(worths) for j, worths in words.items()}
            quoted = min(_MOST_PHRASES, sum(map(text.__contains__, passage.phrases)))
            luck = math.log(chances * len(passage.words) * passage.rivals)
            score = (sum(evidence.values()) + _PHRASE * quoted) / (_BAR + _BAR_PER_CHANCE * luck)
            if score > best.score:
                order = sorted(evidence, key=lambda j: (-evidence[j], j))
                best = Scored(candidate, score, [passage.words[j].text for j in order])
        return best
