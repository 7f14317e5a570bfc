"""A short piece of text that runs an action when it is clicked."""

from __future__ import annotations

from textual.content import Content
from textual.widgets import Static


class Chip(Static):
    ALLOW_SELECT = False

    def __init__(
        self, action: str = "", content: Content | None = None, *, id: str | None = None
    ) -> None:
        super().__init__(content or "", id=id, markup=False)
        self._action = action
        self._shown = content

    def show(self, content: Content) -> None:
        if self._shown is None or not content.is_same(self._shown):
            self._shown = content
            self.display = bool(content)
            self.update(content)

    def on_click(self) -> None:
        if self._action:
            self.app.call_later(self.app.run_action, self._action, self.screen)
