"""A query, read as weighted terms and the dates that it names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from glmem.recall.periods import Period, periods_in
from glmem.recall.terms import Role, normal, tokens

_MAX_CHARACTERS = 2000
_MAX_TERMS = 48
_WEIGHTS = {Role.WORD: 1.0, Role.WHOLE: 1.0, Role.LETTER: 0.3, Role.FILLER: 1.0}
# A word in hiragana, such as ひらがな, cannot be told from an ending, so it counts a little.
_KANA_WEIGHT = 0.15
_KANA_PAIR = re.compile("[\u3041-\u309f]{2}")
_WORD_START = re.compile(r"[^\W\d]{3,}")


@dataclass(frozen=True)
class Query:
    text: str
    weights: Mapping[str, float]
    periods: tuple[Period, ...]

    @classmethod
    def parse(cls, text: str) -> Query:
        """Nothing in a query is syntax: quotes, `*`, `NOT` and brackets are text like any other."""
        text = normal(text.strip()[:_MAX_CHARACTERS].encode(errors="replace").decode())
        found = list(tokens(text))
        telling = [token for token in found if token.role is not Role.FILLER]
        weights = {token.term: _WEIGHTS[token.role] for token in telling or found}
        for token in found:
            if _KANA_PAIR.fullmatch(token.term):
                weights.setdefault(token.term, _KANA_WEIGHT)
        kept = sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS]
        return cls(text, dict(kept), periods_in(text))


def may_begin_a_word(term: str) -> bool:
    """Whether longer terms that start with this one match too, as `postgresql` does `postgres`."""
    return bool(_WORD_START.fullmatch(term)) or (len(term) == 1 and term >= "\u3040")
