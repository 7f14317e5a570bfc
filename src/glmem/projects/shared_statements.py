"""Statements that several projects repeat, and that could be global instead."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from glmem.review.choices import most_read
from glmem.review.finders.duplicates import groups
from glmem.safety.planted import planted_in
from glmem.safety.secrets import find_secrets
from glmem.store.model import Entry

# pi-gl-mem starts every project's MEMORY.md with this line.
_TEMPLATE = "ここにこのプロジェクト特有の"


@dataclass(frozen=True)
class Shared:
    text: str
    """The wording to promote, below its headings and lead-in."""
    copies: tuple[tuple[Path, Entry], ...]

    @property
    def projects(self) -> list[Path]:
        return list(dict.fromkeys(project for project, _ in self.copies))


def shared_statements(
    projects: Mapping[Path, Iterable[Entry]], global_entries: Iterable[Entry] = ()
) -> list[Shared]:
    """Repeated statements, the commonest first, without what global memory has or must never hold."""
    copies = [
        (project, entry)
        for project, entries in projects.items()
        for entry in entries
        if not entry.text.startswith(_TEMPLATE)
    ]
    found, global_entries = [], list(global_entries)
    promoted = {entry.text for entry in global_entries}
    for group in groups([*(entry for _, entry in copies), *global_entries]):
        if group[-1] >= len(copies):
            continue
        text = most_read([copies[index][1] for index in group]).placed_text
        shared = Shared(text, tuple(copies[index] for index in group))
        if text in promoted:
            continue
        if len(shared.projects) > 1 and not find_secrets(text) and not planted_in(text):
            found.append(shared)
    return sorted(found, key=lambda shared: (-len(shared.projects), shared.text))
