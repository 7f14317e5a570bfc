"""Entries as one Markdown document for people to read: each below its place, and without stamps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from glmem.store.model import Entry, Scope

_LIST_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])[ \t]")


def clean_markdown(entries: Iterable[Entry], project: str) -> Iterator[str]:
    """The document in pieces, each beginning with the line ends that set it off."""
    for scope, in_store in groupby(entries, attrgetter("scope")):
        yield "\n\n# " + ("Global memory" if scope is Scope.GLOBAL else f"Memory of {project}")
        for name, in_file in groupby(in_store, attrgetter("file")):
            if scope is Scope.LOCAL:
                yield f"\n\n## {name}"
            # What has no place goes first, or it would seem to stand under the last heading.
            yield from _file(sorted(in_file, key=lambda entry: bool(entry.trail)))


def _file(entries: Iterable[Entry]) -> Iterator[str]:
    last: Entry | None = None
    for (headings, lead_in), run in groupby(entries, attrgetter("headings", "lead_in")):
        gap = "\n\n"
        if headings != (last.headings if last else ()):
            yield f"\n\n### {' › '.join(headings)}" if headings else "\n\n---"
        elif last and last.lead_in and not lead_in:
            yield "\n\n---"
        if lead_in and not (last and last.headings == headings and last.text.endswith(lead_in)):
            yield f"\n\n{lead_in}"
        for last in run:
            text = last.text if last.part else _as_item(last.text)
            is_item = bool(_LIST_ITEM.match(text))
            yield (gap if is_item else "\n\n") + text
            gap = "\n" if is_item else "\n\n"


def _as_item(text: str) -> str:
    """Inside a list item, an entry's own headings and code fences cannot take in the next entry."""
    if _LIST_ITEM.match(text) and "\n" not in text:
        return text
    return "- " + re.sub(r"\n(?=.)", "\n  ", text)
