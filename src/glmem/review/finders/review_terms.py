"""From text to terms: its words without filler, particles or inflection."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from glmem.review.finders import lexicon

NOT = "¬"
"""The term that every negation becomes."""

_LETTER = r"[^\W\u3040-\u9fff가-힣]"
WORD = re.compile(
    rf"(?:(?<![\w-])--?(?=[a-zA-Z])|[.~/@$]{{0,3}}){_LETTER}++(?:(?:[./:@'’-]{{1,3}}|,(?=\d{{3}})){_LETTER}++)*+[+#]{{0,2}}"
    r"|[가-힣]++|[\u4e00-\u9fff々ヶ]++|[ァ-ヴー]++|[ぁ-ゖ]++|[<>!=]=|(?<!\S)[<>](?!\S)"
)
_NO_CONTENT = re.compile(
    r"^[ \t]*(?:[-*+]|\d{1,3}[.)])[ \t]|\b(?:the )?user(?:'s)? (?=prefer|like|want|always|never|d[oi])"
    r"|\b(?:don['’]t|do not|never) forget\b|\bno (?:more|later) than\b|\bnot only\b"
    r"|사용자는 |잊지 (?:말|마)\w*|(?:으)?면 (?=안 ?[되된됩돼])"
    r"|ユーザーは|忘れ(?:ない|ず)|な(?:ければ|くては)(?:なら|いけ|なり)(?:ない|ません)"
    r"|주세요|주십시오|(?<![\d])(?<!\d )(?:시간|時間)|[必ま]ず|(?<=に)設定(?=[すしさ])"
    r"|(?<=로) 설정\w*|問題(?:ない|なし|ありません)|(?<=構)(?:わない|いません)|(?<=[少危])な[いく]",
    re.IGNORECASE | re.MULTILINE,
)
_NO_CONTENT_CUE = re.compile(r"ser(?:'s)? |orget|than|only|[\n자잊면설주간間ユ忘なず設問構]")
_AMOUNT = re.compile(r"[v$]?(\d[\d.]*)-?([a-z]{0,12})")
_KOREAN_VERB = re.compile(r"(..+?)(?:[하해했한합할함되돼됐된됩될됨]|시[키킨켜]).*")
_KOREAN_ENDING = re.compile(
    r"(?:입니다|습니다|이에요|예요|세요|에서|에게|으로|까지|부터|마다|보다|이다|이며|이고|이야|는다|어야|아야|[은는이가을를에의로와과도만임지들씩])$"
)
_KOREAN_NOT = re.compile(
    r"[안못]$|않|없|아[니닌님닙]|말[것아라고자]|말$|마[라세십]|마$|안[되된됩돼함한]"
)
_JAPANESE_NOT = re.compile(
    r"ない|ません|なかっ|なく|なし|^[らわかさたせ]?ずに?$|だめ|[るうすむくぐ]な$"
)
_FINAL_N, _FINAL_B, _FINALS = 4, 17, 28


def tidy(text: str) -> str:
    """`text` in plain letter forms, without phrases that would mislead, such as `don't forget`."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
    return (
        _NO_CONTENT.sub(" ", text) if text[:1].isdigit() or _NO_CONTENT_CUE.search(text) else text
    )


def terms_of(text: str) -> tuple[str, ...]:
    return tuple(chain.from_iterable(map(_terms_between_spaces, tidy(text).split())))


@lru_cache(maxsize=1 << 15)
def _terms_between_spaces(piece: str) -> tuple[str, ...]:
    return tuple(chain.from_iterable(map(word_terms, WORD.findall(piece))))


@lru_cache(maxsize=1 << 15)
def word_terms(word: str) -> tuple[str, ...]:
    """The terms of one match of `WORD`: mostly one or none."""
    word = "usa" if word == "US" else word.lower().replace("’", "'")
    if "ぁ" <= word[0] <= "ゖ":
        return (NOT,) if _JAPANESE_NOT.search(word) else ()
    if word.endswith("n't") or word == "dont" or _KOREAN_NOT.match(word):
        return (NOT,)
    if word[0] in "0123456789v$" and (amount := _AMOUNT.fullmatch(word.replace(",", ""))):
        return (amount[1], *word_terms(amount[2])) if amount[2] else (amount[1],)
    stem = _stem(word.partition("'")[0].removeprefix("./"))
    if stem in _MEANINGS:
        return _MEANINGS[stem]
    pieces = word.split("-")
    if len(pieces) > 1 and all(map(str.isalpha, pieces)) and stem not in FAMILY:
        return tuple(term for piece in pieces for term in word_terms(piece) if term != NOT)
    if len(word) > 3 and word.endswith(("禁止", "不可", "不要", "금지", "불가")):
        return (*word_terms(word[:-2]), NOT)
    if stem[0] >= "ァ" and stem not in FAMILY and stem not in QUALIFIERS and (at := _seam(stem)):
        return (*word_terms(stem[:at]), *word_terms(stem[at:]))
    return (stem,)


def _seam(compound: str) -> int:
    """Where a Korean or Japanese compound parts, since others write it as two words; or 0."""
    if len(compound) > 1 and compound[0] in "秒分日回件個" and len(compound) % 2:
        return 1
    if len(compound) == 4 and "\u4e00" <= compound[0] <= "\u9fff":
        return 2
    for at in range(2, len(compound) - 1) if len(compound) < 16 else ():
        if any(
            _MEANINGS.get(half) or half in QUALIFIERS for half in (compound[:at], compound[at:])
        ):
            return at
    return 0


def _stem(word: str) -> str:
    if "가" <= word[0] <= "힣":
        return _korean_stem(word)
    if word.isascii():
        return _english_stem(word) if word.isalpha() else word
    if len(word) > 2:
        return word.removesuffix("ー").removesuffix("時").removesuffix("化")
    return word


def _english_stem(word: str) -> str:
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us", "is", "https")):
        word = word[:-1]
    for suffix in ("ing", "ed"):
        if word.endswith(suffix) and len(word) - len(suffix) >= 3:
            word = word.removesuffix(suffix)
            if len(word) > 3 and word[-1] == word[-2] and word[-1] not in "lsf":
                word = word[:-1]
            break
    if len(word) > 3 and word not in _WHOLE:
        word = word.removesuffix("e")
        word = word[:-1] + "i" if word.endswith("y") else word
    return word


# Without their last letter these would be other words.
_WHOLE = ("note", "none", "site", "here", "made")


def _korean_stem(word: str) -> str:
    if verb := _KOREAN_VERB.fullmatch(word):
        word = verb[1]
    # Until nothing is left to take, so that 경로 and 경로는 end up alike.
    while (bare := _KOREAN_ENDING.sub("", word)) != word:
        word = bare
    for ending, final in (("니다", _FINAL_B), ("다", _FINAL_N)):
        if word.endswith(ending) and (root := word.removesuffix(ending)):
            fused = (ord(root[-1]) - ord("가")) % _FINALS == final
            return _korean_stem(root[:-1] + chr(ord(root[-1]) - final)) if fused else root
    return "" if word == "다" else word


class Family(NamedTuple):
    """Values that exclude each other, such as package managers."""

    name: str
    topics: frozenset[str]
    """Terms that only say what such a value is for."""


def _meanings() -> dict[str, tuple[str, ...]]:
    meanings: dict[str, tuple[str, ...]] = dict.fromkeys(map(_stem, lexicon.FILLER.split()), ())
    meanings |= dict.fromkeys(map(_stem, lexicon.NEGATIONS.split()), (NOT,))
    for line in lexicon.SYNONYMS.strip().splitlines():
        stems = [_stem(word) for word in line.split()]
        meanings |= dict.fromkeys(stems, (stems[0],))
    return meanings | {"": ()}


_MEANINGS = _meanings()


def _known(words: str) -> frozenset[str]:
    stems = map(_stem, words.split())
    return frozenset(term for stem in stems for term in _MEANINGS.get(stem, (stem,)))


def _families() -> dict[str, Family]:
    families: dict[str, Family] = {}
    for line in lexicon.FAMILIES.strip().splitlines():
        members, _, topics = line.partition("|")
        family = Family(f"<{line.split()[0]}>", _known(topics))
        families |= dict.fromkeys(_known(members), family)
    return families


FAMILY = _families()
QUALIFIERS = _known(lexicon.QUALIFIERS)
