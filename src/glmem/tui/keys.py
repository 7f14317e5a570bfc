"""Bindings that the person can remap by id, under `[keys]` in config.toml."""

from __future__ import annotations

from textual.binding import Binding


def bind(keys: str, action: str, name: str, help: str, *, show: bool = False) -> Binding:
    """`name` is for the footer; `help` is for the help screen, the palette and the manual.

    Priority bindings run before the next key is read, so keys typed ahead reach the right place.
    """
    id = action.removeprefix("do(").replace("(", "_").replace(")", "").replace("'", "")
    return Binding(keys, action, name, show=show, priority=True, tooltip=help, id=id)
