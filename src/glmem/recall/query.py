"""A query, read as weighted terms and the dates that it names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from glmem.recall.periods import Period, periods_in
from glmem.text.patterns import regex
from glmem.text.terms import VERB_MARK, normal, tokens

_MAX_CHARACTERS = 2000
_MAX_TERMS = 48
# A word in hiragana, such as ひらがな, cannot be told from an ending, nor a Korean verb for certain
# from a noun. So they count a little.
_GUESS_WEIGHT = 0.15
_GUESS = regex(f"[\u3041-\u309f]{{2}}|{VERB_MARK}\\w+")
_PUNCTUATION = regex(r"[!-/:-@\[-`{-~]+")
_JOINED = regex(r"\w+/\w+")
_WORD_START = regex(r"[^\W\d]{3,}|[a-z]{3,}[0-9]+|[0-9a-f]{7,}")


class Query(NamedTuple):
    text: str
    weights: Mapping[str, float]
    """By term. Empty for bare punctuation, which is looked for as typed: `#!` is in `#!/bin/sh`."""
    periods: tuple[Period, ...]

    @classmethod
    def parse(cls, text: str) -> Query:
        """Nothing in a query is syntax. Quotes, `*`, `NOT` and brackets are text like any other."""
        typed = text.strip()[:_MAX_CHARACTERS].encode(errors="replace").decode()
        text = normal(typed)
        found = list(tokens(text))
        if not found or _PUNCTUATION.fullmatch(text):
            return cls(typed, {}, ())
        telling = [token for token in found if not token.filler]
        weights = {token.term: 1.0 for token in telling or found}
        for token in found:
            if _GUESS.fullmatch(token.term):
                weights.setdefault(token.term, _GUESS_WEIGHT)
        kept = sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS]
        return cls(text, dict(kept), periods_in(text))


def may_begin_a_word(term: str) -> bool:
    """Whether longer terms that start with this one match too: `postgres`, `utf8`, a short hash."""
    return bool(_WORD_START.fullmatch(term))


def needle_of(term: str) -> str:
    """A substring of any lower-case text with this term. A stem's last `e` or `i` may not be in it."""
    if _JOINED.fullmatch(term):
        return max(term.split("/"), key=len)
    return term[:-1] if len(term) > 3 and term[-1] in "ei" else term
