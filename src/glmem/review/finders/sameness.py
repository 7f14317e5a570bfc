"""Whether two texts say the same."""

from __future__ import annotations

import re

from glmem.review.finders.review_terms import FAMILY, NOT, QUALIFIERS
from glmem.review.finders.statements import (
    LONGEST,
    Statement,
    code_in,
    opposed,
    statement,
    unshared,
)

_SHARE = 0.66
"""How much of their terms two texts must share."""

_MOST_DIFFERING = 6
_BULLET = re.compile(r"(?:[-*+]|\d{1,3}[.)]) ")
_DIRECTED = re.compile(r"\b(?:from|than|into)\b|から|より|보다|->|→")


def wording(text: str) -> str:
    """What exact duplicates have in common: all but their spacing and a leading bullet."""
    if len(text) > LONGEST:
        return text
    text = " ".join(text.split())
    return text[bullet.end() :] if (bullet := _BULLET.match(text)) else text


def worth_comparing(a: set[str], b: set[str]) -> bool:
    """A quick test on terms alone, which spares the many entries that only follow one pattern."""
    if 2 * len(a & b) < len(a | b) - 1:
        return False
    return all(map(str.isalpha, a - b - {NOT})) or all(map(str.isalpha, b - a - {NOT}))


def say_the_same(one: str, other: str) -> bool:
    """False if a value, a negation or the subject differs, however alike the rest is."""
    if wording(one) == wording(other):
        return True
    if max(len(one), len(other)) > LONGEST:
        return False
    # In code every character counts.
    if code_in(one) and code_in(other) and code_in(one) != code_in(other):
        return False
    a, b = statement(one), statement(other)
    if not a.terms or not b.terms or opposed(a, b):
        return False
    only_a, only_b = unshared(a, b)
    if not only_a and not only_b:
        return not _swapped(a, b, directed=bool(_DIRECTED.search(one) and _DIRECTED.search(other)))
    differing = only_a + only_b
    shared = min(len(a.terms) - len(only_a), len(b.terms) - len(only_b))
    if (
        shared < 3
        or len(differing) > _MOST_DIFFERING
        or shared < _SHARE * (shared + len(differing))
    ):
        return False
    if any(term in QUALIFIERS or (len(term) == 1 and "a" <= term <= "z") for term in differing):
        return False
    return not (only_a and only_b) or _reworded(a, b, only_a, only_b, shared)


def _swapped(a: Statement, b: Statement, *, directed: bool) -> bool:
    """Whether two terms have traded places, as in `lint before tests`."""
    if len(a.terms) != len(b.terms):
        return False
    moved = [at for at, term in enumerate(a.terms) if term != b.terms[at]]
    if len(moved) != 2 or a.terms[moved[0]] != b.terms[moved[1]]:
        return False
    return directed or moved[1] - moved[0] > 1


def _reworded(
    a: Statement, b: Statement, only_a: list[str], only_b: list[str], shared: int
) -> bool:
    """Whether the terms that each has alone are just other words for the same."""
    if any(term in a.names or term in b.names or term in FAMILY for term in only_a + only_b):
        return False
    if only_a[0] in a.terms[:2] and only_b[0] in b.terms[:2]:
        return False
    # One word in the very place of another is usually the point of the sentence.
    return shared >= 8 or not _places(a, only_a) & _places(b, only_b)


def _places(said: Statement, terms: list[str]) -> set[tuple[str, str]]:
    padded = ("", *said.terms, "")
    return {(padded[at], padded[at + 2]) for at in map(said.terms.index, terms)}
