"""Each release's real code meets a journal that this version has migrated: it refuses, and loses nothing."""

import sqlite3
from contextlib import closing

import pytest

from glmem.store.errors import NotFoundError
from tests.released.stored import RELEASES
from tests.support.stores import check_journal, texts


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("is_running", [True, False], ids=["running", "started later"])
def test_it_removes_nothing_and_what_it_adds_enters_the_history(memory, start_release, is_running):
    if is_running:
        old = start_release()
        assert old("memory.add('Before the upgrade.').text")["warnings"] == []
    entry, changes = memory.add("After the upgrade."), memory.history.changes()
    if not is_running:
        old = start_release()
    entries = memory.entries()

    for call in (f"delete('{entry.id}')", f"edit('{entry.id}', 'Other.')", "history.undo()"):
        assert "journal" in old(f"memory.{call}")["error"]
    assert (memory.entries(), memory.history.changes()) == (entries, changes)

    (warning,) = old("memory.add('By the old one.')")["warnings"]
    assert "saved, but cannot be undone" in warning
    assert is_running or "newer glmem" in warning
    kind = "sys.modules['glmem.store.activity'].EventKind.RECALL"
    for call in ("history.observe()", f"activity.record({kind}, 'asked', memory.entries())"):
        assert "History is not being kept" in old(f"memory.{call}")["warnings"][0]

    check_journal(memory)
    added, *earlier = memory.history.changes()
    assert (added.summary, earlier) == ("Added to local MEMORY.md", changes)
    memory.history.undo()
    assert texts(memory.entries("local")).count("By the old one.") == 1
    assert entry.text not in texts(memory.entries())
    assert memory.take_warnings() == []


def test_a_store_that_it_saw_made_anew_still_undoes_nothing_of_the_old_one(memory):
    with closing(sqlite3.connect(memory.database.path)) as db, db:
        db.execute("INSERT INTO fresh_starts SELECT id, (SELECT max(id) FROM changes) FROM stores")
        inodes = db.execute("SELECT store, inode FROM project_folders").fetchall()
    sql = "SELECT id, inode FROM stores"
    assert memory.database.read(lambda db: db.execute(sql).fetchall()) == inodes
    with pytest.raises(NotFoundError):
        memory.history.undo()
