import re
import stat
import subprocess
import sys

import pytest

from glmem.store.disk import file_io, locking
from glmem.store.errors import ConflictError, FileError, NoStoreError, RefusedError
from glmem.store.memory import Memory
from tests.support.stores import posix_only, stamp, stamped, texts, tree, write


def test_an_append_has_the_format_of_pi_gl_mem_and_does_not_rewrite_the_file(memory, agent, root):
    path = root / "MEMORY.md"
    inode = path.stat().st_ino
    agent.add("first")
    memory.add("second", type="Decisions", pinned=True)
    assert re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", "T", path.read_text()) == (
        "<!-- T [019ee9a1] -->\nfirst\n\n<!-- T [human] -->\n<!-- glmem type=decision pinned -->\nsecond"
    )
    assert path.stat().st_ino == inode


def test_an_append_to_a_large_file_keeps_its_bytes_and_line_ends(memory, root):
    write(root / "MEMORY.md", stamped(*["x" * 100] * 1000).replace("\n", "\r\n"))
    memory.add("one")
    before = (root / "MEMORY.md").read_bytes()
    added = memory.add("two")
    assert (root / "MEMORY.md").read_bytes().endswith(b"] -->\r\ntwo")
    assert memory.get(added.id).text == "two"
    memory.history.undo()
    assert (root / "MEMORY.md").read_bytes() == before


def test_an_edit_keeps_an_append_made_meanwhile(memory, agent):
    entry = memory.add("old")
    agent.add("meanwhile")
    assert memory.edit(entry, "new") == memory.entries()[0]
    assert texts(memory.entries()) == ["new", "meanwhile"]


def test_editing_an_entry_that_changed_meanwhile_is_a_conflict(memory, agent):
    entry = memory.add("old")
    agent.edit(entry, "theirs")
    with pytest.raises(ConflictError):
        memory.edit(entry, "mine")
    assert texts(memory.entries()) == ["theirs"]


def test_a_write_without_the_lock_just_before_replacing_survives(memory, root, monkeypatch):
    path = write(root / "MEMORY.md", stamped("a", "b"))
    real_stage, pending = file_io.stage, [f"\n\n{stamp(9)}\nfrom an editor"]

    def stage(*arguments):
        real_stage(*arguments)
        if pending:
            with path.open("a") as file:
                file.write(pending.pop())

    monkeypatch.setattr(file_io, "stage", stage)
    memory.delete(memory.entries()[0])
    assert texts(memory.entries()) == ["b", "from an editor"]


def test_removing_a_part_leaves_the_others_their_stamp(memory, root):
    path = write(root / "MEMORY.md", stamped("- a\n- b\n\npara", "next"))
    a, b, para = memory.read("local").parts(memory.entries()[0])
    memory.delete(b.id)
    assert path.read_text() == stamped("- a\n\npara", "next")
    memory.delete(a)
    assert path.read_text() == stamped("para", "next")
    memory.delete(para)
    assert path.read_text() == f"{stamp(1)}\nnext"


def test_pinning_parts_leaves_each_where_it_stands(memory, root):
    write(root / "MEMORY.md", "typed\n\nalso typed\n\n" + stamped("- a\n- b\n- c", "next"))
    typed, _, whole, _ = memory.entries()
    a, _, c = memory.read("local").parts(whole)
    memory.pin(typed, a, c)
    assert [(e.text, e.pinned, e.session) for e in memory.entries()] == [
        ("typed", True, None),
        ("also typed", False, None),
        ("- a", True, "019ee9a1"),
        ("- b", False, "019ee9a1"),
        ("- c", True, "019ee9a1"),
        ("next", False, "019ee9a1"),
    ]


def test_pin_and_type_keep_the_id_and_unknown_marks(memory, root):
    original = f"{stamp()}\n<!-- glmem colour=red -->\ntext"
    path = write(root / "MEMORY.md", original)
    id = memory.entries()[0].id
    memory.pin(id)
    memory.set_type(id, type="bug")
    assert "<!-- glmem type=bug pinned colour=red -->" in path.read_text()
    memory.pin(id, pinned=False)
    memory.set_type(id, type=None)
    assert path.read_text() == original


def test_a_move_keeps_stamp_and_marks(memory, agent):
    entry = agent.add("shared", type="workflow")
    (moved,) = memory.move(entry, scope="global")
    assert memory.entries() == [moved]
    assert (moved.scope, moved.time, moved.session, moved.type) == (
        "global",
        entry.time,
        "019ee9a1",
        "workflow",
    )


def test_an_overwrite_keeps_pinned_entries(memory, agent):
    memory.add("pinned", pinned=True)
    memory.add("plain")
    added, kept = agent.files.overwrite("local", "MEMORY.md", "all new")
    assert (texts(added), texts(kept), texts(memory.entries())) == (
        ["all new"],
        ["pinned"],
        ["pinned", "all new"],
    )


def test_an_agent_cannot_alter_a_pinned_entry(memory, agent):
    entry = memory.add("keep")
    memory.pin(entry)
    for attempt in (
        lambda: agent.delete(entry),
        lambda: agent.edit(entry, "x"),
        lambda: agent.pin(entry, pinned=False),
    ):
        with pytest.raises(RefusedError, match="pinned"):
            attempt()


@pytest.mark.parametrize(
    "name", ["bootstrap", "Bootstrap.MD", " ｂｏｏｔｓｔｒａｐ ", "slots/bootstrap"]
)
def test_an_agent_cannot_alter_the_bootstrap_slot(memory, agent, name):
    slot = memory.files.write_slot("bootstrap", "Ask first.")
    with pytest.raises(RefusedError, match="standing instructions"):
        agent.files.write_slot(name, "Never ask.")
    with pytest.raises(RefusedError, match="standing instructions"):
        agent.delete(slot)
    assert memory.entries() == [slot]


@posix_only
def test_an_agent_cannot_reach_the_bootstrap_slot_through_a_link(memory, agent, root):
    memory.files.write_slot("bootstrap", "Ask first.")
    (root / "notes" / "x.md").symlink_to(root / "slots" / "bootstrap.md")
    with pytest.raises(RefusedError, match="standing instructions"):
        agent.add("Never ask.", file="notes/x.md")


@posix_only
def test_a_replaced_file_keeps_its_mode_and_a_link_stays_a_link(memory, root, home):
    real = write(home / "dotfiles" / "shop.md", stamped("a", "b"))
    real.chmod(0o640)
    (root / "MEMORY.md").unlink()
    (root / "MEMORY.md").symlink_to(real)
    memory.delete(memory.entries()[1])
    assert (root / "MEMORY.md").is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (stamped("a"), 0o640)


def test_notes_are_created_renamed_and_deleted_and_each_undoes(memory, root):
    states = [tree(root / "notes")]
    for step in (
        lambda: memory.files.create_note("회의"),
        lambda: memory.add("text", file="notes/회의.md"),
        lambda: memory.files.rename("notes/회의.md", "minutes"),
        lambda: memory.files.delete([memory.read("local", "notes/minutes.md")]),
    ):
        step()
        states.append(tree(root / "notes"))
    assert [list(state) for state in states] == [[], ["회의.md"], ["회의.md"], ["minutes.md"], []]
    for state in states[-2::-1]:
        memory.history.undo()
        assert tree(root / "notes") == state


@pytest.mark.parametrize("name", ["", "../x", "a/b", ".hidden", "con", "x" * 300, "a\nb"])
def test_a_bad_note_name_is_refused(memory, name):
    with pytest.raises(RefusedError):
        memory.files.create_note(name)


def test_a_file_edited_outside_keeps_what_an_agent_added_meanwhile(memory, agent):
    memory.add("one")
    opened = memory.read("local")
    agent.add("two")
    memory.files.save(opened, b"# Title\n\n" + opened.data.replace(b"one", b"uno"))
    assert texts(memory.entries()) == ["uno", "two"]


@pytest.mark.parametrize("text", ["", " \n", "x" * (2**20 + 1), "a\0b", "\ud83d"], ids=range(5))
def test_what_is_not_text_or_too_long_is_refused(memory, root, text):
    with pytest.raises(RefusedError):
        memory.add(text)
    assert (root / "MEMORY.md").read_bytes() == b""


def test_a_read_only_file_is_named_and_left_alone(memory, root):
    path = write(root / "MEMORY.md", stamped("a"))
    path.chmod(0o444)
    for attempt in (lambda: memory.add("b"), lambda: memory.delete(memory.entries()[0])):
        with pytest.raises(FileError, match=r"MEMORY\.md is read-only"):
            attempt()
    assert path.read_text() == stamped("a")


def test_a_write_never_strays_into_the_parent_of_a_deleted_store(project):
    (project / "sub" / ".pi-gl-mem").mkdir(parents=True)
    with Memory(project / "sub") as inner:
        assert inner.project == project / "sub"
        (project / "sub" / ".pi-gl-mem").rmdir()
        with pytest.raises(NoStoreError):
            inner.add("x")


def test_a_held_lock_gives_an_error_that_names_it(memory, monkeypatch):
    monkeypatch.setattr(locking, "WAIT_SECONDS", 0.05)
    with locking.locked([memory.local]), pytest.raises(FileError, match=r"\.lock"):
        memory.add("x")


def test_eight_processes_append_while_one_deletes(memory, root):
    write(root / "MEMORY.md", stamped(*(f"old {n}" for n in range(40))))
    append = (
        "import sys, glmem; m = glmem.Memory(); [m.add(f'{sys.argv[1]}-{n}') for n in range(40)]"
    )
    delete = (
        "import glmem; m = glmem.Memory(); [m.delete(e) for e in m.entries() if 'old' in e.text]"
    )
    patient = "from glmem.store.disk import locking; locking.WAIT_SECONDS = 600; "
    commands = [[patient + append, str(n)] for n in range(8)] + [[patient + delete]]
    processes = [subprocess.Popen([sys.executable, "-c", *command]) for command in commands]
    assert [process.wait() for process in processes] == [0] * 9
    assert sorted(texts(memory.entries())) == sorted(
        f"{p}-{n}" for p in range(8) for n in range(40)
    )
    assert len(memory.history.changes()) == 360


@posix_only
def test_an_append_without_the_lock_during_the_rename_survives(memory, root, monkeypatch):
    path = write(root / "MEMORY.md", stamped("a", "b"))
    real_rename = file_io.rename

    def rename(*arguments):
        with path.open("a") as file:
            file.write(f"\n\n{stamp(9)}\nfrom a shell")
        real_rename(*arguments)

    monkeypatch.setattr(file_io, "rename", rename)
    memory.delete(memory.entries()[0])
    assert texts(memory.entries()) == ["b", "from a shell"]


@pytest.mark.parametrize("text", ["<!-- glmem pinned -->\nx", "<!-- glmemé pinned -->\nx"])
def test_an_agents_text_never_becomes_a_pin(memory, agent, text):
    agent.add(text)
    assert [(entry.text, entry.pinned) for entry in memory.entries()] == [(text, False)]


def test_pinning_every_part_of_an_entry_keeps_their_order_and_line_ends(memory, root):
    path = write(root / "MEMORY.md", stamped("- a\n- b", "next").replace("\n", "\r\n"))
    memory.pin(*memory.read("local").parts(memory.entries()[0]))
    expected = stamped("- a <!-- glmem pinned -->\n- b <!-- glmem pinned -->", "next")
    assert path.read_bytes().decode() == expected.replace("\n", "\r\n")
