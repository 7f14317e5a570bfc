import json

import pytest

from glmem.store.model import Entry, Scope
from glmem.transcripts.conversations import (
    Conversations,
    prompt_for,
    working_directories,
)
from tests.support.stores import write

ONE, TWO = "019ee9a1-0000-7000-8000-000000000001", "019ee9a1-0000-7000-8000-000000000002"


def entry(text, second):
    time = f"2026-06-21T09:00:{second:02}Z"
    return Entry("id", Scope.LOCAL, "MEMORY.md", 1, text, time, "019ee9a1")


def line(id, parent, second, role, content):
    if role == "assistant":
        content = [{"type": "toolCall", "name": "memory_save", "arguments": {"text": content}}]
    time, message = f"2026-06-21T09:00:{second:02}.400Z", {"role": role, "content": content}
    return {"type": "message", "id": id, "parentId": parent, "timestamp": time, "message": message}


def transcript(folder, session, *lines, cwd="/code/shop"):
    header = {"type": "session", "id": session, "timestamp": "2026-06-21T09:00:00Z", "cwd": cwd}
    text = "\n".join(map(json.dumps, [header, *lines])) + '\n{"type":"mess'
    write(folder / f"2026-06-21T09-00-00-000Z_{session}.jsonl", text)


@pytest.mark.usefixtures("pi_bin")
def test_a_real_session_shows_its_folder_and_the_prompt_behind_each_entry(
    glmem,
    memory,
    project,
    start_pi,
):
    glmem("install")
    pi = start_pi()
    pi.say("pnpm을 기억해", ("write_local_memory", {"target": "long_term", "content": "Use pnpm."}))
    pi.say(
        "And the tests?", "I will note it.", ("write_global_memory", {"content": "Use\nvitest."})
    )
    second, first = memory.entries()
    session = memory.history.origins([first])[first.id].session
    assert prompt_for(first, session).text == "pnpm을 기억해"
    assert (prompt_for(second).text, prompt_for(second).session) == ("And the tests?", session)
    assert list(working_directories()) == [project]
    conversations = Conversations(memory.dirs, project)
    (found,) = conversations.listed()
    said = [message.text for message in conversations.spoken(found.transcript)]
    assert said == ["pnpm을 기억해", "ok", "And the tests?", "I will note it.", "ok"]


def test_sessions_that_share_a_tag_are_told_apart_and_never_guessed(home):
    for session, prompt, text in ((ONE, "first", "A"), (TWO, "second", "B")):
        lines = line("u", None, 1, "user", prompt), line("a", "u", 2, "assistant", text)
        transcript(home / ".pi/agent/sessions/--code-shop--", session, *lines)
    assert prompt_for(entry("B", 2)).text == "second"
    assert prompt_for(entry("edited since", 2)) is None
    assert prompt_for(entry("edited since", 2), ONE).text == "first"
    assert prompt_for(entry("edited since", 59), ONE) is None
    assert prompt_for(entry("B", 2)._replace(session="human")) is None


def test_the_prompt_is_the_one_on_the_calls_own_branch(home):
    transcript(
        home / ".pi/agent/sessions/--code-shop--",
        ONE,
        line("u1", None, 1, "user", [{"type": "text", "text": "kept"}, {"type": "image"}]),
        line("u2", "u1", 2, "user", "abandoned"),
        line("a1", "u1", 3, "assistant", "A"),
        line("u3", "a1", 8, "user", "later"),
        line("a2", "u3", 9, "assistant", "A"),
    )
    assert prompt_for(entry("A", 3)).text == "kept\n[image]"
    assert prompt_for(entry("A", 9)).text == "later"


def test_sessions_are_found_wherever_pi_is_set_to_keep_them(home, project, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", "~/agent")
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home / "by-variable"))
    write(home / "agent/settings.json", '{"sessionDir": "~/by-setting"}')
    write(project / ".pi/settings.json", '{"sessionDir": "talks"}')
    folders = [
        home / "agent/sessions/x",
        home / "by-variable",
        home / "by-setting",
        project / "talks",
    ]
    for folder in folders:
        transcript(folder, ONE, cwd=str(folder))
        write(folder / "broken.jsonl", b"\xff[")
    assert set(working_directories([project])) == set(folders)
