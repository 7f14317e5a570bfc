import json

import pytest

from glmem.context.feed import LEAST_ALLOWANCE, AppendOnly, Feed
from glmem.search.work import Work
from glmem.store.git.trust import Authority
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.tokens import estimate_tokens
from tests.support.outgrown import BILLING, RELEASE
from tests.support.stores import write

ASK = "publish release 0.30 from my laptop"


class Hooks:
    """Each call is a new feed, with only the saved state to go by."""

    def __init__(self, memory, recall):
        self.memory, self.recall, self.saved = memory, recall, "null"

    def __call__(self, prompt="", paths=(), mark="", dropped=(), **options):
        state = json.loads(self.saved)
        feed = Feed(
            self.memory, recall=lambda: self.recall, append_only=AppendOnly(**options), state=state
        )
        feed.go_to(mark, set(dropped))
        if not paths:
            feed.catch_up(set(), set())
        sent = feed.after_tool("", Work(paths=paths)) if paths else feed.deliver(prompt)
        self.saved = json.dumps(feed.state())
        return "\n".join(update.text for update in sent)


@pytest.fixture
def hook(memory, recall):
    hook = Hooks(memory, recall)
    assert "Status 149" in hook()
    return hook


def test_each_thing_is_sent_once_and_the_state_holds_no_text(hook, memory):
    assert hook("ok") == ""
    memory.add("Fresh news.")
    sent = hook(ASK)
    assert ("Fresh news." in sent, RELEASE in sent, "Status" in sent) == (True, True, False)
    assert BILLING in hook(paths=["src/billing/tax.py"])
    assert hook(ASK) + hook(paths=["src/billing/tax.py"]) == ""
    assert not [word for word in ("Fresh", "laptop", "Status", "tax.py") if word in hook.saved]


def test_trust_is_evaluated_once_for_each_event(hook, memory, monkeypatch):
    asked = []
    monkeypatch.setattr(Memory, "authority", property(lambda _: asked.append(1) or Authority.FULL))
    memory.add("Fresh news.")
    asked.clear()
    assert RELEASE in hook(ASK)
    assert BILLING in hook(paths=["src/billing/tax.py"])
    assert len(asked) == 2


def test_a_notice_names_what_no_longer_holds_without_its_secret(hook, memory):
    token = "gh" + "p_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    secret = memory.add(f"Token {token}")
    hook()
    memory.delete(secret)
    memory.edit(memory.entries()[-1], "Corrected.")
    notice, update = hook().split("</glmem-withdrawn>")
    assert ("Status 149" in notice, secret.id in notice, token[:12] in notice) == (
        True,
        True,
        False,
    )
    assert ("Corrected." in update, hook()) == (True, "")


def test_a_flag_withdraws_a_store_and_brings_it_back(hook, memory):
    memory.set_injection({Scope.LOCAL: False})
    assert "All local memory" in hook(ASK)
    assert hook(ASK) == ""
    memory.set_injection({Scope.LOCAL: True})
    sent = hook()
    assert ("Status 149" in sent, "withdrawn" in sent) == (True, False)


def test_past_the_allowance_recall_corrections_and_withdrawals_still_come(hook, memory):
    sent = []
    for n in range(30):
        last = memory.add(f"News {n}: " + "word " * 150)
        sent.append(hook())
    assert LEAST_ALLOWANCE * 0.9 < sum(map(estimate_tokens, sent)) < LEAST_ALLOWANCE * 1.1
    assert RELEASE in hook(ASK)
    memory.delete(last, next(e for e in memory.entries() if e.text.startswith("News 0:")))
    notice = hook()
    assert ("News 0:" in notice, "News 29" in notice) == (True, False)
    memory.edit(next(e for e in memory.entries() if e.text.startswith("News 1:")), "Put right.")
    assert "Put right." in hook()


@pytest.mark.parametrize(
    ("scope", "file"), [("local", "notes/archive.md"), ("global", "MEMORY.md")]
)
def test_what_is_moved_still_holds_until_it_is_deleted(memory, recall, root, scope, file):
    write(
        root / "MEMORY.md", "# Git\n\nNever do:\n- Force-push.\n- Rebase.\n\n# CI\n\n- Use nox.\n"
    )
    memory.add("Tax is rounded once.")
    hook = Hooks(memory, recall)
    hook()
    moved = memory.move(*memory.entries(), scope=scope, file=file)
    assert ("withdrawn" in (sent := hook()), "Tax" in sent, hook()) == (False, False, "")
    memory.delete(moved[-1])
    notice = hook()
    assert ("no longer hold" in notice, "Tax is" in notice, "Git" in notice) == (True, True, False)


def test_the_edit_of_a_recalled_note_comes_with_its_withdrawal(hook, memory):
    rule = memory.add("Polish the lighthouse lamp with a dry cloth.", file="notes/lamp.md")
    assert "dry cloth" in hook("Polish the lighthouse lamp")
    memory.edit(rule, "Use a wet sponge.")
    assert "wet sponge" in hook().partition("</glmem-withdrawn>")[2]


@pytest.mark.parametrize("room", [None, 3000])
def test_a_change_of_trust_gives_all_of_the_store_again(memory, recall, glmem, room):
    memory.set_project_settings({"budget": 0})
    hook = Hooks(memory, recall)
    facts = hook().count("Status ")
    for change, is_void in ((["--revoke"], True), ([], False)):
        glmem("trust", *change)
        sent = [hook(snapshot_room=room, update_room=9000) for _ in range(6 if room else 1)]
        assert ("All local memory" in sent[0], "".join(sent).count("Status ")) == (is_void, facts)
        assert not room or max(map(len, sent)) <= 9000
        assert hook() == ""


def test_after_a_rewind_recall_news_and_notices_come_again(hook, memory):
    memory.add("Kept news.")
    hook(mark="1")
    memory.delete(memory.entries()[-2])
    memory.add("Dropped news.")
    first = hook(ASK, mark="2")
    assert all(part in first for part in ("Status 149", "Dropped news.", RELEASE))
    assert hook(ASK, mark="3", dropped=["2"]) == first
    assert hook(ASK, mark="4") == ""


def test_where_rewinds_are_hidden_a_reworded_prompt_gets_its_recall_once_more(hook):
    prompts = [
        ASK,
        "what is our policy on a laptop, and who signs off when teams publish a release",
    ]
    prompts += [f"{ASK} today", f"{ASK} please"]
    sent = [hook(text, mark=str(n), hides_rewinds=True) for n, text in enumerate(prompts)]
    assert [RELEASE in text for text in sent] == [True, False, True, False]


def test_text_stays_within_a_clients_room(memory, recall):
    memory.set_project_settings({"budget": 0})
    hook = Hooks(memory, recall)
    assert 2000 < len(hook(snapshot_room=3000)) <= 3000
    for n in range(40):
        memory.add(f"News {n}: " + "word " * 30)
    sent = hook(ASK, update_room=5000)
    assert (len(sent) <= 5000, "Left out" in sent, RELEASE in sent) == (True, True, True)


@pytest.mark.parametrize("state", ['{"version": 0}', '{"version": 4, "shown": 3}', "{}"])
def test_a_state_that_cannot_be_used_starts_again(hook, state):
    hook.saved = state
    assert "Status 149" in hook()
