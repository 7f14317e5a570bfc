"""The next steps in empty panes."""

from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from tests.support.inbox import converse
from tests.support.stores import texts, write
from tests.support.ui import running


async def test_an_empty_pane_offers_what_init_does_and_acts_only_on_a_yes(memory, home):
    write(home / ".pi/agent/memory/notes/deploys.md", "Never on Fridays.")
    settings = write(home / ".claude/settings.json", "{}")
    async with running(memory) as ui:
        await ui.until("· Import pi-mem's memory")
        assert "O: Set up Claude Code" in ui.text
        await ui.press("O", "enter", "n")
        assert settings.read_text() == "{}"
        await ui.press("O", "enter", "y")
        await ui.until("autoMemoryEnabled")
        await ui.press("escape")
        await ui.until(lambda: "Set up Claude Code" not in ui.text)
        await ui.press("O", "enter", "y")
        await ui.until("Imported 1 entry")
        await ui.press("escape")
        assert "next steps" not in ui.text
        await ui.press("O", "G", "enter", *"Be brief", "ctrl+s")
    assert "glmem" in settings.read_text()
    assert texts(memory.entries()) == ["Be brief", "Never on Fridays."]


async def test_the_offers_stand_below_past_conversations_and_lead_to_learn(memory, model):
    converse("We dropped redis because the bill doubled.", "Noted.")
    set_option(memory.dirs, "conversations", True)
    async with running(memory) as ui:
        await ui.until(lambda: "▸ conversations" in ui.text and "· Learn from 1 past" in ui.text)
        await ui.press("O")
        await ui.choose("Learn from")
        await ui.until("Ask your model")


async def test_without_a_store_the_first_step_is_to_create_one(home):
    with Memory(home) as memory:
        async with running(memory) as ui:
            await ui.press("O", "enter", "y")
            await ui.until("· Let agents search past conversations")
