import re
import subprocess
import sys

import pytest

from glmem.store.settings.user import set_option
from glmem.tui.app import GlmemApp
from glmem.tui.contents import ContentsReader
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


async def test_the_palette_offers_every_theme(memory):
    async with running(memory) as ui:
        await ui.burst("ctrl+p", *"choose a theme", "enter")
        await ui.choose("nord")
        await ui.until(lambda: memory.config.theme == "nord")


async def test_the_help_scrolls_with_the_usual_keys_to_the_queries_and_signs(memory):
    async with running(memory, (80, 24)) as ui:
        await ui.press("question_mark", "j")
        assert ("Filter both trees" in ui.text, "older:90d" in ui.text) == (True, False)
        pages = []
        for _ in range(8):
            await ui.press("space")
            pages.append(ui.text)
        assert (any("older:90d" in page for page in pages), "polling" in ui.text) == (True, True)
        await ui.press("g")
        assert "Filter both trees" in ui.text


@pytest.mark.parametrize("width", [60, 80, 200])
async def test_the_footer_fills_its_width_and_keeps_the_way_out(memory, width):
    async with running(memory, (width, 24)) as ui:
        footer = ui.text.splitlines()[-1]
        assert (width - 16 < len(footer) <= width, footer.endswith("q quit")) == (True, True)


async def test_ctrl_c_quits(memory):
    async with running(memory) as ui:
        await ui.press("ctrl+c")
        assert ui.app.return_code == 0


def test_the_first_frame_does_not_wait_for_search_to_be_imported():
    script = "import sys, glmem.tui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"glmem.search", "glmem.query", "glmem.review", "glmem.transcripts"} & {*loaded} == set()


async def test_the_first_frame_is_drawn_before_the_logs_are_read(memory, root, monkeypatch):
    write(root / "MEMORY.md", stamped("a"))
    steps = []
    display, rescan = GlmemApp._display, ContentsReader.rescan

    def drawn(app, screen, update):
        # Textual throws away what is displayed inside a batch, as the app's start is.
        steps.append("drawn" if update and not app._batch_count else "")
        display(app, screen, update)

    def read(reader, **how):
        steps.append("read")
        return rescan(reader, **how)

    monkeypatch.setattr(GlmemApp, "_display", drawn)
    monkeypatch.setattr(ContentsReader, "rescan", read)
    async with running(memory):
        assert steps.index("drawn") < steps.index("read")
