import contextlib
import os
import sqlite3
import threading
import time

import pytest

from glmem.search import recall as searching
from glmem.search.builder import is_building
from glmem.search.index import index_path
from glmem.search.recall import Recall
from glmem.search.work import Work
from tests.support.stores import HANG_SECONDS, stamped, write

SIGNING = "Rotate the signing certificate in gateway/tls.py only after draining."
LOGGED = "Rounded the totals in billing/ledger.py."
PROMPT = "rotate the certificate"


def matched(recalled):
    return [match.entry.text for match in recalled.matches]


@pytest.fixture
def large(root):
    """A store whose notes and logs take more than one step to index."""
    facts = [f"Fact number {n}, which is one of a great many." for n in range(1500)]
    write(root / "MEMORY.md", stamped(SIGNING))
    write(root / "notes/many.md", stamped(*facts))
    write(root / "daily/2026-06-21.md", stamped(LOGGED))
    for file in root.rglob("*.md"):
        os.utime(file, (1, 1.5))


@pytest.fixture
def builders(monkeypatch):
    """Notes each request for a builder process, and starts none."""
    asked = []
    monkeypatch.setattr(searching, "start_builder", asked.append)
    return asked


def wait_for_the_builder(memory):
    deadline = time.monotonic() + HANG_SECONDS
    while is_building(memory):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_first_prompt_waits_for_the_index(large, recall, builders):
    found = recall.for_prompt(PROMPT)
    assert (matched(found), found.complete, builders) == ([SIGNING], True, [])


def test_long_term_memory_is_indexed_first_and_the_builder_does_the_rest(
    large, memory, recall, monkeypatch
):
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 0)
    found = recall.for_prompt(PROMPT)
    assert (matched(found), found.complete) == ([SIGNING], False)
    assert is_building(memory)
    wait_for_the_builder(memory)
    found = recall.for_work(Work(paths=["billing/ledger.py"]))
    assert (matched(found), found.complete) == ([LOGGED], True)


def test_a_file_that_the_deadline_cut_short_is_searched_and_then_completed(
    root, memory, recall, builders, monkeypatch
):
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 0)
    write(root / "MEMORY.md", stamped(*(f"Fact {n}." for n in range(1200))))
    rounds = [recall.search("fact", 2000) for _ in range(3)]
    assert [(len(r.hits), r.complete) for r in rounds] == [
        (500, False),
        (1000, False),
        (1200, True),
    ]
    assert sorted((hit.entry for hit in rounds[-1].hits), key=lambda e: e.line) == memory.entries()


def test_a_process_that_ends_leaves_the_index_to_the_builder(large, memory, monkeypatch):
    monkeypatch.setattr(searching, "_MOMENT_SECONDS", 0)
    for is_needed in (True, False):
        with Recall(memory) as recall:
            recall.index_detached()
        assert is_building(memory) == is_needed
        wait_for_the_builder(memory)


def test_a_prompt_gives_up_on_an_index_that_another_process_holds(
    root, memory, save, recall, builders, monkeypatch
):
    save("Rotate the certificate whenever you like.")
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 0.1)
    with contextlib.closing(sqlite3.connect(index_path(memory.dirs, memory.local))) as other:
        other.execute("BEGIN IMMEDIATE")
        write(root / "MEMORY.md", stamped(SIGNING))
        found = recall.for_prompt(PROMPT)
    assert (matched(found), found.complete) == ([], False)
    assert matched(recall.for_prompt(PROMPT)) == [SIGNING]


def test_a_prompt_gives_up_on_an_index_that_another_thread_holds(save, recall, monkeypatch):
    save(SIGNING)
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 0.1)
    began, answered = threading.Event(), threading.Event()

    def hold():
        with recall._indexes.turn():
            began.set()
            answered.wait(HANG_SECONDS)

    threading.Thread(target=hold).start()
    began.wait()
    found = recall.for_prompt(PROMPT)
    answered.set()
    assert (matched(found), found.complete) == ([], False)


def test_of_equal_matches_long_term_memory_is_not_crowded_out_by_logs(root, recall):
    write(root / "MEMORY.md", stamped("Keep billing/ledger.py free of floats."))
    logs = [f"Touched billing/ledger.py in round {n}." for n in range(60)]
    write(root / "daily/2026-06-21.md", stamped(*logs))
    assert recall.for_work(Work(paths=["billing/ledger.py"])).entries[0].file == "MEMORY.md"


def test_a_tool_call_sees_new_files_and_gets_no_entry_that_is_gone(root, recall):
    for age, (name, text) in enumerate({"old": SIGNING, "new": "Other."}.items()):
        os.utime(write(root / f"notes/{name}.md", text), (1, 1.5 + age))
    assert matched(recall.for_work(Work(paths=["gateway/tls.py"]))) == [SIGNING]
    write(root / "notes/old.md", "Nothing about it.")
    assert matched(recall.for_work(Work(paths=["gateway/tls.py"]))) == []
    write(root / "notes/third.md", SIGNING)
    assert matched(recall.for_work(Work(paths=["gateway/tls.py"]))) == [SIGNING]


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
