import pytest

from glmem.store.format import editing
from tests.support.stores import document, stamp, texts

OURS, BASE, MIDDLE, THEIRS = "<" * 7 + " HEAD", "|" * 7 + " base", "=" * 7, ">" * 7 + " topic"
TWINS = "## Production\n- Back up.\n\n## Sandbox\n- Back up.\n"


def trails(text):
    return [(entry.trail, entry.text) for entry in document(text).entries]


def test_a_part_knows_every_heading_above_it_and_its_lead_in():
    assert trails("# A\n## B\n#### C\nNever do:\n\n- x\n- y\n\nText.\n\n## D\n- z") == [
        ("A › B › C", "Never do:"),
        ("A › B › C › Never do:", "- x"),
        ("A › B › C › Never do:", "- y"),
        ("A › B › C", "Text."),
        ("A › D", "- z"),
    ]


@pytest.mark.parametrize(
    ("above", "lead_in"),
    [
        ("**Never**\n\n", "**Never**"),
        ("禁止事項：\n\n", "禁止事項："),
        ("Avoid these.\n\n", "Avoid these."),
        ("Avoid\n", "Avoid"),
        ("<details>\n<summary>Old way</summary>\n\n", "<summary>Old way</summary>"),
        ("Owner: Kim\nNever do any of\nthe things here:\n\n", "Never do any of the things here:"),
        ("Do:\n- w\nNever do:\n", "Never do:"),
        ("1. Never do:\n", "1. Never do:"),
        ("Never do:\n- w\n\n<!-- aside -->\n\n", "Never do:"),
        ("Never do:\n- this:\n\n```\nw\n```\n\n", "Never do:"),
        ("Run:\n\n```\nw\n```\n\n", ""),
        ("We use pnpm.\n\n", ""),
        ("Never do:\n- w\n§\n", ""),
        ("Never do:\n- w\n\n* * *\n\n", ""),
    ],
)
def test_what_leads_into_a_list(above, lead_in):
    assert document(f"{above}- x").entries[-1].lead_in == lead_in


@pytest.mark.parametrize("said", ["> Sorry for that.", "Sorry for that."])
def test_a_colon_leads_into_the_one_quotation_or_paragraph_below_it(said):
    found = document(f"Never say:\n\n{said}\n\nBe brief.\n\nOwner:\n\nDo:\n- x").entries
    assert [entry.lead_in for entry in found] == ["", "Never say:", "", "", "", "Do:"]


def test_a_code_block_inside_quoted_markdown_does_not_turn_the_rest_inside_out():
    template = "```markdown\n## Tests\n```sh\nmake\n```\n## Issue\n```"
    example = f"```\n{OURS}\na\n{MIDDLE}\nb\n{THEIRS}\n```"
    text = f"# Template\n{template}\n\n# Merging\n{example}"
    assert trails(text) == [("Template", template), ("Merging", example)]
    assert not document(text).has_conflict


@pytest.mark.parametrize("item", [1, 2])
def test_an_item_edited_without_its_bullet_stays_an_item(item):
    parsed = document("Never do:\n- a\n- a\n- b")
    after = editing.replace_text(parsed.data, parsed.locate([parsed.entries[item]])[0], "x\ny")
    expected = [("", "Never do:"), *(("Never do:", text) for text in ("- a", "- a", "- b"))]
    expected[item] = ("Never do:", "- x\n  y")
    assert trails(after) == expected


def test_steps_keep_their_lead_in_across_code_until_they_are_given_another():
    found = document("Deploy:\n1. a\n\n```\nb\n```\n\n2. c\n\nNever:\n3. d").entries
    assert [e.lead_in for e in found if e.text[0].isdigit()] == ["Deploy:", "Deploy:", "Never:"]


def test_a_step_leads_into_its_bullets_and_not_into_the_next_step():
    found = document("Deploy:\n1. a:\n- b\n1. c:\n- d").entries
    assert [entry.lead_in for entry in found] == ["", "Deploy:", "1. a:", "Deploy:", "1. c:"]


@pytest.mark.parametrize("space", ["\u00a0", "\u3000"])
def test_a_pasted_or_full_width_space_makes_a_heading_or_an_item_too(space):
    assert trails(f"##{space}禁止\n-{space}a\n-{space}b") == [
        ("禁止", f"-{space}{x}") for x in "ab"
    ]


@pytest.mark.parametrize("line", ["§", "---", "***", "___"])
def test_a_section_sign_or_a_rule_ends_a_part(line):
    assert trails(f"- a\n{line}\nShort replies.\n{line}\nBackups run.") == [
        ("", "- a"),
        ("", "Short replies."),
        ("", "Backups run."),
    ]


def test_the_same_words_elsewhere_keep_their_own_id_whatever_happens_to_the_others():
    production, sandbox = document(TWINS).entries
    assert document(f"{TWINS}\n## Staging\n- Back up.").entries[:2] == [production, sandbox]
    alone = document(TWINS.partition("## Sandbox")[0])
    assert (alone.find(production.id).heading, alone.find(sandbox.id)) == ("Production", None)
    assert document(TWINS).locate(alone.entries)[0].entry == production


@pytest.mark.parametrize("between", ["Something else.", "Always do:"])
def test_removing_a_part_never_puts_a_list_under_a_lead_in_that_is_not_its_own(between):
    parsed = document(f"Never do:\n- a\n\n{between}\n\n- b\n")
    after = editing.remove(parsed.data, parsed.locate(parsed.entries[2:3]))
    assert trails(after)[1:] == [("Never do:", "- a"), ("", "- b")]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "sides",
    [
        [f"\n{stamp(1)}\nours", f"\n{stamp(2)}\ntheirs"],
        ["ours", "theirs"],
        [f"ours\n{BASE}", "theirs"],
    ],
)
def test_conflict_markers_are_no_text_and_no_edit_takes_one(sides, newline):
    text = "\n".join([stamp(), "first", OURS, sides[0], MIDDLE, sides[1], THEIRS, ""])
    parsed = document(text.replace("\n", newline))
    assert (parsed.has_conflict, texts(parsed.entries)) == (True, ["first", "ours", "theirs"])
    spans = parsed.locate(parsed.entries)
    edits = [editing.replace_text(parsed.data, span, "new") for span in spans]
    edits += [editing.remove(parsed.data, doomed) for doomed in [spans, *zip(spans, strict=True)]]
    for edited in edits:
        assert len(document(edited).merge_markers) == len(parsed.merge_markers)


@pytest.mark.parametrize(
    "text", [f"So:\n```\n{OURS}\na\n{MIDDLE}\nb\n{THEIRS}\n```", f"Install\n{MIDDLE}\nRun make."]
)
def test_an_example_of_a_conflict_or_an_underline_is_text(text):
    parsed = document(f"{stamp()}\n{text}")
    assert (parsed.has_conflict, texts(parsed.entries)) == (False, [text])
