"""`memory_forget` and `replaces` find an entry by its words, since the snapshot has no ids."""

import unicodedata

import pytest

from glmem.safety.secrets import mask
from tests.support.stores import texts
from tests.support.tools import CREDENTIAL

QUEUE, RETRIES = "Jobs run on `BullMQ`.", "Jobs run on `BullMQ`. They are retried twice."


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (QUEUE, "jobs run  on BullMQ"),
        (QUEUE, f"[2026-06-21, fact] {QUEUE}"),
        (QUEUE, f"“{QUEUE}”"),
        ("デプロイは金曜日に行う。", "「デプロイは金曜日に行う。」"),
        ("Don’t clear the user’s cache.", "Don't clear the user's cache"),
        (RETRIES, "They are retried twice"),
        ("배포는 화요일에만 한다.", unicodedata.normalize("NFD", "배포는 화요일에만 한다.")),
        (f"The bot signs in with {CREDENTIAL} daily.", mask(f"signs in with {CREDENTIAL} daily")),
    ],
)
def test_the_words_as_they_were_told_are_enough(tools, memory, text, words):
    memory.add("Use pnpm.")
    memory.add(text)
    tools.memory_forget(id=words)
    assert texts(memory.entries()) == ["Use pnpm."]


def test_a_whole_entry_goes_before_one_that_only_holds_the_words(tools, memory):
    memory.add(QUEUE)
    memory.add(RETRIES)
    tools.memory_save(content="Jobs run on pg-boss.", replaces=QUEUE)
    assert texts(memory.entries()) == [RETRIES, "Jobs run on pg-boss."]


def test_only_the_item_with_the_words_goes(tools, memory):
    memory.add("- Use pnpm.\n- Deploy on Tuesdays.")
    tools.memory_forget(id="Deploy on Tuesdays.")
    assert texts(memory.entries()) == ["- Use pnpm."]


@pytest.mark.parametrize(
    ("words", "listed"), [("run on BullMQ", [0, 1]), ("twice", [1]), ("retried three times", [1])]
)
def test_unclear_words_list_the_candidates_and_change_nothing(tools, memory, words, listed):
    entries = [memory.add(QUEUE), memory.add(RETRIES)]
    error = tools.refuse("memory_forget", id=words)
    assert [at for at, entry in enumerate(entries) if entry.id in error] == listed
    assert tools.refuse("memory_save", content="New.", replaces=words) == error
    assert memory.entries() == entries


def test_words_do_not_get_past_a_pin(tools, memory):
    memory.add(QUEUE, pinned=True)
    assert "pinned" in tools.refuse("memory_forget", id=QUEUE)
