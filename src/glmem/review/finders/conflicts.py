"""Two long-term statements on one subject, with another value or a negation."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from glmem.review.finders.claims import Claim, claims_in
from glmem.review.finders.neighbours import Neighbours
from glmem.review.finders.review_terms import FAMILY, QUALIFIERS, terms_of
from glmem.review.finders.statements import Statement, may_be_named, opposed, statement, unshared
from glmem.review.finding import Finding, Kind, about_entries
from glmem.store.format.names import MEMORY
from glmem.store.model import Entry, Scope

_ONE_OF_MANY = re.compile(
    r"^(?:add|fix|check|update|read|review|remove|look)\b"
    r"|\b(?:also|too|supports?|supported|includes?|accepts?|contains?|depends|works|ignores?|see"
    r"|available|tested|example|can|may)\b|[도も] |にも|でも|지원|対応|サポート|참고|参照",
    re.IGNORECASE,
)
_USES = re.compile(r"\b(?:us(?:e|es|ing)|prefers?|with)\b|사용|[쓴씁써]|使", re.IGNORECASE)
_MEASURES = frozenset(FAMILY[term].name for term in terms_of("second mb monday"))
_UNITS = frozenset(term for term, family in FAMILY.items() if family.name in _MEASURES)
_FAMILIES = frozenset(family.name for family in FAMILY.values())
_NUMBER, _NAME = "<number>", "<name>"
_MOST_PER_ENTRY = 3

_NEGATION = "One says yes and the other no"
_VALUE = "They give different values for the same thing"


def find_conflicts(entries: Iterable[Entry]) -> Iterator[Finding]:
    claims = claims_in(entry for entry in entries if entry.file == MEMORY)
    neighbours = Neighbours([claim.terms for claim in claims])
    seen: set[frozenset[str]] = set()
    for index, claim in enumerate(claims):
        found = 0
        keys = neighbours.keys(index, may_differ=2 + len(set(claim.terms)) // 5)
        for other in reversed(neighbours.earlier(keys)):
            if not _may_clash(claim, claims[other]):
                continue
            a, b = claims[other].entry, claim.entry
            pair = frozenset((a.id, b.id))
            if len(pair) == 2 and pair not in seen and (how := _clash(claims[other], claim)):
                seen.add(pair)
                yield about_entries(Kind.CONFLICT, _reason(how, a, b), a, b)
                if (found := found + 1) == _MOST_PER_ENTRY:
                    break
        neighbours.file(index, keys)


def _reason(how: str, a: Entry, b: Entry) -> str:
    across = {a.scope, b.scope} == set(Scope)
    return f"{how}; in this project the local one takes precedence." if across else f"{how}."


def _may_clash(one: Claim, other: Claim) -> bool:
    """Whether the two are worth parsing: alike, and with a denial or each a value of its own."""
    a, b = set(one.terms), set(other.terms)
    return _close(a, b) and (
        one.may_deny
        or other.may_deny
        or not _FAMILIES.isdisjoint(a ^ b)
        or (_may_be_value(a - b, one.text) and _may_be_value(b - a, other.text))
    )


def _may_be_value(terms: set[str], text: str) -> bool:
    return any(term[0].isdigit() or term in FAMILY or may_be_named(term, text) for term in terms)


def _close(a: set[str], b: set[str]) -> bool:
    """A quick test on terms alone: much in common, and a difference of just one shape."""
    shared = a & b
    if len(a ^ b) > 4 + len(shared) // 2:
        return False
    if 2 * len(shared) < min(len(a), len(b)) and shared.isdisjoint(_FAMILIES):
        return False
    return len(_shapes(a - b) & _shapes(b - a)) < 2


def _shapes(terms: set[str]) -> set[tuple[bool, bool]]:
    """Which of words, numbers and paths are among `terms`."""
    return {(term.isalpha(), term[0].isdigit()) for term in terms - _UNITS}


def _clash(one: Claim, other: Claim) -> str:
    if one.heading and other.heading and one.heading != other.heading:
        return ""
    a, b = statement(one.text), statement(other.text)
    only_a, only_b = unshared(a, b)
    if opposed(a, b):
        if _denies(a, b, only_a, only_b, other.text) or _denies(b, a, only_b, only_a, one.text):
            return _NEGATION
    elif _values_differ(a, b, only_a, only_b) and not (
        _ONE_OF_MANY.search(one.text) or _ONE_OF_MANY.search(other.text)
    ):
        return _VALUE
    return ""


def _denies(
    no: Statement, yes: Statement, only_no: list[str], only_yes: list[str], text: str
) -> bool:
    """Whether `yes`, whose wording is `text`, holds just what `no` denies."""
    shared = len(no.terms) - len(only_no)
    denied = no.denied.difference(only_no)
    if not denied or denied & yes.denied:
        return False
    families = {FAMILY[term] for term in denied if term in FAMILY}
    topics = {topic for family in families for topic in family.topics}
    # `Use pnpm, never npm or yarn` is about npm all the same.
    only_no = [t for t in only_no if FAMILY.get(t) not in families and t not in topics]
    only_yes = [t for t in only_yes if t not in topics]
    if no.denied.intersection(only_no) or QUALIFIERS.intersection(only_no + only_yes):
        return False
    if shared == 1:
        return not only_yes and len(only_no) <= 1 and bool(_USES.search(text))
    if only_no and only_yes:
        return False
    return len(only_yes) <= shared // 2 and len(only_no) <= shared


def _values_differ(a: Statement, b: Statement, only_a: list[str], only_b: list[str]) -> bool:
    mine, theirs = _by_sort(a, only_a), _by_sort(b, only_b)
    if _fill_one_slot(a, b, only_a, only_b) or _fill_one_slot(b, a, only_b, only_a):
        return True
    sorts = mine.keys() & theirs.keys()
    if not sorts or len(sorts - _MEASURES - {_NUMBER}) > (0 if _NUMBER in sorts else 1):
        return False
    if any(
        len(side[sort]) > (2 if sort == _NAME else 1) for side in (mine, theirs) for sort in sorts
    ):
        return False
    values = {value for side in (mine, theirs) for sort in sorts for value in side[sort]}
    topics = {topic for value in values if value in FAMILY for topic in FAMILY[value].topics}
    shared = [term for term in a.terms if term not in only_a]
    about = [term for term in shared if term not in _UNITS]
    if values & (a.subjects | b.subjects) and not (about and topics.issuperset(about)):
        return False
    if a.denied.intersection(shared) != b.denied.intersection(shared):
        return False
    rest_a, rest_b = (
        [
            term
            for term in only
            if term not in values
            and term not in topics
            and term not in side.denied
            and not (topics and term.isdigit())
        ]
        for side, only in ((a, only_a), (b, only_b))
    )
    if (rest_a and rest_b) or QUALIFIERS.intersection(rest_a + rest_b):
        return False
    wordier, rest = (a, rest_a) if rest_a else (b, rest_b)
    # Words before the value narrow the subject; those after it mostly add detail.
    after = wordier.terms[min(wordier.terms.index(v) for v in values if v in wordier.terms) :]
    is_detail = _NAME not in sorts and len(about) >= 2
    is_detail &= all(t in after and t not in wordier.subjects for t in rest)
    return bool(about or topics) and len(rest) <= max(len(about) // 3, 2 * is_detail)


def _fill_one_slot(a: Statement, b: Statement, only_a: list[str], only_b: list[str]) -> bool:
    """Whether an unknown word stands where a known value does, as in `the Lagos region`."""
    if len(only_a) != 1 or len(only_b) != 1 or a.denied or b.denied:
        return False
    known, unknown = only_a[0], only_b[0]
    if known not in FAMILY or unknown in FAMILY or unknown in QUALIFIERS:
        return False
    labels = a.terms[a.terms.index(known) + 1 :][:1]
    return (
        known in a.values
        and unknown in b.values
        and bool(FAMILY[known].topics.intersection(labels))
        and labels == b.terms[b.terms.index(unknown) + 1 :][:1]
    )


def _by_sort(said: Statement, terms: list[str]) -> dict[str, list[str]]:
    """Those of `terms` that are values, by what they could be exchanged for."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for term in terms:
        if term[0].isdigit():
            found[_NUMBER].append(term)
        elif term in said.denied or term in QUALIFIERS:
            continue
        elif term in FAMILY:
            found[FAMILY[term].name].append(term)
        elif term in said.names and term in said.values:
            found[_NAME].append(term)
    return found
