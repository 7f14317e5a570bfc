import contextlib
import json
import os
import shutil
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glmem.purge.scrub import purge_indexes
from glmem.search import recall as searching
from glmem.search.index import index_path
from glmem.search.recall import Recall
from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.conftest import SESSION
from tests.support.stores import stamp, stamped, tree, write


@pytest.fixture
def path(memory):
    return index_path(memory.dirs, memory.local)


def rows(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def test_edits_by_hand_show_in_the_very_next_search(root, found):
    note = root / "notes/a.md"
    for word in ("alpha", "gamma", "omega"):
        write(note, f"The {word} plan.")
        assert found("plan") == [f"The {word} plan."]
    note.rename(root / "notes/b.md")
    assert found("plan") == ["The omega plan."]
    shutil.rmtree(root / "notes")
    assert found("plan") == []


def test_searching_writes_nothing_into_the_store(root, found):
    write(root / "MEMORY.md", "A fact.")
    before = tree(root)
    assert found("fact") == ["A fact."]
    assert tree(root) == before


_BLOCKS = st.builds(
    "{}{}\n{}".format,
    st.sampled_from([stamp(0), stamp(1), stamp(2, "human"), "# Title", "---"]),
    st.sampled_from(["", "", "\n<!-- glmem type=bug pinned -->", "\r"]),
    st.sampled_from(["word one", "word two\n\n- word three", "word " * 500 + "\n\nword end"]),
)


def test_after_any_edits_the_hits_are_the_entries_of_the_file(root, memory, recall):
    @settings(max_examples=25)
    @given(
        st.lists(_BLOCKS, max_size=12), st.lists(st.tuples(st.integers(0, 12), _BLOCKS), max_size=4)
    )
    def check(content, edits):
        for at, block in [(0, stamp(9)), *edits]:
            content[at : at + at % 2] = [block]
            write(root / "MEMORY.md", "\n\n".join(content))
            hits = [hit.entry for hit in recall.search("word", 500).hits]
            expected = [entry for entry in memory.entries() if "word" in entry.text]
            assert sorted(hits, key=lambda entry: entry.line) == expected

    check()


def test_a_change_to_a_large_file_leaves_the_other_rows_alone(root, memory, recall, path):
    write(root / "MEMORY.md", stamped(*(f"Fact number {n} of many." for n in range(1500))))
    first = recall.search("0").hits[0].entry
    before = set(rows(path, "SELECT key, id FROM memories"))
    memory.add("Appended.")
    memory.delete(first)
    assert recall.search("appended").hits[0].entry == memory.entries()[-1]
    after = set(rows(path, "SELECT key, id FROM memories"))
    assert (len(before & after), len(before ^ after)) == (1499, 2)


def test_the_index_knows_the_session_and_the_interface(agent, recall, path):
    agent.add("Saved by pi.")
    recall.sync()
    assert rows(path, "SELECT line, session, interface FROM sources") == [(2, SESSION, "pi")]


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_only_the_owner_can_read_the_index(memory, found):
    memory.add("Private.")
    found("private")
    cache = memory.dirs.cache
    assert {file.stat().st_mode & 0o077 for file in (cache, *cache.rglob("*"))} == {0}


def _scribble(path):
    with path.open("r+b") as file:
        file.seek(8192)
        file.write(b"\xa5" * (path.stat().st_size - 8192))


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.write_bytes(b"not a database" * 999),
        lambda path: os.truncate(path, 9000),
        _scribble,
        lambda path: rows(path, "PRAGMA user_version = 999"),
        lambda path: rows(path, "DROP TABLE sources"),
        lambda path: rows(path, "UPDATE words_data SET block = x'ffffffff' WHERE id > 10"),
        lambda path: rows(path, "UPDATE memories SET type = 'nonsense'"),
        lambda path: rows(path, "DELETE FROM about"),
    ],
)
def test_a_damaged_index_is_rebuilt(root, memory, found, path, damage):
    write(root / "MEMORY.md", "Survives.")
    os.utime(root / "MEMORY.md", (1, 1.5))
    with Recall(memory) as earlier:
        earlier.sync()
    damage(path)
    assert found("survives") == ["Survives."]
    assert rows(path, "SELECT text FROM memories") == [("Survives.",)]


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted")
def test_the_cache_can_be_deleted_while_in_use(memory, found, path):
    memory.add("Still here.")
    assert found("still")
    shutil.rmtree(memory.dirs.cache)
    assert found("still") == ["Still here."]
    assert path.exists()


def test_search_answers_without_a_usable_cache_folder(memory, found):
    write(memory.dirs.cache, "a file where the folder should be")
    memory.add("We cached it.")
    assert found("caching") == ["We cached it."]
    assert "Cannot keep the search index" in memory.take_warnings()[0]


def test_while_the_index_cannot_catch_up_no_outdated_entry_is_found(
    root, recall, path, monkeypatch
):
    write(root / "MEMORY.md", stamped("The old invoice rule."))
    os.utime(write(root / "notes/a.md", "An invoice has a number."), (1, 1.5))
    recall.sync()
    monkeypatch.setattr(searching, "start_builder", lambda _: None)
    monkeypatch.setattr(searching, "PATIENCE_SECONDS", 0.2)
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        write(root / "MEMORY.md", stamped("Unrelated.", "New rules for invoices."))
        results = recall.search("invoice rule")
    assert [hit.entry.text for hit in results.hits] == ["An invoice has a number."]
    assert "still being built" in results.note
    assert recall.search("invoice rule").hits[0].entry.text == "New rules for invoices."


def test_sync_gives_up_on_an_index_that_a_suspended_process_holds(
    memory, recall, path, monkeypatch
):
    recall.sync()
    monkeypatch.setattr("glmem.search.index.WAIT_SECONDS", 0.1)
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN IMMEDIATE")
        memory.add("Waiting.")
        recall.sync()
    assert "database is locked" in memory.take_warnings()[0]


def test_sync_reports_progress_up_to_the_end(root, recall):
    write(root / "MEMORY.md", stamped(*(f"Fact {n}." for n in range(3000))))
    reports = []
    recall.sync(lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert reports[-1] == ((root / "MEMORY.md").stat().st_size,) * 2


def test_threads_and_processes_share_one_index(root, memory, recall, glmem, path):
    write(root / "MEMORY.md", stamped(*(f"Fact {n}." for n in range(2000))))

    def thread(n):
        memory.add(f"Thread item{n}.")
        return recall.search(f"item{n}").hits[0].entry.text

    with ThreadPoolExecutor(7) as pool:
        others = [pool.submit(glmem, "search", "1234", "--json") for _ in range(3)]
        assert list(pool.map(thread, range(8))) == [f"Thread item{n}." for n in range(8)]
    assert {json.loads(other.result().stdout)[0]["text"] for other in others} == {"Fact 1234."}
    recall.sync()
    assert rows(path, "SELECT count(*), count(DISTINCT id) FROM memories") == [(2008, 2008)]
    rows(path, "INSERT INTO words (words, rank) VALUES ('integrity-check', 1)")


def test_a_purge_leaves_no_byte_in_any_index(home, memory, recall, found):
    def traces():
        return [name for name, data in tree(memory.dirs.cache).items() if b"qxjzvw" in data.lower()]

    others = [home / "moved-from", home / "deleted"]
    for other in others:
        other.mkdir()
        init_project(other)
        with Memory(other) as there, Recall(there) as their_recall:
            copy = there.add("The word is Qxjzvwkey.")
            their_recall.sync()
            there.delete(copy)
    shutil.rmtree(others[1])
    write(memory.dirs.cache / "index/broken.sqlite3", "Qxjzvwkey")
    entry = memory.add("The word is Qxjzvwkey.")
    memory.add("This one stays.")
    assert found("qxjzvwkey")
    memory.delete(entry)
    recall.sync()
    assert len(traces()) >= 4
    assert purge_indexes(memory.dirs) == []
    assert traces() == []
    assert found("stays qxjzvwkey") == ["This one stays."]


def test_the_index_of_an_earlier_version_is_left_alone_until_a_purge(memory, found, path):
    earlier = path.with_name(f"{path.name.partition('-')[0]}.sqlite3")
    earlier.parent.mkdir(parents=True)
    rows(earlier, "CREATE TABLE memories AS SELECT 'Qxjzvwkey' AS text")
    rows(earlier, "PRAGMA user_version = 2")
    before = earlier.read_bytes()
    memory.add("This one stays.")
    assert found("stays") == ["This one stays."]
    assert earlier.read_bytes() == before
    assert purge_indexes(memory.dirs) == []
    assert (earlier.exists(), path.exists()) == (False, True)


def test_a_file_with_an_open_merge_is_indexed_as_it_is_parsed(root, memory, recall):
    for opening in ("", "<<<<<<< HEAD\n"):
        sections = stamped(f"{opening}word one", "word two\n=======\nword three", "word four")
        write(root / "MEMORY.md", sections)
        hits = [hit.entry for hit in recall.search("word").hits]
        assert sorted(hits, key=lambda entry: entry.line) == memory.entries()
