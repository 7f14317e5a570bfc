"""Unicode normalisation, and the one folding by which every substring search compares text."""

from __future__ import annotations

import unicodedata
from typing import Literal

_SLICE = 256


def fold(text: str) -> str:
    """`text` without letter case, full-width and half-width forms, or decomposed letters.

    Fold both the text and what is looked for in it, so that `api` finds `ＡＰＩ`.
    """
    return normalized("NFKC", text).casefold()


def normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    """Normalise a slice at a time: Python sorts a run of combining marks in quadratic time."""
    if len(text) <= _SLICE or text.isascii():
        return unicodedata.normalize(form, text)
    slices, start = [], 0
    while start < len(text):
        end = start + _SLICE
        for char in text[end : end + 32]:
            if not _joins_the_previous(char):
                break
            end += 1
        slices.append(unicodedata.normalize(form, text[start:end]))
        start = end
    return "".join(slices)


def _joins_the_previous(char: str) -> bool:
    """A combining mark, the rest of a Hangul syllable, or a half-width voicing mark."""
    is_mark = unicodedata.category(char)[0] == "M" or char in "\uff9e\uff9f"
    return is_mark or "\u1160" <= char <= "\u11ff"
