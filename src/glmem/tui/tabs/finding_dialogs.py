"""The editors that the Review tab opens on a finding."""

from __future__ import annotations

from collections.abc import Callable

from glmem.review import choices
from glmem.review.finding import Finding
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.store.moving import exposure, is_private
from glmem.tui.safe_text import plain
from glmem.tui.widgets.dialogs import Confirm, Dialog
from glmem.tui.widgets.editor import Editor
from glmem.tui.workspace import Workspace


def edit_dialog(workspace: Workspace, entry: Entry) -> Dialog:
    title = f"Edit {entry.place}"
    return _editor(workspace, entry, title, entry.text, lambda m, text: m.edit(entry, text))


def merge_dialog(workspace: Workspace, finding: Finding) -> Dialog:
    """A merge can make a global or a private statement a shared one, and then asks first."""
    kept = choices.merged_into(finding)
    title = f"Merge {len(finding.entries):,} entries into one, in {kept.scope} {kept.file}"

    def editor() -> Dialog:
        draft = choices.merge_draft(finding)
        return _editor(
            workspace, kept, title, draft, lambda m, text: choices.merge(m, finding, text)
        )

    async def go_on() -> Dialog:
        return editor()

    if warning := exposure(finding.entries, kept.scope, kept.file):
        return Confirm(f"{title}?", plain(warning, "$text-warning"), "merge", go_on)
    return editor()


def _editor(
    workspace: Workspace, entry: Entry, title: str, text: str, work: Callable[[Memory, str], Entry]
) -> Dialog:
    async def save(text: str) -> None:
        await workspace.change(lambda memory: work(memory, text))

    async def add(text: str) -> None:
        file = names.PRIVATE if is_private(entry) else names.MEMORY
        await workspace.change(lambda memory: memory.add(text, entry.scope, file))

    return Editor(title, text, save, rescue=add)
