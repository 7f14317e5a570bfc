"""Proposals in the Review tab."""

from glmem.inbox.learn import LEARNER
from glmem.store.model import Scope
from glmem.store.proposals import Action, Proposal, Proposals, references
from tests.support.inbox import converse, lesson
from tests.support.pi_probes import has_ended, until
from tests.support.stores import texts
from tests.support.ui import running


def propose(memory, *wordings, action=Action.ADD, **fields):
    Proposals(memory).add(
        Proposal(action, LEARNER, "It matters.", Scope.LOCAL, text=text, **fields)
        for text in wordings
    )


async def review(ui):
    await ui.press("4")
    await ui.settle()


async def test_proposals_head_the_queue_with_their_diff_and_evidence(memory):
    old = memory.add("Node 20.")
    for _ in range(2):
        memory.add("Deploy on Tuesdays, after the stand-up.")
    evidence = {"quote": "no, [/x] 22 now", "said_in": "you"}
    propose(memory, "Node 22.", action=Action.REPLACE, entries=references([old]), **evidence)
    async with running(memory, (80, 24)) as ui:
        await review(ui)
        assert ui.text.index("? replace") < ui.text.index("duplicate")
        shown = ("inbox 1", "- Node 20.", "+ Node 22.", "It matters.", "“no, [/x] 22 now”")
        assert [text for text in shown if text not in ui.text] == []
        await ui.press("d", "x", "a")  # The keys of findings do nothing here.
        assert len(memory.entries()) == 3
        memory.edit(old, "Node 21.")
        await ui.until(lambda: "inbox 1" not in ui.text and "? replace" not in ui.text)


async def test_one_key_each_accepts_rejects_and_edits_and_u_takes_it_back(memory):
    propose(memory, "One.", "Two.", "Three")
    async with running(memory) as ui:
        await review(ui)
        await ui.burst("y", "n", "e")
        await ui.type(", edited.")
        await ui.press("ctrl+s")
        assert texts(memory.entries()) == ["One.", "Three, edited."]
        assert texts(Proposals(memory).rejected()) == ["Two."]
        await ui.press("u", "u")
        await ui.until("+ Two.")
        assert texts(memory.entries()) == ["One."]


async def test_many_are_accepted_as_one_step(memory):
    entry = memory.add("Old.")
    propose(memory, "One.", "Two.", "Three.", "Four.")
    propose(memory, "", action=Action.DELETE, entries=references([entry]))
    async with running(memory) as ui:
        await review(ui)
        await ui.press("space", "j", "space", "y")
        assert texts(memory.entries()) == ["Old.", "One.", "Three."]
        await ui.press("Y")
        await ui.choose("All that are “add”")
        assert texts(memory.entries()) == ["Old.", "One.", "Three.", "Two.", "Four."]
        await ui.press("u")
        assert texts(memory.entries()) == ["Old.", "One.", "Three."]


async def test_learn_asks_first_and_its_proposals_arrive(memory, model):
    converse("always sign your commits")
    model.proposes(lesson("Sign commits.", "sign your commits"))
    async with running(memory) as ui:
        await review(ui)
        await ui.press("t")
        await ui.until(lambda: "Nothing to tidy" in ui.toasts)
        await ui.press("L")
        assert "1 call" in ui.text
        await ui.press("n")
        assert model.prompts == []
        await ui.press("L", "y")
        await ui.until("+ Sign commits.")


async def test_a_run_leaves_the_ui_free_and_ends_with_s_or_with_the_ui(memory, model):
    memory.add("Use pnpm.")
    model.runs('echo $$ > "$0.pid"; exec sleep 60')
    pid = model.folder / "the model.sh.pid"
    async with running(memory) as ui:
        await review(ui)
        await ui.press("t", "y")
        await ui.until(lambda: "0/1" in ui.text and pid.exists() and pid.read_text())
        await ui.press("S")
        await ui.until(lambda: "0/1" not in ui.text)
        assert has_ended(int(pid.read_text()))
        pid.unlink()
        await ui.press("t", "y")
        await ui.until(lambda: pid.exists() and pid.read_text())
    until(lambda: has_ended(int(pid.read_text())))
