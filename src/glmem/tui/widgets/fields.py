"""Text fields in which keys take effect in the order they were typed, however fast they come.

Textual inserts a character in the field's own queue but runs backspace, enter and the like in the
app's, so a burst from an input method or a slow link can be reordered. Here every binding has
priority, and the app waits for the field before it reads the next key.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import replace

from textual import events
from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from glmem.tui.faults import Guarded

FIELD = "-field"


def with_priority(bindings: Iterable[BindingType]) -> list[BindingType]:
    return [replace(binding, priority=True) for binding in Binding.make_bindings(bindings)]


class LineField(Guarded, Input, inherit_bindings=False):
    """Enter is left to what holds it."""

    BINDINGS = with_priority(b for b in Binding.make_bindings(Input.BINDINGS) if b.key != "enter")

    def __init__(self, value: str = "", hint: str = "") -> None:
        super().__init__(value, hint, select_on_focus=False, compact=True, classes=FIELD)

    def on_paste(self, event: events.Paste) -> None:
        """Input would keep the first line and drop the rest."""
        event.text = " ".join(event.text.split("\n")).replace("\r", " ")


async def caught_up(widget: Widget | None) -> None:
    """Wait until a field has handled all that it was sent."""
    done = asyncio.Event()
    if widget and widget.has_class(FIELD) and widget.call_later(done.set):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), 1)
