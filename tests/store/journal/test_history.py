import contextlib
import errno
import shutil
import sqlite3
import time
from pathlib import Path

import pytest

from glmem.projects.overview import change_projects
from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.disk import file_io
from glmem.store.errors import ConflictError, FileError, JournalError, NotFoundError, RefusedError
from glmem.store.memory import Memory
from tests.support.stores import rename, stamp, stamped, texts, write


def test_the_journal_says_what_when_who_and_how(memory, agent):
    entry = agent.add("Use pnpm")
    (change,) = memory.history.changes()
    assert change.to_json() == {
        "id": 1,
        "time": entry.time,
        "action": "add",
        "summary": "Added “Use pnpm” to local MEMORY.md",
        "who": "agent",
        "interface": "pi",
        "session": agent.actor.session,
        "files": [{"scope": "local", "file": "MEMORY.md"}],
        "reverted": False,
    }
    edited = memory.edit(entry, "Use pnpm 9")
    assert memory.history.origins([edited]) == {edited.id: agent.actor}


@pytest.mark.parametrize("index", [0, 1, 2])
def test_undoing_my_delete_keeps_what_an_agent_wrote_since(memory, agent, root, index):
    path = write(root / "MEMORY.md", stamped("a", "b", "c"))
    memory.delete(memory.entries()[index])
    agent.add("later")
    memory.history.undo()
    assert path.read_text().startswith(stamped("a", "b", "c") + "\n\n<!--")
    assert texts(memory.entries()) == ["a", "b", "c", "later"]


def test_undo_never_takes_back_an_agents_change(memory, agent):
    agent.add("theirs")
    with pytest.raises(NotFoundError):
        memory.history.undo()


def test_undo_and_redo_walk_a_stack_and_a_new_change_ends_redo(memory):
    for text in "abc":
        memory.add(text)
    history = memory.history
    assert ["c" in history.undo().summary, "“b”" in history.undo().summary] == [True, True]
    history.redo()
    assert texts(memory.entries()) == ["a", "b"]
    history.undo()
    history.redo()
    history.redo()
    assert texts(memory.entries()) == ["a", "b", "c"]
    history.undo()
    memory.add("d")
    with pytest.raises(NotFoundError):
        history.redo()


def test_undo_reports_a_conflict_once_and_then_steps_over_it(memory, agent):
    memory.add("first")
    agent.edit(memory.add("second"), "reworded")
    with pytest.raises(ConflictError, match="steps over"):
        memory.history.undo()
    memory.history.undo()
    assert texts(memory.entries()) == ["reworded"]


@pytest.mark.parametrize("moved_on", [False, True], ids=["deleted", "moved on"])
def test_undoing_a_move_brings_back_nothing_that_has_left_its_new_place(memory, agent, moved_on):
    memory.add("stays", file="notes/a.md")
    (moved,) = memory.move(memory.add("travels"), scope="local", file="notes/a.md")
    if moved_on:
        agent.move(moved, scope="local", file="notes/b.md")
    else:
        agent.delete(moved)
    before = memory.entries()
    with pytest.raises(ConflictError, match=r"notes/a\.md has changed since"):
        memory.history.undo()
    assert memory.entries() == before


@pytest.mark.parametrize(("source", "target"), [("local", "global"), ("global", "local")])
def test_a_move_that_the_disk_cuts_short_leaves_two_copies_and_never_none(
    memory, monkeypatch, source, target
):
    entry, writes = memory.add("precious", source), []
    memory.add("already there", target)

    def only_the_first(real):
        def write_file(*arguments):
            writes.append(arguments)
            if len(writes) > 1:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments)

        return write_file

    for name in ("append", "swap_in"):
        monkeypatch.setattr(file_io, name, only_the_first(getattr(file_io, name)))
    with pytest.raises(FileError, match="only in part, and nothing is lost"):
        memory.move(entry, scope=target)
    assert texts(memory.entries(source)) == ["precious"]
    assert texts(memory.entries(target)) == ["already there", "precious"]


def test_undo_survives_a_moved_project_but_not_a_copy(memory, project):
    memory.delete(memory.add("precious"))
    shutil.copytree(project, project.with_name("copy"))
    with Memory(project.with_name("copy")) as copy, pytest.raises(NotFoundError):
        copy.history.undo()
    with Memory(rename(project, "moved")) as moved:
        moved.history.undo()
        assert texts(moved.entries()) == ["precious"]


def test_undo_leaves_other_projects_alone(memory, home):
    (home / "other" / ".pi-gl-mem").mkdir(parents=True)
    memory.add("mine")
    with Memory(home / "other") as other:
        other.add("elsewhere")
        assert "mine" in memory.history.undo().summary
        assert texts(other.entries()) == ["elsewhere"]


def test_a_flag_is_undone_by_key(memory, root):
    memory.set_injection({"local": False})
    write(root / "pi_gl_settings.json", '{"injectLocal":false,"injectGlobal":false}')
    memory.history.undo()
    assert memory.settings().to_json() == {"injectLocal": True, "injectGlobal": False}


def test_a_file_wiped_outside_can_be_brought_back(memory, agent, root):
    path = write(root / "notes" / "n.md", stamped("a", "b").encode("utf-16"))
    original = path.read_bytes()
    memory.history.observe()
    path.unlink()
    memory.history.observe()
    (change,) = memory.history.changes()
    assert (change.actor.who, change.summary) == ("outside", "Deleted local notes/n.md")
    memory.history.revert(change.id)
    assert path.read_bytes() == original
    with pytest.raises(RefusedError, match="already"):
        memory.history.revert(change.id)


def test_an_agents_overwrite_is_reverted_keeping_later_entries(memory, agent, root):
    write(root / "MEMORY.md", stamped("a", "b"))
    agent.files.overwrite("local", "MEMORY.md", "summary")
    agent.add("later")
    memory.history.revert(1)
    assert texts(memory.entries()) == ["a", "b", "later"]
    assert [c.action for c in memory.history.removals("SUMMARY")] == ["restore"]


def test_any_earlier_version_of_a_file_is_restored(memory, root):
    path, versions = root / "MEMORY.md", []
    for step in (
        lambda: memory.add("a"),
        lambda: memory.add("b"),
        lambda: memory.edit(memory.entries()[0], "c"),
    ):
        versions.append(path.read_bytes())
        step()
    for id, version in enumerate(versions, 1):
        memory.history.restore_files(id)
        assert path.read_bytes() == version


def test_the_journal_grows_with_the_change_and_not_the_file(memory, root):
    write(root / "MEMORY.md", stamped(*(f"{hash(str(n))} " * 20 for n in range(3000))))
    entries = memory.entries()
    memory.delete(entries[0])
    memory.database.compact()
    size = memory.database.path.stat().st_size
    for entry in entries[1::100]:
        memory.edit(entry, "short")
    memory.delete(entries[2], entries[-2])
    memory.database.compact()
    assert memory.database.path.stat().st_size - size < (root / "MEMORY.md").stat().st_size / 20


def test_expired_history_goes_and_newer_changes_still_undo(memory, root, monkeypatch):
    with monkeypatch.context() as patch:
        then = time.time() - 200 * 86400
        patch.setattr(time, "time", lambda: then)
        memory.add("old")
        memory.activity.record(EventKind.RECALL, "old query")
        patch.setattr(time, "time", lambda: then + 198 * 86400)
        memory.delete(memory.entries()[0])
    memory.history.observe()
    assert ([c.action for c in memory.history.changes()], memory.activity.events()) == (
        ["delete"],
        [],
    )
    memory.history.undo()
    assert texts(memory.entries()) == ["old"]


def test_a_clock_that_is_a_year_ahead_for_a_while_erases_no_history(memory, monkeypatch):
    memory.delete(memory.add("precious"))
    now = time.time()
    for days in (365, 2, 730):
        with monkeypatch.context() as patch, Memory() as later:
            patch.setattr(time, "time", lambda days=days: now + days * 86400)
            later.add(f"after {days} days")
            later.history.observe()
    assert [change.action for change in memory.history.changes()][-2:] == ["delete", "add"]


def test_looking_at_a_backup_leaves_the_history_to_the_renamed_original(memory, project):
    memory.add("older")
    backup = shutil.copytree(project, project.with_name("backup"))
    memory.delete(memory.add("precious"))
    renamed = rename(project, "renamed")
    for _ in range(2):
        with Memory(backup) as copy:
            copy.history.observe()
            copy.activity.record(EventKind.RECALL, "a search")
    with Memory(renamed) as original:
        original.history.undo()
        assert texts(original.entries()) == ["older", "precious"]
    with Memory(backup) as copy:
        assert (texts(copy.entries()), copy.history.changes()) == (["older"], [])


def test_undoing_an_add_never_takes_a_line_from_a_later_entry(memory, agent):
    first = agent.add("first")
    memory.add("```\nmine\n```")
    agent.add("```\ntheirs\n```")
    agent.edit(first, "reworded")
    memory.history.undo()
    assert texts(memory.entries()) == ["reworded", "```\ntheirs\n```"]


def test_undo_does_not_mistake_a_later_entrys_line_for_one_that_was_edited(memory, agent):
    mine = memory.add("mine\nstatus: open")
    agent.edit(mine, "mine\nstatus: done")
    agent.add("theirs\nstatus: open")
    with pytest.raises(ConflictError):
        memory.history.undo()
    assert texts(memory.entries()) == ["mine\nstatus: done", "theirs\nstatus: open"]


def test_undoing_a_move_puts_the_text_back_before_it_takes_it_away(memory, root, monkeypatch):
    write(root / "MEMORY.md", stamped("moved", "stays"))
    memory.move(memory.entries()[0], scope="global")
    real_rename, renames = file_io.rename, []

    def rename(source, path):
        renames.append(path)
        if len(renames) == 2:
            raise OSError(errno.EIO, "Input/output error")
        real_rename(source, path)

    monkeypatch.setattr(file_io, "rename", rename)
    monkeypatch.setattr(file_io, "remove", lambda path: rename(None, path))
    with pytest.raises(FileError, match="only in part"):
        memory.history.undo()
    assert texts(memory.entries("local")) == ["moved", "stays"]


def test_a_damaged_patch_is_never_restored(memory, root):
    memory.delete(memory.add("the right text"))
    (hunks,) = memory.database.read(
        lambda db: db.execute("SELECT hunks FROM patches WHERE id = 1").fetchone()
    )
    sql = "UPDATE patches SET hunks = ? WHERE id = 1"
    memory.database.write(lambda db: db.execute(sql, (hunks.replace(b"right", b"wrong"),)))
    with pytest.raises(JournalError, match="Nothing was changed"):
        memory.history.undo()
    assert memory.entries() == []
    assert "set aside" in memory.take_warnings()[0]


def test_a_corrupt_journal_is_set_aside_and_memory_stays_usable(memory):
    memory.add("a")
    memory.close()
    memory.database.path.write_bytes(b"not a database" * 500)
    memory.delete(memory.entries()[0])
    assert "set aside" in memory.take_warnings()[0]
    assert len(memory.database.set_aside_copies()) == 1
    memory.history.undo()
    assert texts(memory.entries()) == ["a"]


def test_a_newer_journal_is_left_alone_and_only_additions_go_on(memory):
    memory.add("a")
    memory.close()
    db = sqlite3.connect(memory.database.path)
    db.execute("PRAGMA user_version = 99")
    db.close()
    memory.add("b")
    assert "newer glmem" in memory.take_warnings()[0]
    with pytest.raises(JournalError, match="could not be undone"):
        memory.delete(memory.entries()[0])
    assert texts(memory.entries()) == ["a", "b"]


def test_a_journal_of_schema_version_1_keeps_opening(memory, agent, root):
    content = "<!-- 2026-06-21 09:14:03 [019ee9a1] -->\nUse pnpm"
    path = write(root / "MEMORY.md", content)
    write(root / ".lock", "\n" + "a1" * 12 + "\n")
    with contextlib.closing(sqlite3.connect(memory.database.path)) as db:
        db.executescript(Path(__file__).with_name("journal-v1.sql").read_text("utf-8"))
    (entry,) = memory.entries()
    assert [change.action for change in memory.history.changes()] == ["delete", "add"]
    assert memory.history.origins([entry]) == {entry.id: agent.actor}
    assert (memory.activity.times_recalled(entry), memory.dismissals.keys()) == (1, {"key"})
    memory.history.undo()
    assert (path.read_text(), memory.take_warnings()) == ("typed by hand\n\n" + content, [])


@pytest.mark.parametrize("codec", ["cp949", "utf-16"])
def test_text_comes_back_in_its_encoding_when_nothing_was_left_to_show_it(memory, root, codec):
    raw = stamped("ascii", "배포는 금요일에 하지 않는다.").encode(codec)
    path = write(root / "MEMORY.md", raw)
    memory.delete(memory.entries()[1])
    memory.history.undo()
    assert path.read_bytes() == raw
    write(path, "")
    memory.history.observe()
    memory.history.revert(memory.history.changes()[0].id)
    assert path.read_bytes() == raw


def test_an_undo_refused_on_another_branch_works_back_on_the_first(memory, git, root):
    write(root / ".gitignore", ".lock\n")
    memory.add("base")
    git("add", "-A")
    git("commit", "-m", "base")
    git("branch", "other")
    memory.add("keeper")
    memory.delete(memory.entries()[0])
    git("commit", "-am", "work")
    git("checkout", "other")
    with pytest.raises(ConflictError, match="already"):
        memory.history.undo()
    assert texts(memory.entries()) == ["base"]
    git("checkout", "-")
    memory.history.undo()
    assert texts(memory.entries()) == ["base", "keeper"]


@pytest.mark.parametrize("written_to", [False, True])
@pytest.mark.parametrize("by_release", [False, True])
def test_a_new_project_at_a_moved_ones_path_has_no_history(memory, project, written_to, by_release):
    memory.delete(memory.add("private"))
    if by_release:
        memory.database.write(lambda db: db.execute("UPDATE stores SET inode = NULL"))
    moved = rename(project, "moved")
    project.mkdir()
    init_project(project)
    with Memory(project) as new, Memory(moved) as old:
        new.history.observe()
        if written_to:
            new.add("new")
        assert [change.action for change in new.history.changes()] == (
            ["add"] if written_to else []
        )
        old.history.undo()
        assert texts(old.entries()) == ["private"]


def test_a_project_and_its_copy_keep_their_own_histories_when_both_move(memory, project):
    memory.add("both")
    with Memory(shutil.copytree(project, project.with_name("copy"))) as copy:
        copy.add("of the copy")
    memory.add("of the first")
    first = rename(project, "first")
    for folder, text in ((project.with_name("copy").rename(project), "copy"), (first, "first")):
        with Memory(folder) as moved:
            assert f"of the {text}" in moved.history.undo().summary


def test_a_lost_lock_file_costs_no_history(memory, root):
    memory.delete(memory.add("precious"))
    (root / ".lock").unlink()
    memory.history.undo()
    assert texts(memory.entries()) == ["precious"]


def test_a_store_made_anew_can_restore_the_old_ones_text_but_undoes_nothing(memory, project, root):
    memory.add("kept")
    memory.delete(memory.add("private"))
    shutil.rmtree(root)
    init_project(project)
    with pytest.raises(NotFoundError):
        memory.history.undo()
    memory.history.observe()
    memory.history.revert(memory.history.changes()[0].id)
    assert texts(memory.entries()) == ["kept"]


def test_undo_never_writes_to_another_project_unless_the_change_was_made_here(memory, home):
    init_project(home / "other")
    memory.add("mine")
    with Memory(home / "other") as other, Memory(home) as nowhere:
        other.move(other.add("promoted"), scope="global")

        def plan(draft):
            draft.set_settings(other.local, {"injectGlobal": False})

        change_projects(nowhere, "settings", [other.local], plan)
        assert "mine" in memory.history.undo().summary
        assert not other.settings().inject_global
        nowhere.history.undo()
        assert other.settings().inject_global
        nowhere.history.redo()
        assert not other.settings().inject_global


def test_a_slot_that_was_written_again_gets_no_second_text(memory, agent):
    memory.delete(memory.files.write_slot("focus", "old"))
    agent.files.write_slot("focus", "new")
    with pytest.raises(ConflictError, match="written again"):
        memory.history.undo()


def test_deleted_and_edited_entries_are_found_by_their_ids(memory, root):
    write(root / "MEMORY.md", "- one\n- two\n\n" + stamped("a", "b", "c"))
    one, _, a, b, c = memory.entries()
    slot = memory.files.write_slot("focus", "first")
    memory.files.write_slot("focus", "second")
    memory.delete(one, a)
    memory.edit(b, "reworded")
    write(root / "MEMORY.md", (root / "MEMORY.md").read_text() + "\ntyped on")
    found = memory.history.removed({e.id for e in (one, a, b, c, slot, *memory.entries())})
    assert {id: entry.text for id, entry in found.items()} == {
        entry.id: entry.text for entry in (one, a, b, c, slot)
    }


@pytest.mark.parametrize("header", ["", stamp() + "\n"])
def test_edited_parts_of_a_long_document_are_found_by_their_ids(memory, root, header):
    filler = "".join(f"- filler {n} {'x' * 90}\n" for n in range(200))
    parts = [
        "- item\n  nested",
        "A paragraph\nof two lines.",
        "```\ncode\n\n- more code\n\nend\n```",
    ]
    write(root / "MEMORY.md", header + filler + "\n" + "\n\n".join([*parts, filler]))
    wanted = {entry.id: entry.text for entry in memory.entries() if entry.text in parts}
    for id, text in wanted.items():
        memory.edit(id, text.replace("nested", "n").replace("two", "2").replace("more", "other"))
    assert {id: e.text for id, e in memory.history.removed(set(wanted)).items()} == wanted != {}
