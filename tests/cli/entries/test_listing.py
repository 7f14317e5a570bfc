import pytest
from markdown_it import MarkdownIt

from glmem.store.activity import EventKind
from tests.support.command_line import data, run, said
from tests.support.stores import stamped, write

RULES = """# Production

## Database

Never do:
- Drop a table
- Run a migration by hand

Backups run at night.
"""


def test_a_query_may_be_one_argument_or_many_and_negate_with_a_dash(memory):
    memory.add("the cache is cold", type="bug")
    memory.add("the cache is warm")
    memory.add("help is near", type="bug")
    assert said("list", "type:bug -help") == ["the cache is cold"]
    assert said("list", "-cache", "type:bug") == ["help is near"]
    assert said("list", "-type:bug") == said("list", '"is warm"') == ["the cache is warm"]
    assert run("list", "nothing").stdout == "No entry matches.\n"
    assert "Did you mean type:?" in run("list", "typ:bug").stderr
    assert "pinned, new, injected" in run("list", "is:big", status=1).stderr


def test_injected_and_omitted_follow_the_budget(memory, root):
    write(root / "MEMORY.md", stamped(*(f"fact {n} " + "word " * 30 for n in range(30))))
    write(root / "notes" / "aside.md", stamped("on demand"))
    memory.set_project_settings({"budget": 800})
    omitted = [entry["id"] for entry in data("context")["omitted"]]
    assert 0 < len(omitted) < 30
    assert run("list", "is:omitted", "--ids").stdout.split() == omitted
    assert len(said("list", "is:injected")) == 30 - len(omitted)
    assert said("list", "-is:injected,omitted") == ["on demand"]


def test_sorting(memory, agent, root):
    write(root / "MEMORY.md", stamped("b", "c" * 99) + "\n\n" + stamped("a", day="2020-01-01"))
    agent.activity.record(EventKind.RECALL, "b", memory.entries()[:1])
    assert said("list", "--sort", "age") == ["a", "b", "c" * 99]
    assert said("list", "--sort", "age", "--reverse", "--limit", 2) == ["c" * 99, "b"]
    assert "25 tokens" in run("list", "--sort", "size").stdout.splitlines()[0]
    assert run("list", "--sort", "recalls").stdout.splitlines()[0].endswith("1 recall")
    assert said("list", "is:recalled") == ["b"]


@pytest.mark.parametrize("command", ["list", "search", "show"])
def test_a_part_is_shown_with_its_place(memory, root, command):
    write(root / "MEMORY.md", RULES)
    (id,) = run("list", "drop", "production", "--ids").stdout.split()
    shown = run(command, id[:7] if command == "show" else "drop").stdout
    assert "§ Production › Database › Never do:\n    - Drop a table" in shown


def test_show_names_the_writer_the_cues_and_the_parts(memory, agent):
    entry = agent.add("First step.\n\nSecond step.", cues=["배포", "release"])
    shown = data("show", entry.id)
    assert (shown["cues"], shown["injected"], shown["recalls"]) == (["배포", "release"], True, 0)
    assert "Written  by pi 0a99" in run("show", entry.id).stdout
    part = data("show", shown["parts"][1]["id"])
    assert (part["text"], part["injected"]) == ("Second step.", True)
    assert said("list", "배포") == [entry.text]


def test_export_keeps_each_statement_under_its_own_place(memory, root):
    write(root / "MEMORY.md", RULES)
    memory.add("Has no place", type="bug", pinned=True, cues=["hidden"])
    memory.add("Answer briefly", "global")
    assert run("export", "-backups", "-hand").stdout == (
        "# Global memory\n\n- Answer briefly\n\n# Memory of shop\n\n## MEMORY.md\n\n- Has no place\n\n"
        "### Production › Database\n\nNever do:\n\n- Drop a table\n"
    )
    assert run("export").stdout.count("Never do:") == 1
    assert data("export", "type:bug") == data("list", "type:bug")


def test_an_exported_entry_cannot_swallow_the_next(memory):
    memory.add("# Shouting\n```\nnever closed")
    memory.add("Still a statement")
    html = MarkdownIt().render(run("export").stdout)
    assert "</li>\n<li>Still a statement</li>" in html


def test_export_masks_credentials_and_says_when_it_holds_private_memory(memory):
    token = "ghp_" + "a1B2c3" * 6
    run("add", f"sign in with {token}", "--private")
    done = run("export")
    assert token not in done.stdout
    assert "1 private entry" in done.stderr
    assert "--reveal" in done.stderr
    assert token in run("export", "--reveal").stdout
    assert run("export", "-file:MEMORY.local.md").stdout == ""


def test_a_slot_has_no_stamp_to_name_its_writer(memory):
    id = memory.files.write_slot("focus", "Billing").id
    assert "by you or an agent" in run("show", id).stdout


def test_search_and_show_name_the_entry_that_overrules_one(memory, root):
    write(root / "MEMORY.md", stamped("Background jobs run on BullMQ.", day="2020-01-01"))
    (old,) = memory.entries()
    new = memory.add("Replaced BullMQ with pg-boss.", "global")
    local = run("search", "background", "--scope", "local").stdout
    assert (f"overruled by {new.id}" in local, "pg-boss" in local) == (True, False)
    assert f"{new.id} seems to overrule it" in run("show", old.id).stdout
