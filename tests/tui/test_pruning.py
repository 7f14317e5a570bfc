"""Getting a store down to its budget: marks, orders, moves and the archive."""

import pytest

from glmem.context.snapshot import build_context
from glmem.projects.overview import scan
from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.git.sharing import Sharing
from glmem.store.memory import Memory
from tests.support.stores import stamped, texts, write
from tests.support.ui import running

FACTS = ["alpha", "bravo is the longest of them all by far", "charlie", "delta", "echo"]
ARCHIVE = "notes/archive.md"


@pytest.fixture(autouse=True)
def stores(memory, root):
    write(root / "MEMORY.md", stamped(*FACTS))
    write(memory.global_store.root / "MEMORY.md", stamped("Use pnpm"))


@pytest.fixture
def over_budget(memory, root):
    write(root / "MEMORY.md", stamped(*(f"Fact {n:02} " + f"w{n}rd " * 20 for n in range(40))))
    memory.set_project_settings({"budget": 1000})


def held(memory, file="MEMORY.md", scope="local"):
    return texts(memory.read(scope, file).entries)


def need(ui):
    return ui.workspace.injection.needed


async def test_a_range_is_marked_and_archived_as_one_step(memory):
    async with running(memory) as ui:
        await ui.until(lambda: ui.workspace.injection)
        await ui.settle()
        before = need(ui)
        await ui.press("j", "V", "j", "j", "j", "k")
        assert "3 marked" in ui.text
        await ui.press("A")
        assert (held(memory), held(memory, ARCHIVE)) == (["alpha", "echo"], FACTS[1:4])
        assert "still searchable, and recalled when it matches" in ui.toasts
        await ui.until(lambda: need(ui) < before)
        await ui.press("u")
    assert held(memory) == FACTS


async def test_archiving_a_log_in_a_shared_store_asks_first(memory, root):
    Sharing(root).write_rules()
    memory.add("Talked to HR.", file=memory.daily())
    async with running(memory) as ui:
        await ui.press("slash", *"talked", "enter", "G", "A")
        assert "would be shared" in ui.text
        assert held(memory, ARCHIVE) == []
        await ui.press("y")
    assert held(memory, ARCHIVE) == ["Talked to HR."]


async def test_esc_gives_up_a_range_and_keeps_earlier_marks(memory):
    async with running(memory) as ui:
        await ui.press("space", "j", "V", "g", "G", "escape", "d")
    assert held(memory) == FACTS[1:]


async def test_a_global_entry_is_not_archived_and_stays_marked(memory):
    async with running(memory) as ui:
        await ui.press("space", "tab", "A")
        assert held(memory, ARCHIVE) == ["alpha"]
        await ui.press("A")
        assert "is global" in ui.toasts
        await ui.press("space", "shift+tab", "space", "A")
        assert list(texts(ui.tab.panes[0].marked.values())) == ["Use pnpm"]
    assert (held(memory, ARCHIVE), held(memory, scope="global")) == (FACTS[:2], ["Use pnpm"])


async def test_an_entry_moves_to_a_new_note_and_another_follows_it(memory):
    memory.set_cues(memory.entries("local")[0], cues="greek")
    async with running(memory) as ui:
        await ui.press("M")
        await ui.choose("A new note")
        await ui.press(*"../x", "enter")
        assert "cannot name a note" in ui.text
        await ui.press("ctrl+u", *"letters", "enter", "M")
        await ui.choose("notes/letters.md")
    first, second = memory.read("local", "notes/letters.md").entries
    assert (first.text, first.cues, first.session) == ("alpha", ("greek",), "019ee9a1")
    assert second.text == FACTS[1]


async def test_an_entry_moves_to_another_project(memory, project):
    init_project(project.with_name("api"))
    scan(memory, project.parent)
    with Memory(project.with_name("api")) as api:
        async with running(memory) as ui:
            await ui.press("M")
            for choice in ("Another project", "api", "MEMORY.md"):
                await ui.choose(choice)
            assert (held(api), held(memory)) == (["alpha"], FACTS[1:])
            await ui.press("u")
        assert (held(api), held(memory)) == ([], FACTS)


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        (["tab", "m"], "would become local"),
        (["tab", "M", "enter"], "would become local"),
        (["slash", *"laptop", "enter", "M", "enter"], "would stop being private"),
        (["V", "j", "j", "m"], "3 entries would be told in every project"),
    ],
)
async def test_a_move_that_changes_who_gets_an_entry_is_asked_about(memory, root, keys, warning):
    write(root / "MEMORY.local.md", stamped("My laptop is slow"))
    async with running(memory) as ui:
        await ui.press(*keys)
        assert (warning in ui.text, held(memory)) == (True, FACTS)
        await ui.press("y")
    assert held(memory) != FACTS


async def test_the_order_changes_and_comes_back(memory, agent):
    agent.activity.record(EventKind.RECALL, "Recalled", memory.entries("local")[3:4])
    async with running(memory) as ui:
        seen = []
        for _ in range(4):
            await ui.press("o")
            seen.append((ui.tab.pane.entry.text, str(ui.tab.pane.border_title).split(" · ")[-1]))
    assert seen == [
        ("alpha", "oldest first"),
        (FACTS[1], "largest first"),
        ("delta", "most recalled first"),
        ("alpha", "5 entries"),
    ]


async def test_copying_masks_a_credential_until_it_is_revealed(memory, root):
    text = "token ghp_" + "a1B2c3" * 6
    write(root / "MEMORY.md", stamped(text))
    async with running(memory) as ui:
        await ui.press("y")
        assert ui.app.clipboard.startswith("token •")
        await ui.press("v", "y")
        assert ui.app.clipboard == text


async def test_the_query_language_filters_and_says_what_is_wrong(memory, over_budget):
    async with running(memory) as ui:
        await ui.settle()
        await ui.press("slash", *"is:")
        assert "pinned, new, injected, omitted" in ui.text
        (first, _), *others = build_context(memory).omitted
        await ui.type(f'omitted -"{first.text[:7]}"')
        assert f"{len(others)} matches" in ui.text
        await ui.type(" before:soon")
        assert "before: takes a date" in ui.text
        await ui.press("ctrl+u", *"older:9", "enter")
        assert "older: takes an age" in ui.text


async def test_the_archive_list_leads_to_a_store_that_fits(memory, over_budget):
    async with running(memory) as ui:
        await ui.until(" on recall")
        await ui.press("f")
        await ui.until("Best archived first")
        kept = ui.app.screen.list.current
        await ui.press("space")
        assert "to go." in ui.text
        await ui.press("k", "space", "f")
        assert "enough." in ui.text
        await ui.press("A")
        await ui.until("It fits.")
        assert need(ui) <= 1000
        assert (build_context(memory).omitted, kept.text in held(memory)) == ([], True)
        await ui.press("escape", "u")
    assert len(held(memory)) == 40


async def test_what_is_left_out_has_a_preview_and_the_same_keys(memory, over_budget):
    async with running(memory) as ui:
        await ui.press("3")
        await ui.until("not told: over the budget")
        first = texts(ui.tab.list.rows[:4])
        assert ui.text.split("MEMORY.md:")[-1].count(first[0].split()[-1]) == 20
        await ui.burst("d", "d", "space", "space", "A")
    assert (held(memory, ARCHIVE), len(held(memory))) == (first[2:], 36)


async def test_merging_a_private_entry_into_a_shared_one_is_asked_about(memory, root):
    write(root / "MEMORY.md", stamped("The checkout timeout is 30 seconds."))
    write(root / "MEMORY.local.md", stamped("The checkout timeout is 30 seconds."))
    async with running(memory) as ui:
        await ui.press("4")
        await ui.until("1 finding")
        await ui.press("m")
        assert "would stop being private" in ui.text
        await ui.press("y", "!", "ctrl+s")
    assert (held(memory), held(memory, "MEMORY.local.md")) == (
        ["The checkout timeout is 30 seconds.!"],
        [],
    )
