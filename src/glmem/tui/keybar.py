"""The line of keys at the bottom. It shows as many as fit, and always the way out."""

from __future__ import annotations

from textual import events
from textual.content import Content
from textual.widgets import Static

from glmem.tui.faults import Guarded
from glmem.tui.keys import Action, actions

_GAP = "  "
_LAST = ("undo", "help", "quit", "close_list")
"""They end the line, however short it is."""
_FIRST = (
    *_LAST,
    "fit_budget",
    "mark_enough",
    "trust",
    "clear_filter",
    "end_trial",
    "filter",
    "try_prompt",
    "archive",
    "add",
)
"""They get their room before the others."""


class KeyBar(Guarded, Static):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(markup=False)
        self._shown: list[Action] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self._fill())

    def on_resize(self) -> None:
        self._fill()

    def _fill(self) -> None:
        named = [action for action in actions(self.screen) if action.binding.description]
        room, chosen = self.size.width + len(_GAP), set()
        for action in sorted(named, key=_urgency):
            room -= _line([action]).cell_length + len(_GAP)
            if room < 0 and action.binding.id not in _LAST:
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


def _urgency(action: Action) -> tuple[int, bool]:
    id = action.binding.id
    return (_FIRST.index(id) if id in _FIRST else len(_FIRST), not action.binding.show)


def _line(shown: list[Action]) -> Content:
    return Content(_GAP).join(
        Content.assemble((keys[0], "bold $text-accent"), f" {binding.description}")
        for _, binding, keys in shown
    )
