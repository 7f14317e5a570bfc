import pytest

from glmem.store.errors import GlmemError, RefusedError
from tests.support.stores import stamp, stamped, texts, write

RULES = "# Git\n\n## Main\n\nNever do:\n\n- Force-push\n- Rebase\n\n## Habits\n\n- Test first\n"


def find(memory, words):
    documents = list(memory.documents())
    parts = (p for d in documents for e in d.entries for p in d.parts(e) or [e])
    return next(part for part in parts if words in part.text)


@pytest.mark.parametrize("head", ["", f"{stamp()}\n"])
@pytest.mark.parametrize(
    ("part", "marked"),
    [
        ("- a  \n  b", "- a {}  \n  b"),
        ("```\na\n```", "{}\n```\na\n```"),
        ("| a |\n|---|\n| 1 |", "{}\n| a |\n|---|\n| 1 |"),
    ],
)
def test_marks_go_on_the_first_line_or_above_code_and_tables(memory, root, head, part, marked):
    original = f"{head}# T\n{part}\n\nother\n"
    path = write(root / "MEMORY.md", original)
    before = find(memory, "a")
    memory.set_cues(*memory.pin(before), cues="ship, 배포")
    comments = "<!-- glmem pinned --> <!-- cues: ship, 배포 -->"
    assert path.read_text("utf-8") == original.replace(part, marked.format(comments))
    after = memory.get(before.id)
    assert (after.text, after.pinned, after.cues) == (before.text, True, ("ship", "배포"))
    assert not find(memory, "other").pinned
    memory.set_cues(*memory.pin(after, pinned=False), cues=[])
    assert path.read_text("utf-8") == original


def test_a_pin_on_code_straight_below_a_stamp_is_not_the_whole_entrys(memory, root):
    write(root / "MEMORY.md", stamped("```\ncode\n```\n\nprose"))
    memory.pin(find(memory, "code"))
    assert [entry.pinned for entry in memory.entries()] == [True, False]


def test_nor_is_it_once_the_part_above_the_code_is_deleted(memory, root):
    write(root / "MEMORY.md", stamped("first\n\n```\ncode\n```\n\nprose"))
    memory.pin(find(memory, "code"))
    memory.delete(find(memory, "first"))
    assert [entry.pinned for entry in memory.entries()] == [True, False]


def test_unpinning_one_part_of_a_pinned_entry_leaves_the_others_pinned(memory):
    memory.add("- a\n- b\n- c", type="bug", pinned=True)
    memory.pin(find(memory, "b"), pinned=False)
    assert [(e.pinned, e.type) for e in memory.entries()] == [(p, "bug") for p in (1, 0, 1)]


def test_a_moved_part_takes_its_place_along_and_a_lead_in_its_list(memory, root):
    write(root / "MEMORY.md", RULES)
    (moved,) = memory.move(memory.pin(find(memory, "Rebase"))[0], scope="global")
    assert (moved.text, moved.pinned) == ("# Git\n\n## Main\n\nNever do:\n\n- Rebase", True)
    memory.history.undo()
    (moved,) = memory.move(find(memory, "Never do"), scope="local", file="notes/git.md")[:1]
    assert [(e.trail, e.text, e.pinned) for e in memory.entries()] == [
        ("Git › Habits", "- Test first", False),
        ("Git › Main", "Never do:", False),
        ("Git › Main › Never do:", "- Force-push", False),
        ("Git › Main › Never do:", "- Rebase", True),
    ]


def test_an_agent_cannot_take_away_what_a_pin_means(memory, agent, root):
    write(root / "MEMORY.md", RULES + "\n## Release\n1. Tag\n2. Push\n")
    memory.pin(find(memory, "Rebase"), find(memory, "Push"))
    lead_in = find(memory, "Never do")
    for change in (lambda: agent.delete(lead_in), lambda: agent.edit(lead_in, "Always do:")):
        with pytest.raises(RefusedError, match="pinned"):
            change()
    agent.files.overwrite("local", "MEMORY.md", "New.")
    assert texts(memory.entries()) == ["Never do:", "- Rebase", "1. Tag", "2. Push", "New."]
    assert find(memory, "Rebase").trail == "Git › Main › Never do:"
    assert "Habits" not in memory.read("local").text


def test_cues_are_no_part_of_text_or_id_and_follow_the_entry(memory, root):
    entry = memory.add("Never from a laptop.", type="workflow", cues=["release", " a --> b、배포"])
    assert (root / "MEMORY.md").read_text("utf-8").split("\n")[1:] == [
        "<!-- glmem type=workflow -->",
        "<!-- cues: release, a -- b, 배포 -->",
        "Never from a laptop.",
    ]
    assert memory.set_cues(entry, cues=["ship"])[0].id == memory.entries()[0].id == entry.id
    memory.move(memory.pin(memory.edit(entry.id, "Only from CI."))[0], scope="global")
    assert [(e.scope, e.cues, e.pinned) for e in memory.entries()] == [("global", ("ship",), True)]
    for _ in range(4):
        memory.history.undo()
    assert memory.entries() == [entry]


def test_a_part_keeps_its_marks_through_an_edit_that_can_also_set_its_cues(memory, root):
    path = write(root / "MEMORY.md", "- a <!-- glmem pinned --> <!-- cues: x -->\n- b\n")
    assert memory.edit(find(memory, "a"), "- c\n  d").cues == ("x",)
    memory.edit(find(memory, "c"), "- e", cues=["y"])
    assert path.read_text() == "- e <!-- glmem pinned --> <!-- cues: y -->\n- b\n"
    memory.history.undo()
    assert (find(memory, "d").text, find(memory, "d").cues) == ("- c\n  d", ("x",))


@pytest.mark.parametrize("cues", [[f"cue {n}" for n in range(13)], ["x" * 301]])
def test_too_many_cues_are_refused(memory, cues):
    with pytest.raises(RefusedError, match="at most 12 cues of 300"):
        memory.add("text", cues=cues)
    assert memory.entries() == []


@pytest.mark.parametrize(
    "text",
    [
        "<!-- cues: a -->\nx",
        "- a <!-- glmem pinned -->\n- b <!-- cues: c -->",
        "a <!-- glmem pinned --> <!-- cues: c -->",
        "a \\<!-- glmem pinned -->",
        "a\n\n<!-- glmem pinned -->\n```\nb\n```",
        "<" * 7 + " HEAD\na\n" + "=" * 7 + "\nb\n" + ">" * 7 + " x",
    ],
)
def test_written_text_forges_no_mark_and_no_conflict(memory, agent, text):
    agent.edit(agent.add("first"), text)
    agent.add(text, "global")
    assert [(e.text, e.pinned, e.cues) for e in memory.entries()] == [(text, False, ())] * 2
    assert not memory.read("local").has_conflict


def test_an_unknown_scope_is_our_error_and_a_value_error(memory):
    with pytest.raises(GlmemError, match="global or local") as raised:
        memory.add("x", scope="team")
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize("entries", [1, 2000])
def test_an_added_entry_has_its_own_id_and_its_true_line(memory, root, entries):
    path = write(root / "MEMORY.md", stamped(*(f"Fact {n}." for n in range(entries))))
    added = [memory.add("same\nwords", pinned=n == 2) for n in range(4)]
    with path.open("a") as file:
        file.write(f"\n\n{stamp()}\nfrom a shell")
    added += [memory.add("same\nwords") for _ in range(2)]
    assert [entry for entry in memory.entries() if "same" in entry.text] == added


def test_notes_that_differ_only_in_case_spaces_or_dashes_are_found(memory, root):
    for name in ("release-plan.md", "Release Plan 2.md"):
        write(root / "notes" / name, "")
    assert memory.files.similar_notes("notes/Release_ Plan.md") == ["notes/release-plan.md"]
    assert memory.files.similar_notes("notes/release-plan.md") == []
