"""A query, read as weighted terms and the dates that it names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from glmem.recall.periods import Period, periods_in
from glmem.recall.terms import normal, tokens

_MAX_CHARACTERS = 2000
_MAX_TERMS = 48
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
        telling = [token for token in found if not token.filler]
        weights = {token.term: 1.0 for token in telling or found}
        for token in found:
            if _KANA_PAIR.fullmatch(token.term):
                weights.setdefault(token.term, _KANA_WEIGHT)
        kept = sorted(weights.items(), key=lambda item: -item[1])[:_MAX_TERMS]
        return cls(text, dict(kept), periods_in(text))


def may_begin_a_word(term: str) -> bool:
    """Whether longer terms that start with this one match too, as `postgresql` does `postgres`."""
    return bool(_WORD_START.fullmatch(term))
