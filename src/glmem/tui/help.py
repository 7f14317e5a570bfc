"""The help screen and the palette's commands, both read from the bindings that are in force."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from textual.app import SystemCommand
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen

from glmem.tui.widgets.dialogs import Notice
from glmem.tui.widgets.rows import RowList

_LEGEND = "● injected   ○ not injected   ★ pinned   ✓ marked   ! cannot be read"


class Action(NamedTuple):
    node: DOMNode
    binding: Binding
    keys: str


def actions(screen: Screen[Any]) -> list[Action]:
    """glmem's own actions that apply now, each with all of its keys."""
    found: dict[str, Action] = {}
    for node, binding, _, _ in screen.active_bindings.values():
        if binding.id and binding.tooltip:
            earlier = found[binding.id].keys + " " if binding.id in found else ""
            found[binding.id] = Action(node, binding, earlier + key_name(binding))
    return list(found.values())


def key_name(binding: Binding) -> str:
    modifiers, key = binding.parse_key()
    return "+".join([*modifiers, format_key(key) if key not in ("enter", "delete") else key])


def help_dialog(screen: Screen[Any], tab: str) -> Notice:
    groups: dict[str, list[Content]] = {tab: [], "Moving": [], "Everywhere": []}
    for node, binding, keys in actions(screen):
        group = "Everywhere" if node is screen else "Moving" if isinstance(node, RowList) else tab
        groups[group].append(
            Content.assemble((f"  {keys:<15} ", "bold $text-accent"), binding.tooltip)
        )
    groups["Everywhere"].append(
        Content.assemble((f"  {'ctrl+p':<15} ", "bold $text-accent"), "Open the palette")
    )
    lines = [Content.styled(_LEGEND, "$text-muted")]
    for title, rows in groups.items():
        lines += [Content(""), Content.styled(title, "bold"), *rows]
    return Notice("Keys", Content("\n").join(lines))


def palette_commands(screen: Screen[Any]) -> Iterator[SystemCommand]:
    app = screen.app
    for node, binding, keys in actions(screen):
        if not isinstance(node, RowList) and binding.id != "interrupt":
            run = partial(app.run_action, binding.action, node)
            yield SystemCommand(binding.tooltip.replace("$", ""), keys.replace("[", r"\["), run)
    yield SystemCommand("Choose a theme", "", app.action_change_theme)
