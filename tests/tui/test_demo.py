import os
import shutil

from glmem.review.finding import Choice, Kind
from glmem.store.activity import EventKind
from glmem.tui.demo.content import TURNS
from glmem.tui.demo.session import LABEL, staged
from tests.support.stores import tree
from tests.support.ui import running


async def test_the_demo_shows_everything_and_leaves_nothing_behind(home):
    environment = dict(os.environ)
    with staged() as (memory, agent):
        for _ in range(len(TURNS) + 1):
            agent.take_turn()
        kinds = {event.kind for event in memory.activity.events()}
        assert kinds == {EventKind.INJECTION, EventKind.RECALL, EventKind.REFUSAL}
        causes = [event.detail["cause"] for event in memory.activity.events() if event.automatic]
        assert set(causes) == {"prompt", "work", "file", "hold"}
        async with running(memory, label=LABEL) as ui:
            await ui.settle()
            missing = set(Kind) - {finding.kind for finding in ui.workspace.findings}
            assert missing == (set() if shutil.which("git") else {Kind.STALE})
            assert ("DEMO" in ui.text, "1 simulated live" in ui.text) == (True, True)
            await ui.press("slash", *"tax was", "enter")
            await ui.until("Prompt: The cart total")
            await ui.press("escape", "s", *"apple pay", "enter")
            await ui.until("matches · 3 in conversations")
            await ui.press("G")
            await ui.until("you: Agreed, no Apple Pay")
            await ui.press("6")
            await ui.until("Run the formatter")
            assert "vanished" in ui.text
    is_restored = os.environ == environment
    assert (tree(home), is_restored, memory.project.exists()) == ({}, True, False)


async def test_every_kind_of_finding_is_cleared_with_one_key():
    keys = {Choice.KEEP: "b", Choice.DELETE: "d", Choice.CLEAR_DONE: "d", Choice.DISMISS: "x"}
    with staged() as (memory, _):
        async with running(memory) as ui:
            await ui.press("4")
            await ui.settle()
            for _ in range(len(ui.workspace.findings)):
                finding = ui.tab.list.current
                ui.app.clear_notifications()
                await ui.press(
                    next(key for choice, key in keys.items() if choice in finding.choices)
                )
                assert "Press u to undo" in ui.toasts, finding
            await ui.settle()
            assert ui.workspace.findings == []
