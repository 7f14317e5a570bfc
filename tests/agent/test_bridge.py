import json
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glmem.agent.pi.conversation import MAX_LINE_BYTES, BridgeMessage, Bridges, answer
from glmem.agent.pi.install import child_command
from glmem.agent.session import Session
from glmem.search.recall import Recall
from glmem.store.model import Scope
from glmem.store.presence import attached
from tests.support.pi_probes import until
from tests.support.stores import texts, write


@pytest.fixture
def bridges(project):
    with closing(Session.open(project, "http")) as host, closing(Bridges(host)) as bridges:
        yield bridges


def call(bridges, client, name, /, **arguments):
    reply = bridges.handle({"op": "call", "client": client, "name": name, "arguments": arguments})
    assert not reply["failed"], reply


def prompt(bridges, client):
    reply = bridges.handle({"op": "prompt", "client": client})
    return "\n".join([reply["system"], *(update["text"] for update in reply["updates"])])


def test_bad_lines_are_answered_and_the_child_goes_on(memory):
    save = {"op": "call", "id": 7, "name": "memory_save", "arguments": {"content": "한글\u2028x"}}
    lines = [b"{", b"\xff", b"[" * 100_000, b"[]", b'{"op":"dance"}', b"x" * (MAX_LINE_BYTES + 9)]
    sent = b"\n".join([*lines, b"", json.dumps(save, ensure_ascii=False).encode()])
    done = subprocess.run(child_command(), input=sent, capture_output=True, timeout=60)
    *refusals, saved = map(json.loads, done.stdout.splitlines())
    assert [list(refusal) for refusal in refusals] == [["error"]] * len(lines)
    assert (saved["id"], saved["failed"], done.stderr, done.returncode) == (7, False, b"", 0)
    assert texts(memory.entries()) == ["한글\u2028x"]


NOT_FOR_THE_START = """
    typer rich mcp textual numpy rapidfuzz markdown_it subprocess asyncio
    glmem.agent.registry glmem.search.substring glmem.store.presence
    glmem.cli glmem.doctor glmem.inbox glmem.review.finding glmem.purge glmem.query glmem.importers
    glmem.store.activity glmem.store.files glmem.store.history glmem.store.proposals
    glmem.store.write.writer glmem.store.journal.rows glmem.store.journal.merge
    glmem.safety.planted glmem.text.wording
"""
FIRST_PROMPT = """
import sys, threading
import glmem.agent.pi.conversation

def serve(handle, close):
    threading.Thread.start = lambda _: None  # Nobody waits for what is done in the background.
    handle({"op": "hello"})
    reply = handle({"op": "prompt", "text": "How do I rotate the gateway's signing certificate?"})
    assert "drain it first" in reply["updates"][0]["text"]
    print(*sys.modules)

glmem.agent.pi.conversation.serve = serve
from glmem.agent.bridge import main
main()
"""


def test_the_first_prompt_waits_for_no_module_that_it_does_not_need(memory):
    memory.add("Deploys go out on Tuesdays.")
    memory.add("To rotate the gateway's signing certificate, drain it first.", file="notes/a.md")
    with Recall(memory) as recall:
        recall.sync()
    loaded = subprocess.check_output([sys.executable, "-c", FIRST_PROMPT], text=True).split()
    assert not set(loaded).intersection(NOT_FOR_THE_START.split())


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("op", ["hello"]),
        ("client", "c" * 201),
        ("env", {"A": 1}),
        ("tools", "read"),
        ("turn", True),
    ],
)
def test_a_field_of_the_wrong_kind_is_named(bridges, field, value):
    assert f"`$.{field}" in bridges.handle({"op": "hello", field: value})["error"]


def test_an_extension_of_another_version_is_told_to_install_again(bridges):
    reply = bridges.handle({"op": "hello", "client": "a"})
    assert "Run `glmem install` again" in reply["error"]


def test_any_message_gets_an_answer(bridges):
    words = st.text(st.characters(exclude_categories=()), max_size=5) | st.just("\ud800")
    values = st.recursive(
        st.none() | st.booleans() | st.integers() | words,
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    )
    fields = dict.fromkeys(BridgeMessage.__struct_fields__[1:], values)
    ops = st.sampled_from(["hello", "look", "prompt", "call"])

    @given(st.fixed_dictionaries({"op": ops}, optional=fields))
    def check(message):
        reply = answer(bridges.handle, json.dumps(message).encode())
        assert len(reply.keys() & {"error", "tools", "system", "failed"}) == 1

    check()


def test_two_sessions_hear_of_each_other_but_not_of_themselves(bridges):
    snapshot = prompt(bridges, "a")
    assert prompt(bridges, "b") == snapshot
    call(bridges, "a", "memory_save", content="From a.")
    call(bridges, "a", "memory_slot", action="write", name="focus", content="Focus of a.")
    call(bridges, "a", "write_local_memory", target="daily", content="Log of a.")
    assert prompt(bridges, "a") == snapshot
    assert [word in prompt(bridges, "b") for word in ("From", "Focus of", "Log of")] == [
        True,
        True,
        False,
    ]


def test_an_entry_that_the_agent_forgot_can_come_back_and_be_withdrawn(bridges, memory):
    entry = memory.add("Doubtful.")
    snapshot = prompt(bridges, "a")
    call(bridges, "a", "memory_forget", id=entry.id)
    assert prompt(bridges, "a") == snapshot
    memory.history.revert(memory.history.changes()[0].id)
    assert prompt(bridges, "a") == snapshot
    memory.delete(entry)
    assert "Doubtful." not in prompt(bridges, "a")


def test_looking_does_not_let_the_agent_overwrite_what_it_was_not_sent(bridges, memory):
    memory.add("Unseen.", Scope.GLOBAL)
    assert "Unseen." in bridges.handle({"op": "look", "client": "a"})["system"]
    call(bridges, "a", "write_global_memory", content="New.", mode="overwrite")
    assert texts(memory.entries()) == ["Unseen.", "New."]


def test_settings_that_break_mid_session_withdraw_everything_with_a_warning(bridges, memory, root):
    memory.add("Known.")
    assert "Known." in prompt(bridges, "a")
    write(root / "pi_gl_settings.json", "{oops")
    reply = bridges.handle({"op": "prompt", "client": "a"})
    assert "Known." not in reply["system"]
    assert "pi_gl_settings.json, line 1" in reply["warnings"][0]


def test_a_remote_pi_that_falls_silent_drops_off_and_can_come_back(memory):
    def sessions():
        return [agent.actor.session for agent in attached(memory.dirs)]

    ping = {"op": "ping", "session": "abc"}
    with closing(Session.open(None, "http")) as host, closing(Bridges(host, 0.5)) as bridges:
        for _ in range(2):
            until(lambda: bridges.handle(ping) == {} and sessions() == ["abc"])
            until(lambda: not sessions())


def test_what_was_read_before_a_compaction_is_not_overwritten(bridges, memory):
    memory.add("Drain the gateway first.", file="notes/ops.md")
    call(bridges, "a", "read_local_memory", target="note", filename="ops")
    bridges.handle({"op": "prompt", "client": "a", "renew": True})
    note = {"target": "note", "filename": "ops", "mode": "overwrite"}
    call(bridges, "a", "write_local_memory", content="Restart it.", **note)
    assert set(texts(memory.entries())) == {"Drain the gateway first.", "Restart it."}
