"""Recall for what the agent says, runs and writes."""

import json

import pytest

from glmem.context.auto_recall import Tally, preview
from glmem.context.feed import AppendOnly, Feed
from glmem.context.snapshot import build_context
from glmem.search.work import FinishedCall, Work, work_of
from tests.support.outgrown import BILLING, PORT, RELEASE
from tests.support.stores import write

PLAN = "I'll publish the release from this laptop."
FAILURE = "Error: listen EADDRINUSE :::5433 (postgres)"


@pytest.fixture
def feed(memory, recall):
    feed = Feed(memory, recall=lambda: recall)
    feed.deliver("get 0.30 out to people")
    return feed


def brought(feed, **work):
    return [entry.text for u in feed.after_tool("call", Work(**work)) for entry in u.entries]


def note(memory, text, *cues):
    return memory.add(text, file="notes/a.md", cues=cues).text


@pytest.mark.parametrize(
    "work",
    [
        {"said": PLAN},
        {"commands": ["./publish-release.sh --from=laptop"]},
        {"written": "publishRelease(laptop)"},
    ],
)
def test_words_a_command_or_an_edit_bring_what_the_prompt_did_not(feed, work):
    assert [brought(feed, **work), brought(feed, **work)] == [[RELEASE], []]


def test_evidence_adds_up_over_one_prompts_work_but_not_by_repetition(memory, recall):
    rule = note(memory, "Each service gets a cgroup quota in the compose file, or the host swaps.")
    said, command = Work(said="I'll look for a quota."), Work(commands=["rg cgroup deploy"])
    context = build_context(memory)

    def after(*steps):
        return [item.entry.text for item in preview(recall, context, steps).recalled]

    assert after(said, command) == after(said, "ok, go on", command) == [rule]
    assert after(said, "paint the kettle", command) == after(*[command] * 4) == []


def test_repeating_a_recalled_entry_brings_nothing(feed, memory, recall):
    first = note(memory, "Quokka snapshots are restored from the glacier vault.")
    other = "Quokka snapshots in the glacier vault cost nine euros a month, says finance."
    assert brought(feed, said=first) == [first]
    note(memory, other)
    for echo in (first, f"Memory says: {first} I'll keep to that.", "Glacier vault: quokka."):
        assert brought(feed, said=echo, written=echo) == []
    assert brought(feed, said="Finance wants the cost in euros for each month.") == [other]


def test_work_brings_four_entries_a_prompt_and_all_of_recall_eight(feed, memory):
    names = "alpaca bison cobra dingo egret ferret gecko heron ibis jackal".split()
    for name in names:
        note(memory, f"{name}x {name}y {name}z is fragile.")
        note(memory, f"lib/{name}.rs is generated.")
    by_words = [brought(feed, said=f"{n}x {n}y {n}z") for n in names]
    by_files = [brought(feed, paths=[f"lib/{name}.rs"]) for name in names]
    assert [sum(map(len, found)) for found in (by_words, by_files)] == [4, 4]
    feed.deliver("ok, go on")
    assert brought(feed, said="jackalx jackaly jackalz")


def test_what_is_kept_between_hooks_holds_no_word_and_goes_on(memory, recall):
    feed = Feed(memory, recall=lambda: recall, append_only=AppendOnly())
    feed.deliver("a laptop for the intern's desk upstairs")
    brought(feed, said="I'll look at the workflow.")
    state = json.dumps(feed.state())
    assert ("laptop" in state, "workflow" in state) == (False, False)
    (lead,) = Tally.load(json.loads(state)["tally"]).leads.values()
    assert lead.total > max(lead.score, *lead.work.values()) > 0


@pytest.mark.parametrize(
    ("text", "cues", "muted", "other"),
    [
        ("Refunds skip the ledger.", ["not:refund", "not:ledgers"], "refunds ledger", None),
        ("Refunds skip the ledger.", ["not:환불", "not:원장"], "환불 원장", "refunds ledger"),
        ("Refunds skip the ledger.", ["not:kettle"], "kettle", "refunds ledger"),
        ("lib/fx.rs skips the ledger.", ["not:lib/fx.rs"], Work(paths=["lib/fx.rs"]), "fx ledger"),
        (
            "lib/ and fx.rs are audited.",
            ["not:lib/"],
            Work(paths=["lib/b.rs"]),
            Work(paths=["fx.rs"]),
        ),
    ],
)
def test_a_not_cue_makes_a_word_or_path_no_evidence(memory, recall, text, cues, muted, other):
    def matched(about):
        found = recall.for_work(about) if isinstance(about, Work) else recall.for_prompt(about)
        return [entry.text for entry in found.entries if entry.file == "notes/a.md"]

    entry = memory.add(text, file="notes/a.md")
    assert matched(muted) == ([] if muted == "kettle" else [text])
    memory.set_cues(entry, cues=cues)
    assert matched(muted) == []
    assert not other or matched(other) == [text]


@pytest.mark.parametrize(
    ("arguments", "output", "expected"),
    [
        ({"command": "cat src/billing/tax.py | head"}, "", [BILLING]),
        ({"command": "cd src && sed -i 's/a/b/' billing/tax.py"}, "", [BILLING]),
        ({"command": "echo x >> src/billing/tax.py"}, "", [BILLING]),
        ({"command": "Get-Content -Path 'src\\billing\\tax.py'"}, "", [BILLING]),
        ({"command": "rg -n RATE"}, "src/billing/tax.py:1:RATE = 1\n", [BILLING]),
        ({"pattern": "RATE", "path": "src"}, "billing/tax.py:1: RATE = 1", [BILLING]),
        ({"pattern": "RATE"}, "Found 1 match\n---\nFile: src/billing/tax.py\nL1: RATE", [BILLING]),
        ({"command": "head src/billing/*.py"}, "", [BILLING]),
        ({"command": "git show HEAD~1:src/billing/tax.py"}, "", [BILLING]),
        ({"include": ["src/*/tax.py", "\0*", 3]}, "", [BILLING]),
        ({"path": "pi-gl-mem/README.md", "content": PLAN}, "", [RELEASE]),
        ({"path": "@src/billing/tax.py"}, "", [BILLING]),
        ({"command": "make 2>&1 | tail"}, FAILURE, [PORT]),
        ({"command": "make || true"}, FAILURE, [PORT]),
        ({"command": "make"}, FAILURE, []),
        ({"command": "cat old.log | tail"}, FAILURE, []),
        ({"command": "cat old.log; echo ---"}, FAILURE, []),
        ({"command": "make | tail"}, "EADDRINUSE 5433 postgres: 0 failed, no errors", []),
        ({"content": PLAN}, "", []),
        ({"path": ".pi-gl-mem/notes/b.md", "content": PLAN}, "", []),
        ({"path": "a.md", "edits": [{"oldText": PLAN, "newText": f"{PLAN}\nx"}]}, "", []),
        ({"file_path": "a.md", "old_string": "x", "new_string": PLAN}, "", [RELEASE]),
        ({"command": f"*** Begin Patch\n*** Add File: a.md\n+{PLAN}\n*** End"}, "", [RELEASE]),
        ({"command": ["\0"], "path": 3, "edits": "x"}, "\ud800", []),
        ({"command": "cat '\0' \ud800.py; cd '~\0'; grep"}, "\0:1", []),
    ],
)
def test_a_call_is_read_by_its_arguments_and_output(feed, project, arguments, output, expected):
    write(project / "src/billing/tax.py", "RATE = 1\n")
    work = work_of("", [FinishedCall(arguments, output)], str(project))
    assert brought(feed, **work._asdict()) == expected


def test_the_command_line_tries_words_and_commands(glmem, memory, recall):
    def recalled(*options):
        return [
            e["text"] for e in json.loads(glmem("context", "--json", *options).stdout)["recalled"]
        ]

    assert recalled("--prompt", "get 0.30 out") == []
    assert recalled("--prompt", "get 0.30 out", "--say", PLAN) == [RELEASE]
    assert recalled("--command", "sed -i s/a/b/ src/billing/tax.py") == [BILLING]
