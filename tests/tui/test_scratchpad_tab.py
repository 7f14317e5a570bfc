from textual import events

from tests.support.stores import texts, write
from tests.support.ui import running

PAD = (
    "# Scratchpad\r\n\r\nProse stays.\r\n\r\n## Now\r\n* [ ] one\r\n  - [X] nested\r\n* [ ] two\r\n"
)


async def test_ticking_changes_one_byte_and_nesting_and_headings_show(memory, root):
    path = write(root / "SCRATCHPAD.md", PAD)
    async with running(memory) as ui:
        await ui.press("2", "space")
        assert path.read_bytes() == PAD.replace("[ ] one", "[x] one").encode()
        for text in ("│ Now", "▌[x] one", "│   [x] nested", "1 open · 2 done"):
            assert text in ui.text
        await ui.pilot.click(ui.tab.list, offset=(3, 4))
        await ui.until("0 open")


async def test_tasks_are_added_edited_reordered_deleted_cleared_and_all_undone(memory, root):
    path = write(root / "SCRATCHPAD.md", PAD)
    async with running(memory) as ui:
        await ui.press("2", "a", *"new", "enter", "e", "r", "enter", "K", "K")
        assert texts(memory.scratchpad.items()) == ["newr", "one", "nested", "two"]
        await ui.press("G", "d", "c")
        assert texts(memory.scratchpad.items()) == ["newr", "one"]
        await ui.press(*"u" * 6)
    assert path.read_bytes() == PAD.encode()


async def test_an_agents_task_appears_as_new(memory, agent):
    async with running(memory) as ui:
        await ui.press("2")
        agent.scratchpad.add("from pi")
        await ui.until("from pi")
        assert "new now" in ui.text


async def test_a_burst_of_keys_and_a_pasted_block_lose_and_reorder_nothing(memory):
    async with running(memory) as ui:
        await ui.burst(*"2a할일x", "backspace", *"들", "enter", *"a二つ目", "enter", "a")
        ui.app.post_message(events.Paste("one\ntwo"))
        await ui.burst("enter", *"1adq", "enter", *"x", "backspace", *"y", "ctrl+s")
    assert texts(memory.scratchpad.items()) == ["할일들", "二つ目", "one two"]
    assert texts(memory.entries()) == ["dq\ny"]
