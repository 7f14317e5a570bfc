"""A prompt or an error, read as a few passages of the words that could call up an entry."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from glmem.text.common_words import is_everyday
from glmem.text.patterns import regex
from glmem.text.terms import HAN, HANGUL, HIRAGANA, KATAKANA, THAI, normal, scripts_of, tokens
from glmem.text.thesaurus import Meaning, Mention, Wording, mentions

_END_CHARACTERS = 1200
"""How much of a long text is read at each end, where the question or the verdict stands."""
_LINE_CHARACTERS = 240
_FAILURES = 12
_FAILURE_SIGNS = (
    *(b"error", b"err!", b"err_", b"fail", b"fatal", b"panic", b"exception", b"cannot", b"can't"),
    *(b"could not", b"unable", b"not found", b"no such", b"denied", b"refused", b"timed out"),
    *(word.encode() for word in ("오류", "에러", "실패", "エラー", "失敗")),
)
_SCANNED_CHARACTERS = 1024 * 1024
# Japanese has no spaces, so a change of script stands for one.
_WORD = regex(
    rf"{KATAKANA}+|{HAN}{{1,4}}|{HANGUL}+|{HIRAGANA}+|{THAI}{{1,5}}"
    rf"|[^\s(),\"=\[\]{{}}`{KATAKANA}{HAN}{HANGUL}{HIRAGANA}{THAI}]+"
)
_MOST_WORDS_REWORDED = 25
"""A longer passage gets no synonyms: it is mostly pasted output, and they would match by luck."""
_LINE = rf"\S.{{0,{_LINE_CHARACTERS}}}"
_SENTENCE = regex(rf"{_LINE}?(?:[.?!](?=\s)|[。？！]|$)|{_LINE}(?=\s)|{_LINE}", flags=re.MULTILINE)
_STACK_FRAME = regex(
    r"^[ \t]+(?:at \S.*|File \".*(?:\n {4,}\S.*)*|\S+:\d+ \+0x.*)$|^#\d+ +\S.*\)$", re.MULTILINE
)
_SAID_BY_ANY_PROGRAM = regex(
    r"(?i)(?:command \w+ with )?(?:exit(?:ed with)? )?(?:code|status):? (?:\d|127)\b"
    r"|no such file or directory|command not found"
)
_COLOUR = regex(r"\x1b\[[0-9;]*[A-Za-z]")
_NO_DIGITS = bytes.maketrans(b"123456789", b"000000000")


class Word(NamedTuple):
    text: str
    terms: tuple[str, ...]
    """Several for `getUserById`, `src/app.py` or `라이더`, which are one word all the same."""
    meanings: tuple[tuple[Wording, Meaning], ...] = ()
    """Each wording of the thesaurus that begins in it, with all the ways to say the same."""


class Passage(NamedTuple):
    """A sentence or line that entries are scored against."""

    words: list[Word]
    phrases: list[str]
    """Each run of three terms, as it would stand in an entry that quotes the passage."""
    rivals: int = 1
    """How many passages had the same chance to match by luck."""


def passage(text: str, rivals: int = 1, *, reworded: bool = False) -> Passage:
    """The words of a short text, each once, without stop words and everyday ones."""
    text = normal(text.encode(errors="replace").decode())
    found, words, at = list(tokens(text)), [], 0
    seen: set[str] = set()
    ends = []
    for word in _WORD.finditer(scripts_of(text)):
        terms = []
        while at < len(found) and found[at].start < word.end():
            term, _, _, is_filler = found[at]
            if not (is_filler or term in seen or is_everyday(term)):
                seen.add(term)
                terms.append(term)
            at += 1
        if terms:
            ends.append(word.end())
            words.append(Word(text[word.start() : word.end()].strip(".:;!?'*"), tuple(terms)))
    if reworded and len(words) <= _MOST_WORDS_REWORDED:
        _add_meanings(words, ends, mentions(text, found))
    phrases = [
        f" {a.term} {b.term} {c.term} "
        for a, b, c in zip(found, found[1:], found[2:], strict=False)
        if a.end <= b.start and b.end <= c.start and not (a.filler and b.filler and c.filler)
    ]
    return Passage(words, list(dict.fromkeys(phrases)), rivals)


def _add_meanings(words: list[Word], ends: list[int], found: Iterable[Mention]) -> None:
    """Attach each thesaurus mention to the first word that it overlaps, so that it counts once."""
    taken: set[Meaning] = set()
    for one in found:
        n = bisect_right(ends, one.start)
        if n < len(words) and ends[n] - len(words[n].text) < one.end:
            new = ((one.said, meaning) for meaning in one.meanings if meaning not in taken)
            words[n] = words[n]._replace(meanings=(*words[n].meanings, *new))
            taken.update(one.meanings)


def prompt_passages(text: str) -> list[Passage]:
    """A prompt's passages: all of it if it is short, and each sentence, lest a log drown a question."""
    text = text.strip()
    sentences = _sentences_at_the_ends(text)
    is_short = len(text) <= 2 * _END_CHARACTERS
    whole = [passage(" ".join(sentences), reworded=True)] if is_short else []
    if len(sentences) <= 1:
        return whole
    inner = _distinct([*sentences[1:-1], *(() if whole else _failures(text))])
    return [
        *whole,
        *(passage(sentence, 2, reworded=True) for sentence in (sentences[0], sentences[-1])),
        *(passage(sentence, 2 + len(inner)) for sentence in inner),
    ]


def is_small_talk(prompt: str) -> bool:
    """Whether a prompt is no more than "ok, go on"."""
    return len(prompt) <= _LINE_CHARACTERS and not passage(prompt).words


def gist(text: str) -> str:
    """As much of a prompt as an embedding model reads."""
    text = text.strip()
    if len(text) > 2 * _LINE_CHARACTERS:
        text = f"{text[:_LINE_CHARACTERS]} {text[-_LINE_CHARACTERS:]}"
    return text.encode(errors="replace").decode()


def error_passages(text: str) -> list[Passage]:
    """An error's passages: the lines that report a failure, and the last three. The rest is noise."""
    lines = _distinct([*_failures(text), *_sentences_at_the_ends(text.strip())[-3:]])
    return [passage(_SAID_BY_ANY_PROGRAM.sub("", line), len(lines)) for line in lines]


def _sentences_at_the_ends(text: str) -> list[str]:
    if len(text) > 2 * _END_CHARACTERS:
        text = f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"
    return _SENTENCE.findall(_STACK_FRAME.sub("", _COLOUR.sub("", text)))


def _failures(text: str) -> Iterator[str]:
    """A few different lines that report a failure, wherever they stand."""
    if len(text) > _SCANNED_CHARACTERS:
        text = f"{text[: _SCANNED_CHARACTERS // 2]}\n{text[-_SCANNED_CHARACTERS // 2 :]}"
    data = text.encode(errors="replace")
    lowered = data.lower()
    lines: dict[bytes, tuple[int, bytes]] = {}
    for sign in _FAILURE_SIGNS if not text.isascii() else filter(bytes.isascii, _FAILURE_SIGNS):
        at = lowered.find(sign)
        for place in _first_and_last(lowered, sign, at) if at >= 0 else ():
            start = max(data.rfind(b"\n", max(0, place - 120), place) + 1, place - 120)
            line = data[start : place + _LINE_CHARACTERS].partition(b"\n")[0]
            lines.setdefault(line.translate(_NO_DIGITS), (start, line))
    ordered = [line for _, line in sorted(lines.values())]
    if len(ordered) > _FAILURES:
        del ordered[_FAILURES // 2 : -_FAILURES // 2]
    return (_COLOUR.sub("", line.decode(errors="ignore")).strip() for line in ordered)


def _first_and_last(data: bytes, sign: bytes, first: int) -> Iterator[int]:
    """The offsets of the first and last few `sign`s: a cause tends to come first, its summary last."""
    at, end = first, len(data)
    for _ in range(_FAILURES):
        if at < 0:
            return
        yield at
        at = data.find(sign, at + 1)
    for _ in range(_FAILURES):
        end = data.rfind(sign, first, end)
        yield end


def _distinct(lines: list[str]) -> list[str]:
    """Without the lines that differ from another only in their digits, as a log's do."""
    return list(
        {line.encode(errors="replace").translate(_NO_DIGITS): line for line in lines}.values()
    )
