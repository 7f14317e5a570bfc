"""What used to end the UI, and what happens to an error that nobody expected."""

import os
import select
import signal
import subprocess
import sys

import pytest

from glmem.tui import analysis, contents, jobs, workspace
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.scratchpad import ScratchpadTab
from tests.support.stores import stamped, texts, write
from tests.support.ui import running


@pytest.fixture(autouse=True)
def store(root):
    write(root / "MEMORY.md", stamped("First fact"))


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


async def test_the_doctor_is_opened_twice(memory):
    async with running(memory) as ui:
        await ui.press("7")
        await ui.settle()
        await ui.burst("1", "7")
        await ui.until("Declared: ")


async def test_keys_right_behind_the_palette_s_reach_it(memory):
    async with running(memory) as ui:
        # If these keys fell through to the list below, the d would delete the entry.
        await ui.burst("ctrl+p", "pagedown", *"dark theme", "enter")
        assert ui.app.theme == "light"
    assert [entry.text for entry in memory.entries()] == ["First fact"]


async def test_an_error_in_one_tab_is_shown_and_logged_and_the_others_work(memory, monkeypatch):
    async with running(memory, may_fail=True) as ui:
        with monkeypatch.context() as patch:
            patch.setattr(ScratchpadTab, "on_row_list_moved", failing(KeyError("private words")))
            await ui.press("2")
            await ui.until(lambda: "Internal error: KeyError" in ui.toasts)
        log = jobs.log_path(memory.dirs).read_text()
        assert ("scratchpad.py" in log, "private words" in log) == (True, False)
        await ui.press("1", "d", "2", "a", *"ship", "enter")
        assert "[ ] ship" in ui.text
    assert memory.entries() == []


async def test_a_row_that_cannot_be_drawn_says_so_once(memory, monkeypatch):
    monkeypatch.setattr(StorePane, "_line", failing(ValueError))
    async with running(memory, may_fail=True) as ui:
        await ui.until("This row cannot be shown")
        await ui.press("j", "k", "j")
        assert ui.toasts.count("Internal error") == 1


async def test_errors_in_a_job_and_in_saving_leave_the_typed_text(memory, agent, monkeypatch):
    async with running(memory, may_fail=True) as ui:
        await ui.press("a", *"mine")
        with monkeypatch.context() as patch:
            patch.setattr(analysis, "injection_of", failing(ValueError))
            agent.add("theirs")
            await ui.until(lambda: "ValueError" in ui.toasts)
            patch.setattr(type(memory), "add", failing(TypeError()))
            await ui.press("ctrl+s")
            await ui.until(lambda: "TypeError" in ui.toasts)
        await ui.press("!", "ctrl+s")
    assert texts(memory.entries()) == ["First fact", "theirs", "mine!"]


async def test_running_out_of_memory_is_one_line_and_watching_goes_on(memory, agent, monkeypatch):
    async with running(memory, may_fail=True) as ui:
        with monkeypatch.context() as patch:
            patch.setattr(contents, "_reread", failing(MemoryError))
            agent.add("too much")
            await ui.until(lambda: ui.toasts.startswith("Out of memory."))
        agent.add("room again")
        await ui.until("room again")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
async def test_a_signal_restores_the_terminal_and_keeps_typed_text(memory, name):
    terminal, end = os.openpty()
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
    command = [sys.executable, "-m", "glmem"]

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 1 << 16)
        return seen

    with subprocess.Popen(command, stdin=end, stdout=end, stderr=end, env=env) as process:
        try:
            read_until(b"First fact")
            os.write(terminal, b"ahalf-a-thought")
            read_until(b"half-a-thought")
            process.send_signal(number := getattr(signal, name))
            assert b"\x1b[?1049l" in read_until(b"is kept in")
            assert process.wait(60) == 128 + number
        finally:
            process.kill()
            os.close(end)
            os.close(terminal)
    assert workspace.unsaved_path(memory.dirs).read_text() == "half-a-thought\n\n"
    async with running(memory) as ui:
        await ui.until(lambda: "unsaved.md" in ui.toasts)


async def test_text_that_was_saved_or_discarded_is_not_kept(memory):
    async with running(memory) as ui:
        await ui.press("a", "x", "ctrl+s", "a", "y", "escape", "escape")
    assert not workspace.unsaved_path(memory.dirs).exists()
