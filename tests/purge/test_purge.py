import contextlib
import unicodedata
from pathlib import Path

import pytest

from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.purge.purge import find_for_purge, purge
from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from tests.support.inbox import converse
from tests.support.stores import (
    check_journal,
    open_tree,
    stamp,
    stamped,
    stored_bytes,
    texts,
    write,
)
from tests.support.tools import CREDENTIAL

KEY = "zq" + "7f3k" * 6


def found(memory, *passages):
    """Those of the passages that a byte search of the data folder finds."""
    stored = stored_bytes(memory.database)
    forms = {unicodedata.normalize(form, text) for text in passages for form in ("NFC", "NFD")}
    return sorted(text for text in forms if text.encode() in stored)


def test_no_byte_stays_of_the_text_its_earlier_wordings_or_queries_for_it(memory, agent, root):
    write(root / "MEMORY.md", stamped("stays", "first draft of it\nPIN\n4711"))
    entry = memory.edit(memory.entries()[1], "quite another draft\nPIN\n4711")
    (entry,) = memory.move(entry, scope="global")
    memory.edit(entry, "an undone draft")
    memory.history.undo()
    entry = memory.edit(entry, f"the key is {KEY}")
    memory.pin(entry)
    agent.activity.record(EventKind.RECALL, f"query {KEY[:16]}")
    agent.activity.record(EventKind.RECALL, "innocent query")
    memory.add("after")
    passages = ["first draft", "PIN\n4711", "another draft", "undone draft", "key is", KEY[:12]]
    assert found(memory, *passages) == sorted(passages)
    purged = purge(memory, entry)
    assert purged.is_complete
    assert found(memory, *passages) == []
    assert [event.summary for event in memory.activity.events()] == ["innocent query"]
    check_journal(memory)
    memory.history.restore_files(1)
    assert texts(memory.entries()) == ["stays"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_wordings_from_an_editor_go_too_in_any_encoding(memory, root, form, codec):
    for text in ("금고 번호는\n하나둘셋", "금고 번호는\n넷다섯", "금고는 열쇠로 연다"):
        content = f"# Title\n\nbefore\n\n{text}\n\nafter\n".replace("\n", "\r\n")
        write(root / "MEMORY.md", unicodedata.normalize(form, content).encode(codec))
        memory.history.observe()
    purge(memory, memory.entries()[1])
    assert found(memory, "금고", "하나둘셋", "넷다섯", "before") == ["before"]
    check_journal(memory)


def test_a_part_goes_and_the_rest_of_its_entry_keeps_its_history(memory, agent):
    whole = agent.add("- keep this\n- code 90210\n- and this")
    purge(memory, memory.read("local").parts(whole)[1])
    assert found(memory, "90210") == []
    memory.delete(memory.entries()[0])
    memory.history.undo()
    assert texts(memory.entries()) == ["- keep this\n- and this"]


def test_every_version_of_a_slot_goes(memory):
    memory.files.write_slot("focus", "older focus")
    purge(memory, memory.files.write_slot("focus", "newer aim"))
    assert (found(memory, "older focus", "newer aim"), memory.entries()) == ([], [])


@pytest.mark.parametrize("file", ["MEMORY.md", "notes/n.md"])
def test_a_live_twin_is_named_and_keeps_its_history(memory, root, file):
    write(root / file, f"{stamp()}\nthe same secret")
    assert purge(memory, memory.add("the same secret")).still_in == [root / file]
    assert texts(memory.entries()) == ["the same secret"]
    write(root / file, "")
    memory.history.observe()
    memory.history.revert(memory.history.changes()[0].id)
    assert texts(memory.entries()) == ["the same secret"]
    check_journal(memory)


def test_a_line_that_lives_on_in_another_entry_keeps_its_history(memory, root):
    shared = "Deploy with the blue-green script."
    other = memory.add(shared)
    assert purge(memory, memory.add(f"{shared}\npass: hunter")).is_complete
    assert found(memory, "hunter") == []
    write(root / "MEMORY.md", "")
    memory.history.observe()
    memory.history.revert(memory.history.changes()[0].id)
    assert memory.entries() == [other]


def test_a_key_goes_from_other_entries_history_in_other_projects_too(memory, home):
    (home / "other" / ".pi-gl-mem").mkdir(parents=True)
    with Memory(home / "other") as other:
        other.delete(other.add("x" * 45 + f" {CREDENTIAL} is the key"))
        other.scratchpad.add(f"rotate {CREDENTIAL}")
        purged = purge(memory, memory.add(f"token {CREDENTIAL}"))
        assert (purged.troubles, found(memory, CREDENTIAL[:8])) == ([], [])
        assert purged.still_in == [other.local.root / "SCRATCHPAD.md"]
        other.history.revert(2)
        assert texts(other.entries()) == ["x" * 45 + " [purged] is the key"]


def test_undo_passes_a_purge_and_restores_all_else_of_a_bulk_delete(memory, root):
    write(root / "MEMORY.md", stamped("one", "secret words", "two"))
    purge(memory, memory.delete(*memory.entries())[1])
    purge(memory, memory.add("more secret words", file="notes/new.md"))
    with pytest.raises(RefusedError, match="gone for good"):
        memory.history.revert(memory.history.changes()[0].id)
    memory.history.undo()
    assert texts(memory.entries()) == ["one", "two"]


def test_a_purge_cut_short_shows_as_a_delete_and_can_be_done_again(memory, monkeypatch):
    entry = memory.add("secret words")
    with monkeypatch.context() as patch:
        patch.setattr("glmem.purge.purge.trace", None)
        with pytest.raises(TypeError):
            purge(memory, entry)
    assert memory.history.undo().action == "delete"
    purge(memory, entry)
    assert found(memory, "secret words") == []


def test_an_entry_that_is_already_deleted_is_purged_from_the_journal(memory):
    memory.add("stays")
    (gone,) = memory.delete(memory.add(f"the key is {KEY}"))
    purge(memory, find_for_purge(memory, gone.id[:6]))
    assert found(memory, KEY) == []
    assert "stays" in memory.history.undo().summary
    with pytest.raises(NotFoundError):
        find_for_purge(memory, gone.id)


def edited_beside_a_neighbour(memory, tools, root):
    for neighbour, text in (
        ("keeper fact", f"token is {CREDENTIAL}"),
        ("kept fact", "in the vault"),
    ):
        write(root / "MEMORY.md", f"{stamp()}\n{neighbour}\n\n{stamp()}\n{text}")
        memory.history.observe()


def replaced_by_an_agent(memory, tools, root):
    old = memory.add(f"token is {CREDENTIAL}", "global")
    tools.memory_save(content="See the vault", replaces=old.id, scope="local")


def merged_with_a_repeat(memory, tools, root):
    first, second = (
        memory.add("The token is in the vault"),
        memory.add(f"The token is in the vault {CREDENTIAL}"),
    )

    def plan(draft):
        draft.remove(memory.local, [first, second])
        draft.append(
            memory.local, "MEMORY.md", f"{stamp()}\nThe token is in the vault now".encode()
        )

    memory.change("edit", plan)


def taken_out_of_its_cues(memory, tools, root):
    memory.set_cues(memory.add("It is in the vault", cues=["deploy", CREDENTIAL]), cues=["deploy"])


def pinned_and_moved_as_a_part(memory, tools, root):
    write(root / "MEMORY.md", f"# Keys\n\n- keeper fact\n- token {CREDENTIAL}\n- last")
    (part,) = memory.pin(memory.edit(memory.entries()[1], "- token in the vault"))
    memory.move(part, scope="global")


def renamed_and_checked_out(memory, tools, root):
    memory.edit(memory.add(f"token {CREDENTIAL}", file="notes/a.md"), "token in the vault")
    path, data = root / "notes/z.md", (root / "notes/a.md").read_bytes()
    for step in (
        lambda: (root / "notes/a.md").rename(path),
        path.unlink,
        lambda: write(path, data),
    ):
        step()
        memory.history.observe()
    memory.files.rename("notes/z.md", "last")


def overwritten_word_for_word(memory, tools, root):
    memory.edit(memory.add(f"- token {CREDENTIAL}"), "- token in the vault")
    steps = "".join(f"- keeper fact {n} {'x' * 60}\n" for n in range(40))
    tools.session.memory.files.overwrite("local", "MEMORY.md", f"{steps}- token in the vault")


@pytest.mark.parametrize(
    "past",
    [
        *(edited_beside_a_neighbour, replaced_by_an_agent, merged_with_a_repeat),
        *(taken_out_of_its_cues, pinned_and_moved_as_a_part, renamed_and_checked_out),
        overwritten_word_for_word,
    ],
)
def test_a_credential_that_an_entry_once_held_goes_with_it(memory, agent, tools, root, past):
    past(memory, tools, root)
    memory.delete(memory.add(f"Deployed with {CREDENTIAL} today", file=memory.daily()))
    tools.search_local_memory(query=CREDENTIAL[4:20].upper())
    agent.activity.record(EventKind.RECALL, "unasked", detail={"prompt": f"a\n{CREDENTIAL}"})
    keepers = found(memory, "keeper fact")
    purged = purge(memory, next(entry for entry in memory.entries() if "vault" in entry.text))
    assert found(memory, CREDENTIAL[4:12], CREDENTIAL[4:12].upper(), "vault") == []
    assert (purged.is_complete, found(memory, "keeper fact")) == (True, keepers)
    check_journal(memory)


def test_entries_with_the_same_stamp_and_words_keep_all_their_history(memory, home, root):
    init_project(home / "other")
    same = f"{stamp()}\nDeploy only on Mondays\n\n- shared line"
    with Memory(home / "other") as other:
        for project in (memory, other):
            write(project.local.root / "MEMORY.md", same)
            write(project.local.root / "notes/n.md", same)
            project.edit(project.entries()[1], "Reworded in the note")
        other.delete(other.entries()[0])

        def history(project):
            changes = [c for c in project.history.changes() if c.action != "purge"]
            return [(change.summary, project.history.differences(change)) for change in changes]

        before = history(memory), history(other)
        purged = purge(memory, memory.entries()[0])
        assert (history(memory), history(other)) == before
        assert root / "notes/n.md" in purged.in_history
        assert "no trace" not in " ".join(purged.lines())


@pytest.mark.parametrize("by_agent", [False, True])
def test_what_a_rewrite_of_the_file_took_away_is_no_earlier_wording(memory, agent, root, by_agent):
    path = write(root / "MEMORY.md", "- Use pnpm\n- 배포는 월요일")
    memory.history.observe()
    if by_agent:
        agent.files.overwrite("local", "MEMORY.md", "- zzz 4711 qqq")
    else:
        write(path, "- zzz 4711 qqq")
    purge(memory, memory.entries()[0])
    memory.history.revert(1)
    assert texts(memory.entries()) == ["- Use pnpm", "- 배포는 월요일"]


def test_two_entries_with_one_credential_are_purged_one_after_the_other(memory, root):
    first, second = memory.add(f"one {CREDENTIAL}"), memory.add(f"second entry {CREDENTIAL}")
    assert purge(memory, first).still_in == [root / "MEMORY.md"]
    memory.add("between")
    assert purge(memory, second).is_complete
    assert found(memory, CREDENTIAL[:8], "second entry") == []
    check_journal(memory)


def test_a_change_in_the_gap_above_it_moves_no_cut_into_a_neighbour(memory, root):
    write(root / "MEMORY.md", stamped("above ", "between", "secret words", "below"))
    memory.delete(memory.entries()[1])
    purge(memory, memory.entries()[1])
    memory.history.restore_files(1)
    assert texts(memory.entries()) == ["above", "between", "below"]


@pytest.mark.parametrize("can_delete", [True, False])
def test_an_index_of_conversations_that_is_open_is_cleaned_and_still_answers(
    memory, project, monkeypatch, can_delete
):
    def refuse(path, missing_ok=False, real=Path.unlink):
        if ".sqlite3" in path.name and path.exists():
            raise PermissionError  # As Windows does.
        real(path, missing_ok)

    def answer(query):
        return call(session, "memory_recall", {"query": query, "conversations": True}).text

    entry, transcript = (
        memory.add("The vault code is walrus."),
        converse("The vault code is walrus."),
    )
    converse("We dropped redis.", id="two")
    set_option(memory.dirs, "conversations", True)
    with contextlib.closing(Session.open(project, "mcp", "other")) as session:
        assert "walrus" in answer("vault code")
        transcript.unlink()
        if not can_delete:
            monkeypatch.setattr(Path, "unlink", refuse)
        assert purge(memory, entry).is_complete
        assert b"walrus" not in b"".join(open_tree(memory.dirs.cache).values())
        assert "dropped redis" in answer("redis")
        assert "walrus" not in answer("vault code")
        assert session.memory.take_warnings() == []
