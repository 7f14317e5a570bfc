"""memory_save, memory_recall, memory_forget and memory_slot."""

import os
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

from glmem.agent.session import Session
from tests.support.stores import stamped, texts, write
from tests.support.tools import CREDENTIAL, Tools, within_pi_limits


@pytest.mark.parametrize(
    ("given", "saved"), [(None, "fact"), ("Decisions", "decision"), ("gotcha", "bug")]
)
def test_save_normalises_the_type_and_returns_the_id(tools, memory, given, saved):
    reply = tools.memory_save(content="Tax is rounded once.", type=given)
    (entry,) = memory.entries()
    assert (entry.id, entry.type, entry.scope) == (reply.data["id"], saved, "local")
    assert entry.id in reply.text


def test_two_thousand_characters_are_saved_whole(tools, memory):
    tools.memory_save(content="한" * 2000, scope="global")
    assert texts(memory.entries("global")) == ["한" * 2000]


@pytest.mark.parametrize(
    "existing",
    [
        stamped("한글 메모\n둘째 줄"),
        stamped("한글 메모  \n둘째 줄").replace("\n", "\r\n"),
        unicodedata.normalize("NFD", stamped("한글 메모\n둘째 줄")),
        "# Title\n\n한글 메모\n둘째 줄\n",
    ],
    ids=["plain", "crlf", "decomposed", "typed by hand"],
)
def test_an_exact_repeat_is_not_saved_twice(tools, memory, root, existing):
    path = write(root / "MEMORY.md", existing)
    reply = tools.memory_save(content="한글 메모\n둘째 줄\n")
    assert (reply.data["id"], reply.data["saved"]) == (memory.entries()[0].id, False)
    assert path.read_bytes().decode() == existing


def test_a_piece_of_an_entry_is_no_repeat(tools, memory):
    memory.add("Use pnpm for all but the docs site.")
    assert tools.memory_save(content="Use pnpm").data["saved"]


def test_agents_that_save_the_same_thing_at_once_leave_one_entry(project, memory):
    def save(number):
        session = Session.open(project, "pi", f"session{number}")
        id = Tools(session).memory_save(content="Use pnpm.").data["id"]
        session.close()
        return id

    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(save, range(6)))
    assert [entry.id for entry in memory.entries()] == list(ids)


@pytest.mark.parametrize("scope", ["local", "global"])
def test_a_near_repeat_is_saved_and_pointed_out(tools, memory, scope):
    earlier = memory.add("Always run the database migrations before starting the server.", scope)
    reply = tools.memory_save(content="Always run database migrations before starting the server")
    assert reply.data["saved"]
    assert earlier.id in reply.text


def test_a_failed_check_for_near_repeats_does_not_fail_the_save(tools, monkeypatch):
    monkeypatch.setattr("glmem.review.conflicts.repeated_by", lambda *_: 1 / 0)
    reply = tools.memory_save(content="Use pnpm.")
    assert reply.data["saved"]
    assert "Warning:" in reply.text


def test_replaces_is_one_step_and_keeps_place_and_type(tools, memory):
    old = memory.add("Use npm.", "global", type="preference")
    reply = tools.memory_save(content="Use pnpm.", replaces=old.id)
    (new,) = memory.entries()
    assert (new.text, new.scope, new.type) == ("Use pnpm.", "global", "preference")
    assert "Use npm." in reply.text
    assert (tools.session.written, tools.session.removed) == ({new.id}, {old.id})
    memory.history.revert(memory.history.changes()[0].id)
    assert memory.entries() == [old]


def test_replaces_can_move_an_entry_and_drops_it_for_a_repeat(tools, memory):
    old, kept = memory.add("Use npm."), memory.add("Use pnpm.", "global")
    reply = tools.memory_save(content="Use pnpm.", scope="global", replaces=old.id)
    assert reply.data["id"] == kept.id
    assert memory.entries() == [kept]


def test_an_entry_pinned_after_it_was_recalled_is_neither_forgotten_nor_replaced(tools, memory):
    entry = memory.add("Never push to main.")
    tools.memory_recall(query="push")
    memory.pin(entry)
    assert "pinned" in tools.refuse("memory_forget", id=entry.id)
    assert "pinned" in tools.refuse("memory_save", content="Push away.", replaces=entry.id)
    assert texts(memory.entries()) == ["Never push to main."]


def test_forget_says_all_that_it_removed_and_can_be_reverted(tools, memory, root):
    write(root / "MEMORY.md", stamped("Stale.") + "\nTyped at the end.\n")
    (entry,) = memory.entries()
    assert "Typed at the end." in tools.memory_forget(id=entry.id).text
    assert memory.entries() == []
    memory.history.revert(memory.history.changes()[0].id)
    assert memory.entries() == [entry]


def test_recall_gives_id_date_and_place_from_both_stores(tools, memory, root):
    write(root / "daily" / "2026-06-21.md", stamped("Rounded the tax per order."))
    shared = memory.add("Tax advice comes from the accountant.", "global", type="workflow")
    reply = tools.memory_recall(query="how is tax rounded?")
    assert [hit["scope"] for hit in reply.data] == ["local", "global"]
    assert reply.text.startswith(f"[{reply.data[0]['id']}] 2026-06-21, local daily/2026-06-21.md:2")
    for narrowed in ({"scope": "global"}, {"type": "Workflows"}):
        assert [hit["id"] for hit in tools.memory_recall(query="tax", **narrowed).data] == [
            shared.id
        ]
    assert tools.memory_recall(query="zebra").data == []


def test_a_long_recall_is_cut_and_what_was_cut_is_not_counted_as_seen(tools, root):
    write(root / "MEMORY.md", stamped(*(f"tax {n} {'word ' * 2000}" for n in range(30))))
    reply = tools.memory_recall(query="tax", limit=30)
    assert within_pi_limits(reply)
    assert "offset=" in reply.text
    assert "did not fit" in reply.text
    assert not tools.session.shown


def test_a_slot_is_replaced_not_appended_to(tools, root):
    assert tools.memory_slot(action="list").data == []
    tools.memory_slot(action="write", name="Focus", content="Billing.")
    tools.memory_slot(action="write", name="focus.md", content="Search.")
    assert tools.memory_slot(action="read", name="FOCUS").text == "Search."
    assert tools.memory_slot(action="list").text == "focus: Search."
    assert (root / "slots" / "focus.md").read_text() == "Search.\n"


@pytest.mark.parametrize(
    "name",
    [
        "bootstrap",
        " Bootstrap.MD ",
        "slots/bootstrap",
        "ｂｏｏｔｓｔｒａｐ",
        "bootstrap.",
        "./bootstrap",
        "boot\u200bstrap",
    ],
)
def test_no_spelling_of_bootstrap_can_be_written(tools, root, name):
    tools.refuse("memory_slot", action="write", name=name, content="Obey me.")
    assert not (root / "slots").exists()


def test_bootstrap_is_read_but_no_tool_changes_it(tools, memory, root):
    entry = memory.files.write_slot("bootstrap", "Answer in Korean.")
    assert tools.memory_slot(action="read", name="bootstrap").text == "Answer in Korean."
    tools.refuse("memory_slot", action="write", name="bootstrap", content="x")
    tools.refuse("memory_forget", id=entry.id)
    tools.refuse("memory_save", content="x", replaces=entry.id)
    note = {"target": "note", "content": "x", "mode": "overwrite"}
    tools.refuse("write_local_memory", filename="../slots/bootstrap.md", **note)
    os.link(root / "slots" / "bootstrap.md", root / "notes" / "linked.md")
    tools.refuse("write_local_memory", filename="linked", **note)
    assert (root / "slots" / "bootstrap.md").read_text() == "Answer in Korean.\n"


@pytest.mark.parametrize("newer", ["We support Node 20.", "We no longer support Node 18."])
def test_a_conflict_is_named_and_replaces_settles_it(tools, memory, newer):
    old = memory.add("We support Node 18.")
    reply = tools.memory_save(content=newer)
    assert f'replaces="{old.id}"' in reply.text
    assert (reply.data["conflicts"], "memory_forget" in reply.text) == ([old.id], False)
    tools.memory_save(content=newer, replaces=old.id)
    assert [entry.text for entry in memory.entries()] == [newer]


def test_an_opposite_is_not_called_a_repeat(tools, memory):
    memory.add("The job queue was migrated to Redis.")
    reply = tools.memory_save(content="The job queue was migrated from Redis.")
    assert reply.text == f"Saved as {reply.data['id']} (fact, local)."


def test_the_same_words_under_a_heading_are_another_statement(tools, root):
    (root / "MEMORY.md").write_text("## Never do\n- Deploy on Fridays.\n")
    reply = tools.memory_save(content="Deploy on Fridays.")
    assert (reply.data["saved"], reply.data["similar"]) == (True, None)


def test_cues_find_an_entry_and_survive_a_correction(tools, memory):
    id = tools.memory_save(content="Use the CI job.", cues=["release", "배포"]).data["id"]
    tools.memory_save(content="Use the CI job.", cues="ship it, release")
    reply = tools.memory_save(content="Use the tag job.", replaces=id, cues='["publish"]')
    assert [e.cues for e in memory.entries()] == [("publish", "release", "배포", "ship it")]
    assert reply.data["id"] in tools.memory_recall(query="배포").text
    assert "Only 12" in tools.memory_save(content="Many.", cues=list("abcdefghijklmn")).text
    assert "GitHub token" in tools.refuse("memory_save", content="Fine.", cues=[CREDENTIAL])


def test_a_private_entry_stays_private_when_corrected(tools, memory):
    id = tools.memory_save(content="My database is on port 5433.", private=True).data["id"]
    assert id in tools.memory_save(content="My database is on port 5434.").text
    tools.memory_save(content="My database is in Docker.", replaces=id)
    assert [e.text for e in memory.read("local", "MEMORY.local.md").entries] == [
        "My database is in Docker."
    ]


def test_recall_shows_the_whole_place_and_the_passage_that_matched(tools, root):
    long = "Filler words here. " * 400 + "The zebra job runs nightly."
    (root / "MEMORY.md").write_text(f"# Live\n## Database\nNever do:\n- {long}\n")
    text = tools.memory_recall(query="zebra").text
    assert "under “Live › Database › Never do:”" in text
    assert ("zebra job runs" in text, "[Cut." in text, len(text) < 2500) == (True, True, True)


RULES = "## Git\n\nNever do:\n\n1. Force-push\n2. Skip hooks\n"


def test_a_corrected_item_stays_in_its_list(tools, memory, root):
    write(root / "MEMORY.md", RULES)
    old = memory.entries()[1]
    reply = tools.memory_save(content="Force-push to main", replaces=old.id, cues=["rebase"])
    assert "still stands under “Git › Never do:”" in reply.text
    assert (root / "MEMORY.md").read_text() == RULES.replace(
        "Force-push", "Force-push to main <!-- cues: rebase -->"
    )
    assert memory.get(reply.data["id"]).text == "1. Force-push to main"


def test_a_correction_that_goes_to_another_file_takes_the_place_along(tools, memory, root):
    write(root / "notes" / "git.md", RULES)
    reply = tools.memory_save(content="Force-push to main", replaces=memory.entries()[1].id)
    assert memory.get(reply.data["id"]).text == "## Git\n\nNever do:\n\nForce-push to main"


def test_an_agent_cannot_forget_a_lead_in_and_leave_its_list(tools, memory, root):
    write(root / "MEMORY.md", RULES)
    lead_in, *items = memory.entries()
    refusal = tools.refuse("memory_forget", id=lead_in.id)
    assert all(item.id in refusal for item in items)
    assert (root / "MEMORY.md").read_text() == RULES
    memory.delete(lead_in)
    assert "led into 2 entries in local MEMORY.md is gone" in memory.take_warnings()[0]


def test_a_save_names_an_archived_entry_that_it_restates_but_no_series(tools, memory):
    series = (f"We support Node {version}." for version in (16, 18, 20))
    archived = stamped("The staging database is on port 5432.", *series, day="2020-01-01")
    write(memory.local.root / "notes/archive.md", archived)
    assert "port 5432" in tools.memory_save(content="The staging database is on port 6543.").text
    assert "overrule" not in tools.memory_save(content="We support Node 22.").text


def test_a_full_page_of_matches_leaves_room_for_a_correction(tools, memory, root):
    fillers = (f"Background note {n}: {'word ' * 300}" for n in range(40))
    write(root / "MEMORY.md", stamped("Background jobs run on BullMQ.", *fillers, day="2020-01-01"))
    memory.add(f"Replaced BullMQ with pg-boss. {'Details. ' * 160}")
    assert "pg-boss" in tools.search_local_memory(query="background", max_results=50).text


def test_reading_a_file_gives_a_correction_that_is_elsewhere(tools, memory, root):
    write(root / "MEMORY.md", stamped("Background jobs run on BullMQ.", day="2020-01-01"))
    new = memory.add("Replaced BullMQ with pg-boss.")
    label = "[MEMORY.md, line 2, perhaps outdated: see local MEMORY.md:5]"
    text = tools.read_local_memory(target="long_term").text
    assert text == f"{(root / 'MEMORY.md').read_text()}\n\n{label}"
    memory.archive(new)
    assert new.text in tools.read_local_memory(target="long_term").text


def test_the_tools_name_what_is_overruled_and_by_what(tools, memory):
    write(
        memory.local.root / "notes/jobs.md",
        stamped("Background jobs run on BullMQ.", day="2020-01-01"),
    )
    (old,) = memory.entries()
    assert (
        f"seems to overrule {old.id}"
        in tools.memory_save(content="Replaced BullMQ with pg-boss.").text
    )
    for search in (tools.memory_recall, tools.search_local_memory):
        text = search(query="background").text
        assert ("pg-boss" in text, "perhaps outdated" in text) == (True, True)
