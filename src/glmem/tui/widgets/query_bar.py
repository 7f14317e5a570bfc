"""A line of input above a tab's panes, with a name in front and a hint below."""

from __future__ import annotations

from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from glmem.tui.safe_text import plain
from glmem.tui.widgets.fields import LineField


class QueryBar(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.label = Static(classes="label", markup=False)
        self.input = LineField()
        self._hint = Static(classes="hint", markup=False)
        self._hinted = ("", False)

    @property
    def is_open(self) -> bool:
        return self.has_class("-open")

    @property
    def is_typing(self) -> bool:
        return self.screen.focused is self.input

    async def open(self, label: str) -> None:
        if not self.children:  # Not before, so that the first frame does not wait for them.
            await self.mount(Horizontal(self.label, self.input), self._hint)
        self.label.update(label)
        self.add_class("-open")
        self.screen.set_focus(self.input)

    def close(self) -> None:
        self.remove_class("-open")
        if self.input.value:
            self.input.value = ""

    def hint(self, text: str, *, is_problem: bool = False) -> None:
        if (text, is_problem) != self._hinted:
            self._hinted = (text, is_problem)
            self._hint.update(plain(text, "$text-error" if is_problem else ""), layout=False)
