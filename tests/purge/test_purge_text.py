"""Purging a string, and credentials that belong to no entry."""

import json
import re
import subprocess
import sys
import tempfile
import unicodedata
from contextlib import closing

import pytest

from glmem.purge import scrub
from glmem.purge.purge import purge, purge_text
from glmem.purge.scrub import Needles
from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.errors import RefusedError
from glmem.store.journal.migrations import empty_journal
from glmem.store.memory import Memory
from tests.support.stores import check_journal, stamp, stored_bytes, texts, write
from tests.support.tools import CREDENTIAL

PHRASE = "금고 번호 4711-가나다"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_a_string_goes_from_every_file_project_and_version_and_all_else_stays(
    memory, agent, home, root
):
    init_project(home / "other")
    decomposed = unicodedata.normalize("NFD", f"# {PHRASE}\r\n\r\nbody\r\n")
    note = write(root / "notes/a.md", decomposed.encode("utf-16"))
    memory.scratchpad.add(f"change {PHRASE}")
    memory.add("With cues", "global", cues=[PHRASE])
    memory.add("Named for it", file=f"notes/{PHRASE}.md")
    agent.activity.record(EventKind.RECALL, f"Searched for “{PHRASE}”")
    with Memory(home / "other") as other:
        other.add(f"live {PHRASE} there")
        other.delete(other.add(f"{'x' * 50} {PHRASE} deleted"))
        purged = purge_text(memory, f"{PHRASE}\n")
        assert purged.is_complete
        assert purged.lines()[0] == "Purged the text from 5 files and from all history."
        stored = stored_bytes(memory.database)
        assert not Needles(["금고", "4711-"]).are_in(stored)
        other.history.undo()
        assert texts(other.entries("local")) == [
            "live [purged] there",
            f"{'x' * 50} [purged] deleted",
        ]
    assert note.read_bytes() == "# [purged]\r\n\r\nbody\r\n".encode("utf-16")
    assert texts(memory.read("local", "notes/purged.md").entries) == ["Named for it"]
    assert texts(memory.scratchpad.items()) == ["change [purged]"]
    check_journal(memory)


def test_a_stamp_is_never_taken_for_the_string_and_a_short_one_is_refused(memory, root):
    path = write(root / "MEMORY.md", f"{stamp()}\nThe PIN is 2026")
    purge_text(memory, "2026")
    assert path.read_text() == f"{stamp()}\nThe PIN is [purged]"
    with pytest.raises(RefusedError, match="at least 4"):
        purge_text(memory, " is\n")


def test_an_editors_copy_and_unsaved_typing_lose_the_text_and_keep_the_rest(memory, tmp_path):
    entry = memory.add(f"The token is {CREDENTIAL}")
    copy = write(tmp_path / "glmem-abc.md", f"{entry.text}\nmy new words {CREDENTIAL}")
    typed = write(memory.dirs.data / "unsaved.md", f"typed {CREDENTIAL}")
    assert purge(memory, entry).is_complete
    assert (copy.read_text(), typed.read_text()) == (
        "[purged]\nmy new words [purged]",
        "typed [purged]",
    )


def test_what_a_purge_cannot_reach_is_named(memory, root):
    entry = memory.add(f"The token is {CREDENTIAL}")
    stray = write(memory.dirs.cache / "stray.log", CREDENTIAL)
    aside = write(memory.dirs.data / "journal.sqlite3.corrupt-1", "compressed")
    purged = purge(memory, entry)
    assert (purged.own_files, purged.is_complete) == ([stray], False)
    report = "\n".join(purged.lines())
    assert (stray.name in report, aside.name in report, "no trace" in report) == (True, True, False)


def test_the_search_afterwards_leaves_this_processs_locks_on_the_journal(memory):
    purge(memory, memory.add(f"The token is {CREDENTIAL}"))
    memory.add("after")
    visit = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM changes')"
    subprocess.run([sys.executable, "-c", visit, memory.database.path], check=True)
    # SQLite removes the log when it finds that no other process has the file open.
    assert memory.database.path.with_name("journal.sqlite3-wal").exists()


def test_every_table_of_the_journal_is_known_to_the_purge():
    with closing(empty_journal()) as db:
        names = {
            name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        }
    assert names == {table.name for table in scrub.TEXT_TABLES} | scrub.OTHER_TABLES


def test_many_needles_are_found_as_few_are():
    words = [f"key-{n}" for n in range(200)] + ["a.b*", "금고"]
    data = "key-19 key-199! a.b* axb 금고 key-".encode()
    assert Needles(words).blotted(data) == b"[purged] [purged]! [purged] axb [purged] key-"


def test_the_command_takes_the_text_from_stdin_and_never_as_an_argument(glmem, memory):
    memory.add(f"Use {PHRASE} here")
    assert "shell" in glmem("purge", "--text", PHRASE, status=2).stderr
    assert "--yes" in glmem("purge", "--text", input=PHRASE, status=1).stderr
    done = glmem("purge", "--text", "--yes", input=f"{PHRASE}\n")
    assert (PHRASE in done.stdout, "no trace" in done.stdout) == (False, True)
    assert texts(memory.entries()) == ["Use [purged] here"]


def test_review_and_history_give_ids_for_credentials_that_have_no_entry(glmem, memory, root):
    other = CREDENTIAL[:-4] + "Zz90"
    memory.scratchpad.add(f"rotate {CREDENTIAL}")
    memory.add(f"token is {other}")
    write(root / "MEMORY.md", "")
    (in_task,) = json.loads(glmem("review", "--json").stdout)[0]["purge"]
    in_history = re.search(r"glmem purge (\w+)", glmem("history").stdout)[1]
    for id in (in_task, in_history[:8]):
        assert "Revoke" in glmem("purge", id, "--yes").stdout
    assert CREDENTIAL[:12].encode() not in stored_bytes(memory.database)
    assert texts(memory.scratchpad.items()) == ["rotate [purged]"]
