import json
import re
import shlex
import sys

import pytest
from rich.cells import cell_len

from glmem.store.memory import Memory
from tests.support.stores import stamped, texts, tree, write
from tests.support.ui import running

LOCAL = ["SQLite in WAL mode", "배포는 금요일에 하지 않는다.", "決済は30秒で切れる。"]


@pytest.fixture(autouse=True)
def stores(memory, root):
    write(root / "MEMORY.md", stamped(*LOCAL))
    write(root / "daily" / "2026-06-21.md", stamped("Fixed the cart total"))
    write(root / "notes" / "lessons.md", stamped("Never mock the clock"))
    write(memory.global_store.root / "MEMORY.md", stamped("Use pnpm"))


def long_term(memory, scope="local"):
    return texts(memory.read(scope).entries)


def use_editor(monkeypatch, code):
    script = f"import sys, pathlib; p = pathlib.Path(sys.argv[1]); t = p.read_text('utf-8'); {code}"
    monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", script]))


@pytest.mark.parametrize("size", [(80, 24), (120, 36)])
async def test_it_opens_on_both_trees_aligned_and_writes_nothing(memory, root, size):
    before = tree(root)
    async with running(memory, size) as ui:
        await ui.settle()
        for text in (*LOCAL, "Use pnpm", "global ● on", "local ● on", "daily", "q quit"):
            assert text in ui.text
        assert {cell_len(line) for line in ui.text.splitlines() if line.endswith("│")} == {size[0]}
        assert ui.app.focused.id == "local"
    assert tree(root) == before


async def test_delete_is_undone_and_redone(memory, root):
    original = (root / "MEMORY.md").read_bytes()
    async with running(memory) as ui:
        await ui.press("j", "d")
        assert long_term(memory) == [LOCAL[0], LOCAL[2]]
        assert "undo" in ui.toasts
        await ui.press("u")
        assert (root / "MEMORY.md").read_bytes() == original
        assert ui.tab.pane.current.entry.text == LOCAL[1]
        await ui.press("ctrl+r")
        assert long_term(memory) == [LOCAL[0], LOCAL[2]]
    assert memory.history.changes()[0].actor.interface == "tui"


async def test_add_and_edit_in_place(memory):
    async with running(memory) as ui:
        await ui.press("a", "d", "q", "enter", "1", "ctrl+s")
        assert long_term(memory) == [*LOCAL, "dq\n1"]
        await ui.press("e", "2", "ctrl+s")
        assert long_term(memory) == [*LOCAL, "dq\n12"]


async def test_typed_text_is_not_dropped_by_one_key(memory):
    async with running(memory) as ui:
        await ui.press("a", "x", "escape")
        assert "not saved" in ui.text
        await ui.press("y", "ctrl+q")
        assert ui.app.focused.text == "xy"
        await ui.press("escape")
        assert ui.app.focused.id == "local"
    assert long_term(memory) == LOCAL


async def test_a_conflict_keeps_what_was_typed_and_offers_to_add_it(memory, agent):
    async with running(memory) as ui:
        await ui.press("e", "!")
        agent.edit(agent.entries("local")[0], "Postgres now")
        await ui.until(lambda: "Postgres now" in texts(ui.workspace.contents.entries()))
        await ui.press("ctrl+s")
        await ui.until("Conflict")
        assert ui.app.focused.text == LOCAL[0] + "!"
        await ui.press("ctrl+s")
    assert long_term(memory) == ["Postgres now", *LOCAL[1:], LOCAL[0] + "!"]


async def test_marked_entries_move_as_one_step(memory):
    async with running(memory) as ui:
        await ui.press("space", "j", "space")
        assert "2 marked" in ui.text
        await ui.press("m")
        assert long_term(memory, "global") == ["Use pnpm", LOCAL[0], LOCAL[2]]
        assert "marked" not in ui.text.splitlines()[2]
        await ui.press("u")
    assert (long_term(memory), long_term(memory, "global")) == (LOCAL, ["Use pnpm"])


async def test_marks_that_are_off_the_screen_are_not_deleted_unasked(memory):
    async with running(memory) as ui:
        await ui.press("space", "slash", *"배포", "enter", "d")
        assert ("1 marked entry?" in ui.text, long_term(memory)) == (True, LOCAL)
        await ui.press("y")
    assert long_term(memory) == LOCAL[1:]


async def test_the_filter_covers_both_trees_and_a_log_entry_is_promoted(memory):
    async with running(memory) as ui:
        await ui.press("slash", *"PNPM")
        assert ("Use pnpm" in ui.text, LOCAL[1] in ui.text) == (True, False)
        await ui.press("escape", "slash", *"cart", "enter", "M", "enter", "escape")
        assert LOCAL[1] in ui.text
    assert long_term(memory) == [*LOCAL, "Fixed the cart total"]


async def test_type_and_pin_are_set_shown_and_filtered_on(memory):
    async with running(memory) as ui:
        await ui.press("p", "t", "j", "enter")
        assert re.search(r"★ SQLite.* pattern ", ui.text)
        await ui.press("slash")
        await ui.type("type:pat is:pinned")
        assert ("1 match" in ui.text, LOCAL[1] in ui.text) == (True, False)
    entry = memory.read("local").entries[0]
    assert (entry.type, entry.pinned) == ("pattern", True)


async def test_a_ranked_hit_is_deleted_in_place(memory):
    async with running(memory) as ui:
        await ui.press("s")
        await ui.type("why not mocking clocks?")
        await ui.until("Never mock the clock")
        assert ui.tab.pane.spans("Never mock the clock") == [(6, 10), (15, 20)]
        await ui.press("enter", "d")
        await ui.until("shop · 0 matches")
        await ui.press("asterisk")
        assert ui.tab.pane.marked == {}
    assert "Never mock the clock" not in texts(memory.entries())


async def test_an_entry_opens_into_parts_and_one_is_deleted(memory, root):
    write(root / "MEMORY.md", stamped("- one\n- two\n- three"))
    async with running(memory) as ui:
        await ui.press("l", "j", "j")
        await ui.until("● two")
        await ui.press("d")
    assert (root / "MEMORY.md").read_text() == stamped("- one\n- three")


async def test_notes_are_created_renamed_and_deleted(memory, root):
    async with running(memory) as ui:
        await ui.press("N", "enter", *"../x", "enter")
        assert "cannot name a note" in ui.text
        await ui.press("ctrl+u", *"api", "enter", "a", *"hi", "ctrl+s", "r", "2", "enter")
        assert texts(memory.read("local", "notes/api2.md").entries) == ["hi"]
        await ui.press("d")
        assert list(tree(root / "notes")) == ["lessons.md"]
        await ui.press("u")
        assert list(tree(root / "notes")) == ["api2.md", "lessons.md"]


async def test_the_person_writes_the_bootstrap_slot(memory, root):
    async with running(memory) as ui:
        await ui.press("N", "j", "enter", *"bootstrap", "enter")
        await ui.until("slots/bootstrap.md")
        await ui.press(*"Ask", "ctrl+s", "e", ".", "ctrl+s")
    assert (root / "slots" / "bootstrap.md").read_text() == "Ask.\n"


async def test_emptying_memory_md_asks_first(memory):
    async with running(memory) as ui:
        await ui.press("g", "d", "n")
        assert long_term(memory) == LOCAL
        await ui.press("d", "y")
        assert long_term(memory) == []


async def test_a_long_log_is_grouped_by_month(memory, root):
    for day in range(1, 21):
        write(root / "daily" / f"2026-05-{day:02}.md", stamped("x"))
    async with running(memory) as ui:
        await ui.press("G", "k", "l")
        assert ("▸ 2026-05 " in ui.text, "2026-05-20.md" in ui.text) == (True, False)
        await ui.press("j", "j", "l")
        assert "2026-05-20.md" in ui.text


async def test_injection_is_toggled_by_key_and_by_click(memory, root):
    async with running(memory) as ui:
        await ui.press("i")
        assert "local ○ off" in ui.text
        await ui.pilot.click("#global-flag")
        await ui.until("global ○ off")
        await ui.until("○ Use pnpm")
        await ui.press("tab", "i")
    flags = json.loads((root / "pi_gl_settings.json").read_text())
    assert flags == {"injectLocal": False, "injectGlobal": True}


async def test_the_mouse_selects_and_opens(memory):
    async with running(memory) as ui:
        await ui.pilot.click("#local", offset=(8, 5))
        await ui.until("2026-06-21.md")
        await ui.pilot.click("#global", offset=(8, 2))
        await ui.press("d")
        await ui.pilot.click("#tab-2")
        await ui.until("Nothing to do")
    assert long_term(memory, "global") == []


async def test_an_entry_and_a_file_are_edited_in_the_external_editor(memory, monkeypatch):
    use_editor(monkeypatch, "p.write_text(t.replace('WAL', 'W AL').replace('30', '45'), 'utf-8')")
    async with running(memory) as ui:
        await ui.press("E")
        assert long_term(memory) == ["SQLite in W AL mode", *LOCAL[1:]]
        await ui.press("g", "E")
    assert long_term(memory)[2] == "決済は45秒で切れる。"


async def test_a_failing_external_editor_changes_nothing(memory, monkeypatch):
    monkeypatch.setenv("EDITOR", "no-such-editor")
    async with running(memory) as ui:
        await ui.press("E")
        assert "no-such-editor could not be started" in ui.toasts
    assert long_term(memory) == LOCAL


async def test_markup_and_escape_codes_stay_text_everywhere(memory, root):
    nasty = "[/x] [[link]] <b> \x1b[31m\x1b]0;t\x07 \u202e"
    write(root / "MEMORY.md", stamped(nasty))
    write(root / "notes" / "[bold]x.md", stamped(nasty))
    write(root / "SCRATCHPAD.md", f"- [ ] {nasty}")
    async with running(memory, notifications=True) as ui:
        await ui.settle()
        assert ui.text.count("[/x] [[link]] <b> ␛[31m") == 2
        for key in ("e", "!", "ctrl+s", "d", "u", "G", "l", "j", "r", "escape", *"234567"):
            await ui.press(key)
            await ui.settle()
            assert not {"\x1b", "\x07", "\u202e"} & set(ui.text)
    assert long_term(memory) == [nasty + "!"]


async def test_credentials_are_masked_until_revealed_and_can_be_purged(memory, root, home):
    token = "ghp_" + "a1B2c3" * 6
    write(root / "MEMORY.md", stamped(f"token {token}"))
    async with running(memory) as ui:
        await ui.settle()
        assert token not in ui.text
        await ui.press("v")
        await ui.until(token)
        await ui.press("X", "y")
        await ui.until("git history")
        await ui.settle()
        assert not any(token.encode() in raw for raw in tree(home).values())


async def test_bad_files_are_named_and_the_others_still_show(memory, root):
    write(root / "blob.md", bytes(range(256)) + bytes(200))
    write(root / "pi_gl_settings.json", '{\n"injectLocal": maybe}')
    (root / "MEMORY.md").chmod(0o444)
    async with running(memory) as ui:
        await ui.until(lambda: "line 2" in ui.toasts)
        for text in (LOCAL[0], "blob.md  ! is binary", "local ! off"):
            assert text in ui.text
        await ui.press("d")
        assert "MEMORY.md is read-only" in ui.toasts


async def test_outside_a_project_it_shows_global_memory_and_offers_to_initialise(home):
    (home / "new").mkdir()
    with Memory(home / "new") as memory:
        async with running(memory) as ui:
            assert ("Use pnpm" in ui.text, "enter to create" in ui.text) == (True, True)
            await ui.press("enter", "y", "a", *"hi", "ctrl+s")
        assert long_term(memory) == ["hi"]


async def test_a_ten_megabyte_line_is_shown_in_part(memory, root):
    write(root / "MEMORY.md", "word " * 2_000_000)
    async with running(memory) as ui:
        await ui.press("slash", "w", "enter", "e")
        assert "word word" in ui.text
        assert "too long to edit here" in ui.toasts
