import sqlite3
from contextlib import closing

import pytest

from glmem.inbox import accept
from glmem.store.creation import init_project
from glmem.store.errors import ConflictError
from glmem.store.proposals import Proposals
from glmem.store.settings.user import set_option
from tests.support.command_line import data, run, set_editor
from tests.support.inbox import change, converse, lesson
from tests.support.stores import texts
from tests.support.tools import CREDENTIAL


@pytest.fixture
def overruled(memory, model):
    """Two entries, and a proposal to delete the first because of the second."""
    entries = memory.add("The zanzibar queue is on Redis."), memory.add("The queue left Redis.")
    model.proposes(change("delete", "e1", because="e2"))
    run("tidy", "--yes")
    return entries


@pytest.fixture
def learnt(model):
    converse("always sign your commits, with the quokka key")
    model.proposes(lesson("Sign commits.", "sign your commits, with the quokka key"))
    run("learn", "--yes")
    return data("inbox")[0]["id"]


def journal_text(memory):
    with closing(sqlite3.connect(memory.database.path)) as db:
        return "\n".join(db.iterdump())


@pytest.mark.parametrize(
    "act",
    [
        lambda memory, old, new: memory.edit(old, "It is on Kafka."),
        lambda memory, old, new: memory.pin(old),
        lambda memory, old, new: memory.archive(old),
        lambda memory, old, new: memory.delete(new),
    ],
    ids=["edited", "pinned", "moved", "its evidence deleted"],
)
def test_a_proposal_whose_entries_changed_is_withdrawn(memory, overruled, act):
    (waiting,) = Proposals(memory).waiting()
    act(memory, *overruled)
    before = memory.entries()
    assert data("inbox") == []
    assert "withdrawn" in run("inbox", "accept", waiting.proposal.id, status=1).stderr
    with pytest.raises(ConflictError):
        accept.accept(memory, [waiting.proposal])
    assert memory.entries() == before


def test_what_was_rejected_elsewhere_meanwhile_cannot_be_accepted(memory, learnt):
    (waiting,) = Proposals(memory).waiting()
    run("inbox", "reject", learnt)
    with pytest.raises(ConflictError):
        accept.accept(memory, [waiting.proposal])


def test_an_edit_comes_first_and_meets_the_same_guard(memory, learnt, monkeypatch, tmp_path):
    set_editor(monkeypatch, tmp_path, f"path.write_text('Sign with {CREDENTIAL}')")
    assert "Not saved" in run("inbox", "accept", learnt, "--edit", status=1).stderr
    set_editor(monkeypatch, tmp_path, "path.write_text(path.read_text() + 'With SSH.')")
    run("inbox", "accept", learnt, "--edit")
    assert texts(memory.entries()) == ["Sign commits.\nWith SSH."]


def test_accepting_needs_a_choice(learnt):
    assert "Give ids" in run("inbox", "accept", status=2).stderr
    assert "one of" in run("inbox", "accept", "--action", "nope", status=2).stderr
    assert "No such proposal" in run("inbox", "accept", "--action", "cues", status=1).stderr
    assert len(data("inbox")) == 1


def test_another_project_does_not_see_it(learnt, home, monkeypatch):
    (other := home / "other").mkdir()
    init_project(other)
    monkeypatch.chdir(other)
    assert data("inbox") == []


@pytest.mark.parametrize("rejected", [False, True])
def test_a_purge_leaves_neither_the_text_nor_the_id(memory, overruled, rejected):
    if rejected:
        run("inbox", "reject", "--all")
    assert journal_text(memory).count(overruled[0].id) >= 2
    run("purge", overruled[0].id, "--yes")
    left = journal_text(memory)
    assert [sign in left for sign in (overruled[0].id, "zanzibar", "The file says so")] == [
        False
    ] * 3


def test_a_purge_reaches_a_quote_and_the_conversation_stays_read(memory, learnt):
    run("purge", "--text", "--yes", input="the quokka key")
    assert (data("inbox"), b"quokka" in memory.database.path.read_bytes()) == ([], False)
    assert "Nothing to learn" in run("learn").stdout


def test_a_purge_finds_the_earlier_wording_among_many_accepted(memory, tools):
    wordings = {"Staging is zanzibar on port 22.": "22", "Mail goes through SendGrid.": "SendGrid"}
    old = [memory.add(text) for text in wordings]
    set_option(memory.dirs, "approve", "all")
    for entry in old:
        tools.memory_save(content=entry.text.replace(wordings[entry.text], "X"), replaces=entry.id)
    run("inbox", "accept", "--all")
    run("purge", memory.entries()[0].id, "--yes")
    assert b"zanzibar" not in memory.database.path.read_bytes()
    assert list(memory.history.removed({entry.id for entry in old})) == [old[1].id]


def test_a_purge_spares_what_was_only_deleted_in_the_same_step(memory, tools):
    deleted = memory.add("An unrelated walrus.")
    set_option(memory.dirs, "approve", "all")
    tools.memory_forget(id=deleted.id)
    tools.memory_save(content="Sign commits.")
    run("inbox", "accept", "--all")
    run("purge", memory.entries()[0].id, "--yes")
    assert list(memory.history.removed({deleted.id})) == [deleted.id]
