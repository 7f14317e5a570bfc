"""Ranked search for the Memory tab."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from glmem.recall.highlighting import match_spans
from glmem.recall.searching import Recall
from glmem.store.model import Entry
from glmem.tui.tabs.memory.filtering import Filter
from glmem.tui.widgets.gauge import gauge

_HITS = 50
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


def search(recall: Recall, query: str, show_progress: Callable[[str], None]) -> Results:
    """Blocks while the index is built, giving `show_progress` a bar to draw, and "" at the end."""

    def progress(done: int, total: int) -> None:
        if total >= _BAR_FROM_BYTES:
            show_progress(f"indexing {gauge(done, total, _BAR_CELLS).plain} {done / total:.0%}")

    try:
        recall.sync(progress)
    finally:
        show_progress("")
    filter = Filter.parse(query)
    types = filter.types() if filter.type else []
    words = " ".join(word for word in query.split() if not word.casefold().startswith("type:"))
    hits = recall.search(words, _HITS, types[0] if len(types) == 1 else None).hits if words else []
    return Results(query, words, [hit.entry for hit in hits])
