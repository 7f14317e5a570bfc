"""Ranked search for the Memory tab."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glmem.query.facts import Facts
from glmem.query.language import split_filters
from glmem.query.matching import matching
from glmem.recall.highlighting import match_spans
from glmem.recall.searching import Recall
from glmem.store.model import Entry
from glmem.tui.widgets.gauge import gauge

_HITS, _CANDIDATES = 50, 1000
_BAR_FROM_BYTES = 500_000
_BAR_CELLS = 10


@dataclass(frozen=True)
class Results:
    query: str
    """As it was typed."""
    words: str
    entries: Sequence[Entry]

    def spans(self, text: str) -> list[tuple[int, int]]:
        return match_spans(text, self.words)


def search(
    recall: Recall, query: str, facts: Facts, show_progress: Callable[[str], None]
) -> Results:
    """Blocks while the index is built, giving `show_progress` a bar to draw, and "" at the end."""

    def progress(done: int, total: int) -> None:
        if total >= _BAR_FROM_BYTES:
            show_progress(f"indexing {gauge(done, total, _BAR_CELLS).plain} {done / total:.0%}")

    try:
        recall.sync(progress)
    finally:
        show_progress("")
    words, filters = split_filters(query)
    # Filters are applied to the hits, so with any there have to be more to choose from.
    hits = recall.search(words, _CANDIDATES if filters else _HITS).hits if words else []
    return Results(query, words, matching(filters, (hit.entry for hit in hits), facts)[:_HITS])
