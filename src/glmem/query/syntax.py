"""From the text of a query to its terms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from glmem.text.folding import fold

KEYS = ("type", "scope", "file", "is", "before", "after", "older")

# Only one dash negates, so that `--force` is a word. A quote opens a phrase only at the start of
# a value, so that `key="x"` is one too. U+2212 is the dash that Japanese input methods give.
_TERM = re.compile(
    rf"""(?P<negated>[-\u2212](?![-\s]|$))?
         (?:(?P<key>{"|".join(KEYS)}):)?
         (?:["“”](?P<phrase>[^"“”]*)(?P<closed>["“”])?|(?P<word>\S*))""",
    re.VERBOSE,
)


class Term(NamedTuple):
    key: str
    """One of `KEYS`; empty for a word or a phrase."""
    value: str
    negated: bool
    quoted: bool
    unclosed: bool
    """Whether its closing quote is missing."""
    at_end: bool
    """Whether the text ends in it, so that more of it may be on the way."""


def terms(text: str) -> Iterator[Term]:
    text = fold(text)
    for match in _TERM.finditer(text):
        if match[0]:
            quoted = match["phrase"] is not None
            yield Term(
                match["key"] or "",
                " ".join(match["phrase"].split()) if quoted else match["word"],
                negated=bool(match["negated"]),
                quoted=quoted,
                unclosed=quoted and not match["closed"],
                at_end=match.end() == len(text) and not match["closed"],
            )
