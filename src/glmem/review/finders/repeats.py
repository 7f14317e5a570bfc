"""Which entries a new statement repeats or contradicts."""

from __future__ import annotations

from collections.abc import Iterable

from glmem.review.finders.conflicts import find_conflicts
from glmem.review.finders.places import place_of, stands_alone
from glmem.store.format.document import Document
from glmem.store.model import Entry
from glmem.text.wording import gist


def gists_in(document: Document) -> set[str]:
    """The gist of each statement under no heading. A text with one of them is a near repeat."""
    return {gist(entry.text) for entry in _statements(document)}


def related(entry: Entry, documents: Iterable[Document]) -> tuple[Entry | None, list[Entry]]:
    """An entry that this one repeats, and those that Review would show in conflict with it."""
    others = [other for document in documents for other in reversed(_statements(document))]
    wanted = gist(entry.text)
    repeated = next((other for other in others if gist(other.text) == wanted), None)
    others.sort(key=lambda other: (other.time or "", other.line))
    clashes = (finding.entries for finding in find_conflicts([*others, entry]))
    return repeated, [e for own in clashes if entry in own for e in own if e != entry]


def _statements(document: Document) -> list[Entry]:
    return [entry for entry in document.entries if stands_alone(entry) and not place_of(entry)]
