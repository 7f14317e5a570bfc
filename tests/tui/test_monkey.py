"""Random keys, clicks and resizes on every tab while an agent writes.

For a long run: GLMEM_MONKEY=SEEDS,STEPS pytest tests/tui/test_monkey.py
"""

import asyncio
import os
import random

import pytest
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.keys import key_to_character

from glmem.store.errors import GlmemError
from glmem.tui.demo.session import staged
from glmem.tui.screen import key_owners
from glmem.tui.tabs import doctor
from glmem.tui.tabs.tab import TABS
from glmem.tui.widgets.row_list import RowList
from tests.support.stores import stamped, write
from tests.support.ui import running

SEEDS, STEPS = map(int, os.environ.get("GLMEM_MONKEY", "1,210").split(","))
LEAVING = {"q", "ctrl+c"}
TYPED = [
    *'ㅓ한ｊ"-:[ ',
    "is:",
    "is:flagged",
    "type:b",
    "older:9",
    "../",
    "total",
    "redis",
    "backspace",
    "ctrl+u",
]
IN_DIALOGS = ["y", "n", "enter", "enter", "ctrl+s", "escape", "escape", "j", "pagedown"]
SIZES = [(80, 24), (200, 50), (160, 40), (120, 36), (99, 30), (60, 40), (40, 12), (10, 4), (1, 1)]


def bound_keys():
    owners = [owner for group in key_owners().values() for owner in group]
    keys = {b.key for owner in owners for b in Binding.make_bindings(owner.BINDINGS)}
    return sorted(keys - LEAVING - set("1234567"))


class Monkey:
    """It posts what a terminal would, and does not wait for the UI, so that events pile up."""

    def __init__(self, ui, seed):
        self.app, self.random, self.keys = ui.app, random.Random(seed), bound_keys()

    def press(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, key_to_character(key)))

    def step(self):
        chance, choice = self.random.random(), self.random.choice
        if chance < 0.55:
            self.press(choice(self.keys))
        elif chance < 0.76:
            self.press(choice(IN_DIALOGS))
        elif chance < 0.84:
            word = choice(TYPED)
            self.press(*([word] if word in ("backspace", "ctrl+u") else word))
        elif chance < 0.97:
            self.click()
        else:
            self.resize(*choice(SIZES))

    def resize(self, *size):
        self.app._driver._size = size
        self.app.post_message(events.Resize(Size(*size), Size(*size)))

    def click(self):
        width, height = self.app.size
        # The last line is left alone: it has "quit".
        x, y = self.random.randrange(width), self.random.randrange(max(1, height - 1))
        click = [events.MouseDown, events.MouseUp]
        for kind in self.random.choice(
            [click, click, click * 2, [events.MouseScrollDown], [events.MouseScrollUp]]
        ):
            self.app.post_message(kind(None, x, y, 0, 0, 1, False, False, False, x, y))

    async def caught_up(self):
        handled = asyncio.Event()
        self.app.post_message(events.Callback(handled.set))
        await asyncio.wait_for(handled.wait(), 120)
        await asyncio.sleep(0.005)

    async def close_dialogs(self):
        for _ in range(20):
            await self.caught_up()
            if len(self.app.screen_stack) == 2:
                break
            self.press("escape")
        self.press("escape", "escape")

    async def go_to_tab(self, index):
        """A dialog that a job opens late can take the key, so it has a few tries."""
        for _ in range(3):
            await self.close_dialogs()
            self.press(str(index + 1))
            await self.caught_up()
            if isinstance(self.app.screen_stack[1].tab, TABS[index].load()):
                return


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_no_input_causes_an_error(seed, monkeypatch):
    monkeypatch.setenv("EDITOR", "true")
    monkeypatch.setattr(doctor, "prove", lambda memory, path_map, progress: path_map)
    with staged() as (memory, agent):
        document = "# Runbook\n\n## Production\n\nNever do:\n- Drop a table\n- [x] `a`\n\n"
        write(memory.local.root / "MEMORY.local.md", document + stamped(*map(str, range(70))))
        async with running(memory, notifications=True) as ui:
            monkey, visited = Monkey(ui, seed), set()
            monkeypatch.setattr(ui.app, "exit", lambda *_, **__: None)
            for step in range(STEPS):
                if step % 30 == 0:
                    await monkey.go_to_tab(step // 30 % len(TABS))
                    turn = asyncio.create_task(asyncio.to_thread(take_turn, agent))
                    await monkey.caught_up()
                    visited.add(type(ui.tab))
                    await ui.until(lambda: shows_its_cursor(ui.app.focused))
                monkey.step()
                if monkey.random.random() < 0.4:
                    await monkey.caught_up()
                if step % 30 == 29:
                    await turn
            monkeypatch.delattr(ui.app, "exit")
            await monkey.close_dialogs()
            monkey.resize(120, 36)
            monkey.press("1")
            await ui.until("Local · ")
            await ui.settle()
    assert len(visited) == len(TABS)


def shows_its_cursor(widget):
    is_drawn = isinstance(widget, RowList) and widget.rows and widget.page > 0
    return not is_drawn or widget.current in widget.in_view


def take_turn(agent):
    try:
        agent.take_turn()
    except GlmemError as error:  # The monkey may have removed what the turn is about.
        print(error)
