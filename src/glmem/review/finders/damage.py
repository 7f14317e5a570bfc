"""What a merge or a wrong encoding has left in a file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from glmem.review.finding import Finding, Kind, about_entries, about_file
from glmem.safety.scanning import occurs
from glmem.store.format.document import Document
from glmem.store.format.markdown import Fence, lines
from glmem.store.format.stamps import STAMP
from glmem.store.model import Entry
from glmem.text.display import counted

_MARKER = re.compile(rb"(?:<{7}|>{7})(?: |$)")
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
        marked = tuple(
            entry
            for entry in document.entries
            if any(line[:7] in ("<" * 7, "=" * 7, ">" * 7) for line in entry.text.split("\n"))
        )
        yield replace(about_file(Kind.DAMAGE, reason, document, len(markers)), entries=marked)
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
    if b"<<<<<<<" not in document.data and b">>>>>>>" not in document.data:
        return []
    found, fence = [], Fence()
    for number, (_, line) in enumerate(lines(document.data), 1):
        if STAMP.fullmatch(line):
            fence = Fence()
        elif not fence.holds(line) and _MARKER.match(line):
            found.append(number)
    return found
