"""Which texts are about the same thing, and which say the same."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from glmem.store.model import Entry
from glmem.text.terms import normal, tokens
from glmem.text.wording import NOT, gist

RELATED_COSINE = 0.12
"""The threshold from which two texts count as being about the same thing."""
MOST_RELATED = 4
"""How many related texts are sent to the model along with one message or entry."""

_LONGEST = 8000
_MOST_HOLDERS = 300
"""A term in more texts than this says little, and would make a large store slow."""


def wording(entry: Entry) -> str:
    return " ".join((entry.trail, entry.text, *entry.cues))


def _terms(text: str) -> set[str]:
    return {token.term for token in tokens(normal(text[:_LONGEST])) if not token.filler}


class Likeness:
    """TF-IDF over texts in RAM. The search index will not do: it lacks what was deleted or rejected."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._texts = list(texts)
        self._terms = [_terms(text) for text in self._texts]
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for index, terms in enumerate(self._terms):
            for term in terms:
                self._holders[term].append(index)
        self._weights = {
            term: math.log(1 + len(self._terms) / len(holders)) ** 2
            for term, holders in self._holders.items()
        }
        self._sizes = [sum(self._weights[term] for term in sorted(terms)) for terms in self._terms]

    def nearest(self, text: str, count: int, floor: float) -> list[tuple[int, float]]:
        """The indexes of the closest texts, each with its cosine, which is at least `floor`."""
        terms = sorted(_terms(text) & self._weights.keys())
        shared: defaultdict[int, float] = defaultdict(float)
        for term in terms:
            if len(holders := self._holders[term]) <= _MOST_HOLDERS:
                for index in holders:
                    shared[index] += self._weights[term]
        size = sum(self._weights[term] for term in terms)
        scores = Counter({i: s / math.sqrt(size * self._sizes[i]) for i, s in shared.items()})
        return [(index, score) for index, score in scores.most_common(count) if score >= floor]

    def has_repeat_of(self, text: str, overlap: float) -> bool:
        """Whether a text shares this `overlap` of terms with `text`, and differs in no number or `not`."""
        terms = _terms(text)
        for index, _ in self.nearest(text, 5, 0):
            theirs = self._terms[index]
            is_close = len(terms & theirs) >= overlap * len(terms | theirs)
            if is_close and _decisive(text) == _decisive(self._texts[index]):
                return True
        return False


def _decisive(text: str) -> set[str]:
    return {word for word in gist(text).split() if word == NOT or any(map(str.isdigit, word))}
