"""Small controls: text fields, the query bar, and chips that can be clicked."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input, Static

from glmem.tui.jobs import Guarded
from glmem.tui.safe_text import plain

# Text fields in which keys take effect in the order they were typed, however fast they come.
#
# Textual inserts a character in the field's own queue but runs backspace, enter and the like in
# the app's, so a burst from an input method or a slow link can be reordered. Here every binding
# has priority, and the app waits for the field before it reads the next key.

FIELD = "-field"


def with_priority(bindings: Iterable[BindingType]) -> list[BindingType]:
    return [replace(binding, priority=True) for binding in Binding.make_bindings(bindings)]


class LineField(Guarded, Input, inherit_bindings=False):
    """A one-line input. Enter is left to the widget that holds it."""

    BINDINGS = with_priority(b for b in Binding.make_bindings(Input.BINDINGS) if b.key != "enter")

    def __init__(self, value: str = "", hint: str = "") -> None:
        super().__init__(value, hint, select_on_focus=False, compact=True, classes=FIELD)

    def on_paste(self, event: events.Paste) -> None:
        """Join pasted lines: Input would keep the first and drop the rest."""
        event.text = " ".join(event.text.split("\n")).replace("\r", " ")


async def caught_up(widget: Widget | None) -> None:
    """Wait until a field has handled all that it was sent."""
    done = asyncio.Event()
    if widget and widget.has_class(FIELD) and widget.call_later(done.set):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), 1)


# A line of input above a tab's panes, with a name in front and a hint below.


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


# A short piece of text that runs an action when it is clicked.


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
