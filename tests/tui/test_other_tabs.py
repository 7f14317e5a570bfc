"""The Context, Review, Activity, Projects and Doctor tabs."""

import subprocess
import sys
from dataclasses import replace

import pytest

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.support.stores import stamped, texts, write
from tests.support.ui import running

CONFLICT = ["The checkout timeout is 30 seconds.", "The checkout timeout is 45 seconds."]
REPEAT = "배포는 금요일에 하지 않는다."


async def test_context_shows_the_text_and_what_is_left_out_and_pins_it_in(memory, root):
    write(root / "MEMORY.md", stamped(*(f"Statement {n:02} " + "word " * 30 for n in range(30))))
    async with running(memory, (160, 50)) as ui:
        await ui.press("3")
        await ui.until("Nothing is left out")
        await ui.press("b", *"700", "enter")
        await ui.until("over budget")
        context = build_context(memory)
        assert f"─ {context.tokens} of 700 tokens" in ui.text
        assert context.text.splitlines()[0] in ui.text
        entry = ui.tab.list.current
        assert entry.id not in context.ids
        await ui.press("p")
    assert entry.id in build_context(memory).ids


async def test_review_settles_each_finding_with_one_key(memory, root):
    write(root / "MEMORY.md", stamped(*CONFLICT, REPEAT, REPEAT))
    async with running(memory) as ui:
        await ui.until("Review (2)")
        await ui.press("4")
        await ui.until(CONFLICT[0])
        marked = [card._body.content for card in ui.tab._cards[:2]]
        assert [c.plain[c.spans[0].start : c.spans[0].end] for c in marked] == ["30", "45"]
        await ui.press("b", "m", "!", "ctrl+s")
        assert texts(memory.entries()) == [CONFLICT[1], REPEAT + "!"]
        await ui.until("Nothing needs your attention")
        await ui.press("u", "u")
        await ui.until("2 findings")


async def test_a_key_typed_ahead_meets_the_place_that_the_one_before_leads_to(memory, root):
    write(root / "MEMORY.md", stamped(*CONFLICT))
    async with running(memory) as ui:
        await ui.press("4")
        await ui.until("1 finding")
        await ui.burst("enter", "d", "N", "j", "enter", *"focus", "enter", *"dig", "ctrl+s")
    assert [(e.file, e.text) for e in memory.entries()] == [
        ("MEMORY.md", CONFLICT[0]),
        ("slots/focus.md", "dig"),
    ]


async def test_a_dismissal_is_undone_or_else_remembered(memory, root):
    write(root / "MEMORY.md", stamped(*CONFLICT))
    async with running(memory) as ui:
        await ui.press("4")
        await ui.until("1 finding")
        await ui.press("x", "i", "u", "u")
        await ui.until("1 finding")
        await ui.press("x")
    async with running(memory) as ui:
        await ui.press("4")
        await ui.until("Nothing needs your attention")
        await ui.press("D")
        await ui.until("1 finding")
    assert texts(memory.entries()) == CONFLICT


@pytest.mark.parametrize(
    ("keys", "left"),
    [(["enter"], 3), (["j", "enter", "enter"], 2), (["G", "enter", "enter"], 2)],
    ids=["duplicates", "old logs", "one session"],
)
async def test_a_bulk_action_previews_and_undoes_as_one_step(memory, root, keys, left):
    write(root / "MEMORY.md", stamped(REPEAT, REPEAT))
    write(
        root / "daily" / "2020-01-01.md", stamped("old", "older", tag="0aaaaaaa", day="2020-01-01")
    )
    async with running(memory) as ui:
        await ui.press("4", "B", *keys)
        await ui.until("as one step?")
        assert len(memory.entries()) == 4
        await ui.press("y")
        assert len(memory.entries()) == left
        await ui.press("u")
    assert len(memory.entries()) == 4


async def test_pruning_one_session_spares_another_with_the_same_tag(memory, agent):
    agent.add("from the first")
    memory.acting_as(replace(agent.actor, session="019ee9a1-other")).add("from the second")
    async with running(memory) as ui:
        await ui.press("4", "B", "G", "enter", "enter", "y")
    assert len(memory.entries()) == 1


async def test_activity_shows_saves_and_recalls_live_and_reverts_and_jumps(memory, agent):
    session = Session(agent)
    async with running(memory) as ui:
        await ui.press("5")
        await ui.until("Nothing has happened yet")
        call(session, "memory_save", {"content": "Tax is rounded per order."})
        await ui.until("+ Tax is rounded per order.")
        call(session, "memory_recall", {"query": "rounding"})
        await ui.until("? Tax is rounded per order.")
        await ui.until("rounding")
        await ui.press("enter")
        await ui.until(f"Saved by {agent.actor} · recalled 1 time")
        await ui.press("5", "G", "r")
        assert memory.entries() == []
        await ui.until("reverted")
    session.close()


async def test_activity_restores_a_file_that_was_wiped_outside(memory, root):
    path = write(root / "MEMORY.md", stamped("precious"))
    async with running(memory) as ui:
        await ui.settle()
        path.write_text("")
        await ui.press("5")
        await ui.until("- precious")
        await ui.press("R", "y")
    assert path.read_text() == stamped("precious")


async def test_an_attached_agent_shows_and_drops_off_when_it_is_killed(memory, project):
    child = subprocess.Popen(
        [sys.executable, "-m", "glmem.agent.bridge"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    with child:
        child.stdin.write(b'{"op":"hello","session":"019ee9a1-0"}\n{"op":"prompt"}\n')
        child.stdin.flush()
        async with running(memory) as ui:
            await ui.press("5")
            await ui.until("1 pi live")
            await ui.until("id 019ee9a1-0")
            child.kill()
            await ui.until("0 agents")


async def test_projects_are_scanned_toggled_promoted_from_and_switched_to(memory, project):
    init_project(project.with_name("api"))
    with Memory(project.with_name("api")) as api:
        write(api.local.root / "MEMORY.md", stamped(REPEAT, "Only in the API."))
        memory.add(REPEAT)
        async with running(memory) as ui:
            await ui.press("6", "s", "enter")
            await ui.until(REPEAT)
            await ui.press("p", "y")
            assert (texts(api.entries("global")), texts(api.entries("local"))) == (
                [REPEAT],
                ["Only in the API."],
            )
            ui.tab.list.go_to([row.name for row in ui.tab.list.rows].index("api"))
            await ui.press("o", "i")
            assert api.settings().to_json() == {"injectLocal": False, "injectGlobal": True}
            assert memory.settings().to_json() == {"injectLocal": True, "injectGlobal": False}
            await ui.press("enter")
            await ui.until("Local · api")
            assert "Only in the API." in ui.text


async def test_doctor_names_what_is_broken_and_says_why_something_is_forgotten(memory, root):
    memory.delete(memory.add("Use tabs in Makefiles"))
    write(root / "pi_gl_settings.json", "{oops")
    async with running(memory) as ui:
        await ui.press("7")
        await ui.until("something is broken")
        for text in ("Declared", "Entry point", "Caller", "Storage", "storage"):
            await ui.until(text)
        await ui.press("w")
        await ui.type("tabs in makefiles")
        await ui.press("enter")
        await ui.until(lambda: "deleted" in ui.text.lower())
