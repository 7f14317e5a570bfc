"""The question before a purge, and the report after it."""

from __future__ import annotations

from typing import Any

from textual.app import App
from textual.content import Content

from glmem.store.model import Entry
from glmem.tui.safe_text import plain
from glmem.tui.widgets.dialogs import Confirm, Notice
from glmem.tui.workspace import Workspace


async def ask_to_purge(app: App[Any], workspace: Workspace, entry: Entry) -> None:
    from glmem.purge.erase import erase

    async def purge() -> Notice:
        report = await workspace.change(lambda memory: erase(memory, entry))
        return Notice("Purged", plain("\n".join(report)))

    warning = "This erases the text from the file, the history and the index. It cannot be undone."
    body = Content("\n\n").join([plain(warning, "$text-error"), plain(entry.text)])
    await app.push_screen(Confirm(f"Purge {entry.place}", body, "purge", purge))
