"""The words in which entries differ."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import SequenceMatcher

from glmem.text.terms import tokens
from glmem.text.wording import LONGEST

Span = tuple[int, int]


def differing_words(texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the spans of the words that it does not share with the first.

    The first has those marked that any other lacks. Letter case and punctuation do not count.
    """
    found = [_smallest_terms(text[:LONGEST]) for text in texts]
    words = [[text[a:b].casefold() for a, b in own] for text, own in zip(texts, found, strict=True)]
    marked: list[set[int]] = [set() for _ in texts]
    for index in range(1, len(texts)):
        for tag, a, b, c, d in SequenceMatcher(None, words[0], words[index]).get_opcodes():
            if tag != "equal":
                marked[0].update(range(a, b))
                marked[index].update(range(c, d))
    return [[own[at] for at in sorted(marks)] for own, marks in zip(found, marked, strict=True)]


def _smallest_terms(text: str) -> list[Span]:
    """The spans of the terms, without those that hold another, as `api/v1` holds `v1`."""
    spans: list[Span] = []
    for start, end in sorted({(t.start, t.end) for t in tokens(text)}, key=lambda s: (s[1], -s[0])):
        if not spans or start > spans[-1][0]:
            spans.append((start, end))
    return spans
