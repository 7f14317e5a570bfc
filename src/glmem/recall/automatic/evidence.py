"""How much an entry has in common with a passage, against how much it could have by luck.

Evidence is counted in words that no other entry has. The score is the evidence over the bar, and
the bar rises with every chance of a coincidence: more words, a longer entry, a larger store.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import Passage, Word
from glmem.recall.index.entry_terms import AROUND
from glmem.recall.ranking import Candidate, Statistics
from glmem.text.common_words import is_general
from glmem.text.glossary import translations

_IMAGINED_ENTRIES = 300
"""Added to every store, so that a word which two of five entries have is not thought common."""
_GENERAL, _SMALL_NUMBER = 0.5, 0.25
"""What `button` and `12` count for, however few entries of this store have them."""
_FURTHER_TERMS, _MOST_FURTHER = 0.4, 3.0
"""What the terms of one word count for after its best."""
_PLACE = 0.5
"""What a word counts for in a heading or a note's name."""
_TRANSLATED = 0.9
"""What `배포` counts for in an entry, where the passage says `deploy`."""
_PHRASE, _MOST_PHRASES = 0.25, 4
"""What three words in a row add, as where an entry quotes an error."""
_BAR, _BAR_PER_CHANCE = 0.9, 0.12
"""The evidence that matches at all, and how it grows with the logarithm of the chances."""
_USUAL_LENGTH = 20
"""In terms. A longer entry has more chances in proportion."""
_STORE = 0.5
"""A larger store's words are worth less already, so its size counts only by its root."""


class Scored(NamedTuple):
    candidate: Candidate
    score: float
    words: Sequence[str] = ()
    """Those that matched, as they were typed, the most telling first."""


def rarity(count: int, entries: int) -> float:
    """1 for a word that one entry has, falling towards 0 for a word that all have."""
    return max(0.0, 1 - math.log(max(1, count)) / math.log(entries + _IMAGINED_ENTRIES))


def worths(counts: Statistics) -> dict[str, float]:
    """The evidence that each term gives, of those that some entry has."""
    found = {}
    for term, count in counts.frequencies.items():
        if count:
            weight = _GENERAL if is_general(term) else 1.0
            weight = _SMALL_NUMBER if len(term) < 3 and term.isdigit() else weight
            found[term] = weight * rarity(count, counts.entries)
    return found


def word_evidence(word: Word, shared: Mapping[str, float]) -> float:
    """Less for a part of the word: `sync` says little about `workLoopSync`."""
    if not (found := [shared[term] for term in word.terms if term in shared]):
        return 0.0
    further = min(sum(found) - max(found), _MOST_FURTHER)
    return (max(found) + _FURTHER_TERMS * further) * math.sqrt(len(found) / len(word.terms))


class _Meaning(NamedTuple):
    """A word, and the terms of each of its translations."""

    word: Word
    others: list[tuple[str, ...]]

    def evidence(self, shared: Mapping[str, float]) -> float:
        whole = (terms for terms in self.others if all(map(shared.__contains__, terms)))
        translated = max((shared[term] for terms in whole for term in terms), default=0.0)
        return max(word_evidence(self.word, shared), _TRANSLATED * translated)


def _meanings(words: Sequence[Word]) -> list[_Meaning]:
    """No term is given to two words, or `ship` and `deploy` would both count for `배포`."""
    taken, found = {term for word in words for term in word.terms}, []
    for word in words:
        others = [terms for terms in translations(word.text) if not taken.issuperset(terms)]
        taken.update(*others)
        found.append(_Meaning(word, others))
    return found


class Weigher:
    """Scores entries for the passages of one prompt or error."""

    def __init__(self, pool: Pool, passages: Sequence[Passage]) -> None:
        self._pool, self._passages = pool, passages
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        self._meanings = [_meanings(passage.words) for passage in passages]
        for i, meanings in enumerate(self._meanings):
            for j, (word, others) in enumerate(meanings):
                for term in chain(word.terms, *others):
                    self._places[term].append((i, j))
        counts = pool.count(self._places)
        self._worth = worths(counts)
        self._store_chances = (1 + counts.entries / _IMAGINED_ENTRIES) ** _STORE

    def candidates(self, count: int, least: float) -> list[Candidate]:
        """The most promising entries, without those whose words cannot score `least`."""
        return self._pool.best(self._worth, count, least * _BAR)

    def score(self, candidate: Candidate) -> Scored:
        """By the passage that the entry matches best."""
        text, _, place = candidate.terms.partition(AROUND)
        shared = {t: _PLACE * self._worth[t] for t in self._worth.keys() & place.split()}
        shared |= {t: self._worth[t] for t in self._worth.keys() & text.split()}
        found: defaultdict[int, set[int]] = defaultdict(set)
        for term in shared:
            for i, j in self._places[term]:
                found[i].add(j)
        best = Scored(candidate, 0.0)
        chances = self._store_chances * max(1.0, text.count(" ") / _USUAL_LENGTH)
        for i, places in sorted(found.items()):
            words, phrases, rivals = self._passages[i]
            evidence = {
                words[j].text: self._meanings[i][j].evidence(shared) for j in sorted(places)
            }
            quoted = min(_MOST_PHRASES, sum(map(text.__contains__, phrases)))
            bar = _BAR + _BAR_PER_CHANCE * math.log(chances * len(words) * rivals)
            if (score := (sum(evidence.values()) + _PHRASE * quoted) / bar) > best.score:
                best = Scored(candidate, score, sorted(evidence, key=lambda w: -evidence[w]))
        return best
