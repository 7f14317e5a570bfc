"""The words in which entries differ."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from glmem.review.finders.statements import LONGEST

# Japanese has no spaces, so a change of script stands in for one.
_WORD = re.compile(
    r"[가-힣]+|[\u4e00-\u9fff々]+|[ァ-ヴー]+|[ぁ-ゖ]+|[^\W\u3040-\u9fff가-힣]+|[<>=+-]"
)

Span = tuple[int, int]


def differing_words(texts: Sequence[str]) -> list[list[Span]]:
    """For each text, the spans of the words that it does not share with the first.

    The first has those marked that any other lacks. Letter case and punctuation do not count.
    """
    found = [list(_WORD.finditer(text, 0, LONGEST)) for text in texts]
    words = [[match[0].casefold() for match in own] for own in found]
    marked: list[set[int]] = [set() for _ in texts]
    for index in range(1, len(texts)):
        for tag, a, b, c, d in SequenceMatcher(None, words[0], words[index]).get_opcodes():
            if tag != "equal":
                marked[0].update(range(a, b))
                marked[index].update(range(c, d))
    return [
        [own[at].span() for at in sorted(marks)] for own, marks in zip(found, marked, strict=True)
    ]
