"""Bindings that the person can remap by id, under `[keys]` in config.toml, and those in force."""

from __future__ import annotations

from typing import Any, NamedTuple

from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen


def bind(keys: str, action: str, name: str, help: str, *, show: bool = False) -> Binding:
    """`name` is for the footer; `help` is for the help screen, the palette and the manual.

    Priority bindings run before the next key is read, so keys typed ahead reach the right place.
    """
    id = action.removeprefix("do(").replace("(", "_").replace(")", "").replace("'", "")
    return Binding(keys, action, name, show=show, priority=True, tooltip=help, id=id)


class Action(NamedTuple):
    node: DOMNode
    binding: Binding
    keys: tuple[str, ...]


def actions(screen: Screen[Any]) -> list[Action]:
    """glmem's own actions that apply now, each with all of its keys."""
    found: dict[str, Action] = {}
    for node, binding, _, _ in screen.active_bindings.values():
        if binding.id and binding.tooltip:
            earlier = found[binding.id].keys if binding.id in found else ()
            found[binding.id] = Action(node, binding, (*earlier, key_name(binding)))
    return list(found.values())


def key_name(binding: Binding) -> str:
    modifiers, key = binding.parse_key()
    return "+".join([*modifiers, format_key(key) if key not in ("enter", "delete") else key])
