import re
from pathlib import Path

import pytest

from glmem.store.errors import NotFoundError
from tests.support.command_line import data, run, said, set_editor
from tests.support.stores import stamped, texts, tree, write


def test_add_with_a_pin_cues_a_slot_or_in_private(memory):
    memory.add("first")
    added = data("add", "second", "--pin", "--cue", "ship, 배포", "--cue", "release")
    assert added == data("list", "is:pinned")[0]
    assert memory.get(added["id"]).cues == ("ship", "배포", "release")
    assert data("add", "mine", "--private")["file"] == "MEMORY.local.md"
    run("add", "old focus", "--slot", "focus")
    run("add", "-", "--slot", "Focus", input="new focus")
    assert said("list", "file:slots/focus") == ["new focus"]
    assert "slot has no" in run("add", "x", "--slot", "focus", "--pin", status=2).stderr


def test_an_id_may_be_any_unique_prefix(memory, agent, root):
    write(root / "MEMORY.md", stamped(*(f"fact {n}" for n in range(7))))
    first, before = memory.entries()[0], tree(root)
    error = run("rm", first.id[:2], status=1).stderr
    assert "7 ids begin with" in error
    assert first.id in error
    assert "No entry" in run("rm", "", status=1).stderr
    assert tree(root) == before
    assert said("rm", first.id[:7].upper(), first.id) == ["fact 0"]


def test_a_models_list_number_is_not_taken_for_a_prefix(memory, agent):
    only = memory.add("the only one")
    assert memory.get(only.id[0]).id == agent.get(only.id[:4]).id == only.id
    with pytest.raises(NotFoundError):
        agent.get(only.id[0])


def test_a_persons_edit_of_an_agents_entry_is_the_persons(memory, agent):
    entry = agent.add("port 80", type="fact", cues=["network"])
    assert said("list", "is:mine") == []
    edited = data("edit", entry.id, "port 8080", "--cue", "listen")
    assert (edited["time"], edited["session"], edited["type"]) == (entry.time, "019ee9a1", "fact")
    assert memory.get(edited["id"]).cues == ("listen",)
    assert str(memory.history.changes()[0].actor) == "you (cli)"
    assert said("list", "is:mine") == ["port 8080"]
    assert "then edited by you" in run("show", edited["id"]).stdout
    run("prune", "--session", "019ee9a1", "--yes")
    assert said("list") == ["port 8080"]
    run("undo")
    assert [(e.text, e.cues) for e in memory.entries()] == [("port 80", ("network",))]


def test_cues_alone_change_and_keep_the_id(memory):
    id = memory.add("text", cues=["old"]).id
    run("edit", id, "--cue", "new")
    assert memory.get(id).cues == ("new",)
    run("edit", id, "--no-cues")
    assert memory.get(id).cues == ()


def test_edit_without_text_opens_the_editor(memory, tmp_path, monkeypatch):
    set_editor(monkeypatch, tmp_path, "path.write_text(path.read_text().upper())")
    run("edit", memory.add("quiet").id)
    assert texts(memory.entries()) == ["QUIET"]
    assert run("edit", memory.entries()[0].id).stdout == "Nothing was changed.\n"
    assert not list(tmp_path.glob("glmem-*"))


def test_text_from_the_editor_is_kept_if_the_entry_went_meanwhile(
    memory, root, tmp_path, monkeypatch
):
    id = memory.add("going").id
    code = f"path.write_text('an hour of work'); open({str(root / 'MEMORY.md')!r}, 'w')"
    set_editor(monkeypatch, tmp_path, code)
    kept = re.search(r"kept in (.+)\.$", run("edit", id, status=1).stderr)[1]
    assert Path(kept).read_text() == "an hour of work"


def test_ids_come_from_arguments_input_or_a_query(memory):
    a, b, c = (memory.add(text).id for text in ("red apple", "red car", "blue car"))
    assert run("pin", a).stdout == "Pinned 1 entry.\n"
    run("pin", "-", input=run("list", "car", "--ids").stdout)
    run("unpin", "--where", "red")
    assert said("list", "is:pinned") == ["blue car"]
    run("type", a, b, "Bugs")
    run("type", "--where", "car", "decision")
    run("type", c, "none")
    assert [entry.type for entry in memory.entries()] == ["bug", "decision", None]
    assert "nothing was changed" in run("rm", "-").stdout


def test_rm_by_query_asks_and_spares_pins(memory):
    memory.add("old one")
    memory.add("old pin", pinned=True)
    assert "old one" in run("rm", "--where", "old", status=1).stderr
    run("rm", "--where", " ", "--yes", status=2)
    assert said("rm", "--where", "old", input="y\n") == ["old one"]
    assert said("rm", "--where", "old is:pinned", "--yes") == ["old pin"]
