import pytest

from glmem.store.creation import init_project
from glmem.store.memory import Memory
from tests.support.command_line import data, run, said
from tests.support.stores import stamped, texts, tree, write


@pytest.fixture
def other(home):
    folder = home / "code" / "blog"
    folder.mkdir(parents=True)
    init_project(folder)
    with Memory(folder) as memory:
        yield memory


def kept(entry):
    return entry.placed_text.split(), entry.time, entry.session, entry.type, entry.cues


def test_a_move_keeps_stamp_type_cues_and_place(memory, agent, root, other):
    write(root / "MEMORY.md", stamped("x" * 2000 + "\n\n# Production\n\nNever do:\n- Force-push"))
    agent.add("Use pnpm", type="decision", cues=["install"])
    entries = memory.entries()[-2:]
    ids = [entry.id for entry in entries]
    for destination in (["--note", "새 노트"], ["--global"], ["--private"], ["--local"]):
        ids = [entry["id"] for entry in data("move", *ids, *destination, "--yes")]
        assert [kept(memory.get(id)) for id in ids] == [kept(entry) for entry in entries]
    assert "MEMORY.md of blog" in run("move", *ids, "--project", other.project).stdout
    assert [kept(entry) for entry in other.entries()][-2:] == [kept(entry) for entry in entries]
    assert "Use pnpm" not in texts(memory.entries())
    run("undo")
    assert (other.entries(), texts(memory.entries())[-1]) == ([], "Use pnpm")


@pytest.mark.parametrize(
    ("source", "destination", "says"),
    [
        ("--global", ["--local"], "1 global entry would become local"),
        ("--global", ["--private"], "1 global entry would become local"),
        ("--global", ["--project", "../blog"], "can read MEMORY.md"),
        ("--private", ["--note", "n"], "1 private entry would stop being private"),
    ],
)
def test_the_person_is_asked_before_a_move_exposes_an_entry(
    memory, other, source, destination, says
):
    entry = data("add", "my own", source)
    assert says in run("move", entry["id"], *destination, status=1).stderr
    assert data("list") == [entry]
    assert said("move", entry["id"], *destination, input="y\n") == ["my own"]
    assert entry not in data("list")


def test_archive_is_one_undo_step_and_stays_searchable(memory, root):
    ids = [memory.add(text).id for text in ("zebra one", "zebra two")]
    before = (root / "MEMORY.md").read_bytes()
    assert "still searchable" in run("archive", *ids).stdout
    assert "zebra" not in run("context").stdout
    assert {hit["file"] for hit in data("search", "zebra")} == {"notes/archive.md"}
    run("undo")
    assert (root / "MEMORY.md").read_bytes() == before
    assert not (root / "notes" / "archive.md").exists()


@pytest.mark.parametrize("place", [["--global"], ["--private"], ["--slot", "focus"]])
def test_archive_refuses_all_if_one_is_not_the_projects_to_share(memory, root, place):
    ids, before = [memory.add("local").id, data("add", "not that", *place)["id"]], tree(root)
    assert f"Nothing was archived: {ids[1]} is" in run("archive", *ids, status=1).stderr
    assert tree(root) == before


def test_archive_by_query_takes_only_what_costs_budget(memory):
    for place in ([], ["--global"], ["--private"], ["--daily"], ["--pin"]):
        run("add", f"old {place}", *place)
    assert said("archive", "--where", "old", "--dry-run") == ["old []"]
    assert said("archive", "--where", "old", "--yes") == ["old []"]
    assert said("archive", "--where", "old file:daily/", "--yes") == ["old ['--daily']"]


def test_archive_to_budget_shows_its_choice_asks_and_then_all_fits(memory, root):
    facts = [f"Service {n} listens on port {n} " + "and so on " * 8 for n in range(60)]
    write(root / "MEMORY.md", stamped("CI is off for now.", *facts, day="2020-01-01"))
    memory.set_project_settings({"budget": 1200})
    before = tree(root)
    shown = run("archive", "--to-budget", status=1).stderr.splitlines()
    assert "temporary" in shown[1]
    planned = said("archive", "--to-budget", "--dry-run")
    assert {name: raw for name, raw in tree(root).items() if name in before} == before
    assert "All long-term memory fits" in run("archive", "--to-budget", "--yes").stdout
    assert sorted(said("list", "file:archive")) == sorted(planned)
    assert said("list", "is:omitted") == []
    assert "Nothing to archive" in run("archive", "--to-budget").stdout


def test_archive_does_not_empty_memory_when_pins_alone_pass_the_budget(memory):
    memory.add("word " * 390, pinned=True)
    memory.set_project_settings({"budget": 400})
    memory.add("small fry")
    assert "by themselves" in run("archive", "--to-budget", "--yes", status=1).stderr
    assert said("list", "file:archive") == []
    assert "still" in run("archive", "--to-budget", "--where", "fry", "--yes").stderr
    assert said("list", "file:archive") == ["small fry"]
