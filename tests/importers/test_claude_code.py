import json
import os
import re
from pathlib import Path

import pytest

from glmem.importers import claude_code, plan
from glmem.review.queue import review
from glmem.store.errors import NotFoundError
from tests.support.stores import stamp, tree, write

MARCH = 1772359200  # 2026-03-01 10:00 UTC
FILES = {
    "MEMORY.md": "# Memory index\n\n- [Testing](feedback_testing.md) — use a real database\n"
    "* [배포](./배포%20절차.md) — 금요일 금지\n- [Gone](gone.md) — its file was deleted\n\n"
    "## Build\n- Run make first.\n",
    "feedback_testing.md": "---\nname: Testing\ndescription: >\n  Why: mocks hid\n  a bug\n"
    "metadata:\n  type: feedback\n---\n\nNever mock the database.\n\n**Why:** it hid a bug.\n",
    "배포 절차.md": f"Quoted:\n{stamp()}\n금요일에는 배포하지 않는다.",
}


def put(folder, encode=str.encode):
    for name, text in FILES.items():
        os.utime(write(folder / name, encode(text)), (MARCH, MARCH))
    return folder


def slug(home, path, replaced="[/.]"):
    return home / ".claude/projects" / re.sub(replaced, "-", str(path)) / "memory"


@pytest.mark.parametrize("encode", [str.encode, lambda t: t.replace("\n", "\r\n").encode("utf-16")])
def test_the_index_becomes_long_term_entries_and_topics_become_notes(memory, home, encode):
    plan.apply(memory, claude_code.read(put(home / "source", encode)))
    assert [(e.file, e.type, e.text) for e in memory.entries()] == [
        ("MEMORY.md", "preference", "[Testing](notes/feedback_testing.md) — use a real database"),
        ("MEMORY.md", None, "[배포](notes/배포%20절차.md) — 금요일 금지"),
        ("MEMORY.md", None, "[Gone](gone.md) — its file was deleted"),
        ("MEMORY.md", None, "# Memory index\n\n## Build\n- Run make first."),
        (
            "notes/feedback_testing.md",
            "preference",
            "# Testing\n\nWhy: mocks hid a bug\n\nNever mock the database.\n\n**Why:** it hid a bug.",
        ),
        ("notes/배포 절차.md", None, FILES["배포 절차.md"]),
    ]
    assert {(e.time, e.session) for e in memory.entries()} == {("2026-03-01T10:00:00Z", "claude")}


def test_an_imported_index_needs_no_review(memory, home, project):
    write(project / "notes" / "meeting.md", "")
    summary = "every release is built, signed and published by the nightly pipeline bot"
    source = put(home / "source")
    index = (
        f"- [Releases](releases.md) — {summary}\n- [Empty](empty.md) — nothing yet\n"
        "- [docs/design.md](docs/design.md) — why there are two queues\n"
    )
    write(source / "MEMORY.md", index + FILES["MEMORY.md"])
    for name, text in {"releases.md": summary, "empty.md": "", "docs/design.md": "Speed."}.items():
        write(source / name, text)
    plan.apply(memory, claude_code.read(source))
    assert review(memory) == []


def test_a_repeat_after_files_were_saved_again_adds_only_new_text(memory, home):
    folder = put(home / "source")
    plan.apply(memory, claude_code.read(folder))
    first, second, *_ = memory.entries()
    memory.move(first, scope="global")
    memory.pin(second)
    for name, text in FILES.items():
        write(folder / name, text + "\n\nSeed it first." * ("feedback" in name))
    outcome = plan.apply(memory, claude_code.read(folder))
    assert [addition.texts for addition in outcome.additions] == [["# Testing\n\nSeed it first."]]


def test_the_command_finds_the_folder_of_the_git_root(glmem, memory, project, home):
    (project.parent / ".git").mkdir()
    source = tree(folder := put(slug(home, project.parent)))
    assert "Imported 6 entries" in glmem("import", "claude-code", input="y\n").stdout
    assert tree(folder) == source
    memory.history.undo()
    assert memory.entries() == []


@pytest.mark.parametrize("replaced", ["[/.]", "[^A-Za-z0-9]"])
def test_the_working_directory_is_tried_too(home, replaced):
    directory = home / "my_app.v2" / "웹"
    (directory.parent / ".git").mkdir(parents=True)
    with pytest.raises(NotFoundError, match="glmem import claude-code PATH"):
        claude_code.find_folder(directory, None)
    folder = put(slug(home, directory, replaced))
    assert claude_code.find_folder(directory, None) == folder


@pytest.mark.parametrize(
    ("directory", "name"),
    [
        ("/tmp/my_app 🙂 웹", "-tmp-my-app-----"),
        (
            f"/tmp/code/{'a' * 120}/{'b' * 120}/웹🙂",
            f"-tmp-code-{'a' * 120}-{'b' * 69}-iffav1",
        ),
    ],
    ids=["emoji", "long"],
)
@pytest.mark.skipif(os.name == "nt", reason="The names were recorded for POSIX paths.")
def test_a_folder_is_found_under_the_name_that_claude_code_gave_it(home, directory, name):
    folder = put(home / ".claude/projects" / name / "memory")
    assert claude_code.find_folder(Path(directory), None) == folder


def test_the_folder_that_a_setting_names_comes_first(home, project):
    put(slug(home, project))
    write(project / ".claude/settings.json", "{ not json")
    for settings, name in (
        (home / ".claude/settings.json", "a"),
        (project / ".claude/settings.local.json", "b"),
    ):
        write(settings, json.dumps({"autoMemoryDirectory": f"~/{name}"}))
        folder = put(home / name)
        assert claude_code.find_folder(project, project) == folder


def test_lines_of_the_index_keep_their_headings_and_lead_in(memory, home):
    index = (
        "# Index\n## Outdated\n- [A](a.md) — x\n\nNever follow:\n- [B](b.md)\n## Release: blocked"
    )
    write(home / "source/MEMORY.md", index)
    plan.apply(memory, claude_code.read(home / "source"))
    assert [entry.text for entry in memory.entries()] == [
        "## Outdated\n\n[A](a.md) — x",
        "# Index\n## Outdated\n\nNever follow:\n- [B](b.md)\n## Release: blocked",
    ]
