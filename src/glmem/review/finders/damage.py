"""What a merge or a wrong encoding has left in a file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from glmem.review.finding import Finding, Kind, about_entries, about_file
from glmem.safety.scanning import occurs
from glmem.store.format.document import Document
from glmem.store.format.merge_markers import merge_markers
from glmem.store.model import Entry
from glmem.text.display import counted

_LOST = "\ufffd"
_LOST_ON_PURPOSE = re.compile(r"U\+FFFD|replacement char|[`'\"「]\ufffd+[`'\"」]", re.IGNORECASE)


def find_damage(document: Document) -> Iterator[Finding]:
    place = f"{document.scope} {document.name}"
    if markers := _marker_lines(document):
        reason = (
            f"{place} has merge-conflict markers, the first on line {markers[0]}. "
            "Settle the merge in the editor."
        )
        # The markers are spread over entries that are sound, so deleting those is no remedy.
        marked = tuple(e for e in document.entries if markers[0] < e.line < markers[-1])
        yield replace(
            about_file(Kind.DAMAGE, reason, document, markers[-1] - markers[0]), entries=marked
        )
    garbled: tuple[Entry, ...] = ()
    if document.problem or _LOST.encode() in document.data:
        garbled = tuple(
            entry
            for entry in document.entries
            if _LOST in entry.text
            and (document.problem or not occurs(_LOST_ON_PURPOSE, entry.text))
        )
    for entry in garbled:
        count = counted(entry.text.count(_LOST), "character")
        yield about_entries(Kind.DAMAGE, f"It has {count} that could not be decoded.", entry)
    if document.problem and not garbled:
        yield about_file(Kind.DAMAGE, document.problem, document, document.problem)


def _marker_lines(document: Document) -> list[int]:
    """The lines of the first marker and of the last."""
    offsets = sorted(merge_markers(document.data))
    return [document.data.count(b"\n", 0, offset) + 1 for offset in offsets[:1] + offsets[-1:]]
