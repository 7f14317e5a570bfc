import re

import pytest

from glmem.inbox import tidy
from glmem.store.model import Scope
from tests.support.command_line import data, run
from tests.support.inbox import change
from tests.support.stores import texts, write
from tests.support.tools import CREDENTIAL

DOCUMENT = """# Staging

- Deploy with `fly deploy`.
- Use flyctl to deploy, from the repository's root.

# Production

- Deploy by pushing a tag.

1. Build it.
2. Ship it.
"""


def entries_in(prompt):
    return re.findall(r'<entry id="e\d+"[^>]*>(.*?)</entry>', prompt, re.DOTALL)


def test_every_kind_of_proposal_is_accepted_as_one_step(memory, root, model):
    memory.add("Mail goes through SendGrid.")
    memory.add("Run the tests with pytest.", type="workflow", cues=["ci"])
    memory.add("The freeze lasts until 2020-01-05.")
    memory.add("Node 20, pinned in .nvmrc.")
    memory.add("We moved to Postmark, and to Node 22.")
    memory.add("Tests are run by `pytest -q`.", cues=["verify"])
    before = (root / "MEMORY.md").read_bytes()
    model.proposes(
        change("delete", "e1", because="e5"),
        change("merge", "e2", "e6", text="Run the tests with `pytest -q`."),
        change("archive", "e3"),
        change("replace", "e4", because="e5", text="Node 22, pinned in .nvmrc."),
        cues={"e5": ["email", "메일"], "e1": ["gone"], "e2": ["has some"]},
    )
    run("tidy", "--yes")
    assert [p["action"] for p in data("inbox")] == ["replace", "delete", "merge", "archive", "cues"]
    assert "This stays" in run("inbox", "--action", "delete").stdout
    assert (root / "MEMORY.md").read_bytes() == before

    assert "Accepted 5 proposals" in run("inbox", "accept", "--all").stdout
    assert [(e.file, e.text, e.type, e.cues) for e in memory.entries()] == [
        ("MEMORY.md", "Node 22, pinned in .nvmrc.", None, ()),
        ("MEMORY.md", "We moved to Postmark, and to Node 22.", None, ("email", "메일")),
        ("MEMORY.md", "Run the tests with `pytest -q`.", "workflow", ("verify", "ci")),
        ("notes/archive.md", "The freeze lasts until 2020-01-05.", None, ()),
    ]
    run("undo")
    assert (root / "MEMORY.md").read_bytes() == before


def test_parts_are_sent_with_their_place_and_merged_where_they_stand(root, model):
    path = write(root / "MEMORY.md", DOCUMENT)
    model.proposes(change("merge", "e1", "e2", text="Run `fly deploy` in the repository's root."))
    run("tidy", "--yes")
    assert 'under="Production" cues="wanted">- Deploy by pushing' in model.prompts[0]
    run("inbox", "accept", "--all")
    assert path.read_text() == DOCUMENT.replace(
        "- Deploy with `fly deploy`.\n- Use flyctl to deploy, from", "- Run `fly deploy` in"
    )


@pytest.mark.parametrize(
    ("proposal", "why"),
    [
        (change("merge", "e1", "e3", text="Deploy."), "different headings"),
        (change("merge", "e1", text="Deploy."), "too few"),
        (change("delete", "e4", because="e3"), "a step"),
        (change("delete", "e1"), "which entry overrules"),
        (change("delete", "e1", because="e1"), "which entry overrules"),
        (change("delete", "e9", because="e1"), "not sent"),
        (change("purge", "e1"), "does not take"),
        (change("replace", "e6", because="e1", text="- The key is gone."), "credential"),
    ],
)
def test_what_would_lose_meaning_is_dropped(root, model, proposal, why):
    write(root / "MEMORY.md", f"{DOCUMENT}\n# Keys\n\n- The key is {CREDENTIAL}.\n")
    model.proposes(proposal)
    assert why in run("tidy", "--yes").stdout
    assert (data("inbox"), CREDENTIAL in model.prompts[0]) == ([], False)


def test_two_entries_that_overrule_each_other_are_not_both_deleted(memory, model):
    memory.add("Use tabs.")
    memory.add("Use spaces.")
    model.proposes(change("delete", "e1", because="e2"), change("delete", "e2", because="e1"))
    run("tidy", "--yes")
    assert "1 proposal withdrawn" in run("inbox", "accept", "--all").stderr
    assert (texts(memory.entries()), data("inbox")) == (["Use spaces."], [])


def test_each_file_has_its_own_call_without_pins_or_logs(memory, model):
    memory.add("Shared.")
    memory.add("Pinned.", pinned=True)
    memory.add("Logged.", file=memory.daily())
    memory.add("Private.", file="MEMORY.local.md")
    memory.add("Global.", Scope.GLOBAL)
    model.proposes(change("archive", "e1"))
    run("tidy", "--yes")
    assert [entries_in(prompt) for prompt in model.prompts] == [
        *(["Shared."], ["Private."], ["Global."])
    ]
    assert [(p["action"], p["scope"], p["file"]) for p in data("inbox")] == [
        ("delete", "local", "MEMORY.local.md"),
        ("delete", "global", "MEMORY.md"),
        ("archive", "local", "MEMORY.md"),
    ]


def test_only_what_changed_is_sent_again_with_what_is_related(memory, model):
    for text in ("Mail goes through SendGrid.", "Invoices are immutable.", "Indent by tabs."):
        last = memory.add(text)
    run("tidy", "--yes")
    assert "Nothing to tidy" in run("tidy", "--yes").stdout
    memory.add("We left SendGrid for Postmark.")
    memory.edit(last, "Indent by spaces.")
    run("tidy", "--yes")
    assert entries_in(model.prompts[1]) == [
        *("Mail goes through SendGrid.", "Indent by spaces.", "We left SendGrid for Postmark.")
    ]
    assert model.prompts[1].count('cues="wanted">') == 2


def test_a_rejected_change_is_not_proposed_again_in_other_words(memory, model):
    memory.add("Deploy with flyctl.")
    memory.add("Deploy on Tuesdays.")
    model.proposes(change("merge", "e1", "e2", text="Deploy with flyctl on Tuesdays."))
    run("tidy", "--yes")
    run("inbox", "reject", "--all")
    memory.add("Deploy from main.")
    model.proposes(change("merge", "e2", "e1", text="On Tuesdays, deploy with flyctl."))
    assert "0 proposals" in run("tidy", "--yes").stdout
    assert len(entries_in(model.prompts[1])) == 3


def test_entries_on_one_subject_meet_in_a_batch_however_far_apart_they_stand(root, monkeypatch):
    monkeypatch.setattr(tidy, "_ENTRY_SHARE", 800 / 29_000)
    subjects = [f"subject{chr(97 + n)}x" for n in range(20)]
    lines = [f"- {subject} {subject}{age}" for age in ("old", "new") for subject in subjects]
    write(root / "MEMORY.md", "\n".join(lines))
    batches = [entries_in(prompt) for prompt in data("tidy", "--dry-run")["prompts"]]
    assert len(batches) > 4
    for pair in zip(lines[:20], lines[20:], strict=True):
        assert any(set(pair) <= set(batch) for batch in batches), pair
