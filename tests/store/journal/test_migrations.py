"""Changing the journal's schema, and mistakes in doing so, which must cost nobody their history."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from glmem.cli.main import main
from glmem.doctor.pathmap import read_only_view
from glmem.store.errors import JournalError
from glmem.store.journal import migrations
from glmem.store.journal.database import Database
from glmem.store.memory import Memory
from tests.support.stores import posix_only, texts, tree

STEP = "CREATE TABLE later (n); INSERT INTO later VALUES ('a;b'); CREATE TABLE last (n);"


def add_step(monkeypatch, script):
    monkeypatch.setattr(migrations, "STEPS", [*migrations.STEPS, script])


def query(memory, sql):
    return memory.database.read(lambda db: db.execute(sql).fetchall())


def alter(memory, script):
    memory.close()
    with closing(sqlite3.connect(memory.database.path)) as db:
        db.executescript(script)


@pytest.fixture
def deleted(memory):
    """A deletion that must still be undone after the test."""
    memory.delete(memory.add("precious"))
    memory.close()
    yield
    assert memory.database.set_aside_copies() == []
    memory.history.undo()
    assert "precious" in texts(memory.entries())


@pytest.mark.usefixtures("deleted")
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM missing",
        "SELECT missing FROM changes",
        "CREATE TABLE changes (id)",
        "INSERT INTO bases SELECT * FROM bases",
        "INSERT INTO stores (scope) VALUES (NULL)",
    ],
)
def test_a_mistaken_query_is_an_error_and_no_damage(memory, sql):
    with pytest.raises(JournalError, match="Cannot use the journal"):
        memory.database.write(lambda db: db.execute(sql))


@pytest.mark.usefixtures("deleted")
def test_a_missing_table_fails_only_what_needs_it(memory):
    alter(memory, "DROP TABLE dismissals")
    with pytest.raises(JournalError, match="no such table"):
        memory.dismissals.keys()


@pytest.mark.parametrize(
    "damage",
    [
        "entries = x'00', summary = CAST(x'ff' AS TEXT)",
        "who = 'persoN'",
        "state = 'd0ne'",
        "time = 1e300",
    ],
)
def test_a_value_that_glmem_cannot_have_written_is_damage(memory, damage):
    memory.add("a")
    alter(memory, f"UPDATE changes SET {damage}")
    assert memory.history.changes() == []
    assert "set aside" in memory.take_warnings()[0]


def test_a_running_glmem_stops_using_a_journal_that_a_newer_one_has_migrated(memory, monkeypatch):
    entry = memory.add("precious")
    with monkeypatch.context() as patch, Memory() as newer:
        add_step(patch, "ALTER TABLE changes RENAME COLUMN summary TO title")
        assert query(newer, "SELECT count(title) FROM changes") == [(1,)]
    with pytest.raises(JournalError, match=r"newer glmem.*Nothing was changed"):
        memory.delete(entry)
    assert (memory.entries(), memory.database.set_aside_copies()) == ([entry], [])


def test_not_one_byte_of_a_newer_journal_changes(memory):
    memory.add("a")
    alter(memory, "PRAGMA user_version = 99")
    before = memory.database.path.read_bytes()
    with pytest.raises(JournalError, match="newer glmem, and is left alone"):
        memory.history.changes()
    assert memory.database.path.read_bytes() == before


@pytest.mark.usefixtures("deleted")
@pytest.mark.parametrize(
    "mistake",
    [
        "CREATE TABLE changes (id)",
        "ALTER TABLE changes ADD COLUMN more TEXT; INSERT INTO bases SELECT * FROM bases",
    ],
    ids=["on any journal", "only where there is history"],
)
def test_a_step_that_fails_is_taken_back_whole(memory, mistake):
    with pytest.MonkeyPatch.context() as patch:
        add_step(patch, f"{STEP} {mistake}")
        with pytest.raises(JournalError, match=r"already exists|UNIQUE"):
            memory.history.changes()
    assert query(memory, "SELECT name FROM sqlite_master WHERE name = 'later'") == []


@posix_only
@pytest.mark.usefixtures("deleted")
@pytest.mark.parametrize("before", ["INSERT INTO later", "PRAGMA user_version =", "COMMIT"])
def test_a_step_that_is_killed_is_applied_whole_by_the_next_start(memory, monkeypatch, before):
    add_step(monkeypatch, STEP)
    if (pid := os.fork()) == 0:
        try:
            db = sqlite3.connect(memory.database.path, isolation_level=None)
            db.set_trace_callback(
                lambda sql: before in sql and os.kill(os.getpid(), signal.SIGKILL)
            )
            migrations.migrate(db, "journal")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL
    assert query(memory, "SELECT n FROM later") == [("a;b",)]


def test_many_that_start_at_once_apply_each_step_once(tmp_path, monkeypatch):
    add_step(monkeypatch, STEP)

    def start(folder):
        with closing(Database(folder, pytest.fail)) as database:
            return database.write(lambda db: db.execute("SELECT n FROM later").fetchall())

    with ThreadPoolExecutor(6) as pool:
        folders = [tmp_path / str(n // 6) for n in range(30)]
        assert list(pool.map(start, folders)) == [[("a;b",)]] * 30


@pytest.mark.usefixtures("deleted")
def test_the_doctor_reads_a_journal_that_needs_a_step_and_leaves_it_so(memory, monkeypatch):
    add_step(monkeypatch, STEP)
    before = tree(memory.dirs.data)
    with read_only_view(memory) as view:
        assert (query(view, "SELECT n FROM later"), len(view.history.changes())) == ([("a;b",)], 2)
    assert tree(memory.dirs.data) == before


def test_too_old_a_sqlite_is_named_at_the_start(project, monkeypatch, capsys):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 30, 1))
    with pytest.raises(SystemExit):
        main(["list"])
    assert "needs SQLite 3.31 or later, and this Python has 3.30.1" in capsys.readouterr().err
