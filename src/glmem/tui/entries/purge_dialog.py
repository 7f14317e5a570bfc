"""The question before a purge, and the report after it."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from textual.app import App
from textual.content import Content

from glmem.store.disk.locations import shorten_home
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.tui.safe_text import plain
from glmem.tui.widgets.dialogs import Confirm, Notice
from glmem.tui.workspace import Workspace


async def ask_to_purge(app: App[Any], workspace: Workspace, entry: Entry) -> None:
    from glmem.purge.erase import erase

    warning = "This erases the text from the file, the history and the index. It cannot be undone."
    body = [plain(warning, "$text-error"), plain(entry.text)]
    await _ask(app, workspace, f"Purge {entry.place}", body, lambda memory: erase(memory, entry))


async def ask_to_purge_texts(
    app: App[Any], workspace: Workspace, what: str, texts: Sequence[str]
) -> None:
    """For what is no entry: a task, or a credential in a heading, in a name or in history."""
    from glmem.purge.erase import files_with_text, purge_text
    from glmem.purge.targets import checked_text

    def purge(memory: Memory) -> list[str]:
        return [*dict.fromkeys(line for text in texts for line in purge_text(memory, text).lines())]

    def holders() -> list[str]:
        found = (files_with_text(workspace.memory, checked_text(text)) for text in texts)
        return [*dict.fromkeys(shorten_home(path) for paths in found for path in paths)]

    files = await asyncio.to_thread(holders)
    warning = "This erases it from every project's files and all history. It cannot be undone."
    where = "\n".join(["[purged] takes its place in:", *files]) if files else "Only history has it."
    await _ask(
        app, workspace, f"Purge {what}", [plain(warning, "$text-error"), plain(where)], purge
    )


async def _ask(
    app: App[Any],
    workspace: Workspace,
    title: str,
    body: list[Content],
    work: Callable[[Memory], list[str]],
) -> None:
    async def purge() -> Notice:
        return Notice("Purged", plain("\n".join(await workspace.change(work))))

    await app.push_screen(Confirm(title, Content("\n\n").join(body), "purge", purge))
