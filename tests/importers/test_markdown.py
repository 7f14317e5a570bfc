import pytest

from tests.support.command_line import run
from tests.support.stores import tree, write


def notes(memory):
    return {entry.file.removeprefix("notes/"): entry.text for entry in memory.entries()}


def test_each_file_becomes_a_note_of_its_own_and_a_second_run_adds_nothing(memory, home):
    files = {
        "Style.md": "Tabs.",
        "style.mdc": "---\ndescription: \nglobs: **/*.ts\nalwaysApply: false\n---\nBe strict.",
        "api-auth.md": "Tokens.",
        "api/auth.markdown": "Cookies.",
        "규칙/배포.md": "금요일 금지",
        "テスト.md": "---\n# 見出し\n本文\n---",
        "node_modules/x/README.md": "Not ours.",
        ".cache/a.md": "Hidden.",
        "run.py": "pass",
    }
    for name, text in files.items():
        write(home / "rules" / name, text)
    before = tree(home / "rules")
    said = run("import", "markdown", home / "rules", "--yes").stdout
    assert notes(memory) == {
        "Style.md": "Tabs.",
        "style-2.md": "Applies to: `**/*.ts`\n\nBe strict.",
        "api-auth.md": "Tokens.",
        "api-auth-2.md": "Cookies.",
        "규칙-배포.md": "금요일 금지",
        "テスト.md": files["テスト.md"],
    }
    assert "1 file, hidden or not Markdown" in said
    assert ".cache/, node_modules/" in said
    assert "Nothing new" in run("import", "markdown", home / "rules", "--yes").stdout
    assert tree(home / "rules") == before
    run("undo")
    assert notes(memory) == {}


def test_a_named_file_may_have_any_name(memory, project):
    run("import", "markdown", write(project / ".cursorrules", "Be brief."), "--yes")
    assert notes(memory) == {"cursorrules.md": "Be brief."}


def test_a_repeat_counts_the_entries_that_the_import_counted(memory, home):
    path = write(home / "GEMINI.md", "\n\n".join(f"## {n}\n{'word ' * 90}{n}" for n in range(30)))
    first = run("import", "markdown", path, "--yes").stdout
    count = len(memory.entries())
    assert count > 1
    assert f"Imported {count} entries" in first
    assert f"Already in memory: {count} entries" in run("import", "markdown", path).stdout


@pytest.mark.parametrize("kind", ["markdown", "claude-code"])
def test_front_matter_is_read_below_a_blank_line(memory, home, kind):
    write(home / "source" / "style.md", "\n---\nname: Short\ntype: feedback\n---\n\nThree lines.")
    run("import", kind, home / "source", "--yes")
    assert [(e.type, e.text) for e in memory.entries()] == [
        ("preference", "# Short\n\nThree lines.")
    ]


@pytest.mark.parametrize("kind", ["markdown", "claude-code", "pi-mem"])
def test_an_import_that_could_read_no_file_says_so(memory, home, kind):
    write(home / "source" / "rules.txt", "Be brief.")
    (home / "source" / "folder.md").mkdir()
    assert "Could read no text" in run("import", kind, home / "source", status=1).stderr


def test_markdown_needs_a_path_that_is_not_the_store(memory, root):
    memory.add("Mine.", file="notes/mine.md")
    assert "Name the file" in run("import", "markdown", status=2).stderr
    assert "no file or folder" in run("import", "markdown", "absent", status=1).stderr
    assert "own store" in run("import", "markdown", root / "notes", status=1).stderr
