"""The three-way merge that undo, the external editor and git share."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmem.store.errors import ConflictError
from glmem.store.journal.merge import Conflict, merge, three_way
from tests.support.stores import stamp

S, T, U = stamp(1), stamp(2), stamp(3)
PIN, CUES = "<!-- glmem pinned -->", "<!-- cues: release, 배포 -->"


def file(*entries):
    return "\n\n".join(entries)


def merged(base, ours, theirs, name=""):
    """With each conflict as `<ours|theirs>`."""
    pieces = three_way(base.encode(), ours.encode(), theirs.encode(), name)
    shown = (b"<%b|%b>" % p[1:] if isinstance(p, Conflict) else p for p in pieces)
    return b"".join(shown).decode()


A, B, C = f"{S}\n## Decision\nDrop it.", f"{S}\n## Decision\nKeep SQLite.", f"{T}\nUse pnpm."
PINNED_B, NEW = B.replace("\n", f"\n{PIN}\n", 1), f"{U}\n```\nnew\n```"
CASES = {
    "both append": (A, file(A, C), file(A, NEW), file(A, C, NEW)),
    "both append in one second": (C, file(C, A), file(C, B), file(C, A, B)),
    "both begin the file": ("", f"- typed\n\n{A}", f"- too\n\n{C}", file("- typed\n- too", A, C)),
    "both add the same": (A, file(C, A), file(A, NEW, C), file(C, A, NEW)),
    "the same, pinned by one": (C, file(C, B), file(C, PINNED_B), file(C, PINNED_B)),
    "a deletion beside an append": (file(A, C), A, file(A, C, NEW), file(A, NEW)),
    "a return beside a shared stamp": (
        file(C, B),
        file(C, A, B),
        file(C, PINNED_B),
        file(C, A, PINNED_B),
    ),
    "a return to a branch that has it": (B, file(A, B), A, A),
    "one twin goes": (file(C, C), C, file(C, C, NEW), file(C, NEW)),
    "one twin returns": (C, file(C, C), file(C, NEW), file(C, C, NEW)),
    "a deletion of what the other moved": (
        file(A, C, NEW),
        file(A, NEW),
        file(C, NEW, A),
        file(NEW, A),
    ),
    "a pin and an edit": (B, PINNED_B, f"{B} Really.", f"{PINNED_B} Really."),
    "a pin and a rewrite": (B, PINNED_B, f"{S}\nzzz", f"<{PINNED_B}|{S}\nzzz>"),
    "edits of neighbours": (file(A, B), file(f"{A}!", B), file(A, f"{B}?"), file(f"{A}!", f"{B}?")),
    "two edits": (file(C, A), file(f"{C}!", A), file(f"{C}?", A), file(f"<{C}!|{C}?>", A)),
    "an edit and a deletion": (
        file(A, C),
        A,
        file(A, f"{C}\nor yarn"),
        file(A, f"<|{C}\nor yarn>"),
    ),
    "text typed below a deleted entry": (
        file(A, C),
        A,
        file(A, C, "Typed."),
        file(A, f"{T}\nTyped."),
    ),
    "text typed where an entry returns": (A, file(A, C), file(A, "Typed."), file(A, "Typed.", C)),
    "a list and a new heading": (
        "# Do\n- test\n",
        "# Do\n- test\n\n# Never\n- push\n",
        "# Do\n- test\n- lint\n",
        "# Do\n- test\n- lint\n\n# Never\n- push\n",
    ),
    "one item in two lists": (
        "Do:\n- a\n\nNever:\n- b",
        "Do:\n- a\n- x\n\nNever:\n- b",
        "Do:\n- a\n\nNever:\n- b\n- x",
        "Do:\n- a\n- x\n\nNever:\n- b\n- x",
    ),
    "an item whose lead-in is gone": (
        "Do:\n- a\n\nNever:\n- b",
        "Do:\n- a\n\nNever:\n- b\n- x",
        "Do:\n- a",
        "Do:\n- a\n<- x|>",
    ),
    "an item whose section was moved": (
        "## Never\n- a\n\n## Fine\n- c",
        "## Never\n- a\n- x\n\n## Fine\n- c",
        "## Fine\n- c\n\n## Never\n- a",
        "## Fine\n- c\n\n## Never\n- a\n- x",
    ),
    "an item and a subsection whose section was moved": (
        "# Never\n- a\n\n# Do\n- c\n- d\n- e\n\n# Ask\n- f",
        "# Never\n- a\n- x\n\n## Live\n- y\n\n# Do\n- c\n- d\n- e\n\n# Ask\n- f",
        "# Do\n- c\n- d\n- e\n\n# Never\n- a\n\n# Ask\n- f",
        "# Do\n- c\n- d\n- e\n\n# Never\n- a\n- x\n\n## Live\n- y\n\n# Ask\n- f",
    ),
    "an item in a list that was split": (
        "Never:\n- a\n- b",
        "Never:\n- a\n- b\n- x",
        "Never:\n- a\n\nFine:\n- b",
        "Never:\n- a\n- x\n\nFine:\n- b",
    ),
    "an item whose underlined heading is gone": (
        "Do\n===\n\n- a\n\nNever\n===\n\n- b",
        "Do\n===\n\n- a\n\nNever\n===\n\n- b\n- x",
        "Do\n===\n\n- a",
        "Do\n===\n\n- a\n<- x|>",
    ),
    "an item whose bold lead-in is gone": (
        "**Do**\n- a\n\n**Never**\n- b",
        "**Do**\n- a\n\n**Never**\n- b\n- x",
        "**Do**\n- a",
        "**Do**\n- a\n<- x|>",
    ),
    "an item pinned where it returns": ("- a", "- a\n- b", f"- a\n- b {PIN}", f"- a\n- b {PIN}"),
    "neighbouring items": ("- a1\n- b1", "- a2\n- b1", f"- a1\n- b1 {PIN}", f"- a2\n- b1 {PIN}"),
    "one item twice": (
        "- a\n- port 1",
        "- a\n- port 2",
        "- a\n- port 3",
        "- a\n<- port 2|- port 3>",
    ),
    "distant rows of a table": ("|a|\n|b|\n|c|", "|A|\n|b|\n|c|", "|a|\n|b|\n|C|", "|A|\n|b|\n|C|"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("case", CASES)
def test_entries_stay_whole_and_only_one_changed_twice_conflicts(case, newline):
    *versions, expected = (text.replace("\n", newline) for text in CASES[case])
    assert merged(*versions) == expected


def test_a_checkout_that_converts_line_ends_changes_no_entry():
    as_crlf = file(A, C, NEW).replace("\n", "\r\n")
    assert merged(file(A, C), C, as_crlf) == file(C, NEW).replace("\n", "\r\n")


def test_a_tasks_stamp_covers_only_the_task():
    def pad(*lines):
        return "# Scratchpad\n\n" + "".join(f"{line}\n" for line in lines)

    base = pad(S, "- [ ] a", "  - [ ] b", "  - [ ] c")
    ours, theirs = (
        pad("  - [x] b", "  - [ ] c"),
        pad(S, "- [ ] a", "  - [ ] b", "  - [x] c", "- [ ] d"),
    )
    assert merged(base, ours, theirs, "SCRATCHPAD.md") == pad("  - [x] b", "  - [x] c", "- [ ] d")


def test_a_strict_merge_brings_nothing_back_in_place_of_what_is_gone():
    versions = [text.encode() for text in (A, C, NEW)]
    assert merge(*versions, "f").decode() == file(C, NEW)
    with pytest.raises(ConflictError):
        merge(*versions, "f", strict=True)


fates = st.sampled_from(["keep", "keep", "pin", "edit", "delete"])


@given(st.lists(st.tuples(st.sampled_from([S, T]), fates, st.booleans()), max_size=8))
def test_changes_to_different_entries_all_arrive_whatever_stamps_they_share(rows):
    def version(*sides):
        entries = []
        for n, (header, fate, side) in enumerate(rows):
            text, fate = f"## Same\n{'abcdefgh'[n] * 9}\nsame", fate if side in sides else "keep"
            if fate != "delete":
                pin, more = f"\n{PIN}" if fate == "pin" else "", "!" if fate == "edit" else ""
                entries.append(f"{header}{pin}\n{text}{more}")
        return file(*entries, *(f"{U}\n## Same\nby {side}" for side in sides))

    assert merged(version(), version(True), version(False)) == version(True, False)
