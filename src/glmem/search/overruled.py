"""The later entry that corrects a recalled one."""

from __future__ import annotations

from glmem.search.evidence import passage, rarity, word_evidence, worths
from glmem.search.ranking import AROUND, CHANGE, Candidate
from glmem.search.reader import Pool
from glmem.store.format.names import day_of
from glmem.store.model import Entry

_COMPARED_CHARACTERS = 400
"""How much of the recalled entry is compared with later ones."""
_MAX_CANDIDATES = 12
_MAX_POSTINGS = 1000
"""Fewer than for a prompt: a correction repeats the rarer words, and five entries are checked."""
_RESTATED_SHARE = 0.6
"""A later entry that repeats this share of the evidence is the same statement with a new value."""
_CHANGED_SHARE = 0.25
"""This share is enough if it stands in the opening of an entry which says that something changed."""
_OPENING_TERMS = 24
_NEARLY_BEST = 0.75
"""Corrections with this fraction of the best one's share are as good, and the latest of them wins."""


def correction_of(pool: Pool, entry: Entry) -> Entry | None:
    """The later entry that seems to overrule this one: it restates it, or says that it changed."""
    words = passage(entry.text[:_COMPARED_CHARACTERS]).words
    counts = pool.count({term for word in words for term in word.terms})
    # Count only other entries: this one has every one of its own words.
    counts.frequencies = {term: max(1, n - 1) for term, n in counts.frequencies.items()}
    worth = worths(counts)
    total = sum(word_evidence(word, worth) for word in words)
    longest = 3 * sum(len(word.terms) for word in words)

    # An entry that repeats the old value, as in "24 now, not 20", very likely speaks of it.
    repeated = {t: rarity(n, counts.entries) for t, n in counts.frequencies.items() if t.isdigit()}

    def share(terms: list[str]) -> float:
        both = {term: repeated.get(term, worth[term]) for term in worth.keys() & terms}
        return sum(word_evidence(word, both) for word in words) / total

    found = []
    for later in (
        pool.best(worth, _MAX_CANDIDATES, _CHANGED_SHARE * total, _MAX_POSTINGS) if total else ()
    ):
        if not _is_later(later, entry):
            continue
        terms = later.terms.partition(AROUND)[0].split()
        is_change = f" {CHANGE} " in later.terms and share(terms[:_OPENING_TERMS]) >= _CHANGED_SHARE
        if is_change or (later.length <= longest and share(terms) >= _RESTATED_SHARE):
            other = pool.entry(later)
            # Like words under another heading, or in the next item of a list, say something else.
            is_sibling = other.trail != entry.trail or (entry.part and other.time == entry.time)
            if other.text != entry.text and (is_change or not is_sibling):
                found.append((share(terms), other))
    best = max((shared for shared, _ in found), default=0.0)
    good = [other for shared, other in found if shared >= _NEARLY_BEST * best]
    return max(good, key=lambda other: (_date(other), other.line), default=None)


def _date(entry: Entry | Candidate) -> str:
    """The entry's stamp, or else its log's day. Empty, and so oldest, if it has neither."""
    return entry.time or str(day_of(entry.file) or "")


def _is_later(other: Candidate, entry: Entry) -> bool:
    if _date(other) != _date(entry):
        return _date(other) > _date(entry)
    return (other.scope, other.file) == (entry.scope, entry.file) and other.line > entry.line
