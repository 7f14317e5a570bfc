import json
from dataclasses import replace
from datetime import date

import pytest

from glmem.review import choices
from glmem.review.hazards import leak_id
from glmem.review.queue import review
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.memory import Memory
from tests.safety.test_secrets import TOKEN
from tests.support.stores import stamp, stamped, texts, tree, write


def markdown(home):
    return {name: data for name, data in tree(home).items() if name.endswith(".md")}


def test_keeping_one_hands_on_the_pin_and_undoes_as_one_step(memory, home):
    memory.add("The port is 80.", "global", pinned=True, type="decision")
    newer = memory.add("The port is 81.")
    before = markdown(home)
    (finding,) = review(memory)
    assert texts(choices.keep(memory, finding, newer)) == ["The port is 80."]
    assert [(e.text, e.pinned, e.type) for e in memory.entries()] == [
        (newer.text, True, "decision")
    ]
    memory.history.undo()
    assert markdown(home) == before


@pytest.mark.parametrize("content", [f"{stamp()}\nBe brief.\n\n" * 3, "- Be brief.\n" * 3])
@pytest.mark.parametrize("which", range(3))
def test_any_of_identical_twins_can_be_kept_and_pinned(memory, root, content, which):
    write(root / "MEMORY.md", content)
    memory.add("Be brief.", "global", pinned=True)
    (finding,) = review(memory)
    choices.keep(memory, finding, finding.entries[which])
    assert [(entry.scope, entry.pinned) for entry in memory.entries()] == [("local", True)]


@pytest.mark.parametrize(
    ("local", "scope"), [("the port is 80", "global"), ("The port is 81.", "local")]
)
def test_a_merge_stays_global_unless_the_project_disagreed(memory, home, local, scope):
    memory.add("The port is 80.", "global")
    memory.add(local, pinned=True)
    before = markdown(home)
    (finding,) = review(memory)
    assert set(choices.merge_draft(finding).split("\n\n")) == {"The port is 80.", local}
    merged = choices.merge(memory, finding, "Ports are in the settings.")
    assert (merged.scope, merged.pinned, merged.text) == (scope, True, "Ports are in the settings.")
    assert [entry.id for entry in memory.entries()] == [merged.id]
    memory.history.undo()
    assert markdown(home) == before


def test_nothing_goes_if_the_copy_to_keep_has_gone_meanwhile(memory, root):
    write(root / "MEMORY.md", stamped("Be brief.", "Be brief."))
    (finding,), pruning = review(memory), choices.exact_duplicates(memory.entries())
    memory.delete(*pruning.kept)
    with pytest.raises(ConflictError):
        choices.keep(memory, finding, pruning.kept[0])
    with pytest.raises(ConflictError):
        pruning.apply(memory)
    assert texts(memory.entries()) == ["Be brief."]


def test_deleting_removes_the_entry_or_the_task(memory):
    memory.add(f"Push with {TOKEN}")
    memory.scratchpad.add(f"Rotate {TOKEN}")
    memory.scratchpad.add("Write docs")
    for finding in review(memory):
        choices.delete(memory, finding)
    assert (memory.entries(), texts(memory.scratchpad.items())) == ([], ["Write docs"])


def test_clearing_takes_only_the_finished_tasks_that_were_shown(memory, root):
    write(root / "SCRATCHPAD.md", "- [x] old\n" * 12 + "- [ ] later\n")
    (finding,) = review(memory)
    memory.scratchpad.set_done("later", True)
    with pytest.raises(RefusedError, match="clear_done"):
        choices.delete(memory, finding)
    assert choices.clear_finished(memory, finding) == 12
    assert texts(memory.scratchpad.items()) == ["later"]


def test_a_dismissal_outlasts_a_restart_and_other_changes_but_not_an_edit(memory, project):
    entry = memory.add("The port is 80.")
    memory.add("The port is 81.")
    (finding,) = review(memory)
    choices.dismiss(memory, finding)
    memory.add("Queues are durable.")
    with Memory(project) as later:
        assert review(later) == []
        assert [found.key for found in review(later, dismissed=True)] == [finding.key]
    choices.undismiss(memory, finding)
    assert len(review(memory)) == 1
    choices.dismiss(memory, finding)
    memory.edit(entry, "The port is 82.")
    assert len(review(memory)) == 1


def test_exact_duplicates_leave_the_most_widely_read_copy_and_other_days_logs(memory, root):
    memory.add("Be brief.", "global")
    write(root / "MEMORY.md", stamped("Be  brief.", "be brief!"))
    write(root / "notes" / "a.md", "- Be brief.")
    for day in ("21", "22"):
        write(root / "daily" / f"2026-06-{day}.md", stamped("Ran the tests."))
    entries = memory.entries()
    assert texts(choices.exact_duplicates(entries).entries) == ["Be  brief.", "- Be brief."]
    assert texts(choices.exact_duplicates(entries, global_injected=False).entries) == [
        "- Be brief."
    ]


def test_pruning_old_logs_goes_by_the_dates_that_are_shown(memory, root, seoul):
    log = "Typed.\n\n<!-- 2026-06-21 14:59:59 [a] -->\nSunday.\n\n<!-- 2026-06-21 15:00:00 [a] -->\nMonday."
    write(root / "daily" / "2026-06-21.md", log)
    choices.logs_before(memory.entries(), date(2026, 6, 22)).apply(memory)
    assert texts(memory.entries()) == ["Monday."]


def test_pruning_old_logs_spares_pins_says_so_and_undoes_as_one_step(memory, root, home):
    for day in ("20", "21", "22"):
        log = stamped(f"Day {day}.", f"Night {day}.", day=f"2026-06-{day}")
        write(root / "daily" / f"2026-06-{day}.md", log)
    memory.pin(memory.entries()[2])
    before = markdown(home)
    pruning = choices.logs_before(memory.entries(), date(2026, 6, 22))
    assert (
        pruning.summary == "3 entries from logs before 2026-06-22 (8 tokens). 1 pinned entry stays."
    )
    pruning.apply(memory)
    assert texts(memory.entries()) == ["Day 21.", "Day 22.", "Night 22."]
    assert not (root / "daily" / "2026-06-20.md").exists()
    memory.history.undo()
    assert markdown(home) == before


def test_a_session_is_pruned_in_both_stores_but_not_past_a_new_pin(memory, agent, root):
    write(root / "MEMORY.md", stamped("Older.", tag="0000aaaa"))
    written = [agent.add("One."), agent.add("Two.", "global")]
    found = choices.sessions(memory.entries())
    assert [(s.tag, s.entries) for s in found] == [(agent.actor.tag, 2), ("0000aaaa", 1)]
    pruning = choices.written_by(memory.entries(), agent.actor.tag)
    memory.pin(written[0])
    with pytest.raises(ConflictError, match="pinned"):
        pruning.apply(memory)
    memory.history.undo()
    pruning.apply(memory)
    assert texts(memory.entries()) == ["Older."]


def test_of_two_sessions_that_share_a_tag_only_the_named_one_is_pruned(glmem, memory, agent):
    twin = memory.acting_as(replace(agent.actor, session=f"{agent.actor.tag}-twin"))
    agent.add("Mine.")
    twin.add("The twin's.")
    refusal = glmem("prune", "--session", agent.actor.tag, "--yes", status=1).stderr
    assert twin.actor.session in refusal
    glmem("prune", "--session", twin.actor.session, "--yes")
    assert texts(memory.entries()) == ["Mine."]


def test_the_review_command_masks_secrets_and_gives_json(glmem, memory):
    entry = memory.add(f"Push with {TOKEN}")
    shown = glmem("review").stdout
    assert "secret: It holds a GitHub token." in shown
    assert TOKEN[4:] not in shown
    found = json.loads(glmem("review", "--json").stdout)
    assert found[0].pop("id") in shown
    assert found == [
        {
            "kind": "secret",
            "reason": "It holds a GitHub token.",
            "entries": [entry.to_json() | {"line": 2, "text": "Push with ••••••••"}],
            "purge": [leak_id(TOKEN)],
        }
    ]


def test_the_prune_command_previews_and_asks(glmem, memory, root):
    write(root / "MEMORY.md", stamped(f"Push with {TOKEN}", f"Push with {TOKEN}"))
    preview = glmem("prune", "--duplicates", status=1).stdout
    assert "1 entry repeating another" in preview
    assert TOKEN[4:] not in preview
    assert len(memory.entries()) == 2
    glmem("prune", "--duplicates", input="y\n")
    assert len(memory.entries()) == 1
    glmem("prune", "--session", "019ee9a1", "--yes")
    assert memory.entries() == []


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        ([], 2, "Give one of"),
        (["--logs-before", "June"], 1, "YYYY-MM-DD"),
        (["--session", "nobody"], 1, "The latest are human"),
    ],
)
def test_the_prune_command_explains_bad_input(glmem, memory, arguments, status, advice):
    memory.add("Be brief.")
    assert advice in glmem("prune", *arguments, "--yes", status=status).stderr
