"""What search knows about English: the words that say little, and the stems of the rest.

The rules are few on purpose. They run on every distinct word of a store, where a full Snowball
stemmer in Python would take longer than all the rest of indexing.
"""

from __future__ import annotations

import re

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being between
    both but by can could d did didn do does doesn doing don during each for from had has have
    having he her here hers herself him himself his how i if in into is isn it its itself just ll m
    many me more most much my of on or other our ours re s she should so some such t than that the
    their theirs them then there these they this those to too us use used uses using
    ve very was wasn we were what when
    where which while who whom whose why will with would you your yours""".split()
)
_IRREGULAR = {
    form: base
    for base, *forms in map(
        str.split,
        """begin began begun, break broke broken, bring brought, build built, buy bought,
        catch caught, child children, choose chose chosen, come came, draw drew drawn,
        drive drove driven, eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown,
        forget forgot forgotten, freeze froze frozen, get got gotten, give gave given,
        go goes going went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held,
        index indices, keep kept, know knew known, lose lost, make made, mean meant, meet met,
        overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt,
        rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold, send sent,
        show shown, sleep slept, speak spoke spoken, spend spent, stick stuck, take took taken,
        teach taught, tell told, think thought, throw threw thrown, understand understood,
        use used using, win won, write wrote written""".split(","),
    )
    for form in forms
}
_PLURAL = re.compile(r"(?<=..[^su])s$")
_FORM_OF_Y = re.compile(r"(?<=..)ie[sd]$|(?<=f)ications?$")
_TENSE = re.compile(r"(.*[aeiouy].*?)(?:ing|(?<!e)(?<!emb)ed)")
_DOUBLED = re.compile(r"(?<=..)([^aeiouflsz])\1$")
_DERIVED = re.compile(
    r"(?<=....)(?:[ai]?bility|i?zation|ation|ator|ate?|(?<=[st])ion|ment|ness|ful|ly|"
    r"[ae]nce|ive?|ity|ize?|ous|able|al|(?<=.....)er)$"
)
# Without its `e`, each of `note`, `plane` and `site` would be another word.
_NEEDS_E = re.compile(r"[^aeiou]*[aeiou][^aeiouwxy]")
_LONGEST = 30


def stem(word: str) -> str:
    """The part that the forms of a lower-case word share: `caching` and `caches` give `cach`."""
    word = _IRREGULAR.get(word, word)
    if not (3 < len(word) <= _LONGEST and word.isascii() and word.isalpha()):
        return word
    word = _PLURAL.sub("", _FORM_OF_Y.sub("y", word))
    if tense := _TENSE.fullmatch(word):
        word = tense[1] + "e" if _NEEDS_E.fullmatch(tense[1]) else _DOUBLED.sub(r"\1", tense[1])
    word = _DERIVED.sub("", _DERIVED.sub("", word))
    if word[-1] == "e" and len(word) > 3 and not _NEEDS_E.fullmatch(word[:-1]):
        return word[:-1]
    if word[-1] == "y" and len(word) > 3 and word[-2] not in "aeiou":
        return word[:-1] + "i"
    return word
