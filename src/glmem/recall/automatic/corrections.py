"""The later entry that corrects a recalled one."""

from __future__ import annotations

from glmem.recall.automatic.evidence import rarities, word_evidence
from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import passage
from glmem.recall.index.entry_terms import AROUND, CHANGE
from glmem.store.model import Entry

_CHARACTERS = 400
_CANDIDATES = 12
_RESTATED = 0.6
"""The share of an entry that a later one must repeat to be the same statement with a new value."""
_CHANGED, _CHANGED_EVIDENCE = 0.3, 1.0
"""The share, and the evidence, that do for a later entry which says that something changed."""


def correction_of(pool: Pool, entry: Entry) -> Entry | None:
    words = passage(entry.text[:_CHARACTERS]).words
    counts = pool.count({term for word in words for term in word.terms})
    # The entry itself has every one of these words.
    counts.frequencies = {term: max(1, n - 1) for term, n in counts.frequencies.items()}
    worth = rarities(counts)
    total = sum(word_evidence([worth.get(term, 0.0) for term in word.terms]) for word in words)
    length = sum(len(word.terms) for word in words)
    found = []
    for later in pool.best(worth, _CANDIDATES):
        if (later.time or "", later.line) <= (entry.time or "", entry.line) or not later.time:
            continue
        if later.time == entry.time and entry.part:
            continue  # The parts of one text complete each other.
        terms = set(later.terms.partition(AROUND)[0].split()) & worth.keys()
        shared = sum(word_evidence([worth[t] for t in word.terms if t in terms]) for word in words)
        if f" {CHANGE} " in later.terms:
            corrects = shared >= max(_CHANGED * total, min(_CHANGED_EVIDENCE, _RESTATED * total))
        else:
            corrects = shared >= _RESTATED * total and later.length <= 3 * length
        if corrects:
            found.append(later)
    found.sort(key=lambda later: (later.time, later.line), reverse=True)
    others = (other for other in map(pool.entry, found) if other.text != entry.text)
    return next(others, None)
