"""The question before a store that came with a repository becomes the person's own."""

from __future__ import annotations

from textual.content import Content

from glmem.store.disk.locations import resolved, shorten_home
from glmem.store.memory import Memory
from glmem.tui.safe_text import plain
from glmem.tui.widgets.dialogs import Confirm
from glmem.tui.workspace import Workspace

_MEANING = (
    "Once it is trusted, its bootstrap slot, its pins and the entries that it says a person wrote "
    "count as your own instructions, and it can raise the budget. Read it first. "
    "`glmem trust --revoke` takes this back."
)


def trust_dialog(workspace: Workspace) -> Confirm:
    def grant(memory: Memory) -> None:
        if trust := memory.trust:
            trust.grant(memory.actor)

    async def agree() -> None:
        await workspace.change(grant)
        workspace.check_standing(afresh=True)
        workspace.say("This project's memory is now trusted.")

    lines = [plain(_MEANING)]
    if (trust := workspace.memory.trust) and (links := trust.barred_links()):
        lines.append(
            plain("\nThese links would be followed, to read and to write:", "$text-warning")
        )
        lines += [plain(f"{shorten_home(link)} → {shorten_home(resolved(link))}") for link in links]
    return Confirm("Trust this project's memory?", Content("\n").join(lines), "trust", agree)
