"""Everyone who can give an entry cues can give it commands."""

from tests.support.command_line import data, run
from tests.support.inbox import change, converse, lesson
from tests.support.stores import write
from tests.support.tools import CREDENTIAL

RULE = "Never publish from a laptop."


def commands(memory):
    return [entry.before for entry in memory.entries()]


def test_a_person_sets_and_clears_them_and_the_cues_stay(memory):
    id = data("add", RULE, "--cue", "release", "--before", "npm publish, make dist")["id"]
    assert "npm publish, make dist" in run("show", id).stdout
    assert data("edit", id, "--before", "twine upload")["before"] == ["twine upload"]
    assert [data("edit", id, "--no-before")[key] for key in ("cues", "before")] == [["release"], []]


def test_an_agents_correction_and_repeat_add_to_them(memory, tools):
    id = tools.memory_save(content=RULE, before=["npm publish"]).data["id"]
    tools.memory_save(content=RULE, before='["make dist"]')
    tools.memory_save(content="Only CI publishes.", replaces=id)
    assert commands(memory) == [("npm publish", "make dist")]
    assert "token" in tools.refuse("memory_save", content="Hi.", before=[f"gh {CREDENTIAL}"])


def test_a_save_that_waits_for_approval_keeps_them(memory, tools):
    write(memory.dirs.config / "config.toml", 'approve = "all"')
    tools.memory_save(content=RULE, before=["npm publish"])
    assert "+ before: npm publish" in run("inbox").stdout
    run("inbox", "accept", "--all")
    assert commands(memory) == [("npm publish",)]


def test_learn_proposes_them(memory, model):
    converse("release it", "I ran npm publish.", RULE)
    model.proposes(lesson(RULE, RULE, before=["npm publish"]))
    run("learn", "--yes")
    run("inbox", "accept", "--all")
    assert commands(memory) == [("npm publish",)]


def test_tidy_proposes_them_apart_from_cues_and_a_merge_keeps_them(memory, model):
    memory.add(RULE)
    memory.add("Back up first.", before="make migrate")
    memory.add("Take a backup before migrating.", before="alembic upgrade")
    merge = change("merge", "e2", "e3", text="Back up before migrating.")
    model.proposes(merge, cues={"e1": ["release"]}, before={"e1": ["npm publish"]})
    run("tidy", "--yes")
    assert "Accepted 3 proposals" in run("inbox", "accept", "--all").stdout
    assert commands(memory) == [("npm publish",), ("alembic upgrade", "make migrate")]
    assert memory.entries()[0].cues == ("release",)


def test_a_purge_takes_them_too(memory, home):
    entry = memory.add(RULE, before="zebra-deploy")
    memory.set_before(entry, before="zebra-release")
    run("purge", entry.id, "--yes")
    assert not [
        path for path in home.rglob("*") if path.is_file() and b"zebra-" in path.read_bytes()
    ]
