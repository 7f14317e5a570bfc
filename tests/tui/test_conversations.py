"""Past conversations in the local tree."""

import time

from glmem.tui.jobs import JOBS
from glmem.tui.tabs.memory.conversations import Reading
from tests.support.inbox import converse
from tests.support.stores import texts
from tests.support.ui import running

REASON = "we dropped [redis] because the bill doubled"


async def test_a_hit_opens_in_its_conversation_and_one_key_makes_an_entry(memory):
    converse(*(f"step {n}" for n in range(50)))
    converse("what about the queue?", "It is in postgres.", REASON, "Noted.\x1b[2J")
    async with running(memory) as ui:
        await ui.press("s", *"redis", "enter")
        await ui.until(lambda: REASON in ui.text)
        await ui.press("G", "enter")
        await ui.until(lambda: isinstance(ui.app.screen, Reading))
        await ui.until(lambda: "what about the queue?" in ui.text and "Noted.␛[2J" in ui.text)
        await ui.press("a")
        assert texts(memory.entries()) == [
            f"{REASON}\n(Said by the user on 2026-06-21, in pi one.)"
        ]


async def test_the_folder_lists_conversations_and_keys_for_entries_do_them_no_harm(memory):
    memory.add("Use pnpm.")
    converse(REASON)
    async with running(memory) as ui:
        await ui.until(lambda: "1 conversation" in ui.text)
        await ui.press("G", "d", "enter", "down")
        assert ui.tab.pane.current.past.subject == REASON
        for key in (*"aeEprtcymAMXN+-o", "space", "V"):
            await ui.press(key, "escape")
        await ui.press("G", "d")
        await ui.until(lambda: "1 conversation" not in ui.text)
        await ui.press("u")
        await ui.until(lambda: "1 conversation" in ui.text)
    assert texts(memory.entries()) == ["Use pnpm."]


async def test_a_look_that_is_due_as_the_ui_ends_leaves_the_index_closed(memory):
    converse(REASON)
    async with running(memory) as ui:
        await ui.until(lambda: "1 conversation" in ui.text)
        await ui.settle()
        assert list(memory.dirs.cache.rglob("conversations-*-shm"))
        ui.tab.pane.conversations._looking._delay = 1
        ui.tab.pane.look_for_conversations()
    while any(job.busy for job in list(JOBS)):
        time.sleep(0.01)
    assert list(memory.dirs.cache.rglob("conversations-*-shm")) == []
