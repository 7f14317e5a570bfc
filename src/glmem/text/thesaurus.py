"""The other ways to say a word, in English, Korean and Japanese, from thesaurus.txt.

Many people prompt in one language and keep notes in another. The file is searched as it stands,
since parsing all of it would take longer than a recall may.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from glmem.text.common_words import is_everyday
from glmem.text.terms import Token, tokens

FILE = Path(__file__).with_suffix(".txt")
_BETWEEN = ", "


class Wording(NamedTuple):
    """One way to say something."""

    terms: tuple[str, ...]
    """Its terms, without stop words and endings."""
    phrase: str
    """All the terms of an English wording in a row, as in ` log in `. Empty for any other."""


Meaning = tuple[Wording, ...]


class Mention(NamedTuple):
    start: int
    end: int
    said: Wording
    meanings: list[Meaning]


def mentions(text: str, found: Sequence[Token]) -> Iterator[Mention]:
    """The longest wordings in a `normal` text with these tokens, except those of small talk."""
    end = 0
    single = [token for token in found if "/" not in token.term]
    for at, token in enumerate(single):
        if token.start < end:
            continue
        is_english = token.term.isascii()
        fitting = _english(single[at : at + 3]) if is_english else _unspaced(text, token.start)
        if lines := list(fitting):
            stop, word, _ = max(lines)
            if not all(map(is_everyday, (said := wording(word)).terms)):
                end = stop
                yield Mention(
                    token.start, end, said, [_meaning(n) for e, _, n in lines if e == end]
                )


def _english(ahead: Sequence[Token]) -> Iterator[tuple[int, str, int]]:
    """The end, text and thesaurus line of each English wording that these tokens begin with."""
    first, phrase = ahead[0].term, f" {' '.join(token.term for token in ahead)} "
    # A stem may end in another letter than its word: `policy` gives `polici`.
    start = first[:-1] if len(first) > 3 and first[-1] in "ei" else first
    for word, line in _beginning(start) if len(start) > 1 else ():
        if (its := wording(word).phrase) and phrase.startswith(its):
            yield ahead[its.count(" ") - 2].end, word, line


def _unspaced(text: str, at: int) -> Iterator[tuple[int, str, int]]:
    """The same for Korean and Japanese, where a particle may follow and spaces come and go."""
    places = [n for n in range(at, min(at + 20, len(text))) if text[n] != " "]
    ahead = "".join(text[n] for n in places)
    for word, line in _beginning(ahead[:2]) if len(ahead) > 1 else ():
        if ahead.startswith(joined := word.replace(" ", "")):
            yield places[len(joined) - 1] + 1, word, line


@lru_cache(maxsize=4096)
def wording(word: str) -> Wording:
    found = [token for token in tokens(word) if "/" not in token.term]
    phrase = f" {' '.join(token.term for token in found)} " if word.isascii() else ""
    return Wording(tuple(token.term for token in found if not token.filler), phrase)


@lru_cache(maxsize=4096)
def _beginning(start: str) -> list[tuple[str, int]]:
    """The wordings that begin with `start`, each with the offset of its line in the thesaurus."""
    text, found, needle = _text(), [], f"{_BETWEEN}{start}".encode()
    at = text.find(needle)
    while at >= 0:
        end = text.index(b",", at + 1)
        found.append((text[at + len(_BETWEEN) : end].decode(), text.rfind(b"\n", 0, at) + 1))
        at = text.find(needle, end)
    return found


@lru_cache(maxsize=1024)
def _meaning(line: int) -> Meaning:
    words = _text()[line : _text().index(b",\n", line)].decode().split(_BETWEEN)[1:]
    return tuple(dict.fromkeys(one for one in map(wording, words) if one.terms))


@cache
def _text() -> bytes:
    """The thesaurus without its comments, and with a comma on each side of every wording."""
    lines = (line for line in FILE.read_bytes().splitlines() if line[:1] not in b"#")
    return b"".join(b"%s%s,\n" % (_BETWEEN.encode(), line) for line in lines)
