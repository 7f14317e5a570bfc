import json

import pytest

from glmem.context.auto_recall import MOST_TOKENS, preview
from glmem.context.feed import Feed
from glmem.context.render import record
from glmem.context.snapshot import build_context
from glmem.search.work import Work
from glmem.store.model import Scope
from glmem.store.settings.user import set_option
from tests.support.outgrown import BILLING, KOREAN, PORT, RELEASE
from tests.support.stores import stamped, write

ASK = "publish release 0.30 from my laptop"


@pytest.fixture
def feed(memory, recall):
    feed = Feed(memory, recall=lambda: recall)
    feed.deliver()
    assert RELEASE not in feed.text
    return feed


def told(feed, prompt=""):
    feed.catch_up(set(), set())
    feed.deliver(prompt)
    return "\n".join(update.text for update in feed.updates)


def find(memory, text):
    return next(entry for entry in memory.entries() if entry.text == text)


@pytest.mark.parametrize(
    ("prompt", "rule"), [(ASK, RELEASE), ("금요일에 데이터베이스 마이그레이션을 실행해줘", KOREAN)]
)
def test_a_prompt_brings_an_old_rule_once_with_its_id_and_date(feed, memory, prompt, rule):
    snapshot, entry = feed.text, find(memory, rule)
    first = told(feed, prompt)
    assert [part in first for part in (rule, entry.id, entry.time[:10], "out of date")] == [
        True
    ] * 4
    assert (told(feed, prompt), feed.text, feed.recalled) == (first, snapshot, 1)


def test_small_talk_brings_nothing(feed):
    assert told(feed, "ok, go on") == ""


def test_a_file_and_an_error_bring_what_names_them(feed, project):
    (by_file,) = feed.after_tool("c1", Work(paths=[str(project / "src/billing/tax.py")]))
    error = "Error: listen EADDRINUSE: address already in use :::5433 (postgres)"
    (by_error,) = feed.after_tool("c2", Work(error=error))
    assert [(u.call, [e.text for e in u.entries]) for u in (by_file, by_error)] == [
        ("c1", [BILLING]),
        ("c2", [PORT]),
    ]
    assert feed.after_tool("c3", Work(paths=["src/billing/tax.py"])) == []


def test_a_prompt_brings_at_most_five_entries_and_600_tokens(feed, memory, recall):
    for n in range(4):
        memory.add(
            f"Kafka consumer rebalance rule {n}: " + "한국어 설명 " * 40, file="notes/kafka.md"
        )
    for n in range(8):
        memory.add(f"Zookeeper quorum election rule {n}.", file="notes/zoo.md")
    recall.sync()
    (long,), (short,) = map(feed.deliver, ("kafka consumer rebalance", "zookeeper quorum election"))
    assert (0 < len(long.items) < 4, long.tokens <= MOST_TOKENS) == (True, True)
    assert 0 < len(short.items) <= 5


def test_a_long_entry_is_cut_openly_and_does_not_count_as_read(feed, memory, recall):
    memory.add("Kafka consumer rebalance: " + "한국어 설명 " * 200, file="notes/kafka.md")
    recall.sync()
    (update,) = feed.deliver("kafka consumer rebalance")
    assert ("[Cut" in update.text, update.tokens <= MOST_TOKENS) == (True, True)
    assert update.whole_entries == []


def test_of_a_long_entry_the_passage_that_matched_is_given(feed, memory, recall):
    text = "한국어 설명 " * 200 + "Kafka consumer rebalance takes a minute."
    memory.add(text, file="notes/kafka.md")
    recall.sync()
    (update,) = feed.deliver("kafka consumer rebalance")
    assert "Kafka consumer rebalance takes a minute. [Cut" in update.text
    assert update.tokens <= MOST_TOKENS


@pytest.mark.parametrize("file", ["MEMORY.md", "notes/release.md", "daily/2020-01-01.md"])
@pytest.mark.parametrize("change", ["delete", "edit"])
def test_a_recalled_entry_is_withdrawn_from_whichever_file_it_came(memory, recall, file, change):
    entry = find(memory, RELEASE)
    (entry,) = [entry] if file == entry.file else memory.move(entry, scope="local", file=file)
    memory.add("A log line.", file=memory.daily())
    recall.sync()
    feed = Feed(memory, recall=lambda: recall)
    assert RELEASE in told(feed, ASK)
    snapshot = feed.text
    memory.delete(entry) if change == "delete" else memory.edit(entry, "Ask first.")
    assert (RELEASE in told(feed), feed.text) == (False, snapshot)


def test_a_new_snapshot_keeps_what_was_recalled_but_compaction_starts_again(feed, memory):
    told(feed, ASK)
    memory.delete(memory.entries()[-1])
    assert RELEASE in told(feed)
    feed.renew()
    assert (told(feed), RELEASE in told(feed, ASK)) == ("", True)


def test_the_flags_and_the_setting_gate_it(feed, memory):
    assert RELEASE in told(feed, ASK)
    memory.set_injection({Scope.LOCAL: False})
    assert feed.after_tool("c1", Work(paths=["src/billing/tax.py"])) == []
    assert told(feed, ASK) == ""
    memory.set_injection({Scope.LOCAL: True})
    set_option(memory.dirs, "auto_recall", False)
    assert told(feed, ASK) == ""


def test_what_a_tool_has_shown_is_not_recalled(feed, memory):
    feed.saw([find(memory, RELEASE).id])
    assert told(feed, ASK) == ""


def test_activity_keeps_the_words_that_matched_and_never_the_prompt(feed, memory):
    token = "gh" + "p_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    (update,) = feed.deliver(f"{ASK} with {token}")
    record(memory, update)
    (event,) = memory.activity.events()
    assert (event.automatic, "laptop" in event.summary) == (True, True)
    assert "laptop" in event.detail["why"][find(memory, RELEASE).id]
    assert ASK not in event.summary + json.dumps(event.detail)
    assert token not in event.summary + json.dumps(event.detail)


def test_the_preview_is_what_the_feed_brings(feed, memory, recall):
    shown = preview(recall, build_context(memory), [ASK, Work(paths=["src/billing/tax.py"])])
    sent = [*feed.deliver(ASK), *feed.after_tool("c1", Work(paths=["src/billing/tax.py"]))]
    assert [update.text for update in shown.updates] == [update.text for update in sent]
    assert [item.entry.text for item in shown.recalled] == [RELEASE, BILLING]


STEPS = "# Failover\nIn this order:\n1. Stop all writers.\n2. Promote the zookeeper replica.\n3. Tell Ana.\n"
PROMOTE = "promote the zookeeper replica"


def test_a_step_brings_its_procedure_which_any_changed_step_withdraws(feed, root, recall):
    write(root / "notes/failover.md", STEPS)
    recall.sync()
    whole = "In this order:\n  1. Stop all writers.\n  2. Promote the zookeeper replica.\n  3. Tell Ana."
    assert whole in told(feed, PROMOTE)
    assert told(feed, "stop all writers").count("Stop all") == 1
    write(root / "notes/failover.md", STEPS.replace("Ana", "Bo"))
    assert told(feed) == ""
    assert whole.replace("Ana", "Bo") in told(feed, PROMOTE)


def test_a_step_of_a_procedure_that_is_too_long_says_so(feed, root, recall):
    write(root / "notes/failover.md", STEPS + "4. " + "Wait a while. " * 200)
    recall.sync()
    text = told(feed, PROMOTE)
    assert [part in text for part in ("2. Promote", "One of several", "1. Stop")] == [
        True,
        True,
        False,
    ]


def test_an_entry_stays_out_if_its_correction_does_not_fit(feed, memory, recall):
    old = "The grafana dashboard listens on port 3000."
    new = (
        "The grafana dashboard no longer listens on port 3000: it moved to 3100. "
        + "Details. " * 120
    )
    best = "Kafka consumer rebalance, zookeeper quorum election: " + "Wait. " * 230
    write(memory.local.root / "notes/ops.md", stamped(old, new, best))
    recall.sync()
    text = told(
        feed, "kafka consumer rebalance, zookeeper quorum election, grafana dashboard listens"
    )
    assert [part in text for part in ("Kafka", "3100", old)] == [True, False, False]
    assert "3100" in told(feed, "where the grafana dashboard listens")


def test_a_match_far_down_the_list_does_not_come_without_its_correction(feed, root, recall):
    old = "The grafana dashboard listens on port 3000."
    new = "No longer port 3000: grafana moved to 3100."
    topics = ("Kafka rebalance", "Zookeeper quorum", "Redis eviction", "Nginx reload", "Vault seal")
    better = [f"{topic} outage drill: " + "=" * 1300 for topic in topics]
    write(root / "notes/ops.md", stamped(old, new, *better))
    recall.sync()
    text = told(feed, ", ".join(topics) + " outage drill, grafana dashboard listens")
    assert "outage drill" in text
    assert old not in text


def test_past_the_allowance_the_best_match_still_comes_and_nothing_is_cleared(feed, root, recall):
    topics = [f"runbook{n}a runbook{n}b runbook{n}c" for n in range(14)]
    short = ["Drain the kafka consumer before a rebalance.", "A kafka consumer rebalance is slow."]
    write(root / "notes/ops.md", stamped(*(f"{t}: " + "=" * 1500 for t in topics), *short))
    recall.sync()
    text = ""
    for topic in topics:
        before, text = text, told(feed, topic)
        assert (text.startswith(before), topic in text) == (True, True)
    assert told(feed, "kafka consumer rebalance").count("kafka") == 1


@pytest.mark.parametrize("prompt_between", [True, False])
def test_a_note_that_the_agent_rewrote_is_withdrawn_with_its_new_form(
    memory, agent, recall, prompt_between
):
    (old,) = memory.move(find(memory, RELEASE), scope="local", file="notes/release.md")
    recall.sync()
    feed = Feed(memory, recall=lambda: recall)
    assert RELEASE in told(feed, ASK)
    agent.delete(old)
    rewritten = agent.add(f"{RELEASE} Reworded.", file=old.file)
    own = ({rewritten.id}, {old.id})
    if prompt_between:
        feed.catch_up(*own)
        memory.add("Another fact.", file=old.file)
        own = (set(), set())
        assert (RELEASE in told(feed), "Another" in told(feed)) == (True, False)
    memory.delete(rewritten)
    feed.catch_up(*own)
    assert RELEASE not in told(feed)


def test_a_file_still_confirms_the_prompt_before_some_small_talk(feed, memory, recall):
    rule = memory.add("Xero lets us exchange each token only once.", file="notes/sync.md")
    recall.sync()
    assert told(feed, "the nightly contact import loses its token") == told(feed, "ok, go on") == ""
    (update,) = feed.after_tool("call", Work(paths=["xero/contacts.ts"]))
    assert update.entries == [rule]
