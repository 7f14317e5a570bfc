"""Bindings that the person can remap by id, under `[keys]` in config.toml, and those in force."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from textual import events
from textual.binding import Binding, BindingsMap
from textual.content import Content
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen
from textual.widgets import Static

from glmem.tui.jobs import Guarded

MOVING = Binding.Group("Moving")


def bind(keys: str, action: str, name: str, help: str) -> Binding:
    """`name` is for the footer; `help` is for the help screen, the palette and the manual.

    A key without a name is never in the footer.
    Priority bindings run before the next key is read, so keys typed ahead reach the right place.
    """
    id = action.removeprefix("do(").replace("(", "_").replace(")", "").replace("'", "")
    return Binding(keys, action, name, show=False, priority=True, tooltip=help, id=id)


def bind_main(keys: str, action: str, name: str, help: str) -> Binding:
    """A key that gets its room in the footer before those made with `bind`."""
    return replace(bind(keys, action, name, help), show=True)


def bind_move(keys: str, action: str, help: str) -> Binding:
    """A key that only moves. The help lists these apart, and the footer and palette leave them out."""
    return replace(bind(keys, action, "", help), group=MOVING)


READ_KEYS = (
    bind_move("shift+down,right_square_bracket", "read_on", "Scroll the detail pane down"),
    bind_move("shift+up,left_square_bracket", "read_back", "Scroll the detail pane up"),
)


class Remappable(Screen[None]):
    """A key that the person has given to an action is no longer any other action's."""

    @property
    def _binding_chain(self) -> list[tuple[DOMNode, BindingsMap]]:
        chain = super()._binding_chain
        if keymap := self.app._keymap:
            # Several actions share escape, each in its own state.
            taken = {key for _, own in chain for key, b in own if b.id in keymap} - {"escape"}
            for bindings in (own.key_to_bindings for _, own in chain):
                for key in taken & bindings.keys():
                    bindings[key] = [b for b in bindings[key] if b.id in keymap or not b.id]
        return chain


class KeyAction(NamedTuple):
    node: DOMNode
    binding: Binding
    keys: tuple[str, ...]


def actions(screen: Screen[Any]) -> list[KeyAction]:
    """glmem's own actions that apply now, each with all of its keys: the tab's, its list's, the rest."""
    found: dict[str, KeyAction] = {}
    for node, binding, _, _ in screen.active_bindings.values():
        if binding.id and binding.tooltip:
            earlier = found[binding.id].keys if binding.id in found else ()
            found[binding.id] = KeyAction(node, binding, (*earlier, key_name(binding)))
    return sorted(found.values(), key=lambda a: (a.node is screen, a.node is screen.focused))


def key_name(binding: Binding) -> str:
    modifiers, key = binding.parse_key()
    return "+".join([*modifiers, format_key(key) if key not in ("enter", "delete") else key])


# The line of keys at the bottom. It shows as many as fit, and always the way to the others.

SHOWS_TOGGLES = "-shows-toggles"
"""The class of a screen whose footer always has the keys for injection."""
_GAP = "  "
_TOGGLES = ("injection", "global_injection")
_ALWAYS = ("help", "close_list")
_LAST = (*_TOGGLES, "undo", "quit", *_ALWAYS)
"""They end the line."""
_FIRST = (
    "mark_enough",
    "trust",
    "keep_latest",
    "keep_0",
    "keep_1",
    "dismiss",
    "quit",
    "next_flagged",
    "clear_filter",
    "end_trial",
    "filter",
    "try_prompt",
    "edit",
    "delete",
    "undo",
    "keep_this",
    "join",
    "promote_told",
    "demote_told",
    "archive",
    "add",
)
"""They get their room before the others."""


class KeyBar(Guarded, Static):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(markup=False)
        self._shown: list[KeyAction] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._fill())

    def on_resize(self) -> None:
        self._fill()

    def _fill(self) -> None:
        named = [action for action in actions(self.screen) if action.binding.description]
        room, chosen = self.size.width + len(_GAP), set()
        always = _ALWAYS + (_TOGGLES if self.screen.has_class(SHOWS_TOGGLES) else ())
        for action in sorted(named, key=lambda a: (a.binding.id not in always, _urgency(a))):
            room -= _line([action]).cell_length + len(_GAP)
            if room < 0 and action.binding.id not in always:
                break
            chosen.add(action.binding.id)
        shown = [action for action in named if action.binding.id in chosen]
        shown.sort(key=lambda action: action.binding.id in _LAST)
        if shown != self._shown:
            self._shown = shown
            self.update(_line(shown), layout=False)

    def on_click(self, event: events.Click) -> None:
        for count, (node, binding, _) in enumerate(self._shown, 1):
            if event.x <= _line(self._shown[:count]).cell_length:
                self.app.call_later(self.app.run_action, binding.action, node)
                return


def _urgency(action: KeyAction) -> tuple[int, bool]:
    id = action.binding.id
    return (_FIRST.index(id) if id in _FIRST else len(_FIRST), not action.binding.show)


def _line(shown: list[KeyAction]) -> Content:
    return Content(_GAP).join(
        Content.assemble((keys[0], "bold $text-accent"), f" {binding.description}")
        for _, binding, keys in shown
    )
