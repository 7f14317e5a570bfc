"""The dialogs of the Review tab's bulk actions. Each shows what would go before it goes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from datetime import date, timedelta

from textual.content import Content

from glmem.review import bulk
from glmem.store.format import names
from glmem.text.display import compact, counted, local_time
from glmem.tui.entries.listing import listing
from glmem.tui.safe_text import plain
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Dialog, Notice
from glmem.tui.workspace import Workspace


def bulk_dialog(workspace: Workspace, screen_width: int) -> Dialog:
    contents = workspace.contents
    entries = list(contents.entries())

    async def preview(plan: Callable[[], bulk.Pruning]) -> Dialog:
        pruning = await asyncio.to_thread(plan)
        if not pruning.entries:
            return Notice("Nothing to delete", plain(pruning.summary))

        async def apply() -> None:
            size = counted(len(pruning.entries), "entry", "entries")
            await workspace.attempt(pruning.apply, f"Deleted {size}. {UNDO_HINT}")

        body = [plain(pruning.summary, "bold"), listing(pruning.entries, screen_width)]
        return Confirm("Delete these, as one step?", Content("\n\n").join(body), "delete", apply)

    async def duplicates() -> Dialog:
        is_injected = contents.settings.inject_global
        return await preview(lambda: bulk.exact_duplicates(entries, global_injected=is_injected))

    async def logs_before(text: str) -> Dialog:
        day = names.day_of(names.daily_name(text.strip())) or date.min
        return await preview(lambda: bulk.logs_before(entries, day))

    async def old_logs() -> Dialog:
        suggestion = workspace.memory.config.today() - timedelta(days=30)
        return Ask("Delete the logs before (YYYY-MM-DD)", logs_before, suggestion.isoformat())

    async def one_session() -> Dialog:
        origins = await asyncio.to_thread(workspace.memory.history.origins, entries)
        reworded = await asyncio.to_thread(workspace.memory.history.edited_by_person)
        theirs = [entry for entry in entries if entry.by_person or entry.id not in reworded]
        options = [
            (_label(s), s.tag) for s in await asyncio.to_thread(bulk.sessions, theirs, origins)
        ]
        if not options:
            return Notice("Nothing to delete", plain("No session has written here yet."))
        return Choose(
            "Which session?",
            options,
            lambda tag: preview(lambda: bulk.written_by(theirs, tag, origins)),
        )

    actions = [
        ("All exact duplicates", duplicates),
        ("Logs before a date…", old_logs),
        ("All that one session wrote…", one_session),
    ]
    return Choose("Delete in bulk", actions, lambda action: action())


def _label(session: bulk.Session) -> str:
    size = f"{counted(session.entries, 'entry', 'entries')} · {compact(session.tokens)} t"
    return f"{session.tag} · {local_time(session.last)} · {size}"
