"""Entries grouped by subject, so that hundreds read as a few dozen; and those related to one entry.

Each subject is named by one word, and holds the entries in which that word weighs most. An entry
with none of the names joins the group that it is most like. No step is random.
"""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from glmem.query.matching import Searchable
from glmem.safety.secrets import mask
from glmem.store.model import Entry
from glmem.text.folding import fold
from glmem.text.terms import Token, normal, tokens
from glmem.text.thesaurus import is_everyday, is_general

OTHER = "Other"
_MOST_TOPICS = 48
_READ_CHARACTERS = 400
_SMALLEST = 3
"""Fewer entries than this make no subject."""
_HALF_WEIGHT_AFTER = 6
"""An entry names its subject early: a word after this many others weighs half as much as the first."""
_GENERAL_WEIGHT = 0.5
"""The weight of a word that any project uses, such as `button`."""
_NAME_WEIGHT = 1.5
"""The weight of a word that is mostly spelt with a capital, such as `Stripe`."""
_LEAST_LIKENESS = 0.1
"""An entry that is less like every group than this belongs to none."""

Vector = Mapping[str, float]


class Subject(NamedTuple):
    name: str
    entries: Sequence[Entry]


def by_topic(entries: Sequence[Entry]) -> list[Subject]:
    """Every entry once, in the order given. The largest group is first, and `OTHER` last."""
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    words = []
    for entry in entries:
        found = dict(_words(entry))
        words.append(list(found))
        for term, spelling in found.items():
            spellings[term][spelling] += 1
    names = {term: spelt.most_common(1)[0][0] for term, spelt in spellings.items()}
    weights = {
        term: _weight(term, names[term], spelt.total() / len(entries))
        for term, spelt in spellings.items()
        if spelt.total() > 1
    }
    vectors = [
        {t: weights[t] / (1 + at / _HALF_WEIGHT_AFTER) for at, t in enumerate(own) if t in weights}
        for own in words
    ]
    groups = _named_groups(vectors)
    _add_the_alike(groups, vectors)
    subjects = [
        Subject(names[term], [entries[number] for number in sorted(group)])
        for term, group in sorted(groups.items(), key=lambda pair: -len(pair[1]))
    ]
    placed = {number for group in groups.values() for number in group}
    rest = [entry for number, entry in enumerate(entries) if number not in placed]
    return [*subjects, Subject(OTHER, rest)] if rest else subjects


def _words(entry: Entry) -> Iterator[tuple[str, str]]:
    """Each term with its spelling. Search's pairs of Korean or Japanese characters are words again."""
    parts = (entry.trail, entry.text[:_READ_CHARACTERS], *entry.cues)
    text, found = normal(mask(" ".join(parts))), list[Token]()
    for token in tokens(text):
        if token.filler:
            continue
        if found and not token.term.isascii() and token.start < found[-1].end:
            start = found.pop().start
            token = Token(text[start : token.end].casefold(), start, token.end)
        found.append(token)
    for term, start, end, _ in found:
        is_word = len(term) > 1 + term.isascii() and term[0].isalpha() and term.isalnum()
        if is_word and not is_everyday(term):
            yield term, text[start:end]


def _weight(term: str, spelling: str, share: float) -> float:
    """`share` is that of the entries which have the word."""
    kind = _GENERAL_WEIGHT if is_general(term) else 1
    return kind * (1 if spelling == spelling.lower() else _NAME_WEIGHT) * math.log(1 + 1 / share)


def _named_groups(vectors: Sequence[Vector]) -> dict[str, list[int]]:
    """The names are chosen one by one, each for how much better it fits entries than those before."""
    holders: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for number, vector in enumerate(vectors):
        for term, weight in vector.items():
            holders[term][number] = weight
    fit, named = [0.0] * len(vectors), dict[int, str]()

    def gain(term: str) -> float:
        return sum(max(0, weight - fit[number]) for number, weight in holders[term].items())

    # A word's gain only ever falls, so only that of the best is worked out anew.
    queue = sorted((-gain(term), term) for term in holders if len(holders[term]) >= _SMALLEST)
    left = min(_MOST_TOPICS, round(2.5 * math.sqrt(len(vectors))))
    while queue and left:
        promised, term = heapq.heappop(queue)
        if (now := -gain(term)) > promised:
            heapq.heappush(queue, (now, term))
            continue
        left -= 1
        for number, weight in holders[term].items():
            if weight > fit[number]:
                fit[number], named[number] = weight, term
    groups: defaultdict[str, list[int]] = defaultdict(list)
    for number, term in named.items():
        groups[term].append(number)
    return {term: group for term, group in groups.items() if len(group) >= _SMALLEST}


def _add_the_alike(groups: Mapping[str, list[int]], vectors: Sequence[Vector]) -> None:
    """Put each entry that has no group into the one whose entries have most of its words."""
    shares: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, group in groups.items():
        for number in group:
            shares[name].update(vectors[number].keys())
    placed = {number for group in groups.values() for number in group}
    sizes = {name: len(group) for name, group in groups.items()}
    for number, vector in enumerate(vectors):
        if number not in placed and vector and groups:
            likeness, name = max(
                (sum(weight * have[term] for term, weight in vector.items()) / sizes[name], name)
                for name, have in shares.items()
            )
            if likeness >= _LEAST_LIKENESS * sum(vector.values()):
                groups[name].append(number)


# The entries that are about the same thing as one entry.

_COMPARED_WORDS = 12
_RELATED_SHARE = 0.3
"""A related entry has this share of the entry's words, by their weight."""
_UNSHARED_WEIGHT = 0.3
"""How much a word that no other entry has counts in that whole. At 0, one shared word would do."""


def related(entry: Entry, files: Iterable[Searchable], limit: int) -> list[Entry]:
    """The closest first. It looks through the texts as the filter does, so it needs no index."""
    entries: list[Entry] = []
    texts: list[str] = []
    for file in files:
        entries += file.entries
        texts += file.folded
    scores: defaultdict[int, float] = defaultdict(float)
    total = 0.0
    for at, (term, spelling) in enumerate(islice(dict(_words(entry)).items(), _COMPARED_WORDS)):
        start = fold(spelling)[: len(term)]  # The stem itself may end in another letter.
        begins_word = re.compile(f"(?<![a-z]){re.escape(start)}").search
        holders = [n for n, text in enumerate(texts) if start in text and begins_word(text)]
        weight = _weight(term, spelling, max(1, len(holders)) / max(1, len(texts)))
        weight /= 1 + at / _HALF_WEIGHT_AFTER
        total += weight if holders[1:] else weight * _UNSHARED_WEIGHT
        for number in holders:
            scores[number] += weight
    best = heapq.nlargest(limit + 1, scores, key=scores.__getitem__)
    close = (entries[number] for number in best if scores[number] >= _RELATED_SHARE * total)
    return [other for other in close if other.text != entry.text][:limit]
