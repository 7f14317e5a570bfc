"""Automatic recall and the agents that get it, in Context and Activity."""

import re
from contextlib import closing
from dataclasses import replace

import pytest

from glmem.agent.session import Session
from glmem.context import render
from glmem.context.feed import Feed
from glmem.store.presence import Presence
from tests.support.stores import stamped, write
from tests.support.ui import running

RULE = "Never publish a release from a laptop."


@pytest.fixture(autouse=True)
def notes(root):
    others = [f"Topic{n} is kept in module{n}." for n in range(30)]
    about_a_file = "`src/cart/total.ts` runs in the browser."
    write(root / "notes" / "old.md", stamped(RULE, about_a_file, *others))


async def test_a_prompt_or_a_path_shows_what_it_would_bring(memory):
    async with running(memory) as ui:
        await ui.press("3", "slash")
        await ui.type("publish release 0.30 from my laptop")
        await ui.until("1 recalled")
        assert "What this prompt would bring" in ui.text
        assert "<glmem-recalled>" in ui.text
        assert ui.tab.list.current.text == RULE
        await ui.until("Matched: ")
        await ui.press("ctrl+u", *"laptop bags and boots are on sale in the winter catalogue")
        await ui.until("0 recalled · 1 near miss")
        await ui.press("ctrl+u")
        await ui.type("> I'll publish the release from my laptop")
        await ui.until("What this reply would bring")
        await ui.until("1 recalled")
        await ui.press("ctrl+u")
        await ui.type("src/cart/total.ts")
        await ui.until("What this file would bring")
        await ui.press("enter", "d", "escape")
        await ui.until("What a new session is told")
    assert len(memory.entries()) == 31
    assert memory.activity.events() == []


async def test_activity_says_what_was_recalled_and_why(memory, agent):
    async with running(memory, (200, 36)) as ui:
        with closing(Session(agent).recall) as recall:
            recall.sync()
            sent = Feed(agent, recall=lambda: recall).deliver("publish release 0.30 from my laptop")
        for update in sent:
            render.record(agent, update)
        ui.workspace.count_agents()
        await ui.until("Activity ↳1")
        await ui.press("5")
        await ui.until("Matched: ")
        (item,) = sent[-1].items.values()
        for text in (RULE, "notes/old.md", item.why[:12]):
            assert text in ui.text
        await ui.press("1")
        assert "Activity ↳" not in ui.text


async def test_two_agents_of_one_minute_are_told_apart_with_their_own_flags(memory, agent, root):
    twin = memory.acting_as(replace(agent.actor, session="019ee9a1-7777"))
    agent.add("from the first")
    twin.add("from the second")
    with (
        closing(Presence(memory.dirs, agent.actor, root)),
        closing(Presence(memory.dirs, twin.actor, root, {"GLMEM_INJECT_GLOBAL": "off"})),
    ):
        async with running(memory) as ui:
            await ui.press("5")
            await ui.until("pi 0a99  global ● on   local ● on")
            await ui.until("pi 7777  global ○ off  local ● on")
            await ui.until(lambda: re.search(r"\+ from the second +saved +pi 7777", ui.text))
