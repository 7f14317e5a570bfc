"""Review's choices for one finding. The Review tab and the rows of the Memory tab both offer them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from glmem.review import choices
from glmem.review.finding import Finding
from glmem.store.audience import long_term_file
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.text.display import counted, excerpt
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Confirm, Dialog, Editor
from glmem.tui.workspace import Workspace


@dataclass(frozen=True)
class Decision:
    workspace: Workspace
    finding: Finding

    async def settle(self, work: Callable[[Memory], object], done: str) -> None:
        if await self.workspace.attempt(work, f"{done} {UNDO_HINT}") is not None:
            self.workspace.drop_finding(self.finding.key)

    async def keep(self, entry: Entry) -> None:
        going = choices.replaced_by(entry, self.finding, self.workspace.memory.local)
        done = f"Kept “{excerpt(one_line(entry.text))}” and deleted {counted(len(going), 'other')}."
        await self.settle(lambda memory: choices.keep(memory, self.finding, entry), done)

    async def dismiss(self) -> None:
        workspace, finding = self.workspace, self.finding
        try:
            await asyncio.to_thread(choices.dismiss, workspace.memory, finding)
        except GlmemError as error:
            workspace.say(str(error), failed=True)
            return
        workspace.dismissed.append((time.time(), partial(choices.undismiss, finding=finding)))
        workspace.drop_finding(finding.key)
        workspace.analyse()  # An entry that is no longer overruled is told differently.
        workspace.say(f"Dismissed. {UNDO_HINT}")

    def edit_dialog(self, entry: Entry) -> Dialog:
        title = f"Edit {entry.place}"
        return self._editor(entry, title, entry.text, lambda m, text: m.edit(entry, text))

    def merge_dialog(self) -> Dialog:
        """A merge can make a global or a private statement a shared one, and then asks first."""
        memory, finding = self.workspace.memory, self.finding
        kept = choices.merged_into(finding, memory.local)
        warning = choices.merge_exposure(memory, finding)
        title = f"Merge {len(finding.entries):,} entries into one, in {kept.scope} {kept.file}"

        def merge(memory: Memory, text: str) -> Entry:
            return choices.merge(memory, finding, text, expose=bool(warning))

        def editor() -> Dialog:
            return self._editor(kept, title, choices.merge_draft(finding), merge)

        async def go_on() -> Dialog:
            return editor()

        if warning:
            return Confirm(f"{title}?", plain(warning, "$text-warning"), "merge", go_on)
        return editor()

    def _editor(
        self, entry: Entry, title: str, text: str, work: Callable[[Memory, str], Entry]
    ) -> Dialog:
        workspace = self.workspace

        async def save(text: str) -> None:
            await workspace.change(lambda memory: work(memory, text))

        async def add(text: str) -> None:
            file = long_term_file(workspace.memory.store(entry.scope), entry.file)
            await workspace.change(lambda memory: memory.add(text, entry.scope, file))

        return Editor(title, text, save, rescue=add)
