"""Disks that ignore letter case, macOS's full sync, Windows, and the names that pi-gl-mem gave to notes."""

import os
import shutil
import subprocess
import sys
import threading
from datetime import date
from unittest import mock

import pytest

from glmem.cli.terminal import is_typed_input
from glmem.projects.overview import projects
from glmem.review.choices import logs_before
from glmem.store.creation import init_project
from glmem.store.disk import file_io
from glmem.store.disk.editor import run_editor
from glmem.store.disk.processes import split_command
from glmem.store.errors import RefusedError
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from tests.support.stores import check_journal, posix_only, stamped, texts, write


@pytest.fixture
def caseless(tmp_path):
    """A project named `Proj`, on this disk if it ignores case and otherwise on an exFAT image."""
    (disk := tmp_path / "disk").mkdir()
    is_native = (tmp_path / "DISK").exists()
    if not is_native:
        if not (shutil.which("mkfs.exfat") and shutil.which("mount.exfat-fuse")):
            pytest.skip("needs a disk that ignores case, or exfatprogs and exfat-fuse")
        os.truncate(image := write(tmp_path / "image", b""), 8 << 20)
        subprocess.run(["mkfs.exfat", image], check=True, capture_output=True)
        mount = ["mount", "-t", "exfat-fuse", "-o", "loop", image, disk]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("cannot mount an exFAT image")
    try:
        (disk / "Proj").mkdir()
        init_project(disk / "Proj")
        yield disk / "Proj"
    finally:
        if not is_native:
            subprocess.run(["umount", "-l", disk], check=True)


def test_a_note_is_one_note_in_any_letter_case(caseless):
    with Memory(caseless) as memory:
        added = [memory.add(name, file=f"notes/{name}.md") for name in ("Auth", "auth")]
        assert memory.files.note("AUTH") == "notes/Auth.md"
        assert [entry.id for entry in memory.entries()] == [entry.id for entry in added]
        with pytest.raises(RefusedError, match="already exists"):
            memory.files.create_note("aUTH")
        check_journal(memory)
        assert len(memory.history.changes()) == 2
        memory.files.rename("notes/Auth.md", "auth")
        assert os.listdir(memory.local.root / "notes") == ["auth.md"]
        assert texts(memory.entries()) == ["Auth", "auth"]


def test_a_project_is_one_project_in_any_letter_case(caseless):
    with Memory(caseless) as upper, Memory(caseless.with_name("proj")) as lower:
        upper.add("One.")
        lower.add("Two.")
        assert [project.path for project in projects(lower)] == [caseless]
        upper.history.undo()
        assert texts(lower.entries()) == ["One."]


def test_long_term_memory_in_lower_case_is_listed_once(caseless):
    (root := caseless / ".pi-gl-mem").joinpath("MEMORY.md").unlink()
    write(root / "memory.md", "A fact.")
    with Memory(caseless) as memory:
        assert [entry.file for entry in memory.entries()] == ["MEMORY.md"]


def test_where_case_counts_they_are_two_notes(memory, root):
    if (root / "NOTES").exists():
        pytest.skip("this disk ignores case")
    for name in ("Auth", "auth", "aUTH.MD"):
        write(root / "notes" / (name if "." in name else f"{name}.md"), name)
    assert [memory.read("local", memory.files.note(n)).text for n in ("Auth", "auth")] == [
        "Auth",
        "auth",
    ]


@posix_only
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_gets_a_full_sync_where_the_disk_has_one(tmp_path, monkeypatch, is_supported):
    import fcntl

    def full_sync(_, command):
        if not is_supported:
            raise OSError
        calls.append(command)

    calls = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        file_io.replace(tmp_path / "MEMORY.md", b"text")
    assert calls == ["full" if is_supported else "plain"] * 2  # The file, then its folder.


def test_entries_change_where_an_open_file_has_another_ctime_as_on_windows(memory, monkeypatch):
    def fstat(descriptor, real=os.fstat):
        status = real(descriptor)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return mock.Mock(**fields | {"st_ctime_ns": 1})

    monkeypatch.setattr(os, "fstat", fstat)
    one, two = memory.add("One."), memory.add("Two.")
    memory.delete(one)
    memory.pin(two)
    memory.history.undo()
    assert [(entry.text, entry.pinned) for entry in memory.entries()] == [("Two.", False)]


def test_a_file_that_another_program_has_open_for_a_moment_is_replaced_and_removed(tmp_path):
    path = write(tmp_path / "a.md", "old")
    threading.Timer(0.03, path.open("rb").close).start()
    file_io.replace(path, b"new")
    assert path.read_bytes() == b"new"
    threading.Timer(0.03, path.open("rb").close).start()
    file_io.remove(path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (r"C:\Tools\llm.exe --quiet", [r"C:\Tools\llm.exe", "--quiet"]),
        (r'"C:\Program Files\e.exe" --in="D:\a b\"', [r"C:\Program Files\e.exe", "--in=D:\\a b\\"]),
        (r"C:\O'Example\py.exe C:\O'Example\a.py", [r"C:\O'Example\py.exe", r"C:\O'Example\a.py"]),
        (r"""'\\box\a b\llm' -s '{"a": 1}' "" """, [r"\\box\a b\llm", "-s", '{"a": 1}', ""]),
    ],
)
def test_a_command_keeps_its_backslashes_on_windows(line, words):
    with mock.patch("sys.platform", "win32"):
        assert split_command(line) == words


def test_an_editor_in_the_working_directory_is_not_run_for_its_bare_name(home, monkeypatch):
    for name in ("my-editor", "my-editor.bat"):
        write(home / name, "#!/bin/sh\necho > ran\n").chmod(0o700)
    monkeypatch.setenv("EDITOR", "my-editor --wait")
    monkeypatch.setenv("PATH", os.curdir)
    with pytest.raises(RefusedError, match="could not be started"):
        run_editor(b"text")
    assert not (home / "ran").exists()


@pytest.mark.parametrize("day", ["0001-01-01", "1969-12-30"])
def test_a_log_from_before_the_systems_calendar_is_pruned(memory, root, day):
    write(root / "daily" / "2020-01-01.md", stamped("Old.", day=day))
    logs_before(memory.entries(), date(2026, 1, 1)).apply(memory)
    assert memory.entries() == []


def test_the_null_device_is_not_taken_for_a_persons_terminal():
    with open(os.devnull) as nothing, mock.patch("sys.stdin", nothing):
        assert not is_typed_input()


def test_config_and_data_may_be_one_folder(memory, project):
    dirs = memory.dirs._replace(config=memory.dirs.data, cache=memory.dirs.data / "Cache")
    with Memory(project, dirs=dirs) as there:
        there.add("A fact.")
        set_option(dirs, "budget", 500)
        assert there.config.budget == 500
        (dirs.config / "config.toml").unlink()
        assert (there.config.budget, len(there.history.changes())) == (8000, 1)


@pytest.mark.parametrize("name", ["draft.tmp", ".hidden.md", ".env-notes"])
def test_a_note_opens_under_the_name_that_pi_gl_mem_gave_it(tools, memory, root, name):
    write(root / "notes" / name, stamped("Saved long ago."))
    assert name in tools.read_local_memory(target="list").text
    assert "long ago" in tools.read_local_memory(target="note", filename=name).text
    assert name in tools.search_local_memory(query="long ago").text
    assert name in tools.memory_recall(query="long ago").text
    tools.write_local_memory(target="note", filename=name, content="And today.")
    assert os.listdir(root / "notes") == [name]
    assert texts(memory.entries()) == ["Saved long ago.", "And today."]


def test_what_other_programs_leave_among_the_notes_is_no_note(memory, root):
    for name in (".DS_Store", "._a.md", ".#a.md", ".a.md.swp", ".gitkeep", ".glmem-0a1b2c3d.tmp"):
        write(root / "notes" / name, "Left over.")
    assert memory.entries() == []
