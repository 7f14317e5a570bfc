"""A text as far as it can be understood without a model: its terms, and the part that each plays."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from glmem.review.finders.review_terms import NOT, WORD, tidy, word_terms

LONGEST = 4000
"""Longer texts are compared only letter for letter."""

_CODE_BLOCK = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_CLAUSE_END = re.compile(r"[,;:.!?](?:\s|$)|[\n、。()—–]| - |\bbut\b|\band (?=never|do|always)")
_REJECTS_NEXT = re.compile(r"instead|rather|without|over")
_PREFERS = re.compile(r"[Pp]refer|[Ff]avou?r")
_REJECTS_PREVIOUS = re.compile(r"대신|말고|아니라|아닌|ではなく|じゃなく|でなく|の?代")
_BEFORE_VALUE = frozenset(
    "is are be use uses using prefer prefers to in on at with via from under by as called named now"
    " runs through".split()
)
_BEFORE_TOOL = frozenset("use uses using prefer prefers".split())
_TOPIC = re.compile(r"(?:[은는]|^[이가]|^[にで]?は|^が)$")
_AFTER_SUBJECT = re.compile(r"[은는이가의]$|에서?는$|^[にで]?は|^[がの]")
_ARTICLES = frozenset(("a", "an", "the", "our"))
_COUNTED = frozenset(
    "issue pr ticket step phase bug adr rfc sprint case rule item migration option shard worker error"
    " http code status table task week day 이슈 단계 ステップ 手順".split()
)


class Statement(NamedTuple):
    terms: tuple[str, ...]
    """In order, each once, without negations."""
    denied: frozenset[str]
    """The terms that a negation applies to."""
    names: frozenset[str]
    """Those written as names: code, paths, numbers, capitals, or Latin amid Korean or Japanese."""
    values: frozenset[str]
    """Those that stand where a value would, as after `is`."""
    subjects: frozenset[str]
    """Those that say what the statement is about, so that they cannot be its value."""


def prose(text: str) -> str:
    """The start of a text without its code blocks, which show things rather than state them."""
    return _CODE_BLOCK.sub("", text[:LONGEST])


def code_in(text: str) -> list[str]:
    """The words of a text's code blocks."""
    return " ".join(_CODE_BLOCK.findall(text)).split()


@lru_cache(maxsize=2048)
def statement(text: str) -> Statement:
    text = tidy(text)
    terms: list[str] = []
    denied: set[str] = set()
    for clause in _CLAUSE_END.split(text):
        found, negated = _clause(WORD.findall(clause), prefers=bool(_PREFERS.search(clause)))
        terms += found
        denied |= negated
    return Statement(tuple(dict.fromkeys(terms)), frozenset(denied), *_roles(text))


def _clause(words: list[str], *, prefers: bool) -> tuple[list[str], set[str]]:
    """A clause's terms, and those of them that it denies."""
    terms: list[str] = []
    denied: set[str] = set()
    negations: list[int] = []
    rejected_from = None
    verb_last = False
    for word in words:
        if _REJECTS_PREVIOUS.match(word):
            denied.update(terms[-1:])
        elif _REJECTS_NEXT.fullmatch(word) and (prefers or word != "over"):
            rejected_from = len(terms)
        else:
            for term in word_terms(word):
                if term == NOT:
                    negations.append(len(terms))
                    verb_last = not word.isascii()
                else:
                    terms.append(term)
    if rejected_from is not None:
        denied.update(terms[rejected_from:])
    if len(negations) % 2:
        # English denies what follows. `It is disabled`, Korean and Japanese deny what came before.
        denied.update(terms if verb_last else terms[negations[0] :] or terms)
    return terms, denied


def _roles(text: str) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    names: set[str] = set()
    values: set[str] = set()
    subjects: set[str] = set()
    words = list(WORD.finditer(text))
    particles = any(match[0][0] >= "ぁ" for match in words)
    previous, has_topic, is_first = "", False, True
    in_code = is_value = False
    for index, match in enumerate(words):
        word, terms = match[0], word_terms(match[0])
        lead = text[max(0, match.start() - 3) : match.start()]
        following = words[index + 1][0] if index + 1 < len(words) else ""
        continues_code = in_code and "`" not in text[words[index - 1].end() : match.start()]
        in_code = continues_code or lead.endswith("`")
        if (
            in_code
            or lead.endswith(('"', "'", "「"))
            or not word.replace("-", "").isalpha()
            or (word != word.lower() and (index or word[1:] != word[1:].lower()))
            or (particles and word.isascii())
            or (previous in _BEFORE_TOOL and following in ("for", "as"))
        ):
            names.update(terms)
        is_value = (
            (is_value and (continues_code or word[0].isupper()))
            or previous in _BEFORE_VALUE
            or has_topic
            or ":" in lead
            or "=" in lead
        )
        if is_value:
            values.update(terms)
        if word[0].isdigit() and (previous in _COUNTED or lead.endswith("#") or following == "of"):
            is_subject = True
        elif particles:
            is_particle = following and not word_terms(following)
            ending = word if word[0] >= "가" else following if is_particle else ""
            is_subject = not has_topic and bool(_AFTER_SUBJECT.search(ending))
        else:
            is_subject = previous == "for" and not word[0].isdigit()
            is_subject |= is_first and previous not in _BEFORE_VALUE
        if is_subject:
            subjects.update(terms)
        has_topic |= particles and bool(_TOPIC.search(word))
        is_first &= not terms
        if word.lower() not in _ARTICLES:
            previous = word.lower()
    return frozenset(names), frozenset(values), frozenset(subjects)


def rejects(text: str) -> bool:
    """Whether `text` may deny something without a negation, as with `instead of`."""
    return bool(_REJECTS_NEXT.search(text) or _REJECTS_PREVIOUS.search(text))


def may_be_named(term: str, text: str) -> bool:
    """False only if `term` is plainly not among the `names` that are `values`. Far cheaper."""
    if not text.isascii() or "`" in text:
        return True
    before, found, _ = text.partition(f" {term}")
    if not found or text.lower().count(term) > 1:
        return True
    previous = next((w for w in reversed(before.lower().split()) if w not in _ARTICLES), "")
    if previous and not previous.isalpha():
        return True
    return previous in (_BEFORE_TOOL if term.isalpha() else _BEFORE_VALUE)


def opposed(a: Statement, b: Statement) -> bool:
    """Whether one denies something that the other holds, with no denial in common."""
    flipped = a.denied.intersection(b.terms) or b.denied.intersection(a.terms)
    return bool(flipped) and not a.denied & b.denied


def unshared(a: Statement, b: Statement) -> tuple[list[str], list[str]]:
    """The terms that only one has, apart from typing errors and different spacing."""
    only_a = [term for term in a.terms if term not in b.terms]
    only_b = [term for term in b.terms if term not in a.terms]
    for mine, others, theirs in ((only_a, only_b, b.terms), (only_b, only_a, a.terms)):
        for term in list(mine):
            if spelling := _respelt(term, others, theirs):
                mine.remove(term)
                others[:] = [other for other in others if other not in spelling]
    return only_a, only_b


def _respelt(term: str, unmatched: list[str], terms: tuple[str, ...]) -> tuple[str, ...]:
    if not term.isalpha():
        return ()
    for other in unmatched:
        if _is_slip(term, other):
            return (other,)
        if term.startswith(other):
            at = terms.index(other)
            for run in (terms[at : at + 2], terms[at : at + 3]):
                if "".join(run) == term:
                    return run
    return ()


def _is_slip(term: str, other: str) -> bool:
    """A letter left out, or two swapped. One replaced more often makes another word."""
    if len(other) < 5 or term[0] != other[0] or not 0 <= len(term) - len(other) <= 1:
        return False
    at = next(
        (i for i, pair in enumerate(zip(term, other, strict=False)) if len(set(pair)) > 1), -1
    )
    if at < 0:
        return False
    swapped = term[:at] + term[at : at + 2][::-1] + term[at + 2 :]
    return other in (term[:at] + term[at + 1 :], swapped)
