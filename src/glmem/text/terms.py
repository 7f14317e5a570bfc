"""From text to the terms that it is found by. Entries, queries and highlights all come through here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from glmem.text import korean
from glmem.text.english import STOP_WORDS, stem
from glmem.text.patterns import regex

OPERATORS = "!#$%&*+-./:<=>?@^|~"
VERB_MARK = "~"
"""Begins the term for what may be a Korean verb's plain form."""
_LONGEST = 64

_HANGUL = "\uac00-\ud7a3"
_HIRAGANA = "\u3041-\u309f"
_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Katakana, Thai, Lao, Burmese and Khmer, like Han and hiragana, leave no spaces between words.
_UNSPACED = f"{_HAN}{_HIRAGANA}\u30a1-\u30fa\u30fc\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# Accents and the vowel signs of Indic scripts are part of a word, though `\w` leaves them out.
_LETTER = rf"(?:[^\W_{_HANGUL}{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_WORD = r"(?P<word>(?!_)(?:_*+{letter}++)++(?:\+\+|#(?!\w))?)"
_SIGN = rf"[{re.escape(OPERATORS)}]{{2,}}"
# The wide ranges take milliseconds to compile, which an English prompt is spared.
_ASCII_PIECE = regex(_WORD.format(letter="[A-Za-z0-9]") + f"|(?P<sign>{_SIGN})")
_PIECE = regex(
    _WORD.format(letter=_LETTER)
    + rf"|(?P<hangul>[{_HANGUL}]+)|(?P<unspaced>[{_UNSPACED}]+)"
    + rf"|(?P<sign>{_SIGN}|[\u2190-\u2bff\U0001f000-\U0001faff])"
)
_ONE_HAN, _ONE_HIRAGANA = regex(f"[{_HAN}]"), regex(f"[{_HIRAGANA}]")
_PART = regex(r"[A-Z]{2,}+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ACCENTS = regex("[\u0300-\u036f]")
_JOINERS = frozenset("-./:@#")
_ASKING = frozenset(
    "어떻게 무엇 뭐 뭐야 어디 언제 왜 어떤 누가 什么 怎么 如何 何 的 了 是 吗".split()
)


class Token(NamedTuple):
    term: str
    start: int
    end: int
    filler: bool = False
    """A stop word or an ending, which counts only in a query that has nothing else."""


def normal(text: str) -> str:
    """One spelling for decomposed, full-width and half-width characters."""
    return unicodedata.normalize("NFKC", text)


def terms_of(text: str) -> str:
    """All of a text's terms, with spaces between them."""
    chunks = normal(text).split()
    return " ".join([_cached(c) if len(c) <= _LONGEST else _joined(c) for c in chunks])


def _joined(chunk: str) -> str:
    return " ".join([token.term for token in tokens(chunk)])


_cached = lru_cache(maxsize=10_000)(_joined)


def tokens(text: str) -> Iterator[Token]:
    """The terms of a `normal` text, with their places."""
    last = None
    for piece in (_ASCII_PIECE if text.isascii() else _PIECE).finditer(text):
        found, (start, end) = piece[0], piece.span()
        if piece.lastgroup == "word":
            yield from _word(found, start)
            if last and last.end() == start - 1 and text[start - 1] in _JOINERS:
                pair = f"{_folded(last[0])}/{_folded(found)}"
                yield Token(pair, last.start(), end)
            last = piece
        elif piece.lastgroup == "hangul":
            yield from _korean(found, start)
        elif piece.lastgroup == "unspaced":
            yield from _unspaced(found, start)
        else:
            yield Token(found[:_LONGEST], start, end, found == "...")


def _folded(word: str) -> str:
    word = word[:_LONGEST].casefold().replace("_", "")
    return word if word.isascii() else normal(_ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _word(word: str, at: int) -> Iterator[Token]:
    """`getUserById`, `get_user_by_id` and `getuserbyid` all give the same whole term."""
    if word.isascii() and (word.isdigit() or (word.isalpha() and word[1:].islower())):
        yield _plain(word[:_LONGEST].lower(), at, at + len(word))  # Most words need no more.
        return
    has_humps = word.isascii() and word[-1] not in "+#" and len(word) <= _LONGEST
    parts = list(_PART.finditer(word) if has_humps else re.finditer("[^_]+", word))
    if len(parts) > 1:
        yield Token(stem(_folded(word)), at, at + len(word))
    # The pieces of a hash or a key are not words.
    if sum(part[0].isdigit() for part in parts) > 1 and "_" not in word:
        return
    for part in parts:
        if folded := _folded(part[0]):
            yield _plain(folded, at + part.start(), at + part.end())


def _plain(word: str, start: int, end: int) -> Token:
    return Token(stem(word), start, end, word in STOP_WORDS)


def _korean(word: str, at: int) -> Iterator[Token]:
    """Pairs of syllables, so that a word is found inside a compound and before any particle."""
    size = korean.ending_at(word)
    is_filler = word in _ASKING or word[:size] in _ASKING or korean.is_particle(word)
    if size == 1:
        yield Token(word[0], at, at + 1, is_filler)
    for i in range(len(word) - 1):
        # A word of two syllables, such as 속도 or 경로, may only look as if it had a particle.
        is_ending = i > 0 and i + 2 > size
        yield Token(word[i : i + 2], at + i, at + i + 2, is_filler or is_ending)
    if plain := korean.plain_form(word):
        yield Token(VERB_MARK + plain, at, at + len(word), filler=True)


def _unspaced(run: str, at: int) -> Iterator[Token]:
    """Pairs of characters. A Han character is a term too, since one alone can be a word."""
    is_han, has_hiragana = _ONE_HAN.match, _ONE_HIRAGANA.search
    for i, char in enumerate(run):
        if len(run) == 1 or is_han(char):
            in_compound = is_han(run[i - 1 : i]) or is_han(run[i + 1 : i + 2])
            is_filler = in_compound or char in _ASKING or has_hiragana(char)
            yield Token(char, at + i, at + i + 1, bool(is_filler))
        if len(pair := run[i : i + 2]) == 2:
            yield Token(pair, at + i, at + i + 2, pair in _ASKING or bool(has_hiragana(pair)))
