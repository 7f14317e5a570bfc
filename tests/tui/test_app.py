import re

from glmem.store.settings.user import set_option
from tests.support.stores import stamped, texts, write
from tests.support.ui import running


async def test_keys_are_remapped_and_the_help_shows_the_real_ones(memory, root):
    write(root / "MEMORY.md", stamped("a", "b"))
    set_option(memory.dirs, "keys.delete", "z")
    set_option(memory.dirs, "keys.nosuch", "y")
    async with running(memory, (120, 60)) as ui:
        await ui.until(lambda: "no such id: nosuch." in ui.toasts)
        await ui.press("d", "z")
        assert texts(memory.entries()) == ["b"]
        await ui.press("question_mark")
        assert re.search(r" z +Delete the entry", ui.text)
        assert "Give the pane all the room" not in ui.text
        await ui.press("escape", "2", "question_mark")
        assert ("Tick or untick" in ui.text, "Archive" in ui.text) == (True, False)


async def test_the_palette_runs_an_action_of_the_current_tab(memory, root):
    write(root / "MEMORY.md", stamped("a"))
    async with running(memory) as ui:
        await ui.press("ctrl+p")
        await ui.type("Pin or unpin")
        await ui.until("safe from agents")
        await ui.press("enter")
        await ui.until(lambda: memory.entries()[0].pinned)


async def test_the_theme_is_remembered(memory):
    async with running(memory) as ui:
        await ui.press("T")
        await ui.until(lambda: memory.config.theme == "light")
    async with running(memory) as ui:
        assert not ui.app.current_theme.dark


async def test_ctrl_c_quits(memory):
    async with running(memory) as ui:
        await ui.press("ctrl+c")
        assert ui.app.return_code == 0
