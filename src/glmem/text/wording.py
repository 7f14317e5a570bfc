"""A statement's words in order, spelt one way, so that two statements can be compared exactly.

Search drops small words and reads `to Redis` as `from Redis`. Here every word stays that could
change the meaning. Only Markdown emphasis, punctuation, articles and politeness go, and each way
of saying no becomes the word `not`.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import chain

from glmem.text import korean
from glmem.text.english import stem
from glmem.text.patterns import regex
from glmem.text.terms import CJK, normal

NOT, IS = "not", "is"
LONGEST = 4000
"""A text of more characters is compared as it stands."""

_BULLET = regex(r"(?:[-*+]|\d{1,3}[.)]) ")
_SAME = {
    **dict.fromkeys("a an the and we always now please 항상 반드시 - – —".split(), ()),
    **{word: (str(n),) for n, word in enumerate("one two three four five six".split(), 1)},
    **dict.fromkeys(["not", "never", "don't", "doesn't"], (NOT,)),
    **dict.fromkeys(["is", "are"], (IS,)),
    **dict.fromkeys(["isn't", "aren't"], (IS, NOT)),
    **dict.fromkeys(["can't", "cannot"], ("can", NOT)),
    "mustn't": ("must", NOT),
    "shouldn't": ("should", NOT),
    "disabled": (NOT, "enabled"),
    "disable": (NOT, "enable"),
    "forbidden": (NOT, "allowed"),
    "false": (NOT, "true"),
    "없다": ("있다", NOT),
}
_PHRASES = {
    "not always": "not invariably",  # This `always` matters.
    "n't always": "n't invariably",
    **dict.fromkeys(["Do not", " do not", "Does not", " does not"], f" {NOT}"),
    **dict.fromkeys(["no longer", "instead of", "rather than"], NOT),
    " is off": " is not on",
}
_OPENING = regex(r"(?:note|remember|important): ", re.IGNORECASE)
_IN_A_NAME = regex(r" in (?=[A-Z][A-Za-z])")
"""`SQLite in WAL mode` is `SQLite (WAL mode)`. Elsewhere it may matter: `check in the file`."""
_SECONDS = {
    unit: seconds
    for seconds, units in {
        1: "s sec secs second seconds 초 秒",
        60: "min mins minute minutes 분 分",
        3600: "h hour hours 시간 時間",
        86400: "day days",
    }.items()
    for unit in units.split()
}
_QUANTITY = regex(
    rf"(\d(?<![\w.,:/-]\d)\d{{0,8}}) ?({'|'.join(sorted(_SECONDS, key=len, reverse=True))}|[KMGT]B)"
    r"(?![A-Za-z0-9])"
)

_SCRIPT_CHANGE = regex(rf"(?<=[{CJK}])(?=[!-~])|(?<=[!-~])(?=[{CJK}])|[。、「」]")
_INSIDE_CJK = regex(rf"(?<=[{CJK}]) (?=[{CJK}])")
_JAPANESE_VERB = regex(
    r"(?<=[\u30a1-\u30ff\u3400-\u9fffえけげせてべめれ])"
    r"(?:(?P<no>(?:[しわかさたまばがら]|では)?ない|[しいきちみびぎり]?ません)"
    r"|する|[しいきちみびぎり]?ます|[うくすつむぶぐる]|です|である|だ|してください)(?:こと)?(?=[。.!]|$)"
)
_EMPHASIS = regex("必ず|常に|(?<=[にで])は|(?:(?<=에)|(?<=에서))는(?= )")
_TOPIC_OR_OBJECT = regex("[はを]|[은는을를]$")


def verbatim(text: str) -> str:
    """A key for finding exact copies: the text without its spacing and a leading bullet."""
    if len(text) > LONGEST or "```" in text:
        return text
    text = " ".join(text.split())
    return text[bullet.end() :] if (bullet := _BULLET.match(text)) else text


def words_of(text: str) -> list[str]:
    """`Don't use the **beta**: it is 2 minutes slower.` is `not use beta : it is 120s slower`."""
    text = verbatim(text).replace("**", "").replace("`", "")
    text = text[opening.end() :] if (opening := _OPENING.match(text)) else text
    if not text.isascii():
        text = _EMPHASIS.sub("", _JAPANESE_VERB.sub(_verb, normal(text).replace("’", "'")))
        text = _SCRIPT_CHANGE.sub(" ", korean.with_plain_verbs(text, NOT))
    text = " " + _QUANTITY.sub(_quantity, _IN_A_NAME.sub(" ", text))
    for phrase, word in _PHRASES.items():
        if phrase in text:
            text = re.sub(rf"{phrase}\b", word, text)
    return list(chain.from_iterable(map(_words, text.split())))


def gist(text: str) -> str:
    """A key that two texts share if they differ in no word that could matter."""
    if len(text) > LONGEST or "```" in text:
        return text
    found = " ".join(map(folded, words_of(text)))
    return (found if found.isascii() else _INSIDE_CJK.sub("", found)) or text


@lru_cache(maxsize=50_000)
def folded(word: str) -> str:
    """A word in lower case, as for `Redis` or `NEVER`, unless case matters, as in `-R` or `userCard`."""
    return IS if word in (":", "=") else word.lower() if _is_prose(word) else word


@lru_cache(maxsize=50_000)
def root(word: str) -> str:
    """What a folded word keeps when its sentence is negated: `requires`, but `does not require`.

    In Korean and Japanese, the object of a denial tends to become its topic.
    """
    if word.isascii():
        return stem(word) if word[-1] in "se" and word.isalpha() else word
    return _TOPIC_OR_OBJECT.sub("", word)


def _is_prose(word: str) -> bool:
    return word.isalpha() and (word.istitle() or word.isupper())


def _quantity(match: re.Match[str]) -> str:
    number, unit = match.groups()
    return f"{int(number) * _SECONDS[unit]}s " if unit in _SECONDS else f"{number}{unit} "


def _verb(match: re.Match[str]) -> str:
    return f" {NOT}" if match["no"] else ""


@lru_cache(maxsize=50_000)
def _words(chunk: str) -> tuple[str, ...]:
    word = chunk.lstrip("(\"'“‘").rstrip(".,;!)\"'”’")
    if not word:
        return ("..",) if ".." in chunk else ()
    if len(word) > 1 and word.endswith(":"):
        return (*_words(word.rstrip(":")), ":")
    name, sign, value = word.partition("=")
    if sign and value and name.isidentifier():
        return (name, sign, *_words(value.replace("=", "\uff1d")))
    # A capital A is as likely the name of an option as an article.
    if word != "A" and word.lower() in _SAME:
        return _SAME[word.lower()]
    return (word,) if word.isascii() else (korean.impolite(word),)
