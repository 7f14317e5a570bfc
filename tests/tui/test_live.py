import os
import shutil

import pytest
import watchfiles

from glmem.store.creation import init_project
from glmem.store.disk.file_io import rename
from glmem.store.memory import Memory
from glmem.tui import watcher
from tests.support.stores import stamp, stamped, write
from tests.support.ui import running


@pytest.fixture
def events_only(monkeypatch):
    """Without the periodic checks, only a file event can bring a change to the screen."""
    monkeypatch.setattr(watcher.Watcher, "_take_pulse", lambda self: [])
    monkeypatch.setattr(watcher, "_SWEEP_SECONDS", 3600)


async def test_an_outside_write_is_marked_new_and_disturbs_nothing(memory, agent, root):
    path = write(root / "MEMORY.md", stamped("first", "second"))
    write(root / "notes" / "n.md", stamped("in a note"))
    async with running(memory) as ui:
        await ui.press("G", "l", "j", "l", "k", "k", "e", "!")
        write(path, f"{stamp(50)}\non top\n\n{path.read_text()}")
        agent.add("from the agent")
        await ui.until(lambda: len(ui.workspace.fresh) == 2)
        assert ui.app.focused.text == "second!"
        await ui.press("escape", "escape")
        assert ui.tab.pane.current.entry.text == "second"
        assert "in a note" in ui.text
        assert " new " in next(line for line in ui.text.splitlines() if "on top" in line)
        await ui.press("n", "n", "k")
        assert ui.workspace.fresh == {}


async def test_the_cursor_keeps_its_place_on_the_screen_in_a_long_file(memory, root):
    path = write(root / "MEMORY.md", stamped(*(f"entry {n}." for n in range(500))))
    async with running(memory) as ui:
        await ui.press("j", "j", "enter", "pagedown", "pagedown", "k")
        rows = [line[35:60] for line in ui.text.splitlines()[4:20]]
        write(path, f"typed on top\n\n{path.read_text()}")
        await ui.until("1 new (n): typed on top")
        await ui.settle()
        assert [line[35:60].replace("●", "·") for line in ui.text.splitlines()[4:20]] == [
            row.replace("●", "·") for row in rows
        ]


async def test_events_survive_atomic_renames_and_a_new_folder(memory, root, events_only):
    shutil.rmtree(root / "notes")
    async with running(memory) as ui:
        for word in ("alpha", "bravo"):
            rename(write(root / "next.tmp", word), root / "MEMORY.md")
            await ui.until(word)
        for word in ("charlie", "delta"):
            write(root / "notes" / "n.md", word)
            await ui.until(word)
        write(root / "pi_gl_settings.json", '{"injectGlobal": false}')
        await ui.until("global ○ off")


@pytest.mark.skipif("WINEPREFIX" in os.environ, reason="Wine deletes no folder that is watched")
async def test_a_store_that_is_deleted_and_made_again_is_followed(memory, root, project):
    write(root / "MEMORY.md", "before")
    async with running(memory) as ui:
        shutil.rmtree(root)
        await ui.until("no memory of its own")
        init_project(project)
        for word in ("after", "again"):
            write(root / "MEMORY.md", word)
            await ui.until(word)


async def test_stores_that_do_not_exist_yet_are_noticed(home):
    with Memory(home) as memory:
        async with running(memory) as ui:
            write(memory.global_store.root / "MEMORY.md", "for everywhere")
            write(home / ".pi-gl-mem" / "MEMORY.md", "for here")
            await ui.until("for everywhere")
            await ui.until("for here")


async def test_when_the_watcher_fails_it_polls_and_says_so(memory, root, monkeypatch):
    def fail(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(watchfiles, "watch", fail)
    path = write(root / "notes" / "n.md", "aaaa")
    async with running(memory) as ui:
        await ui.until("polling")
        assert "watch limit" in ui.toasts
        for word in ("bbbb", "cccc"):  # The same size, within the same second.
            write(path, word)
            await ui.until(word)
