"""What glmem knows about Korean: where a word's ending begins, and the plain form of a verb."""

from __future__ import annotations

import unicodedata

from glmem.text.patterns import regex

_ENDING = regex(
    "(?<=.)(?:(?:에서|에게|으로|부터|까지|[에로와과])[는도의만]?|들?[은는이가을를의도만]"
    "|보다|처럼|마다|이[나랑다]|이?라[고는]|랑"
    "|[하되](?:[다는고면지기게여]|나요)|[했됐](?:[다고지어나]|어요|나요|습니다)|[한된]다|[합됩입]니다|[한할해된])$"
)
_LONGEST_ENDING = 4

# Verbs are read decomposed, since an ending can begin inside a syllable: 느린 is 느리 + ㄴ.
_SS, _N, _L, _B = "\u11bb", "\u11ab", "\u11af", "\u11b8"
_SYLLABLE = "[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]??"
_VERB = regex(
    unicodedata.normalize(
        "NFD",
        f"((?:{_SYLLABLE}){{1,2}}?)(?:"
        f"(?P<contracts>(?:아|어)?(?:{_SS}(?:다|고|지|던|나|어|음|는데|어요|나요|습니다|지만)|서|요|야))"
        f"|(?:{_N}|는)(?:다|데|지|가)?|(?:{_B}|습)니다|(?:으)?(?:면|니까|려면)"
        f"|다|고|게|지|기|은|을|{_L}|나요|지만)",
    )
)
_CONTRACTED = str.maketrans("\u1167\u116f\u116a\u1165", "\u1175\u116e\u1169\u1173")
"""From ㅕ, ㅝ, ㅘ and ㅓ back to the ㅣ, ㅜ, ㅗ and ㅡ of the root, as in 고쳤다, 바꿨다, 봤다 and 썼다."""
_LIKELY_NOUN = regex(".[고게지기서요야면은을]")
"""Such as 금고 and 금지, which are not two forms of one verb."""
_LONGEST_VERB = 6
_AUXILIARY = frozenset("하다 해다 되다 돼다 이다 있다 없다 않다 마다".split())
_POLITE = {"한다": "하다", "합니다": "하다", "입니다": "이다", "이다": "이다"}
_AFTER_A_VOWEL = {"은": "는", "을": "를", "으로": "로", "다": "이다"}
_MUST = regex("(?:할 것|하세요|해 주세요|해야 한다|해야 합니다)(?=[.!]|$)")
_NEGATIVE = regex("지 (?:않는다|않다|않습니다|않음|말 것|마세요)(?![가-힣])")


def ending_at(word: str) -> int:
    """Where the particle or the form of 하다 begins; the word's length if it has none."""
    ending = _ENDING.search(word, max(0, len(word) - _LONGEST_ENDING))
    return ending.start() if ending else len(word)


def is_particle(word: str) -> bool:
    """Whether the word is only a particle, such as the 에서 of `Redis에서`."""
    return ending_at(f" {word}") == 1


def plain_form(word: str) -> str | None:
    """A guess at a verb's plain form: 고치다 for 고쳤다, 고친 and 고치면, which share no pair of syllables."""
    if not 1 < len(word) <= _LONGEST_VERB or _LIKELY_NOUN.fullmatch(word):
        return None
    if not (verb := _VERB.fullmatch(unicodedata.normalize("NFD", word))):
        return None
    root = verb[1][:-1] + verb[1][-1].translate(_CONTRACTED) if verb["contracts"] else verb[1]
    plain = unicodedata.normalize("NFC", root) + "다"
    return None if plain in _AUXILIARY else plain


def impolite(word: str) -> str:
    """One form for the levels of speech: 남기다 for 남긴다 and 남깁니다. A particle or a tense stays."""
    if word in _AFTER_A_VOWEL:
        return _AFTER_A_VOWEL[word]
    if not word.endswith("다") or _SS in unicodedata.normalize("NFD", word[-4:]):
        return word
    for ending, plain in _POLITE.items():
        if word.endswith(ending):
            return word.removesuffix(ending) + plain
    return plain_form(word) or word


def with_plain_verbs(text: str, no: str) -> str:
    """`쓰지 않는다` becomes `쓰다` and the word `no`, and `할 것` becomes `하다`."""
    return _MUST.sub("하다", _NEGATIVE.sub(f"다 {no}", text))
