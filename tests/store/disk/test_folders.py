"""Finding stores, and the files that are in them."""

import os
import shutil
import stat
import subprocess
import sys
import unicodedata

import pytest
from platformdirs import PlatformDirs

from glmem.store.activity import EventKind
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs
from glmem.store.errors import FileError, NoStoreError, RefusedError
from glmem.store.memory import Memory
from glmem.store.presence import Presence
from glmem.store.settings.user import set_option
from tests.support.stores import posix_only, stamped, texts, tree, write


def test_the_nearest_store_at_or_above_is_used(project, home):
    inner = project / "packages" / "api"
    (inner / "src").mkdir(parents=True)
    assert Memory(inner / "src").project == project
    init_project(inner)
    assert Memory(inner / "src").project == inner
    with pytest.raises(NoStoreError, match="glmem init"):
        Memory(home).add("nowhere")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_worktree_uses_the_main_checkouts_store_unless_it_has_its_own(project, home):
    linked = home / "elsewhere" / "feature"
    for command in ("init -q", "commit -q --allow-empty -m first", f"worktree add -q {linked}"):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *identity, *command.split(" ", 3)], check=True)
    init_project(linked.parent)
    (linked / "src").mkdir()
    assert Memory(linked / "src").project == project
    init_project(linked)
    assert Memory(linked / "src").project == linked


@posix_only
def test_a_project_reached_by_a_link_shares_its_history(memory, project, home):
    (home / "link").symlink_to(project)
    memory.add("mine")
    with Memory(home / "link") as linked:
        linked.history.undo()
    assert memory.entries() == []


def test_only_glmems_own_variables_move_its_folders(home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(home / "pi"))
    assert Dirs.default().global_store == home / ".pi" / "agent" / "pi-gl-mem"
    monkeypatch.setenv("GLMEM_GLOBAL_DIR", "~/synced")
    monkeypatch.setenv("GLMEM_HOME", str(home / "g"))
    assert (Dirs.default().global_store, Dirs.default().data) == (home / "synced", home / "g/data")


def test_init_makes_what_is_missing_and_overwrites_nothing(project, root):
    write(root / "MEMORY.md", "mine")
    (root / "notes").rmdir()
    assert init_project(project) == ["notes/"]
    assert (root / "MEMORY.md").read_text() == "mine"


def test_reading_writes_nothing_into_a_store_and_a_write_adds_only_the_lock(memory, root, home):
    write(root / "MEMORY.md", stamped("a"))
    before = tree(root)
    memory.history.observe()
    memory.activity.record(EventKind.RECALL, "query", memory.entries())
    assert (memory.scratchpad.items(), memory.settings().problem) == ([], "")
    assert (tree(root), (home / ".pi").exists()) == (before, False)
    memory.delete(*memory.entries())
    assert tree(root).keys() - before.keys() == {".lock"}


@posix_only
def test_glmems_own_folders_are_for_the_owner_alone(memory, agent):
    memory.add("a")
    set_option(memory.dirs, "budget", 5)
    presence = Presence(memory.dirs, agent.actor, None)
    folders = (memory.dirs.data, memory.dirs.config)
    paths = [path for folder in folders for path in (folder, *folder.rglob("*"))]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}
    presence.close()


def test_other_root_files_and_notes_without_a_suffix_are_found(memory, root):
    for name in ("PLAN.md", "notes/bare", "notes/old.md~", "notes/.hidden.md", "README.txt"):
        write(root / name, name)
    assert texts(memory.entries()) == ["PLAN.md", "notes/.hidden.md", "notes/bare"]
    assert (memory.files.note("bare"), memory.files.note("new")) == ("notes/bare", "notes/new.md")


def test_a_decomposed_file_name_reads_and_is_written_like_the_composed_one(memory, root):
    path = write(root / "notes" / unicodedata.normalize("NFD", "회의.md"), stamped("a", "b"))
    memory.add("c", file=memory.files.note("회의"))
    memory.delete(memory.entries()[0])
    assert [(e.file, e.text) for e in memory.entries()] == [("notes/회의.md", t) for t in "bc"]
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("name", ["../x.md", "daily/../../x.md", "SCRATCHPAD.md"])
def test_an_entry_goes_nowhere_but_into_a_file_for_entries(memory, home, name):
    with pytest.raises(RefusedError):
        memory.add("x", file=name)
    with pytest.raises(RefusedError):
        memory.files.overwrite("local", name, "x")
    assert not list(home.rglob("x.md"))


def test_a_name_that_begins_with_a_slash_is_not_in_the_store(memory):
    with pytest.raises(RefusedError):
        memory.local.path("/x.md")


def _oversized(path):
    with path.open("wb") as file:
        file.truncate(64 * 2**20 + 1)


UNUSABLE = {
    "is binary": lambda path: write(path, bytes(range(256)) + bytes(100)),
    "limit of 64 MB": _oversized,
    "not a regular file": lambda path: os.mkfifo(path),
    "a link": lambda path: path.symlink_to(write(path.parents[2] / "private.txt", "private")),
    "is a link": lambda path: path.symlink_to(path),
}


@posix_only
@pytest.mark.parametrize("cause", UNUSABLE)
def test_an_unusable_file_is_named_and_left_alone_and_the_others_still_show(memory, root, cause):
    write(root / "MEMORY.md", stamped("fine"))
    UNUSABLE[cause](path := root / "notes" / "bad.md")
    before = path.lstat()
    memory.history.observe()
    assert texts(memory.entries()) == ["fine"]
    (warning,) = memory.take_warnings()
    assert str(path) in warning
    assert cause in warning
    for write_to in (memory.add, lambda text, *place: memory.files.overwrite(*place, text)):
        with pytest.raises(FileError, match=cause):
            write_to("x", "local", "notes/bad.md")
    assert (path.lstat().st_ino, path.lstat().st_size) == (before.st_ino, before.st_size)


@posix_only
def test_a_linked_lock_is_not_written_through(memory, root, home):
    (root / ".lock").symlink_to(write(home / "empty", ""))
    with pytest.raises(FileError, match=r"\.lock"):
        memory.add("x")
    assert (home / "empty").read_text() == ""


@posix_only
def test_a_move_between_links_to_one_file_is_refused(memory, root):
    entry = memory.add("once", "global")
    (root / "notes" / "same.md").symlink_to(memory.global_store.root / "MEMORY.md")
    with pytest.raises(RefusedError, match="same one"):
        memory.move(entry, scope="local", file="notes/same.md")
    assert memory.entries("global") == [entry]


@posix_only
def test_projects_that_link_to_one_file_lose_nothing_of_each_other(home):
    shared = write(home / "shared.md", "")
    script = (
        "import sys, glmem; m = glmem.Memory(sys.argv[1]); m.trust.grant(m.actor)\n"
        "for n in range(25):\n"
        "    doomed = m.add(f'doomed {sys.argv[1]}'); m.add(f'{sys.argv[1]} {n}')\n"
        "    while True:\n"
        "        try: m.delete(doomed); break\n"
        "        except glmem.store.errors.BusyError: pass"
    )
    for name in "ab":
        (home / name / ".pi-gl-mem").mkdir(parents=True)
        (home / name / ".pi-gl-mem" / "MEMORY.md").symlink_to(shared)
    processes = [subprocess.Popen([sys.executable, "-c", script, name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    found = sorted(texts(Memory(home / "a").entries()))
    assert found == sorted(f"{name} {n}" for name in "ab" for n in range(25))


@pytest.mark.parametrize("moved", ["", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"])
def test_the_own_folders_are_those_of_the_platform(home, monkeypatch, moved):
    monkeypatch.delenv("GLMEM_HOME", raising=False)
    if moved:
        monkeypatch.setenv(moved, str(home / "moved"))
    ours, usual = Dirs.default(), PlatformDirs("glmem", appauthor=False)
    assert (ours.config, ours.data) == (usual.user_config_path, usual.user_data_path)
    assert ours.cache == usual.user_cache_path
