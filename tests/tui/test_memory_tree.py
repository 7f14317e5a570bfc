"""What the Memory tab's trees and preview show."""

import pytest

from glmem.tui.entries.rows import row_text
from tests.support.stores import stamped, texts, write
from tests.support.ui import running

STRUCTURED = """\
# Runbook

## Production

### Database

Never do:
- Drop a table

## Sandbox

### Database

- Drop freely
"""


def row(ui, text):
    return next(line for line in ui.text.splitlines() if text in line)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("- **Use** `pnpm`, see [the docs](https://example.com)", "Use pnpm, see the docs"),
        ("## Title\n```sh\nmake *all*\n```", "Title make all"),
        ("**`x`** and `a**b**`", "x and a**b**"),
        ("src/**/*.ts and **/*.md, 2 * 3 * 4, __init__.py, [x] [[a]]", None),
        ("1. First", None),
    ],
)
def test_a_row_shows_text_without_markdown_s_signs(text, shown):
    assert row_text(text) == (shown or text)


async def test_a_long_file_opens_with_its_newest_entries_and_the_notes_in_sight(memory, root):
    write(root / "MEMORY.md", stamped(*(f"entry {n}." for n in range(390))))
    write(root / "daily" / "2026-06-21.md", stamped("logged"))
    write(root / "notes" / "lessons.md", stamped("Never **mock** the clock"))
    async with running(memory, (80, 24)) as ui:
        for text in ("entry 0.", "more entries", "entry 389.", "daily", "notes"):
            await ui.until(text)
        await ui.press("G", "l", "j")
        assert "│ Never mock the clock" in ui.text
        await ui.press("slash", *"200.", "enter", "escape")
        assert ui.tab.pane.entry.text == "entry 200."
        await ui.press("g", *"jjj", "enter")
        assert ui.tab.pane.entry.text == "entry 2."


async def test_deleting_below_the_gap_goes_on_downwards(memory, root):
    write(root / "MEMORY.md", stamped(*(f"entry {n}." for n in range(100))))
    async with running(memory) as ui:
        await ui.press("G", "k", "k", "d", "d")
    assert texts(memory.entries())[-2:] == ["entry 96.", "entry 99."]


async def test_the_larger_store_gets_the_room_and_z_gives_a_pane_all_of_it(memory, root):
    write(root / "MEMORY.md", stamped(*(f"entry {n}. " + "word " * 20 for n in range(30))))
    write(memory.global_store.root / "MEMORY.md", stamped("Use pnpm"))
    async with running(memory) as ui:
        small, large = (pane.outer_size.height for pane in ui.tab.panes)
        assert (large > 2 * small, "Use pnpm" in ui.text) == (True, True)
        await ui.press("z")
        assert ("Use pnpm" in ui.text, "entry 29." in ui.text) == (False, True)
        await ui.press("tab")
        assert ("Use pnpm" in ui.text, "entry 0." in ui.text) == (True, False)
        await ui.press("escape")
        assert ("Use pnpm" in ui.text, "entry 0." in ui.text) == (True, True)


async def test_the_text_starts_in_one_column_whatever_the_type(memory):
    memory.add("first", type="bug", pinned=True)
    memory.add("second", type="architecture")
    memory.add("third")
    async with running(memory) as ui:
        assert len({row(ui, text).index(text) for text in ("first", "second", "third")}) == 1


async def test_a_part_s_place_is_in_the_tree_the_preview_hits_and_questions(memory, root):
    write(root / "MEMORY.md", STRUCTURED)
    async with running(memory) as ui:
        assert ("▾ Production › Database" in ui.text, "▾ Sandbox › Database" in ui.text) == (
            True,
            True,
        )
        await ui.press("j")
        assert "│ Runbook › Production › Database › Never do:" in ui.text
        await ui.press("j", "d")
        assert "Sandbox › Database › Drop freely" in ui.text.split("It can be undone")[1]
        await ui.press("n", "s")
        await ui.type("freely")
        await ui.until("Sandbox › Database › Drop freely")
        await ui.press("escape", "G", "h", "space", "d")
    assert texts(memory.entries()) == ["Never do:", "- Drop a table"]


async def test_cues_are_edited_and_shown(memory):
    memory.add("Never publish from a laptop", cues=["release"])
    async with running(memory) as ui:
        await ui.press("c", *", 배포", "enter")
        assert "Cues: release, 배포" in ui.text
    assert memory.entries()[0].cues == ("release", "배포")


async def test_private_memory_is_started_shown_and_edited(memory):
    async with running(memory) as ui:
        await ui.press("N")
        await ui.choose("Private entry")
        await ui.press(*"mine", "ctrl+s", "e", "!", "ctrl+s", "a", *"too", "ctrl+s")
        assert "▾ MEMORY.local.md" in ui.text
    assert texts(memory.read("local", "MEMORY.local.md").entries) == ["mine!", "too"]


async def test_an_agent_s_slot_is_not_shown_as_the_person_s(memory, agent):
    agent.files.write_slot("focus", "Refunds")
    async with running(memory) as ui:
        await ui.press("G", "l", "j")
        await ui.until("Saved by pi 0a99")
        assert "you" not in row(ui, "slots/focus.md:1")
