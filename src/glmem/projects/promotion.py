"""Statements that several projects repeat, and making one global entry of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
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

# Statements that several projects repeat, and that could be global instead.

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


# Statements that several projects repeat, and making one global entry of them.


class Copy(NamedTuple):
    project: Project
    entry: Entry


@dataclass(frozen=True)
class Repeat:
    text: str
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
    """What the long-term memory of two or more projects says, and global memory does not."""
    # Two clones of a stranger's repository repeat each other, and that recommends nothing.
    by_path: dict[Path, Project] = {
        p.path: p for p in projects if memory.trust_of(p.path).is_trusted
    }
    entries = {
        path: [entry for name in names.LONG_TERM for entry in project.store.read(name).entries]
        for path, project in by_path.items()
    }
    return [
        Repeat(shared.text, tuple(Copy(by_path[path], entry) for path, entry in shared.copies))
        for shared in shared_statements(entries, memory.global_store.read(names.MEMORY).entries)
    ]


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
