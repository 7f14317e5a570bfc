import json
import shutil

import pytest

from glmem.context.snapshot import build_context
from glmem.projects import overview as known
from glmem.projects.promotion import promote, repeated
from glmem.store.creation import init_project
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.memory import Memory
from glmem.store.model import Scope
from tests.safety.test_secrets import TOKEN
from tests.support.stores import stamped, texts, write

RULE = "Always use pnpm for installing packages."
SETTINGS = ".pi-gl-mem/pi_gl_settings.json"


def make(path, *entries, day="2026-06-21"):
    init_project(path)
    write(path / ".pi-gl-mem/MEMORY.md", stamped(*entries, day=day))
    return path


def rows(memory):
    return {project.name: project for project in known.projects(memory)}


def global_flags(memory):
    return {name: project.settings.inject_global for name, project in rows(memory).items()}


def test_projects_become_known_by_use_from_pi_and_by_scanning(memory, home):
    with Memory(make(home / "used")) as other:
        other.add("Something.")
    (make(home / "visited") / "src").mkdir()
    header = {"type": "session", "timestamp": "2026-06-21T09:00:00Z", "cwd": f"{home}/visited/src"}
    write(home / ".pi/agent/sessions/x/1_a.jsonl", json.dumps(header))
    make(home / "work/깊은/scanned")
    make(home / "work/node_modules/dependency")
    assert set(rows(memory)) == {"shop", "used"}
    assert known.discover(memory) == [memory.project, home / "visited"]
    assert known.discover(memory) == []
    assert known.scan(memory, home / "work") == [home / "work/깊은/scanned"]
    assert set(rows(memory)) == {"shop", "used", "visited", "scanned"}
    assert [name for name, project in rows(memory).items() if project.current] == ["shop"]


def test_a_project_whose_store_is_a_link_is_listed_once_under_its_own_folder(memory, home):
    write(home / "synced/MEMORY.md", stamped("One."))
    (home / "blog").mkdir()
    (home / "blog/.pi-gl-mem").symlink_to(home / "synced")
    with Memory(home / "blog") as blog:
        blog.trust.grant(blog.actor)
        blog.add("Two.")
        known.discover(blog)
        blog.history.undo()
    assert set(rows(memory)) == {"shop", "blog"}
    assert known.summarise(memory, rows(memory)["blog"]).entries == 1


def test_a_vanished_project_is_marked_and_can_be_forgotten(memory, project):
    known.scan(memory, make(project / "inner", "Gone."))
    memory.add("The parent's.")
    with pytest.raises(RefusedError, match="still has its store"):
        known.forget(memory, [rows(memory)["inner"]])
    shutil.rmtree(project / "inner/.pi-gl-mem")
    gone = known.projects(memory)[-1]
    assert (gone.name, gone.vanished, known.summarise(memory, gone).entries) == ("inner", True, 0)
    known.forget(memory, [gone])
    assert set(rows(memory)) == {"shop"}
    make(project / "inner")
    assert set(rows(memory)) == {"shop", "inner"}


def test_the_command_lists_entries_tokens_findings_and_flags(glmem, home):
    blog = make(home / "code/blog", RULE, RULE, "Posts are written in Markdown.")
    write(blog / SETTINGS, '{"injectGlobal": false}')
    (row,) = json.loads(glmem("projects", "--scan", "code", "--json").stdout)
    with Memory(blog) as memory:
        assert row["tokens"] == build_context(memory).tokens
    wanted = {
        "path": str(blog),
        "entries": 3,
        "findings": 1,
        "injectGlobal": False,
        "injectLocal": True,
    }
    assert {key: row[key] for key in wanted} == wanted
    shutil.rmtree(blog)
    assert "blog (vanished)" in glmem("projects").stdout
    assert "No projects" in glmem("projects", "--forget-vanished").stdout
    assert "no folder" in glmem("projects", "--scan", "nowhere", status=1).stderr


def test_another_projects_flag_toggles_and_undoes_from_outside_any_project(home):
    with Memory(home) as memory:
        known.scan(memory, make(home / "blog"))
        known.set_flag(memory, rows(memory)["blog"], Scope.GLOBAL, False)
        assert global_flags(memory) == {"blog": False}
        memory.history.undo()
        assert global_flags(memory) == {"blog": True}


def test_global_stays_on_in_one_project_and_those_that_cannot_change_are_named(glmem, memory, home):
    write(make(home / "code/lead") / SETTINGS, '{"injectGlobal": false, "theirs": 1}')
    write(make(home / "code/broken") / SETTINGS, "{oops")
    (make(home / "code/frozen") / SETTINGS).chmod(0o444)
    (make(home / "code/bare") / SETTINGS).unlink()
    known.scan(memory, home)
    before = global_flags(memory)
    errors = glmem("projects", "--global-only", home / "code/lead", status=1).stderr.splitlines()
    assert sorted(line.split()[1] for line in errors) == [
        str(home / "code" / n) for n in ("broken", "frozen")
    ]
    assert {name for name, on in global_flags(memory).items() if on} == {"lead", "frozen"}
    assert json.loads((home / "code/lead" / SETTINGS).read_text())["theirs"] == 1
    memory.history.undo()
    assert global_flags(memory) == before


def test_what_several_projects_say_is_offered_unless_global_has_it_or_it_is_secret(memory, home):
    both, cents = ("Be brief.", f"Push with {TOKEN}"), "Prices are in cents."
    make(home / "work/shop", *both, "Use pnpm, never npm.", cents, cents)
    make(home / "work/blog", *both, "Always use pnpm instead of npm.")
    memory.add("be brief", "global")
    known.scan(memory, home / "work")
    (repeat,) = repeated(memory, known.projects(memory))
    assert {project.name for project in repeat.projects} == {"shop", "blog"}
    assert repeat.text in texts(entry for _, entry in repeat.copies)
    assert "pnpm" in repeat.text


def test_a_repeated_statement_is_promoted_as_one_step(glmem, memory, home):
    memory.add(RULE, type="preference", pinned=True)
    blog = make(home / "code/blog", "Posts are Markdown.", RULE, day="2025-01-02")
    write(make(home / "code/solo", RULE) / SETTINGS, '{"injectGlobal": false}')
    (repeat,) = json.loads(glmem("projects", "--scan", home, "--repeats", "--json").stdout)
    assert "solo keeps its copy" in glmem("projects", "--promote", repeat["id"], "--yes").stdout
    (entry,) = memory.entries()
    assert (entry.scope, entry.text, entry.type, entry.pinned) == (
        "global",
        RULE,
        "preference",
        True,
    )
    assert entry.time == "2025-01-02T09:00:01Z"
    left = {name: texts(project.store.entries()) for name, project in rows(memory).items()}
    assert left == {"shop": [], "blog": ["Posts are Markdown."], "solo": [RULE]}
    assert repeated(memory, known.projects(memory)) == []
    memory.history.undo()
    assert [(e.scope, e.text) for e in memory.entries()] == [("local", RULE)]
    assert RULE in (blog / ".pi-gl-mem/MEMORY.md").read_text()


def test_a_promotion_changes_nothing_if_a_copy_was_edited_meanwhile(memory, home):
    mine = memory.add(RULE)
    known.scan(memory, make(home / "blog", RULE))
    repeats = repeated(memory, known.projects(memory))
    memory.edit(mine, "Use yarn here.")
    with pytest.raises(ConflictError):
        promote(memory, repeats)
    assert (memory.entries("global"), texts(rows(memory)["blog"].store.entries())) == ([], [RULE])


def test_a_promoted_part_takes_its_place_and_its_cues_along(memory, root, home):
    text = "## Git\nNever do:\n- Force-push to a shared branch <!-- cues: rebase -->\n"
    write(root / "MEMORY.md", text)
    known.scan(memory, write(make(home / "blog") / ".pi-gl-mem/MEMORY.md", text).parents[1])
    promote(memory, repeated(memory, known.projects(memory)))
    assert [(entry.text, entry.cues) for entry in memory.entries("global")] == [
        ("# Git\nNever do:\n- Force-push to a shared branch", ("rebase",))
    ]
