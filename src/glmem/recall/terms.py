"""From text to the terms that it is found by. Entries, queries and highlights all come through here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from glmem.recall.english import STOP_WORDS, stem

OPERATORS = "!#$%&*+-./:<=>?@^|~"
_LONGEST = 64

_HANGUL = "\uac00-\ud7a3"
_HIRAGANA = "\u3041-\u309f"
_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
# Katakana, Thai, Lao, Burmese and Khmer, like Han and hiragana, leave no spaces between words.
_UNSPACED = f"{_HAN}{_HIRAGANA}\u30a1-\u30fa\u30fc\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# Accents and the vowel signs of Indic scripts are part of a word, though `\w` leaves them out.
_LETTER = rf"(?:[^\W_{_HANGUL}{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
_PIECE = re.compile(
    rf"(?P<word>{_LETTER}++(?:_++{_LETTER}++)*+(?:\+\+|#(?!\w))?)"
    rf"|(?P<hangul>[{_HANGUL}]+)|(?P<unspaced>[{_UNSPACED}]+)"
    rf"|(?P<sign>[{re.escape(OPERATORS)}]{{2,}}|[\u2190-\u2bff\U0001f000-\U0001faff])"
)
_PART = re.compile(r"[A-Z]{2,}+s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_IS_HAN, _HAS_HIRAGANA = re.compile(f"[{_HAN}]").match, re.compile(f"[{_HIRAGANA}]").search
_JOINERS = frozenset("-./:@#")
_KOREAN_ENDING = re.compile(
    "(?<=.)(?:(?:에서|에게|으로|부터|까지|[에로와과])[는도의만]?|[은는이가을를의도만]"
    "|[하되](?:[다는고면지기게여]|나요)|[했됐](?:[다고지어나]|어요|나요|습니다)|[한된]다|[합됩입]니다|[한할해된])$"
)
_ASKING = frozenset(
    "어떻게 무엇 뭐 뭐야 어디 언제 왜 어떤 누가 什么 怎么 如何 何 的 了 是 吗".split()
)


class Role(Enum):
    WORD = auto()
    WHOLE = auto()
    """An identifier, or two words joined by punctuation, whose parts are terms as well."""
    LETTER = auto()
    """One Han character of several."""
    FILLER = auto()
    """A stop word or an ending, which counts only in a query that has nothing else."""


class Token(NamedTuple):
    term: str
    start: int
    end: int
    role: Role


def normal(text: str) -> str:
    """One spelling for decomposed, full-width and half-width characters."""
    return unicodedata.normalize("NFKC", text)


def terms_of(text: str) -> str:
    """All of a text's terms, with spaces between them."""
    chunks = normal(text).split()
    return " ".join([_cached(c) if len(c) <= _LONGEST else _joined(c) for c in chunks])


def _joined(chunk: str) -> str:
    return " ".join([token.term for token in tokens(chunk)])


_cached = lru_cache(maxsize=20_000)(_joined)


def tokens(text: str) -> Iterator[Token]:
    """The terms of a `normal` text, with their places."""
    last = None
    for piece in _PIECE.finditer(text):
        found, (start, end) = piece[0], piece.span()
        if piece.lastgroup == "word":
            yield from _word(found, start)
            if last and last.end() == start - 1 and text[start - 1] in _JOINERS:
                pair = f"{_folded(last[0])}/{_folded(found)}"
                yield Token(pair, last.start(), end, Role.WHOLE)
            last = piece
        elif piece.lastgroup == "hangul":
            yield from _korean(found, start)
        elif piece.lastgroup == "unspaced":
            yield from _unspaced(found, start)
        else:
            yield Token(found[:_LONGEST], start, end, Role.FILLER if found == "..." else Role.WORD)


def _folded(word: str) -> str:
    word = word[:_LONGEST].casefold().replace("_", "")
    return word if word.isascii() else normal(_ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _word(word: str, at: int) -> Iterator[Token]:
    """`getUserById`, `get_user_by_id` and `getuserbyid` all give the same whole term."""
    plain = not word.isascii() or word[-1] in "+#" or len(word) > _LONGEST
    parts = list(re.finditer("[^_]+", word) if plain else _PART.finditer(word))
    if len(parts) > 1:
        yield Token(stem(_folded(word)), at, at + len(word), Role.WHOLE)
    # The pieces of a hash or a key are not words.
    if sum(part[0].isdigit() for part in parts) > 1 and "_" not in word:
        return
    for part in parts:
        if folded := _folded(part[0]):
            role = Role.FILLER if folded in STOP_WORDS else Role.WORD
            yield Token(stem(folded), at + part.start(), at + part.end(), role)


def _korean(word: str, at: int) -> Iterator[Token]:
    """Pairs of syllables, so that a word is found inside a compound and before any particle."""
    ending = _KOREAN_ENDING.search(word, max(0, len(word) - 4))
    size = ending.start() if ending else len(word)
    asks = word in _ASKING or word[:size] in _ASKING
    if size == 1:
        is_particle = len(word) == 1 and _KOREAN_ENDING.search(" " + word)
        yield Token(word[0], at, at + 1, Role.FILLER if asks or is_particle else Role.WORD)
    for i in range(len(word) - 1):
        # A word of two syllables, such as 속도 or 경로, may only look as if it had a particle.
        role = Role.WORD if (i + 2 <= size or i == 0) and not asks else Role.FILLER
        yield Token(word[i : i + 2], at + i, at + i + 2, role)


def _unspaced(run: str, at: int) -> Iterator[Token]:
    for i, char in enumerate(run):
        if len(run) == 1 or _IS_HAN(char):
            is_filler = char in _ASKING or _HAS_HIRAGANA(char)
            yield Token(char, at + i, at + i + 1, Role.FILLER if is_filler else Role.LETTER)
        if len(pair := run[i : i + 2]) == 2:
            is_filler = pair in _ASKING or _HAS_HIRAGANA(pair)
            yield Token(pair, at + i, at + i + 2, Role.FILLER if is_filler else Role.WORD)
