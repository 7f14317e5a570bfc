"""What the UI's other keys do: tasks, whole files, findings, activity and search."""

from glmem.store.creation import init_project
from tests.support.command_line import data, run, said, set_editor
from tests.support.stores import stamped, texts, write


def test_tasks_are_listed_reworded_moved_and_removed(project):
    for text in ("Ship it", "Ship it again", "문서 갱신"):
        run("todo", "add", text)
    assert "2 items contain" in run("todo", "rm", "ship", status=1).stderr
    run("todo", "rm", "SHIP IT")
    run("todo", "edit", "again", "Tag it")
    run("todo", "move", "갱신", "up")
    assert said("todo", "list") == said("todo") == ["문서 갱신", "Tag it"]


def test_files_are_created_edited_renamed_and_removed(memory, tmp_path, monkeypatch):
    run("file", "new", "lessons")
    set_editor(monkeypatch, tmp_path, "path.write_text('Typed here')")
    run("file", "edit", "lessons")
    run("file", "edit", "--global")
    run("file", "rename", "notes/lessons.md", "교훈")
    assert {"scope": "local", "file": "notes/교훈.md", "entries": 1, "tokens": 3} in data(
        "file", "list"
    )
    assert "not MEMORY.md" in run("file", "rm", "교훈", "MEMORY.md", status=1).stderr
    assert "no file" in run("file", "edit", "../../x", status=1).stderr
    run("file", "rm", "교훈")
    assert [(entry.scope, entry.text) for entry in memory.entries()] == [("global", "Typed here")]
    run("undo")
    assert said("list", "file:교훈") == ["Typed here"]


def test_review_check_fails_until_the_findings_are_settled(memory, root, tmp_path, monkeypatch):
    write(root / "MEMORY.md", stamped("Use pnpm for installs.", "Use pnpm for installs."))
    (finding,) = data("review", "--check", status=1)
    run("review", "--dismiss", finding["id"][:4])
    run("review", "--check")
    run("review", "--undismiss", "all")
    assert f"[{finding['id']}]" in run("review", "--check", status=1).stdout
    run("review", "--keep", finding["entries"][1]["id"])
    assert data("list")[0]["id"] == finding["entries"][1]["id"]
    run("undo")
    set_editor(monkeypatch, tmp_path, "path.write_text('pnpm only.')")
    run("review", "--merge", finding["id"])
    assert texts(memory.entries()) == ["pnpm only."]
    run("review", "--check")


def test_activity_lists_what_an_agent_recalled(memory):
    entry = memory.add("Tax is rounded down")
    run("tool", "memory_recall", '{"query": "tax"}')
    assert [(e["kind"], e["entries"]) for e in data("activity")] == [("recall", [entry.id])]
    assert "recall" in run("activity").stdout


def test_where_finds_a_match_that_ranks_far_below_the_limit(memory, root):
    write(root / "MEMORY.md", stamped(*(f"cache cache {n}" for n in range(150))))
    far = memory.add("Among many other words in this entry there is a cache.", type="bug")
    assert said("search", "cache", "--where", "type:bug", "--limit", 1) == [far.text]
    assert said("search", "type:bug", "--where", "-type:bug") == []


def test_search_shows_the_passage_that_matched(memory):
    memory.add(
        "A zebra. " + "Filler words. " * 60 + "The zebra is striped. " + "More filler. " * 60
    )
    passage = run("search", "striped zebra").stdout.splitlines()[1].strip()
    assert "The zebra is striped." in passage
    assert (passage[0], passage[-1], len(passage) < 410) == ("…", "…", True)


def test_search_in_all_projects_says_where(memory, home):
    blog = home / "code" / "blog"
    blog.mkdir()
    init_project(blog)
    memory.add("A zebra here")
    memory.add("A zebra everywhere", "global")
    run("-C", blog, "add", "The striped zebra")
    found = data("-C", home, "search", "striped zebra", "--all-projects")
    assert (found[0]["text"], found[0]["project"]) == ("The striped zebra", str(blog))
    assert {hit["project"] for hit in found[1:]} == {None, str(memory.project)}
    assert len(found) == 3
    assert "in ~/code/blog" in run("search", "striped", "--all-projects").stdout
