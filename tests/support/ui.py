"""Drives the real app with Textual's Pilot."""

import asyncio
import contextlib
import os
import time

from textual import events
from textual.widgets import Input, TextArea

from glmem.store.model import Actor
from glmem.tui.app import GlmemApp
from glmem.tui.jobs import JOBS


def screen_text(app):
    """What is on the screen, as plain text."""
    strips = app.screen._compositor.render_strips()
    return "\n".join(strip.text.rstrip() for strip in strips)


class Ui:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        return screen_text(self.app)

    @property
    def project_screen(self):
        return self.app.screen_stack[1]

    @property
    def tab(self):
        return self.project_screen.tab

    @property
    def workspace(self):
        return self.project_screen.workspace

    @property
    def toasts(self):
        return " ".join(notification.message for notification in self.app._notifications)

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
        if os.name == "nt":  # Pilot waits by CPU time, which is too coarse there to see a redraw.
            await self.pilot.pause(0.1)

    async def burst(self, *keys):
        """Keys that all arrive before the first is handled, as from a slow link."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))
        handled = asyncio.Event()
        self.app.post_message(events.Callback(handled.set))
        await handled.wait()
        await self.pilot.pause()

    async def type(self, text):
        """Put text into the focused input at once, as pasting does."""
        widget = self.app.focused
        assert isinstance(widget, Input | TextArea), widget
        (widget.insert if isinstance(widget, TextArea) else widget.insert_text_at_cursor)(text)
        await self.pilot.pause()

    async def choose(self, label):
        """Pick the option of the open dialog that starts with `label`."""
        options = self.app.focused
        options.go_to(next(i for i, row in enumerate(options.rows) if row[0].startswith(label)))
        await self.press("enter")

    async def until(self, condition, seconds=30):
        """Wait for a condition, or for some text to show. The time only guards against a hang."""
        met = (lambda: condition in self.text) if isinstance(condition, str) else condition
        deadline = time.monotonic() + seconds
        while not met():
            assert time.monotonic() < deadline, (
                f"never saw {condition!r} in\n{self.text}\n{self.toasts}"
            )
            await asyncio.sleep(0.01)

    async def settle(self):
        """Wait until the stores are loaded and no background work is left."""
        await self.until(lambda: self.workspace.is_started)
        while True:
            await self.until(lambda: not any(job.busy for job in list(JOBS)), 120)
            await self.pilot.pause()
            if not any(job.busy for job in list(JOBS)):
                return


@contextlib.asynccontextmanager
async def running(memory, size=(120, 36), label="", notifications=False, may_fail=False):
    app = GlmemApp(memory.acting_as(Actor(interface="tui")), label)
    async with app.run_test(size=size, notifications=notifications) as pilot:
        ui = Ui(app, pilot)
        await ui.until(lambda: ui.workspace.is_started)
        await pilot.pause()
        yield ui
    assert may_fail or not app.faults.seen, "\n\n".join(app.faults.seen)
