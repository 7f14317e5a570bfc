import contextlib
import os
import sqlite3
import threading
import time

import pytest

from glmem.recall import searching
from glmem.recall.index import store_index
from glmem.recall.index.index_file import index_path
from glmem.recall.searching import Recall
from tests.support.stores import HANG_SECONDS, stamped, write

SIGNING = "Rotate the signing certificate in gateway/tls.py only after draining."
PROMPT = "rotate the certificate"


def matched(recalled):
    return [match.entry.text for match in recalled.matches]


@pytest.fixture
def large(root):
    """A store that cannot be indexed in a moment."""
    facts = [f"Fact number {n}, which is one of a great many." for n in range(1500)]
    write(root / "MEMORY.md", stamped(*facts[:700], SIGNING, *facts[700:]))


def is_indexed(memory):
    with Recall(memory) as recall:
        return recall.for_prompt(PROMPT).complete


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_large_store_answers_before_it_is_indexed(large, memory, recall):
    (entry,) = [entry for entry in memory.entries() if entry.text == SIGNING]
    for found in (recall.for_prompt(PROMPT), recall.for_files(["gateway/tls.py"])):
        assert [match.entry for match in found.matches] == [entry]
        assert not found.complete


def test_a_process_that_stays_builds_the_index_itself(large, memory, recall, monkeypatch):
    monkeypatch.setattr(searching, "_WARM_UP_PAUSE_SECONDS", 0)
    wait_until(lambda: recall.for_prompt(PROMPT).complete)
    assert matched(recall.for_prompt(PROMPT)) == [SIGNING]


def test_a_process_that_ends_leaves_the_index_to_another(large, memory):
    with Recall(memory) as recall:
        recall.index_detached()
    marker = index_path(memory.dirs, memory.local).with_suffix(".building")
    wait_until(lambda: not marker.exists())
    assert is_indexed(memory)
    with Recall(memory) as recall:
        recall.index_detached()
    assert not marker.exists()


def test_an_index_that_another_process_holds_is_not_waited_for(root, memory, save, recall):
    save("Rotate the certificate whenever you like.")
    with contextlib.closing(sqlite3.connect(index_path(memory.dirs, memory.local))) as other:
        other.execute("BEGIN IMMEDIATE")
        write(root / "MEMORY.md", stamped(SIGNING))
        assert matched(recall.for_prompt(PROMPT)) == [SIGNING]


def test_an_index_that_another_thread_holds_is_not_waited_for(save, recall):
    save(SIGNING)
    began, answered = threading.Event(), threading.Event()

    def hold():
        with recall._indexes.turn():
            began.set()
            answered.wait(HANG_SECONDS)

    threading.Thread(target=hold).start()
    began.wait()
    found = recall.for_prompt(PROMPT)
    answered.set()
    assert (matched(found), found.complete) == ([SIGNING], False)


def test_a_tool_call_sees_new_files_and_gets_no_entry_that_is_gone(root, recall, monkeypatch):
    monkeypatch.setattr(store_index, "_WATCHED", 1)
    for age, (name, text) in enumerate({"old": SIGNING, "new": "Other."}.items()):
        os.utime(write(root / f"notes/{name}.md", text), (1, 1.5 + age))
    assert matched(recall.for_files(["gateway/tls.py"])) == [SIGNING]
    write(root / "notes/old.md", "Nothing about it.")
    assert matched(recall.for_files(["gateway/tls.py"])) == []
    time.sleep(0.02)  # Past a tick of the file system's clock.
    write(root / "notes/third.md", SIGNING)
    assert matched(recall.for_files(["gateway/tls.py"])) == [SIGNING]


def test_a_damaged_index_still_answers(memory, save, recall):
    save(SIGNING)
    with contextlib.closing(sqlite3.connect(index_path(memory.dirs, memory.local))) as db, db:
        db.execute("UPDATE memories SET details = 'nonsense'")
    assert matched(recall.for_prompt(PROMPT)) == [SIGNING]


def test_a_word_becomes_telling_again_when_its_many_entries_are_gone(root, recall):
    write(root / "MEMORY.md", stamped(SIGNING))
    write(root / "notes/a.md", stamped(*(f"Certificate {n} was rotated." for n in range(500))))
    recall.sync()
    assert matched(recall.for_prompt(PROMPT)) == []
    write(root / "notes/a.md", stamped(*(f"Badge {n} was printed." for n in range(500))))
    recall.sync()
    assert matched(recall.for_prompt(PROMPT)) == [SIGNING]
