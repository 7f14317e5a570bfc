"""One statement in one place, saved twice, with one value changed or with a `not`.

Each statement gives a few frames: its words with one value, or one `not`, taken out. Statements
that share a frame and fill it differently are in conflict, so the work grows linearly.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from glmem.review.finding import (
    Finding,
    Kind,
    about_entries,
    place_of,
    writing_of,
)
from glmem.store.format.document import Document, stands_alone
from glmem.store.model import Entry, Scope, are_apart
from glmem.text.wording import IS, NOT, folded, gist, root, words_of

_LONGEST = 600
_MOST_VALUES = 3
"""More values than this in one frame are a series, such as one line for each release."""
_NEGATION = "One says yes and the other no"
_VALUE = "They give different values for the same thing"

_HAS_DIGIT = re.compile(r"\d").search
_IS_QUANTITY = re.compile(r"\d+(?:s|[KMGT]B|%)").fullmatch
_IS_NUMBER = re.compile(r"v?\d+(?:\.\d+)*").fullmatch
_IS_WEEKDAY = re.compile(r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?$|.요일").match
_IS_NAME = re.compile(r"[A-Z]|\w[./_]\w|^/").search
_COUNTS_THINGS = frozenset("issue ticket pr bug step phase part task item fix case http".split())
_PAST = re.compile(r"^(?:\[.\] )?\w{2,}[a-df-z]ed\b|\b(?:was|were)\b|[했됐았었였렸]|した$|ました$")
_CHOOSES = frozenset(["use", "uses", "prefer", "prefers"])
_HAS_TOPIC = re.compile("[은는](?: |$)|は").search
_TOPIC = re.compile("[은는에に]$|は").search
_IS_OBJECT = re.compile("[을를]$|を|이상|以上").match
"""Korean and Japanese put the object first: `Node 18을 지원한다`."""
_MEANS = re.compile("[를로をで]|이다").match


def find_conflicts(entries: Iterable[Entry]) -> Iterator[Finding]:
    filled: defaultdict[tuple[str, int], list[tuple[str, Entry]]] = defaultdict(list)
    for entry in entries:
        if stands_alone(entry) and len(entry.text) <= _LONGEST:
            place = place_of(entry)
            for how, frame, value in frames(words_of(entry.text)):
                filled[how, hash((place, frame))].append((value, entry))
    for (how, _), fillings in filled.items():
        if len(fillings) > 1 and (clashing := _clashing(fillings)):
            across = {entry.scope for entry in clashing} == set(Scope)
            local = "; in this project the local one takes precedence" if across else ""
            yield about_entries(Kind.CONFLICT, f"{how}{local}.", *clashing)


def _clashing(fillings: list[tuple[str, Entry]]) -> list[Entry]:
    """The last entry with each value, unless one text gives two of them side by side."""
    last = dict(fillings)
    writings = {(writing_of(entry), value) for value, entry in fillings}
    side_by_side = len({writing for writing, _ in writings}) < len(writings)
    if not 1 < len(last) <= _MOST_VALUES or side_by_side:
        return []
    found = list(last.values())
    return [
        e for e in found if any(o is not e and not are_apart(e.folder, o.folder) for o in found)
    ]


def frames(words: list[str]) -> Iterator[tuple[str, tuple[str, ...], str]]:
    """How two statements with this frame would differ, the frame, and what fills it here."""
    plain = [folded(word) for word in words]
    if "because" in plain:  # A correction often comes with a reason that the first did not have.
        del plain[plain.index("because") :], words[len(plain) :]
    roots = tuple(map(root, plain))
    if len(roots) > 1 or not "".join(roots).isascii():  # A Japanese sentence has no spaces.
        yield _NEGATION, roots, ""
    if NOT in plain:
        at = plain.index(NOT)
        yield _NEGATION, roots[:at] + roots[at + 1 :], NOT
    if _PAST.search(" ".join(plain)):
        return  # Two reports of what happened can both be true.
    for at, word in enumerate(plain):
        if word == NOT:
            break  # So can `never on port 80` and `never on port 81`.
        if at and _is_value(words, plain, at):
            yield _VALUE, (*roots[:at], "", *roots[at + 1 :]), word.lower()


def _is_value(words: list[str], plain: list[str], at: int) -> bool:
    """Whether the word says what the subject is set to, rather than which subject is meant."""
    word, before = words[at], plain[at - 1]
    is_last = at == len(words) - 1
    if _IS_QUANTITY(word) or _IS_WEEKDAY(word):
        return True
    if not before.isascii():
        after = " ".join(plain[at + 1 : at + 3])
        if not word.isascii() or _HAS_TOPIC(after) or not any(map(_TOPIC, plain[:at])):
            return False
        return bool(_HAS_DIGIT(word) or (_TOPIC(before) and (is_last or _MEANS(after))))
    if before in _CHOOSES:
        return not is_last and (plain[at + 1] in ("for", "in", "to", "as", NOT) or word.isdigit())
    if words[at - 1] == "=":
        return True
    if words[at - 1] == ":" and at < 3:
        # A label of one word, such as `TODO:`, says little about what follows, unless it is a number.
        return is_last and bool(_IS_NUMBER(word)) and plain[0] not in _COUNTS_THINGS
    if _HAS_DIGIT(word):
        if word.startswith("#") or before in _COUNTS_THINGS:
            return False
        in_subject = before != IS and IS in plain[at + 1 : at + 5]
        return not in_subject and (at > 1 or (not is_last and bool(_IS_OBJECT(plain[at + 1]))))
    if is_last and IS in plain[max(1, at - 3) : at]:
        return bool(_IS_NAME(word)) or (before == IS and plain[0] == "default")
    return False


# Which entry a new statement repeats.


def gists_in(document: Document) -> set[str]:
    """The gist of each statement under no heading. A text with one of them is a near repeat."""
    return {gist(entry.text) for entry in _statements(document)}


def repeated_by(entry: Entry, documents: Iterable[Document]) -> Entry | None:
    """An entry of which this one is a near repeat: the last, in the first file that has any."""
    others = (other for document in documents for other in reversed(_statements(document)))
    wanted = gist(entry.text)
    alike = (other for other in others if gist(other.text) == wanted)
    return next((other for other in alike if not are_apart(entry.folder, other.folder)), None)


def _statements(document: Document) -> list[Entry]:
    return [entry for entry in document.entries if stands_alone(entry) and not place_of(entry)]
