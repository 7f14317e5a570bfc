"""Which entries a piece of a file shows in full."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from glmem.agent.replies import Page
from glmem.store.format.document import Document
from glmem.store.format.markdown import composed
from glmem.store.model import Entry


def shown_by_page(document: Document, page: Page, begun: set[str]) -> list[Entry]:
    """The entries that a page completes. `begun` holds the ids of those that an earlier page cut."""
    seen = []
    for entry, start, end, *_ in document.locate(document.entries):
        if page.start <= start < page.end < end:
            begun.add(entry.id)
        elif page.start < end <= page.end and (start >= page.start or entry.id in begun):
            seen.append(entry)
    return seen


def shown_by_lines(entries: Iterable[Entry], lines: Mapping[tuple[str, int], str]) -> list[Entry]:
    """The entries that were shown whole. `lines` has what was shown, by file and line number."""
    return [
        entry
        for entry in entries
        if all(
            text.strip() in composed(lines.get((entry.file, number), ""))
            for number, text in enumerate(entry.text.split("\n"), entry.line)
        )
    ]
