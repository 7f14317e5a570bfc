"""An entry's line of terms. Beside its words it has marks, which start with `_` as no word does."""

from __future__ import annotations

import re

from glmem.store.format.names import FileKind, kind_of
from glmem.store.model import Entry, EntryType
from glmem.text.terms import terms_of

AROUND = "\t"
"""Stands between the terms of the text and those of its heading, file name and type."""
LASTING = "_lasting"
"""Marks every entry outside the logs."""
BRIEF = "_brief"
"""Marks the entries that are short enough to score well on any word they have."""

_BRIEF_TERMS = 12
_LABEL = re.compile(r"(?:[-*+] )?\**([^\s:：*]{1,30})\**(?::\**\s|：)")
_MAX_CHARACTERS = 1_000_000


def type_term(type: EntryType | None) -> str:
    return f"_{type}" if type else ""


def month_term(year: int | str, month: int | str) -> str:
    return f"_{year}-{month:0>2}"


def label_term(term: str) -> str:
    """Marks the subject that an entry opens with, as in `auth: tokens last an hour`."""
    return f"_:{term}"


def entry_terms(entry: Entry) -> tuple[int, str]:
    """The length of an entry's text in terms, and all that it is found by."""
    own, kind = terms_of(entry.text[:_MAX_CHARACTERS]), kind_of(entry.file)
    is_titled = kind not in (FileKind.DAILY, FileKind.MEMORY)
    title = entry.file.rpartition("/")[2].removesuffix(".md") if is_titled else ""
    marks = [terms_of(f"{entry.heading} {title} {entry.type or ''}"), type_term(entry.type)]
    if label := _LABEL.match(entry.text):
        marks += map(label_term, terms_of(label[1]).split())
    if entry.time:
        marks.append(month_term(entry.time[:4], entry.time[5:7]))
    if kind is not FileKind.DAILY:
        marks.append(LASTING)
    if (length := own.count(" ") + 1) <= _BRIEF_TERMS:
        marks.append(BRIEF)
    return length, f" {own} {AROUND} {' '.join(marks)} "
