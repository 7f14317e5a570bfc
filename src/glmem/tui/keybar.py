"""The line of keys at the bottom. Where it does not fit, it drops keys and never cuts the way out."""

from __future__ import annotations

from textual import events
from textual.content import Content
from textual.widgets import Static

from glmem.tui.faults import Guarded
from glmem.tui.keys import Action, actions

_GAP = "  "
_ALWAYS_SHOWN = 3
"""The last keys: undo, help and quit."""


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
        shown = [action for action in actions(self.screen) if action.binding.show]
        while len(shown) > _ALWAYS_SHOWN and _line(shown).cell_length > self.size.width:
            del shown[-_ALWAYS_SHOWN - 1]
        if shown != self._shown:
            self._shown = shown
            self.update(_line(shown), layout=False)

    def on_click(self, event: events.Click) -> None:
        for count, (node, binding, _) in enumerate(self._shown, 1):
            if event.x <= _line(self._shown[:count]).cell_length:
                self.app.call_later(self.app.run_action, binding.action, node)
                return


def _line(shown: list[Action]) -> Content:
    return Content(_GAP).join(
        Content.assemble((keys[0], "bold $text-accent"), f" {binding.description}")
        for _, binding, keys in shown
    )
