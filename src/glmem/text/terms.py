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
CJK = "\u3005\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
"""Kana, Han characters and Hangul, as the inside of a character class."""
_LONGEST = 64

# Stand-ins for the characters of each script. A pattern with their whole ranges would take 15 ms
# to compile, in every hook and before pi's first turn.
HANGUL, HAN, HIRAGANA, KATAKANA, THAI, _LETTER, _SYMBOL = "가漢あアกé←"
_SCRIPTS = (
    (HANGUL, "\uac00\ud7a3"),
    (HAN, "\u3005\u3005\u3400\u9fff\uf900\ufaff\U00020000\U0003134f"),
    (HIRAGANA, "\u3041\u309f"),
    (KATAKANA, "\u30a1\u30fa\u30fc\u30fc"),
    (THAI, "\u0e01\u0eff\u1000\u109f\u1780\u17d3"),  # With Lao, Burmese and Khmer.
    # Accents and the vowel signs of Indic scripts are part of a word, though they are no letters.
    (_LETTER, "\u0300\u036f\u0900\u0963\u0966\u0dff"),
)
"""Each script's stand-in, and its ranges as pairs of a first and a last character."""
_SYMBOLS = "\u2190\u2bff\U0001f000\U0001faff"
_PIECE = regex(
    rf"(?P<word>(?!_)(?:_*+[A-Za-z0-9{_LETTER}]++)++(?:\+\+|#(?!\w))?)|(?P<hangul>{HANGUL}+)"
    rf"|(?P<unspaced>[{HAN}{HIRAGANA}{KATAKANA}{THAI}]+)"
    rf"|(?P<sign>[{re.escape(OPERATORS)}]{{2,}}|{_SYMBOL})"
)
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


class _StandIns(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        found = next((stand_in for stand_in, ranges in _SCRIPTS if _is_in(ranges, char)), None)
        if char.isascii():
            found = char
        elif not found:
            found = _LETTER if char.isalnum() else _SYMBOL if _is_in(_SYMBOLS, char) else " "
        self[code] = found
        return found


def _is_in(ranges: str, char: str) -> bool:
    return any(a <= char <= b for a, b in zip(ranges[::2], ranges[1::2], strict=True))


_STAND_INS = _StandIns()


def scripts_of(text: str) -> str:
    """The text with a stand-in for each character outside ASCII: `배포 ok` gives `가가 ok`."""
    return text if text.isascii() else text.translate(_STAND_INS)


def terms_of(text: str) -> str:
    """All of a text's terms, with spaces between them."""
    chunks = normal(text).split()
    return " ".join([_cached(c) if len(c) <= _LONGEST else _joined(c) for c in chunks])


def words_of(name: str) -> str:
    """A name with its words apart: `TaxRules` and `tax_rules` give `Tax Rules` and `tax rules`."""
    return " ".join(_PART.findall(name)) if name.isascii() else name.replace("_", " ")


def _joined(chunk: str) -> str:
    return " ".join([token.term for token in tokens(chunk)])


_cached = lru_cache(maxsize=10_000)(_joined)


def tokens(text: str) -> Iterator[Token]:
    """The terms of a `normal` text, with their places."""
    last = None
    for piece in _PIECE.finditer(scripts_of(text)):
        start, end = piece.span()
        found = text[start:end]
        if piece.lastgroup == "word":
            yield from _word(found, start)
            if last and last.end() == start - 1 and text[start - 1] in _JOINERS:
                pair = f"{_folded(text[last.start() : last.end()])}/{_folded(found)}"
                yield Token(pair, last.start(), end)
            last = piece
        elif piece.lastgroup == "hangul":
            yield from _korean(found, start)
        elif piece.lastgroup == "unspaced":
            yield from _unspaced(found, piece[0], start)
        else:
            yield Token(found[:_LONGEST], start, end, found == "...")


def _folded(word: str) -> str:
    word = word[:_LONGEST].casefold().replace("_", "")
    return word if word.isascii() else normal(_ACCENTS.sub("", unicodedata.normalize("NFD", word)))


def _word(word: str, at: int) -> Iterator[Token]:
    """A word's term and its parts'. `getUserById` and `get_user_by_id` give the same ones."""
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
    """A Korean word's terms: pairs of syllables, so that a word is found in compounds too."""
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


def _unspaced(run: str, scripts: str, at: int) -> Iterator[Token]:
    """The terms of a script without spaces: pairs of characters, and each Han character alone."""
    for i, char in enumerate(run):
        if len(run) == 1 or scripts[i] == HAN:
            in_compound = HAN in (scripts[i - 1 : i], scripts[i + 1 : i + 2])
            is_filler = in_compound or char in _ASKING or scripts[i] == HIRAGANA
            yield Token(char, at + i, at + i + 1, is_filler)
        if len(pair := run[i : i + 2]) == 2:
            yield Token(pair, at + i, at + i + 2, pair in _ASKING or HIRAGANA in scripts[i : i + 2])
