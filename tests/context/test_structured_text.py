from datetime import timedelta

import pytest

from glmem.context import render
from glmem.context.render import PromptSection
from glmem.context.snapshot import Reason, build_context
from glmem.store.format.markdown import date_in
from glmem.store.format.names import daily_name
from tests.support.stores import stamped, texts, write

GUIDE = (
    "# Shop\n\n## Production\n### Database\n- Read only.\n\n## Sandbox\n### Database\n"
    "- Drop freely.\n\n---\n\nNever do:\n\n- Force-push\n- Skip hooks\n\n"
    "| Port | Use |\n|---|---|\n| 80 | web |\n\n## Release: BLOCKED"
)


def body(context, section=PromptSection.LOCAL):
    return "\n".join(context.sections[section].split("\n")[2:-2])


def within(memory, budget, **options):
    memory.set_project_settings({"budget": budget})
    return build_context(memory, **options)


def test_a_file_that_fits_arrives_as_it_is(memory, root):
    write(root / "MEMORY.md", GUIDE)
    assert body(build_context(memory)) == GUIDE


def test_a_pin_is_labelled_where_it_stands_and_outlasts_the_rest(memory, root):
    write(root / "MEMORY.md", GUIDE + "\n\n## Other\n" + "- Some other rule of ours.\n" * 99)
    memory.pin(next(entry for entry in memory.entries() if "Force" in entry.text))
    assert body(within(memory, 260)).startswith(
        "# Shop\n[...]\n\n## Sandbox\n### Database\n[...]\n\n---\n\nNever do:\n\n"
        "[pinned] - Force-push\n[...]\n"
    )


def test_a_gap_does_not_put_an_item_under_another_lists_lead_in(memory, root):
    pin = " <!-- glmem pinned -->"
    write(root / "MEMORY.md", f"Never do:\n- a{pin}\n\n{'Prose. ' * 999}\n\n- b{pin}")
    assert body(within(memory, 400)) == "Never do:\n[pinned] - a\n[...]\n\n---\n\n[pinned] - b"


def test_an_entry_below_a_document_does_not_stand_under_its_last_heading(memory, root):
    write(root / "MEMORY.md", "## Never do\n- Force-push\n\n" + stamped("# A\nb", "Use pnpm."))
    assert body(build_context(memory)) == (
        "## Never do\n- Force-push\n[end of document]\n"
        "[2026-06-21]\n# A\nb\n[end of document]\n[2026-06-21] Use pnpm."
    )


def test_comments_and_cues_stay_out_but_code_that_shows_one_is_whole(memory, root):
    code = "Write `<!-- a -->` or\n```html\n<!-- b -->\n```"
    write(
        root / "MEMORY.md", f"- Use pnpm <!-- why\nnot -->\n\n<!--\n- Old\n\n# Old\n-->\n\n{code}"
    )
    memory.add("Open <!-- and never closed", cues=["release"])
    context = build_context(memory)
    assert body(context).startswith(f"- Use pnpm\n\n{code}\n[")
    assert body(context).endswith("] Open <!-- and never closed")
    assert [reason for _, reason in context.omitted] == [Reason.COMMENT]
    assert "Left out" not in context.text


@pytest.mark.parametrize("order", [range(1, 29), range(28, 0, -1)])
def test_dated_headings_decide_what_is_newest(memory, root, order):
    days = [f"## 2026-05-{day:02}\n### Work\n- Day {day} went into the importer." for day in order]
    write(root / "MEMORY.md", "\n\n".join(["## Rules\n- Be brief.", *days]))
    rule, *kept = texts(within(memory, 330).entries)
    numbers = sorted(int(text.split()[2]) for text in kept)
    assert (rule, numbers) == ("- Be brief.", list(range(29 - len(kept), 29)))
    assert 2 < len(kept) < 28


@pytest.mark.parametrize(
    "heading",
    [
        "2026-05-28 Fix",
        "2026/5/28",
        "2026年5月28日",
        "2026년 5월 28일",
        "Done (May 28th, 2026)",
        "28 May 2026",
        "28.05.2026",
        "05/28/2026",
    ],
)
def test_a_date_is_read_as_people_write_it(heading):
    assert date_in(heading) == (2026, 5, 28)


@pytest.mark.parametrize("heading", ["Plan for 2026", "Port 12026-05", "RFC 2026-99", "v1.2026.5"])
def test_other_numbers_are_no_date(heading):
    assert date_in(heading) is None


def test_without_a_recent_log_the_last_day_is_injected_with_all_its_topics(memory, root):
    day = memory.config.today() - timedelta(3)
    write(root / daily_name(day - timedelta(1)), "older")
    write(root / daily_name(day), "Friday")
    write(root / f"daily/{day}-handoff.md", "handoff")
    write(root / memory.daily(), "")
    assert body(build_context(memory), PromptSection.LOGS) == f"[{day}]\nFriday\n[{day}]\nhandoff"
    write(root / f"daily/{memory.config.today()}-standup.md", "today")
    assert texts(build_context(memory).entries) == ["today"]


def test_open_tasks_and_note_names_are_listed_briefly(memory, root):
    tasks = "".join(f"- [ ] Task {n}\n" for n in range(40))
    write(root / "SCRATCHPAD.md", f"- [x] Finished\n{tasks}")
    write(root / "notes/배포.md", "Steps.")
    context = build_context(memory)
    assert context.tasks == [f"Task {n}" for n in range(10)]
    lines = body(context, PromptSection.OVERVIEW).split("\n")
    assert (lines[0], lines[-1]) == ("Open tasks (10 of 40):", "Notes: 배포.md")
    assert 0 < within(memory, 300).costs[PromptSection.OVERVIEW] <= 50
    assert "Task" not in build_context(memory, env={"GLMEM_INJECT_LOCAL": "0"}).text


def test_private_memory_is_injected_and_labelled(memory, root):
    write(root / "MEMORY.md", "Shared.")
    write(root / "MEMORY.local.md", "Mine.")
    assert body(build_context(memory)) == "Shared.\n[undated, private]\nMine."


def test_needed_is_the_budget_at_which_nothing_lasting_is_left_out(memory, root):
    write(root / "MEMORY.md", GUIDE + "\n\n" + stamped(*(f"Fact {n}." for n in range(300))))
    needed = within(memory, 500).needed
    assert within(memory, needed).long_term_left_out == 0
    assert within(memory, int(needed * 0.85)).long_term_left_out > 0


def test_without_tools_the_text_names_none(memory, root):
    write(root / "MEMORY.md", stamped(*(f"Fact {n}." for n in range(300))))
    text = within(memory, 500, has_tools=False).text
    assert "Left out for lack of room" in text
    assert "memory_" not in text
    assert "_memory" not in text


def test_one_entry_by_itself_has_its_id_file_date_and_place(memory, root):
    write(root / "notes/a, pinned].md", GUIDE)
    entry = next(entry for entry in memory.entries() if "Force" in entry.text)
    assert render.single(entry, build_context(memory).injection, with_id=True) == (
        f"[{entry.id}, notes/a_pinned_.md, undated] Shop › Sandbox › Database › Never do:\n"
        "  - Force-push"
    )
