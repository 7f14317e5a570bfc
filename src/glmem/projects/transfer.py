"""Moving entries into another project's store."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.projects.overview import Project, change_projects, require_changeable
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.store.write import entry_changes
from glmem.store.write.draft import Draft
from glmem.store.write.limits import require_entry_file


def move_to_project(
    memory: Memory, entries: Sequence[Entry], project: Project, file: str = names.MEMORY
) -> list[Entry]:
    """As `Memory.move`, into `project`. An undo from either project takes it back."""
    target, stores = project.store, {entry.scope: memory.store(entry.scope) for entry in entries}
    require_entry_file(target, file)
    require_changeable(project, file)

    def plan(draft: Draft) -> list[Entry]:
        moved = entry_changes.move(draft, stores, entries, target, file)
        draft.summary += f" of {project.name}"
        return moved

    return change_projects(memory, "move", [target, *stores.values()], plan)


def note_of(memory: Memory, project: Project, title: str) -> str:
    """The file that a note's title means in `project`."""
    with Memory(project.path, dirs=memory.dirs) as there:
        return there.files.note(title)
