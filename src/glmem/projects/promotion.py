"""Statements that several projects repeat, and making one global entry of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, NamedTuple

from glmem.projects.overview import Project, change_projects, require_changeable, settings_of
from glmem.review.choices import most_read
from glmem.review.conflicts import gists_in
from glmem.review.duplicates import groups
from glmem.safety.planted import planted_in
from glmem.safety.secrets import find_secrets
from glmem.store.audience import team_has
from glmem.store.disk.folder import Store
from glmem.store.errors import GlmemError
from glmem.store.format import editing, names
from glmem.store.format.marks import NO_MARKS
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.store.write.draft import Draft
from glmem.text.display import counted, excerpt
from glmem.text.wording import gist

# pi-gl-mem starts every project's MEMORY.md with this line.
_TEMPLATE = "ここにこのプロジェクト特有の"


class Copy(NamedTuple):
    project: Project
    entry: Entry


@dataclass(frozen=True)
class Repeat:
    text: str
    """The wording to promote, below its headings and lead-in."""
    copies: tuple[Copy, ...]

    @property
    def id(self) -> str:
        return blake2b(self.text.encode(errors="replace"), digest_size=4).hexdigest()

    @property
    def projects(self) -> list[Project]:
        return list(dict.fromkeys(copy.project for copy in self.copies))

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "text": self.text, "projects": [str(p.path) for p in self.projects]}


@dataclass(frozen=True)
class Promotion:
    removed: int
    kept: list[Copy]
    """The copies that stay: teammates have them, or their projects do not inject global memory or
    cannot be changed."""


def repeated(memory: Memory, projects: Iterable[Project]) -> list[Repeat]:
    """The statements in the long-term memory of two or more projects, the commonest first.

    It leaves out what global memory has, or must never hold.
    """
    copies = [
        Copy(project, entry)
        for project in projects
        # Two clones of a stranger's repository repeat each other, and that recommends nothing.
        if memory.trust_of(project.path).is_trusted
        for name in names.LONG_TERM
        for entry in project.store.read(name).entries
        if not entry.text.startswith(_TEMPLATE)
    ]
    global_entries = memory.global_store.read(names.MEMORY).entries
    found, promoted = [], {entry.text for entry in global_entries}
    for group in groups([*(copy.entry for copy in copies), *global_entries]):
        if group[-1] >= len(copies):  # One of the group is in global memory.
            continue
        text = most_read([copies[index].entry for index in group]).placed_text
        repeat = Repeat(text, tuple(copies[index] for index in group))
        is_new = len(repeat.projects) > 1 and text not in promoted
        if is_new and not find_secrets(text) and not planted_in(text):
            found.append(repeat)
    return sorted(found, key=lambda repeat: (-len(repeat.projects), repeat.text))


def promote(memory: Memory, repeats: Sequence[Repeat]) -> Promotion:
    """Add each statement to global memory and remove the projects' copies, as one step."""
    leaving: defaultdict[Store, list[Entry]] = defaultdict(list)
    kept = []
    for copy in (copy for repeat in repeats for copy in repeat.copies):
        if can_do_without(copy):
            leaving[copy.project.store].append(copy.entry)
        else:
            kept.append(copy)

    def plan(draft: Draft) -> int:
        what = counted(len(repeats), "statement")
        what = f"“{excerpt(repeats[0].text)}”" if len(repeats) == 1 else what
        draft.summary = f"Promoted {what} to global memory"
        already = gists_in(draft.read(memory.global_store, names.MEMORY))
        new = [_block(draft, r) for r in repeats if gist(r.text) not in already]
        draft.append(memory.global_store, names.MEMORY, *new)
        return sum(len(draft.remove(store, entries)) for store, entries in leaving.items())

    return Promotion(
        change_projects(memory, "promote", [memory.global_store, *leaving], plan), kept
    )


def can_do_without(copy: Copy) -> bool:
    try:
        require_changeable(copy.project, copy.entry.file)
    except GlmemError:
        return False
    store = copy.project.store
    return settings_of(store).inject_global and not team_has(store, copy.entry)


def _block(draft: Draft, repeat: Repeat) -> bytes:
    entries = sorted((copy.entry for copy in repeat.copies), key=lambda e: e.time or draft.now)
    oldest = entries[0]
    tag = draft.actor.tag if oldest.session is None else oldest.session
    marks = NO_MARKS.with_those_of(entries)._replace(folder="")  # Global memory has no folders.
    return editing.stamped(repeat.text, oldest.time or draft.now, tag, marks)
