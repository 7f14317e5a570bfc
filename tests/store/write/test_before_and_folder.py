"""An entry's commands and folder stay with it, whatever is done to it."""

import pytest

from glmem.store.errors import RefusedError
from glmem.store.journal.merge import merge
from tests.support.stores import write

STAMP = "<!-- 2026-06-21 09:14:03 [human] -->\n"
CUES, BEFORE = "<!-- cues: release -->\n", "<!-- before: npm publish, twine upload -->\n"
COMMANDS = ("npm publish", "twine upload")


def test_they_are_written_below_the_stamp_and_are_no_part_of_the_id(memory, root):
    entry = memory.add("Only CI.", cues="release", before=COMMANDS, folder="apps/웹 shop")
    assert (
        (root / "MEMORY.md")
        .read_text()
        .endswith(f"-->\n<!-- glmem in=apps/%EC%9B%B9%20shop -->\n{CUES}{BEFORE}Only CI.")
    )
    assert (entry.before, entry.folder) == (COMMANDS, "apps/웹 shop")
    assert memory.set_before(entry, before=())[0].id == memory.entries()[0].id == entry.id
    with pytest.raises(RefusedError, match="at most 12 commands"):
        memory.set_before(entry, before=[f"make {n}" for n in range(13)])


@pytest.mark.parametrize(
    "content",
    [
        f"{STAMP}<!-- glmem in=web -->\n{CUES}{BEFORE}Only CI.",
        f"{STAMP}<!-- glmem in=web -->\n{BEFORE}{CUES}Only CI.".replace("\n", "\r\n"),
        f"- Other.\n- Only CI. {BEFORE.strip()} <!-- glmem in=web --> {CUES}",
        f"{STAMP}<!-- glmem in=web -->\n{BEFORE}\n- Other.\n- Only CI. {CUES}",
    ],
)
def test_they_survive_edits_pins_and_moves(memory, root, content):
    write(root / "MEMORY.md", content)
    entry = memory.edit(memory.entries()[-1], "- Only from CI.")
    (entry,) = memory.pin(entry)
    memory.move(entry, scope="local", file="notes/release.md")
    (moved,) = memory.read("local", "notes/release.md").entries
    assert (moved.text, moved.cues) == ("- Only from CI.", ("release",))
    assert (moved.before, moved.folder) == (COMMANDS, "web")


def test_one_part_can_give_up_what_stands_below_the_stamp(memory, root):
    write(root / "MEMORY.md", f"{STAMP}{BEFORE}\n- Other.\n- Only CI. {CUES}")
    memory.set_before(memory.entries()[0], before=())
    assert [entry.before for entry in memory.entries()] == [(), COMMANDS]


def test_text_never_turns_into_the_comment(memory):
    text = f"{BEFORE}Like this {BEFORE.strip()}"
    memory.add(text)
    assert [(entry.text, entry.before) for entry in memory.entries()] == [(text, ())]


def test_a_merge_takes_commands_from_one_side_and_a_pin_and_cues_from_the_other():
    pin = "<!-- glmem pinned -->\n"
    base, ours, theirs, both = (
        f"{STAMP}{marks}Only CI.".encode()
        for marks in ("", BEFORE, pin + CUES, pin + CUES + BEFORE)
    )
    assert merge(base, ours, theirs, "local MEMORY.md") == both
