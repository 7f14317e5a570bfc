"""The help screen and the palette's commands, both read from the bindings that are in force."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.content import Content
from textual.screen import Screen

from glmem.tui.keys import actions
from glmem.tui.themes import MUTED
from glmem.tui.widgets.dialogs import Notice
from glmem.tui.widgets.row_list import RowList

_LEGEND = "● injected   ○ not injected   ★ pinned   ✓ marked   ! cannot be read"


def help_dialog(screen: Screen[Any], tab: str) -> Notice:
    groups: dict[str, list[Content]] = {tab: [], "Moving": [], "Everywhere": []}
    for node, binding, keys in actions(screen):
        moves = isinstance(node, RowList) or binding.action.startswith("read_")
        group = "Everywhere" if node is screen else "Moving" if moves else tab
        groups[group].append(
            Content.assemble((f"  {' '.join(keys):<15} ", "bold $text-accent"), binding.tooltip)
        )
    groups["Everywhere"].append(
        Content.assemble((f"  {'ctrl+p':<15} ", "bold $text-accent"), "Open the palette")
    )
    lines = [Content.styled(_LEGEND, MUTED)]
    for title, rows in groups.items():
        lines += [Content(""), Content.styled(title, "bold"), *rows]
    return Notice("Keys", Content("\n").join(lines))


def palette_commands(screen: Screen[Any]) -> Iterator[SystemCommand]:
    app = screen.app
    for node, binding, keys in actions(screen):
        if not isinstance(node, RowList) and binding.id != "interrupt":
            run = partial(app.run_action, binding.action, node)
            yield SystemCommand(
                binding.tooltip.replace("$", ""), " ".join(keys).replace("[", r"\["), run
            )
    yield SystemCommand("Choose a theme", "", app.action_change_theme)
