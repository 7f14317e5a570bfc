"""Candidates straight from the files, for those that the index does not have yet."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable

from glmem.recall.index import blocks
from glmem.recall.index.entry_terms import entry_terms
from glmem.recall.query import Query
from glmem.recall.ranking import Candidate, Statistics
from glmem.store.format.document import Document
from glmem.store.model import EntryType

_SECONDS = 0.4
_BLOCK_BYTES_PER_TERM = 100_000
_ENTRY_BYTES, _ENTRY_TERMS = 170, 25
_LARGEST_BLOCK = 1_000_000


def skim(
    documents: Iterable[Document], query: Query, type: EntryType | None, counts: Statistics
) -> list[Candidate]:
    """Read for a moment, each file from its end, and parse only where a word of the query stands."""
    deadline = time.monotonic() + _SECONDS
    needles = {term: _needle(term) for term in query.weights or [query.text]}
    found: list[Candidate] = []
    parsed: Counter[str] = Counter()
    for document in documents:
        for start, block in reversed(list(blocks.cut(document, ()))):
            data = document.data[start : start + block.size].lower()
            here = {term: n for term, needle in needles.items() if (n := data.count(needle))}
            entries = 1 + block.size // _ENTRY_BYTES
            counts.add(entries, entries * _ENTRY_TERMS, here)
            # A common word soon has enough candidates, which leaves the time to the rare ones.
            wanted = [term for term in here if parsed[term] < _BLOCK_BYTES_PER_TERM]
            if wanted and block.size <= _LARGEST_BLOCK:
                parsed.update(dict.fromkeys(wanted, block.size))
                for entry in blocks.entries_in(document, start, start + block.size, block.line):
                    text = entry.text.encode().lower()
                    if type in (None, entry.type) and any(needles[t] in text for t in wanted):
                        length, terms = entry_terms(entry)
                        found.append(
                            Candidate(entry.scope, 0, terms, length, entry.time, entry=entry)
                        )
            if time.monotonic() > deadline:
                return found
    return found


def _needle(term: str) -> bytes:
    """What every form of a term starts with: a stem's last `e` or `i` may not be in the word."""
    return (term[:-1] if len(term) > 3 and term[-1] in "ei" else term).encode()
