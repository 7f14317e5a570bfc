import unicodedata

import pytest

from glmem.purge import from_journal
from glmem.purge.from_journal import find_for_purge, purge
from glmem.store.activity import EventKind
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.memory import Memory
from tests.support.stores import (
    check_journal,
    posix_only,
    stamp,
    stamped,
    stored_bytes,
    texts,
    write,
)

pytestmark = posix_only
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
    assert (purged.still_in, purged.log_emptied) == ([], True)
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
def test_a_live_twin_is_named_and_kept_but_leaves_the_journal(memory, root, file):
    write(root / file, f"{stamp()}\nthe same secret")
    assert purge(memory, memory.add("the same secret")).still_in == [root / file]
    memory.history.observe()
    assert (found(memory, "same secret"), texts(memory.entries())) == ([], ["the same secret"])
    memory.delete(memory.entries()[0])
    memory.history.undo()
    assert texts(memory.entries()) == ["the same secret"]
    check_journal(memory)


def test_a_line_that_lives_on_in_another_entry_keeps_its_history(memory, root):
    shared = "Deploy with the blue-green script."
    other = memory.add(shared)
    assert purge(memory, memory.add(f"{shared}\npass: hunter")).still_in == [root / "MEMORY.md"]
    assert found(memory, "hunter") == []
    write(root / "MEMORY.md", "")
    memory.history.observe()
    memory.history.revert(memory.history.changes()[0].id)
    assert memory.entries() == [other]


def test_a_key_goes_from_other_entries_history_in_other_projects_too(memory, home):
    (home / "other" / ".pi-gl-mem").mkdir(parents=True)
    with Memory(home / "other") as other:
        other.delete(other.add("x" * 45 + f" {KEY} is the key"))
        other.scratchpad.add(f"rotate {KEY}")
        purged = purge(memory, memory.add(f"token {KEY}"), also=[KEY])
        assert (purged.log_emptied, found(memory, KEY[:8])) == (True, [])
        assert purged.still_in == [other.local.root / "SCRATCHPAD.md"]
        other.history.revert(2)
        assert texts(other.entries()) == ["x" * 45 + " [purged] is the key"]


def test_undo_passes_a_purge_and_restores_all_else_of_a_bulk_delete(memory, root):
    write(root / "MEMORY.md", stamped("one", "secret words", "two"))
    memory.delete(*memory.entries())
    purge(memory, memory.add("secret words"))
    with pytest.raises(RefusedError, match="gone for good"):
        memory.history.revert(memory.history.changes()[0].id)
    memory.history.undo()
    assert texts(memory.entries()) == ["one", "two"]


def test_a_purge_cut_short_shows_as_a_delete_and_can_be_done_again(memory, monkeypatch):
    entry = memory.add("secret words")
    with monkeypatch.context() as patch:
        patch.setattr(from_journal, "EarlierTexts", None)
        with pytest.raises(TypeError):
            purge(memory, entry)
    assert memory.history.undo().action == "delete"
    purge(memory, entry)
    assert found(memory, "secret words") == []


def test_an_entry_that_is_already_deleted_is_purged_from_the_journal(memory):
    memory.add("stays")
    (gone,) = memory.delete(memory.add(f"the key is {KEY}"))
    purge(memory, find_for_purge(memory, gone.id))
    assert found(memory, KEY) == []
    assert "stays" in memory.history.undo().summary
    with pytest.raises(NotFoundError):
        find_for_purge(memory, gone.id)
