"""Answering a recall or a hold with one key."""

from contextlib import closing

import pytest

from glmem.agent.session import Session
from glmem.context import render
from glmem.context.feed import Feed
from glmem.context.holds import CommandRules
from tests.support.command_line import data, run
from tests.support.stores import stamped, write
from tests.support.ui import running

RULE = "Never publish a release from a laptop."


@pytest.fixture
def rule(memory, root):
    write(root / "notes/old.md", stamped(*(f"Topic{n} is kept in module{n}." for n in range(30))))
    return memory.add(RULE, file="notes/old.md")


async def test_in_a_trial_a_near_miss_comes_and_a_recall_stops(memory, rule):
    async with running(memory) as ui:
        await ui.press("3", "slash")
        await ui.type("laptop bags, boots and coats are on sale")
        await ui.until("0 recalled · 1 near miss")
        await ui.press("enter", "Y")
        await ui.until("1 recalled")
        assert memory.get(rule.id).cues == ("laptop bags boots and coats are on sale",)
        await ui.press("N")
        await ui.until("0 recalled")
        assert "not:boots" in memory.get(rule.id).cues


async def test_commands_are_edited_and_tried(memory, rule):
    async with running(memory) as ui:
        await ui.press("3", "slash")
        await ui.type("publish release")
        await ui.until("1 recalled")
        await ui.press("enter", "C")
        await ui.type("make dist")
        await ui.press("enter")
        await ui.until("Before: make dist")
        await ui.press("slash", "ctrl+u")
        await ui.type("$ make dist")
        await ui.until("<glmem-held>")
        assert "holds it" in ui.text
    assert data("context", "--command", "true && make dist")["held"] == [rule.id]
    assert "first call of: make dist" in run("doctor", "--why", "publish a release").stdout
    assert memory.activity.events() == []


async def test_in_the_feed_a_recall_and_a_hold_are_answered(memory, agent, rule):
    prompt = "publish release 0.30 from my laptop"
    memory.set_before(rule, before="npm publish, twine upload")
    with closing(Session(agent).recall) as recall:
        recall.sync()
        feed = Feed(agent, recall=lambda: recall)
        sent = feed.deliver(prompt) + feed.hold("", "npm publish", CommandRules.read(agent), "")[1]
    for update in sent:
        render.record(agent, update)
    async with running(memory, (200, 36)) as ui:
        await ui.press("5")
        await ui.until("held")
        await ui.press("N")
        await ui.until("Set the commands")
        await ui.press("G", "up", "up", "up", "N")
        await ui.until("not:publish")
    assert memory.get(rule.id).before == ("twine upload",)
    assert data("context", "--prompt", prompt)["recalled"] == []
