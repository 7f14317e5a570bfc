"""Full disks, permissions, and a journal that is missing or corrupt."""

import contextlib
import random
import resource
import shutil
import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.errors import FileError, GlmemError, JournalError
from glmem.store.memory import Memory
from glmem.store.presence import Presence, attached
from tests.support.stores import (
    check_journal,
    in_child,
    stamped,
    texts,
    tree,
    unprivileged,
    write,
)

OLD = [f"old {n} " + "x" * 900 for n in range(80)]


def settled(folder, home=None):
    init_project(folder / "project")
    write(folder / "project" / ".pi-gl-mem" / "MEMORY.md", stamped(*OLD))
    return Memory(folder / "project", dirs=Dirs.under(home or folder))


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs; the test with a file size limit stands in")
    yield folder
    subprocess.run(["umount", "-l", folder], check=True)


def work_until_refused(memory, rounds):
    """Gives the errors. Whatever was acknowledged has happened once, and nothing else has."""
    expected, errors = Counter(texts(memory.entries())), []
    for n in range(rounds):
        text, victim = f"new {n} " + "y" * 1500, memory.entries("local")[0]
        change, gained, lost = [
            (partial(memory.add, text), [text], []),
            (partial(memory.edit, victim, text), [text], [victim.text]),
            (partial(memory.move, victim, scope="global"), [], []),
            (partial(memory.add, text, file=f"notes/{n}.md"), [text], []),
            (partial(memory.delete, victim), [], [victim.text]),
        ][n % 5]
        try:
            change()
            expected = expected + Counter(gained) - Counter(lost)
        except (FileError, JournalError) as error:
            errors.append(str(error))
        assert Counter(texts(memory.entries())) == expected
    return errors


@pytest.mark.parametrize("journal_too", [False, True], ids=["store", "store and journal"])
@pytest.mark.parametrize("free", [0, 4096, 40_000, 84_000])
def test_a_full_disk_refuses_by_name_and_loses_nothing(small_disk, home, journal_too, free):
    with settled(small_disk, small_disk if journal_too else home) as memory:
        memory.add("first", "global")
        memory.history.observe()
        filler = write(small_disk / "filler", bytes(shutil.disk_usage(small_disk).free - free))
        errors = work_until_refused(memory, 15)
        assert {"full" in error and str(small_disk) in error for error in errors} == {True}
        filler.unlink()
        assert work_until_refused(memory, 1) == []
        check_journal(memory)
        assert not list(small_disk.rglob("*.tmp"))


def test_a_write_that_stops_halfway_is_taken_back(home):
    def work():
        with settled(home) as memory:
            memory.history.observe()
            path, (_, most) = (
                memory.local.root / "MEMORY.md",
                resource.getrlimit(resource.RLIMIT_FSIZE),
            )
            write(path, stamped(*OLD * 10))
            before = path.read_bytes()
            resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 100, most))
            for change in (memory.add, partial(memory.edit, memory.entries()[0])):
                with pytest.raises(GlmemError, match="Nothing was changed"):
                    change("z" * 1900)
                assert path.read_bytes() == before
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
            assert work_until_refused(memory, 5) == []
            check_journal(memory)

    in_child(work)


@pytest.fixture
def as_user():
    """Runs `work(memory)` without privileges, on stores that have some history."""
    with tempfile.TemporaryDirectory() as name:
        with settled(folder := Path(name).resolve()) as memory:
            memory.add("first", "global")
            memory.history.observe()
        yield lambda work: unprivileged(folder, lambda: work(memory))


@pytest.mark.parametrize("modes", [(0o555, 0o444), (0o555, 0o644), (0o755, 0o444)])
def test_a_read_only_store_is_read_and_refuses_changes_by_name(as_user, modes):
    def work(memory):
        root = memory.local.root
        memory.scratchpad.add("makes the lock file")
        for path in (root, *root.rglob("*")):
            path.chmod(modes[path.is_file()])
        before, victim = tree(root.parents[1] / ".pi") | tree(root), memory.entries("local")[0]
        memory.history.observe()
        for change in (
            lambda: memory.add("new"),
            lambda: memory.delete(victim),
            lambda: memory.move(victim, scope="global"),
            lambda: memory.scratchpad.add("task"),
            lambda: memory.set_injection({"local": False}),
        ):
            with pytest.raises(FileError, match=r"\.pi-gl-mem.*(read-only|permission denied)"):
                change()
        assert tree(root.parents[1] / ".pi") | tree(root) == before
        memory.add("second", "global")
        assert texts(memory.entries()) == ["first", "second", *OLD]

    as_user(work)


@pytest.mark.parametrize("closed", ["notes", "notes/n.md"])
def test_what_cannot_be_read_is_named_and_never_taken_for_deleted(as_user, closed):
    def work(memory):
        memory.add("hidden", file="notes/n.md")
        (memory.local.root / closed).chmod(0)
        memory.history.observe()
        assert texts(memory.entries("local")) == OLD
        assert f"{closed}: permission denied" in memory.take_warnings()[0]
        with pytest.raises(FileError, match="permission denied"):
            memory.files.overwrite("local", "notes/n.md", "blind")
        (memory.local.root / closed).chmod(0o700)
        check_journal(memory)
        assert [change.action for change in memory.history.changes()] == ["add", "add"]

    as_user(work)


@pytest.mark.parametrize("fault", ["read-only", "cannot be made", "is a file"])
def test_without_a_data_folder_additions_go_on_and_removals_are_refused(as_user, fault):
    def work(memory):
        data = memory.dirs.data
        if fault == "read-only":
            for path in (*data.iterdir(), data):
                path.chmod(0o500)
        else:
            shutil.rmtree(data)
        if fault == "is a file":
            write(data, "")
        elif fault == "cannot be made":
            data.parent.chmod(0o500)
        memory.history.observe()
        memory.activity.record(EventKind.RECALL, "query")
        Presence(memory.dirs, memory.actor, None).close()
        memory.add("new")
        memory.scratchpad.set_done(memory.scratchpad.add("task"), True)
        memory.set_injection({"local": False})
        with pytest.raises(JournalError, match="could not be undone"):
            memory.delete(memory.entries()[0])
        assert (texts(memory.entries("local")), attached(memory.dirs)) == ([*OLD, "new"], [])
        assert str(data) in memory.take_warnings()[0]

    as_user(work)


def test_a_data_folder_that_vanishes_in_use_is_made_again(memory):
    entry = memory.add("a")
    shutil.rmtree(memory.dirs.data)
    memory.delete(entry)
    memory.history.undo()
    assert memory.entries() == [entry]


def test_however_the_journal_is_damaged_memory_stays_usable_and_true(home, long_run):
    with settled(home) as memory:
        memory.history.observe()
        memory.activity.record(EventKind.RECALL, "query", [memory.add("added")])
        memory.delete(memory.entries()[3])
    path, file = memory.database.path, memory.local.root / "MEMORY.md"
    sound, content, chance = path.read_bytes(), file.read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(sound) if byte]
    for round in range(1000 if long_run else 40):
        damaged, at = bytearray(sound), chance.choice(used)
        if round % 10 == 0:
            del damaged[at:]
        else:
            size = chance.choice([1, 1, 8, 4096])
            damaged[at : at + size] = chance.randbytes(len(damaged[at : at + size]))
        shutil.rmtree(path.parent)
        write(path, bytes(damaged))
        write(file, content)
        with memory:
            for step in (memory.history.observe, memory.activity.events, memory.history.undo):
                with contextlib.suppress(GlmemError):
                    step()
            memory.add("new")
            memory.delete(memory.entries()[0])
            for change in memory.history.changes():
                memory.history.differences(change)
                change.to_json()
        found = set(texts(memory.entries()))
        assert {*OLD[1:3], *OLD[4:], "new"} <= found <= {*OLD[1:], "added", "new"}, round
