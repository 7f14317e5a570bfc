"""The dialogs of the Review tab's bulk actions. Each shows what would go before it goes."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from textual.app import App
from textual.content import Content

from glmem.review import bulk
from glmem.store import names
from glmem.store.display import compact, counted, local_time
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm
from glmem.tui.wording import one_line, plain
from glmem.tui.workspace import Workspace

_LISTED = 200


async def choose_bulk_action(app: App[Any], workspace: Workspace) -> None:
    snapshot = workspace.snapshot
    entries = list(snapshot.entries())

    async def preview(plan: Callable[[], bulk.Pruning]) -> None:
        pruning = await asyncio.to_thread(plan)
        if not pruning.entries:
            workspace.say(f"Nothing to delete. {pruning.summary}")
            return

        async def apply() -> None:
            await workspace.attempt(
                pruning.apply,
                lambda gone: f"Deleted {counted(len(gone), 'entry', 'entries')}. {UNDO_HINT}",
            )

        lines = [plain(pruning.summary, "bold"), Content("")]
        for entry in pruning.entries[:_LISTED]:
            place = plain(f"{one_line(entry.place)}  ", "$text-muted")
            lines.append(
                (place + one_line(entry.text)).truncate(min(84, app.size.width - 10), ellipsis=True)
            )
        lines += [plain(f"…and {len(pruning.entries) - _LISTED:,} more")] * (
            len(pruning.entries) > _LISTED
        )
        await app.push_screen(
            Confirm("Delete these, as one step?", Content("\n").join(lines), "delete", apply)
        )

    async def duplicates() -> None:
        await preview(
            lambda: bulk.exact_duplicates(entries, global_injected=snapshot.settings.inject_global)
        )

    async def old_logs() -> None:
        async def chosen(text: str) -> None:
            if day := names.day_of(names.daily_name(text.strip())):
                app.call_later(preview, lambda: bulk.logs_before(entries, day))

        suggestion = workspace.memory.config.today() - timedelta(days=30)
        await app.push_screen(
            Ask("Delete the logs before (YYYY-MM-DD)", chosen, suggestion.isoformat())
        )

    async def one_session() -> None:
        options = [
            (
                f"{s.tag} · {local_time(s.last)} · "
                f"{counted(s.entries, 'entry', 'entries')} · {compact(s.tokens)} t",
                s.tag,
            )
            for s in await asyncio.to_thread(bulk.sessions, entries)
        ]
        if options:
            await app.push_screen(
                Choose(
                    "Which session?",
                    options,
                    lambda tag: preview(lambda: bulk.written_by(entries, tag)),
                )
            )
        else:
            workspace.say("No session has written here yet.")

    actions = [
        ("All exact duplicates", duplicates),
        ("Logs before a date…", old_logs),
        ("All that one session wrote…", one_session),
    ]
    await app.push_screen(Choose("Delete in bulk", actions, lambda action: action()))
