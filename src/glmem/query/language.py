"""The query language of the UI's filter, `list`, `export` and `search --where`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from glmem.query.facts import Facts
from glmem.query.filters import CHOICES, Test, could_go_on, filter_test, parse_value
from glmem.query.syntax import Term, terms
from glmem.store.errors import RefusedError
from glmem.text.folding import fold

# An entry has one type, scope and file, so two filters with such a key mean either value.
_ALTERNATIVES = ("type", "scope", "file")
_UNFINISHED_SYLLABLE = re.compile("(?<=[가-힣])[\u1100-\u1112]$")


class Condition(NamedTuple):
    key: str
    values: tuple[str, ...]
    """An entry has to match any one of them."""
    negated: bool = False


@dataclass(frozen=True)
class Query:
    """An entry matches if it has every word and phrase, none of the unwanted, and passes all filters."""

    words: tuple[str, ...] = ()
    """Words and phrases, folded, the longest first."""
    unwanted: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    problem: str = ""
    """What is wrong with a query that is being typed. Such a query matches nothing."""

    @classmethod
    def parse(cls, text: str) -> Query:
        """A finished query. Raises RefusedError, with the valid values, if it is not understood."""
        return cls._of(terms(text), typing=False)

    @classmethod
    def typed(cls, text: str) -> Query:
        """A query as far as it has been typed: `is:pi` is `is:pinned`, and `older:9` waits for more."""
        try:
            return cls._of(terms(text), typing=True)
        except RefusedError as error:
            return cls(problem=str(error))

    @classmethod
    def _of(cls, found: Iterable[Term], *, typing: bool) -> Query:
        words: list[str] = []
        unwanted: list[str] = []
        conditions: list[Condition] = []
        for term in found:
            if term.unclosed and not typing:
                raise RefusedError(f'The phrase "{term.value[:40]} has no closing quote.')
            if not term.key:
                if word := _word(term, typing):
                    (unwanted if term.negated else words).append(word)
            elif values := _values(term, typing):
                conditions.append(Condition(term.key, values, term.negated))
        for key in _ALTERNATIVES:
            if same := [c for c in conditions if c.key == key and not c.negated]:
                either = Condition(key, tuple(dict.fromkeys(v for c in same for v in c.values)))
                conditions = [either, *(c for c in conditions if c not in same)]
        # The longest word is likely the rarest, and leaves the least for the others to look at.
        return cls(tuple(sorted(words, key=len, reverse=True)), tuple(unwanted), tuple(conditions))

    def __bool__(self) -> bool:
        return bool(self.words or self.unwanted or self.conditions or self.problem)

    @property
    def states(self) -> set[str]:
        """The values of `is:` that it asks about, which tell what `Facts` it needs."""
        return {value for c in self.conditions if c.key == "is" for value in c.values}

    def tests(self, facts: Facts) -> list[tuple[Test, bool]]:
        """Each filter's test, and whether an entry has to fail it."""
        return [(filter_test(c.key, c.values, facts), c.negated) for c in self.conditions]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the words and phrases stand in `text`, for highlighting."""
        if not self.words:
            return []
        is_aligned = len(folded := fold(text)) == len(text)
        pieces = [folded] if is_aligned else [fold(char) for char in text]
        folded = "".join(pieces)
        found = [m.span() for word in self.words for m in pattern_of(word).finditer(folded)]
        if is_aligned:
            return found
        origin = [index for index, piece in enumerate(pieces) for _ in piece]
        return [(origin[start], origin[end - 1] + 1) for start, end in found]


def pattern_of(phrase: str) -> re.Pattern[str]:
    """The pattern that finds a phrase, also where it is broken across lines."""
    return re.compile(r"\s+".join(map(re.escape, phrase.split())))


def split_filters(text: str) -> tuple[str, Query]:
    """A question for ranked search as its plain words, and the filters that were typed among them."""
    is_filter = {word: any(term.key for term in terms(word)) for word in text.split()}
    plain = " ".join(word for word in text.split() if not is_filter[word])
    return plain, Query.typed(" ".join(word for word in text.split() if is_filter[word]))


def _word(term: Term, typing: bool) -> str:
    if not (typing and term.at_end):
        return term.value
    return "" if term.value == "-" else _UNFINISHED_SYLLABLE.sub("", term.value)


def _values(term: Term, typing: bool) -> tuple[str, ...]:
    key, found = term.key, []
    for value in term.value.split(",") if key in CHOICES else [term.value]:
        try:
            found.append(parse_value(key, value))
        except RefusedError:
            begun = [
                choice for choice in CHOICES.get(key, ()) if value and choice.startswith(value)
            ]
            if not (typing and (begun or (term.at_end and could_go_on(key, value)))):
                raise
            found += begun
    return tuple(found)
