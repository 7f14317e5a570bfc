import random
from datetime import date, timedelta

import pytest

from glmem.context.snapshot import build_context
from glmem.query.archiving import archive_plan
from glmem.query.language import Facts
from glmem.store.activity import EventKind
from tests.support.stores import stamped, write


def aged(days, text, tag="019ee9a1"):
    return stamped(text, tag=tag, day=str(date.today() - timedelta(days)))


def plan_of(memory):
    context = build_context(memory)
    return archive_plan(context, Facts.of(memory, context))


@pytest.mark.parametrize(
    ("later", "sooner"),
    [
        (aged(300, "Web is on 80."), aged(30, "Mail is on 81.")),
        (aged(90, "Web is on 80."), aged(300, "Mail is on 81. " * 50)),
        (aged(20, "Web is on 80."), aged(300, "Mail is on 81 for now.")),
        (aged(20, "웹은 80이다."), aged(300, "당분간 메일은 81이다.")),
        (aged(20, "ウェブは80。"), aged(300, "とりあえずメールは81。")),
        (aged(300, "Temporary files go to tmp/; see today()."), aged(20, "Mail is on 81. " * 3)),
        (aged(20, "Web is on 80."), aged(300, "mail/main.py is on 81.")),
        (aged(20, "Never open port 80."), aged(300, "Mail is on 81.")),
        (aged(20, "Web is on 80.", "human"), aged(300, "Mail is on 81.")),
        (aged(20, "The mail relay is on port 80."), aged(300, "The mail relay is on port 81.")),
    ],
    ids="new large temporary korean japanese lookalike file rule by-person overruled".split(),
)
def test_what_goes_sooner(memory, root, later, sooner):
    write(root / "MEMORY.md", f"{later}\n\n{sooner}")
    memory.set_project_settings({"budget": 10})  # No room is kept for the newest.
    assert ["81" in candidate.entry.text for candidate in plan_of(memory).candidates] == [
        True,
        False,
    ]


def test_pins_and_other_files_are_no_candidates_and_reasons_are_given(memory, agent, root):
    write(root / "MEMORY.md", aged(400, "used") + "\n\n" + aged(200, "unused"))
    agent.activity.record(EventKind.RECALL, "used", memory.entries()[:1])
    memory.add("pin", pinned=True)
    memory.add("global", "global")
    memory.add("private", file="MEMORY.local.md")
    memory.add("log", file=memory.daily())
    plan = plan_of(memory)
    assert [(c.entry.text, c.reason) for c in plan.candidates] == [
        ("used", "new, recalled 1 time"),
        ("unused", "new, never recalled"),
    ]
    assert (plan.excess, plan.enough) == (0, [])


@pytest.mark.parametrize("seed", range(12))
def test_archiving_enough_leaves_nothing_out_and_takes_little_more(memory, root, seed):
    rng = random.Random(seed)

    def some(count, days):
        texts = (
            f"{n} " + rng.choice(["word ", "한글 "]) * rng.randint(2, 40) for n in range(count)
        )
        return "\n\n".join(aged(rng.randint(0, days), text) for text in texts)

    listed = "".join(
        f"\n\n# Area {n}\n\nRules:\n- one\n- two\n- three" for n in range(seed % 4 * 4)
    )
    write(root / "MEMORY.md", listed + "\n\n" + some(90, 500))
    write(root / memory.daily(), some(seed % 3 * 10, 0))
    write(memory.global_store.path("MEMORY.md"), some(seed % 12, 500))
    memory.set_project_settings({"budget": 2000})
    memory.archive(*(candidate.entry for candidate in plan_of(memory).enough))
    context = build_context(memory)
    assert (context.long_term_left_out, plan_of(memory).excess) == (0, 0)
    assert context.tokens > 1700


def test_a_lead_in_or_a_step_is_never_taken_from_among_its_parts(memory, root):
    write(root / "MEMORY.md", "Ports:\n- 80\n- 443\n\n# Release\n\n1. Tag\n2. Push\n")
    assert sorted(c.entry.text for c in plan_of(memory).candidates) == ["- 443", "- 80"]
