"""How much an entry has in common with a passage, against how much it could have by luck.

Evidence is counted in words that no other entry has. The score is the evidence over the bar, and
the bar rises with every chance of a coincidence: more words, a longer entry, a larger store.
The weights were fitted together, so measure after changing one: docs/search.md says how.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import Passage, Word
from glmem.recall.index.entry_terms import AROUND, LASTING, PATH, type_term
from glmem.recall.ranking import Candidate, Statistics
from glmem.store.model import EntryType
from glmem.text.common_words import is_everyday, is_general
from glmem.text.thesaurus import Wording

_IMAGINED_ENTRIES = 300
"""Added to every store, so that a word which two of five entries have is not thought common."""
_GENERAL, _SMALL_NUMBER = 0.55, 0.25
"""What `button` and `12` count for, however few entries of this store have them."""
_FURTHER_PARTS, _FURTHER_PAIRS, _MOST_FURTHER = 0.5, 0.25, 3.0
"""How a word gains from its other terms: `getUserById` has several words, `카테고리` is one."""
_IN_PAIRS = 0.9
"""What Korean and Japanese count for, since a pair of characters may belong to another word."""
_OPENING, _OPENING_CHARACTERS = 0.6, 20
"""What an entry's first word gains, and how far in half of that is left. Its subject stands there."""
_PLACE = 0.5
"""What a word counts for in a heading or a note's name."""
_PAIR, _MOST_PAIRS, _PAIR_CHARACTERS = 0.45, 2, 14
"""What two words add that stand side by side in both, as `rate limit` does."""
_PHRASE, _MOST_PHRASES = 0.4, 4
"""What three words in a row add, as where an entry quotes an error."""
_BAR = 0.95
"""The evidence that one word needs. The next four are added for each e-fold of the chances."""
_BAR_PER_WORDS, _BAR_PER_RIVALS, _BAR_PER_LENGTH, _BAR_PER_ENTRIES = 0.25, 0.18, 0.15, 0.08
_USUAL_LENGTH = 20
"""In terms, those of its cues included."""
_BAR_FOR_A_LOG, _BAR_FOR_A_PATH, _BAR_FOR_A_TYPE = 0.1, 0.17, -0.1
"""A log is mostly status, and an entry that names a file comes with that file. A type marks a rule."""
_TYPES = frozenset(map(type_term, EntryType))
_WORTH_LOOKING_UP = 0.25


class Scored(NamedTuple):
    candidate: Candidate
    score: float
    words: Sequence[str] = ()
    """Those that matched, as they were typed, the most telling first."""
    places: Sequence[int] = ()
    """Where they stand among the entry's terms."""


class Shared(NamedTuple):
    """A word of a passage that an entry has too, or says in another way."""

    evidence: float
    place: int
    """Where it stands among the entry's terms."""
    number: int
    """Which of the passage's words it is."""
    text: str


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
    share = len(found) / len(word.terms)
    further = 1 + min(sum(found) - max(found), _MOST_FURTHER) * math.sqrt(share)
    if word.text.isascii():
        return max(found) * share * math.pow(further, _FURTHER_PARTS)
    return max(found) * share * math.pow(further, _FURTHER_PAIRS) * _IN_PAIRS


def _is_vague(one: Wording) -> bool:
    return one.phrase.count(" ") <= 2 and all(is_general(t) or is_everyday(t) for t in one.terms)


class _Other(NamedTuple):
    """Another way to say a word of a passage."""

    wording: Wording
    worth: float


class Weigher:
    """Scores entries for the passages of one prompt or error, or for the words of a path."""

    def __init__(self, pool: Pool, passages: Sequence[Passage]) -> None:
        self._pool, self._passages = pool, passages
        words = [(i, j, word) for i, one in enumerate(passages) for j, word in enumerate(one.words)]
        counts = pool.count({term for _, _, word in words for term in word.terms})
        self._worth, self._entries = worths(counts), counts.entries
        self._sought = dict(self._worth)
        """The terms by which candidates are found."""
        self._words_with: defaultdict[str, set[tuple[int, int]]] = defaultdict(set)
        self._others: dict[Word, dict[str, list[_Other]]] = {}
        for i, j, word in words:
            if word not in self._others:
                self._others[word] = self._other_ways(word)
            for term in (*word.terms, *self._others[word]):
                self._words_with[term].add((i, j))

    def _other_ways(self, word: Word) -> dict[str, list[_Other]]:
        """By their rarest term. A meaning is as common as all its wordings together."""
        found = defaultdict(list)
        for said, meaning in word.meanings:
            counts = self._pool.count({term for one in meaning for term in one.terms}).frequencies
            rarest = {one: min(one.terms, key=lambda term: counts.get(term, 0)) for one in meaning}
            count = sum(counts.get(term, 0) for term in set(rarest.values()))
            for one, term in rarest.items():
                if counts.get(term) and not set(one.terms) <= set(word.terms):
                    weight = _GENERAL if _is_vague(one) or _is_vague(said) else 1.0
                    found[term].append(_Other(one, worth := weight * rarity(count, self._entries)))
                    if worth >= _WORTH_LOOKING_UP:
                        self._sought[term] = max(worth, self._sought.get(term, 0.0))
        return found

    @property
    def may_match(self) -> bool:
        return bool(self._sought)

    def candidates(self, count: int, least: float) -> list[Candidate]:
        """The most promising entries, without those whose words cannot score `least`."""
        return self._pool.best(self._sought, count, least * _BAR / (1 + _OPENING))

    def score(self, candidate: Candidate) -> Scored:
        """By the passage that the entry matches best."""
        text, _, marks = candidate.terms.partition(AROUND)
        best, entry_bar = Scored(candidate, 0.0), self._bar_of(text, marks)
        for i, shared in self.shared(candidate).items():
            words, phrases, rivals = self._passages[i]
            pairs = sum(
                b.number == a.number + 1 and abs(b.place - a.place) <= _PAIR_CHARACTERS
                for a, b in pairwise(shared)
            )
            evidence = sum(one.evidence for one in shared) + _PAIR * min(_MOST_PAIRS, pairs)
            evidence += _PHRASE * min(_MOST_PHRASES, sum(map(text.__contains__, phrases)))
            bar = _BAR_PER_WORDS * math.log(len(words)) + _BAR_PER_RIVALS * math.log(rivals)
            if (score := evidence / (entry_bar + bar)) > best.score:
                telling = [one.text for one in sorted(shared, key=lambda one: -one.evidence)]
                best = Scored(candidate, score, telling, [one.place for one in shared])
        return best

    def _bar_of(self, text: str, marks: str) -> float:
        return (
            _BAR
            + _BAR_PER_ENTRIES * math.log(1 + self._entries / _IMAGINED_ENTRIES)
            + _BAR_PER_LENGTH * math.log(max(1.0, text.count(" ") / _USUAL_LENGTH))
            + (0.0 if f" {LASTING} " in marks else _BAR_FOR_A_LOG)
            + (_BAR_FOR_A_PATH if f" {PATH}" in marks else 0.0)
            + (0.0 if _TYPES.isdisjoint(marks.split()) else _BAR_FOR_A_TYPE)
        )

    def shared(self, candidate: Candidate) -> dict[int, list[Shared]]:
        """By passage, in the order of its words. No word of the entry counts for two of them."""
        if not (present := self._words_with.keys() & candidate.terms.split()):
            return {}
        entry = _EntryTerms(candidate)
        found: defaultdict[int, dict[int, Shared]] = defaultdict(dict)
        for i, j in sorted({place for term in present for place in self._words_with[term]}):
            word = self._passages[i].words[j]
            if ways := list(self._ways(word, entry, present)):
                evidence, place = max(ways)
                one = Shared(evidence, place, j, word.text)
                found[i][place] = max(found[i].get(place, one), one)
        return {i: sorted(at.values(), key=lambda one: one.number) for i, at in found.items()}

    def _ways(
        self, word: Word, entry: _EntryTerms, present: set[str]
    ) -> Iterator[tuple[float, int]]:
        """The evidence and the place of each way in which the entry has the word."""
        if own := {term: self._worth.get(term, 0.0) for term in word.terms if term in present}:
            place = min(map(entry.place_of, own))
            yield word_evidence(word, own) * entry.weight_at(place), place
        for term in self._others[word].keys() & present:
            for (terms, phrase), worth in self._others[word][term]:
                places = [entry.terms.find(phrase)] if phrase else list(map(entry.place_of, terms))
                if (place := min(places)) >= 0:
                    yield worth * entry.weight_at(place), place


class _EntryTerms:
    """An entry's line of terms: those of its text, then of its lead-in and cues, then of its place."""

    def __init__(self, candidate: Candidate) -> None:
        self.terms = candidate.terms
        self._place_starts = self.terms.find(AROUND)
        after_text = self.terms.split(" ", candidate.length + 1)[-1]
        self._cues_start = len(self.terms) - len(after_text) - 1

    def place_of(self, term: str) -> int:
        return self.terms.find(f" {term} ")

    def weight_at(self, place: int) -> float:
        if place < self._cues_start:
            return 1 + _OPENING / (1 + place / _OPENING_CHARACTERS)
        return 1.0 if place < self._place_starts else _PLACE
