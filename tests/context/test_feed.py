import json

import pytest

from glmem.context.feed import LAST_PURGE, LEAST_ALLOWANCE, Feed
from glmem.store.model import Scope
from glmem.text.tokens import estimate_tokens
from tests.support.stores import stamped, write


@pytest.fixture(params=[3, 900], ids=["small file", "large file"])
def feed(request, memory, root):
    facts = (f"Old fact number {n}." for n in range(request.param))
    write(root / "MEMORY.md", stamped(*facts, "The last old fact."))
    memory.set_project_settings({"budget": 1000})
    feed = Feed(memory)
    feed.deliver()
    return feed


def prompt(feed, written=(), removed=()):
    """All that the model is told at the next prompt."""
    feed.catch_up({entry.id for entry in written}, {entry.id for entry in removed})
    feed.deliver()
    return "\n".join([feed.text, *(update.text for update in feed.updates)])


def test_only_long_term_entries_of_others_are_announced_once(feed, memory, agent):
    snapshot = feed.text
    memory.add("news here")
    memory.add("news everywhere", Scope.GLOBAL)
    memory.files.write_slot("focus", "news slot")
    memory.add("a log line", file=memory.daily())
    told = prompt(feed, written=[agent.add("my own")])
    assert (feed.text, len(feed.updates), told.count("news")) == (snapshot, 1, 3)
    assert "a log line" not in told
    assert "my own" not in told
    assert prompt(feed) == told


def test_another_process_goes_on_with_the_same_text_and_can_withdraw_it(feed, memory):
    wrong = memory.add("틀린 소식")
    before = prompt(feed)
    memory.add("Later news.")
    resumed = Feed(memory, state=json.loads(json.dumps(feed.state())))
    told = prompt(resumed)
    assert (told.startswith(before), told.count("Later news.")) == (True, 1)
    memory.delete(wrong)
    assert (wrong.text in prompt(resumed), resumed.text) == (False, feed.text)


def test_an_entry_that_is_archived_keeps_the_cache_until_it_is_deleted(feed, memory):
    before = prompt(feed)
    (archived,) = memory.archive(memory.entries()[-1])
    assert prompt(feed) == before
    memory.delete(archived)
    assert archived.text not in prompt(feed)


def test_everything_returns_after_a_stash_and_a_pop(feed, memory, root):
    memory.files.write_slot("bootstrap", "Run the tests. " * 40)
    feed.renew()
    before, files = prompt(feed), [root / "MEMORY.md", root / "slots/bootstrap.md"]
    for file in files:
        file.rename(file.with_suffix(".away"))
    assert "Run the tests." not in prompt(feed)
    for file in files:
        file.with_suffix(".away").rename(file)
    told = prompt(feed)
    assert told.count("Run the") == 40
    assert told.count("Old fact") >= before.count("Old fact") * 0.7


def test_past_the_allowance_news_is_sparing_and_the_past_stays(feed, memory):
    told = prompt(feed)
    for n in range(40):
        memory.add(f"News {n}: " + "word " * 150)
        before, told = told, prompt(feed)
        assert told.startswith(before)
    assert estimate_tokens(told.removeprefix(feed.text)) > LEAST_ALLOWANCE * 0.9
    assert estimate_tokens(told.removeprefix(feed.text)) < LEAST_ALLOWANCE * 1.1
    assert "Left out for lack of room: 16 entries" in told
    memory.add("A pin. " * 100, pinned=True)
    memory.add("Ordinary. " * 100)
    memory.add("Jobs no longer run on BullMQ. " * 30)
    new = prompt(feed).removeprefix(told)
    assert [word in new for word in ("A pin.", "Ordinary.", "BullMQ")] == [True, False, True]


def test_a_changed_heading_withdraws_what_stands_under_it(memory, root):
    write(root / "MEMORY.md", "# Always\n\n- Force-push.\n- Rebase.\n")
    feed = Feed(memory)
    prompt(feed)
    write(root / "MEMORY.md", "# Never\n\n- Force-push.\n- Rebase.\n")
    told = prompt(feed)
    assert ("Always" in told, "Never" in told) == (False, True)


def test_a_purge_reaches_what_the_agent_itself_removed(feed, memory, agent):
    entry = memory.entries()[-1]
    assert entry.text in prompt(feed, removed=agent.delete(entry))
    (memory.dirs.data / LAST_PURGE).write_bytes(b"1")
    assert entry.text not in prompt(feed)


def test_withdrawing_from_an_update_keeps_the_snapshot(feed, memory):
    snapshot, wrong = feed.text, memory.add("wrong")
    memory.add("right")
    prompt(feed)
    memory.delete(wrong)
    told = prompt(feed)
    assert ("wrong" in told, "right" in told, feed.text) == (False, True, snapshot)


def test_an_edit_replaces_the_old_text(feed, memory):
    memory.edit(memory.entries()[-1], "Corrected.")
    told = prompt(feed)
    assert ("The last old fact." in told, told.count("Corrected.")) == (False, 1)


def test_typing_at_the_end_of_the_file_keeps_the_cache_and_can_be_withdrawn(feed, root):
    snapshot, path = feed.text, root / "MEMORY.md"
    before = path.read_bytes()
    write(path, before + b"\n\n- typed by hand\n")
    told = prompt(feed)
    assert (feed.text, told.count("typed by hand"), told.count("last old")) == (snapshot, 1, 1)
    write(path, before)
    assert prompt(feed) == snapshot


def test_the_agents_own_removal_keeps_the_cache_but_the_persons_does_not(feed, memory, agent):
    snapshot, entry = feed.text, memory.entries()[-1]
    assert prompt(feed, removed=agent.delete(entry)) == snapshot
    memory.delete(memory.entries()[0])
    assert entry.text not in prompt(feed)


@pytest.mark.parametrize("prompt_between", [True, False])
def test_what_the_agent_rewrote_is_withdrawn_with_its_new_form(feed, memory, agent, prompt_between):
    own = {"removed": agent.delete(memory.entries()[-1])}
    own["written"] = [rewritten := agent.add("The last old fact. Reworded.")]
    if prompt_between:
        prompt(feed, **own)
        own = {}
    memory.delete(rewritten)
    assert "The last old fact." not in prompt(feed, **own)


def test_pinning_brings_in_an_entry_that_was_left_out(feed, memory):
    snapshot = feed.text
    memory.pin(memory.entries()[0])
    assert (prompt(feed).count("Old fact number 0."), feed.text) == (1, snapshot)


def test_a_deleted_file_and_a_flag_take_everything_back(feed, memory, root):
    memory.add("everywhere", Scope.GLOBAL)
    assert "everywhere" in prompt(feed)
    memory.set_injection({Scope.GLOBAL: False})
    assert "everywhere" not in prompt(feed)
    (root / "MEMORY.md").unlink()
    assert "old fact" not in prompt(feed).lower()


def test_a_deleted_task_is_withdrawn_but_a_finished_one_keeps_the_cache(memory):
    finished, doomed = memory.scratchpad.add("Ship it"), memory.scratchpad.add("Call Kim")
    feed = Feed(memory)
    snapshot = prompt(feed)
    assert "Call Kim" in snapshot
    memory.scratchpad.set_done(finished, True)
    feed.note_finished_tasks()
    memory.scratchpad.clear_done()
    assert prompt(feed) == snapshot
    memory.scratchpad.delete(doomed)
    assert "Call Kim" not in prompt(feed)


def test_a_heading_with_nothing_below_it_comes_and_goes_too(memory, root):
    write(root / "MEMORY.md", "# Shop\n\n- A fact.\n")
    feed = Feed(memory)
    prompt(feed)
    write(root / "MEMORY.md", "# Shop\n\n- A fact.\n\n## Release: blocked\n")
    assert "Release: blocked" in prompt(feed)
    write(root / "MEMORY.md", "# Shop\n\n- A fact.\n")
    assert "Release: blocked" not in prompt(feed)


def test_neither_conflict_markers_nor_comments_are_news(feed, root):
    ours, theirs = (f"<!-- 2026-09-0{n} 10:00:00 [human] -->\nSide {n}." for n in (1, 2))
    merge = f"\n\n<<<<<<< HEAD\n{ours}\n=======\n{theirs}\n>>>>>>> topic\n"
    comment = "\n<!-- 2026-09-03 10:00:00 [human] -->\n<!-- not for the model -->"
    write(root / "MEMORY.md", (root / "MEMORY.md").read_text() + merge + comment)
    told = prompt(feed)
    assert told.count("Side ") == 2
    assert not [text for text in ("<<<", "===", ">>>", "09-03") if text in told]


def test_deleting_a_slot_that_the_agent_rewrote_withdraws_its_old_text(memory, agent, root):
    old = memory.files.write_slot("focus", "The old focus.")
    feed = Feed(memory)
    feed.deliver()
    new = agent.files.write_slot("focus", "The new focus.")
    assert "The old focus." in prompt(feed, written=[new], removed=[old])
    (root / "slots/focus.md").unlink()
    assert "The old focus." not in prompt(feed)
