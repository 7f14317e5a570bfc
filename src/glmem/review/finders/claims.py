"""The sentences of long-term memory that another could contradict."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from glmem.review.finders.review_terms import FAMILY, NOT, terms_of
from glmem.review.finders.sameness import wording
from glmem.review.finders.statements import prose, rejects
from glmem.store.model import Entry

_SENTENCE_END = re.compile(r"[.!] (?=[^a-z])|[。\n]")
_WRAPPED = re.compile(r"\n(?:(?<=[a-z,]\n) *(?=[a-z`(])| {2,}(?=\w))")
_ASIDE = re.compile(r"; |,? (?:because|since|so that|otherwise) |, (?:so|which|\w+ed) | [—–-] ")
_POINTER = re.compile(r" \((?:see|per|set in|as of|since|decided|e\.g)\b[^()]*\)")
_CODE = re.compile(r"\w\(\)")
_LEANS_BACK = re.compile(
    r"(?:It|This|That|They|These|Its|There|Then)\b|[그이] |그[것건러]|[こそ][れの]"
)
# What happened stays true, and one more of something contradicts nothing.
_EVENT = re.compile(
    r"^\W*(?:(?:I|We) )?(?:Fixed|Added|Merged|Released|Shipped|Deployed|Ran|Wrote|Found|Closed|Tested"
    r"|Implemented|Refactored|Removed|Created|Reviewed|Tried|Took)\b|^\W*(?:On )?\d{4}-\d\d-\d\d"
    r"|(?:수정|추가|배포|해결|릴리스|완료)(?:했|함|됨)|(?:修正|追加|リリース|解決|対応)(?:した|しました|済)"
)


@dataclass(frozen=True, slots=True)
class Claim:
    text: str
    terms: tuple[str, ...]
    """With the family of each value, so that `npm` and `yarn` have a term in common."""
    entry: Entry
    """The last entry that makes it, word for word."""
    heading: str
    may_deny: bool


def claims_in(entries: Iterable[Entry]) -> list[Claim]:
    claims: dict[str, Claim] = {}
    for entry in entries:
        for text, heading, opens in _sentences(entry):
            key = f"{heading}\n{text}" if heading else text
            if known := claims.get(key):
                claims[key] = Claim(text, known.terms, entry, heading, known.may_deny)
                continue
            terms = terms_of(text)
            # A later sentence may lean on the first for its subject.
            if terms and (opens or sum(map(_is_plain, terms)) >= 3 or NOT in terms):
                families = [FAMILY[term].name for term in terms if term in FAMILY]
                may_deny = NOT in terms or rejects(text)
                claims[key] = Claim(text, (*terms, *families), entry, heading, may_deny)
    return list(claims.values())


def _sentences(entry: Entry) -> Iterator[tuple[str, str, bool]]:
    """Each sentence without its reasons, its heading, and whether it opens its line."""
    heading = entry.heading
    for line in _WRAPPED.sub(" ", prose(entry.text)).split("\n"):
        if line.startswith(("|", "<")):  # Tables and HTML have no sentences.
            continue
        if line.startswith("#") or line.endswith(":"):
            heading = line.strip("#: ")
            continue
        for place, sentence in enumerate(_SENTENCE_END.split(wording(line).removesuffix("."))):
            if not _EVENT.search(sentence) and not (place and _LEANS_BACK.match(sentence)):
                main, *asides = _ASIDE.split(_POINTER.sub("", sentence))
                # A reason that names a function narrows the statement to that spot.
                if any(map(_CODE.search, asides)):
                    continue
                yield main, heading, not place
                if "; " in sentence:
                    yield sentence, heading, not place


def _is_plain(term: str) -> bool:
    return len(term) > 1 and term.isalpha() and term not in FAMILY
