"""The hooks through rewinds, moves and a full disk, with transcripts as each client writes them."""

import json
import os
import re
import subprocess
import sys

import pytest

from glmem.agent import state
from glmem.agent.hooks.client import NAMES, named
from glmem.agent.hooks.install import hook_command
from glmem.store.memory import Memory
from tests.agent.hooks.test_answering import call, prompt, start, told
from tests.support.stores import stamped, texts, write

ASK = "Polish the lighthouse lamp"
RULE = "Polish the lighthouse lamp with a dry cloth."


def append(path, *records):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    return str(path)


@pytest.fixture
def other(project):
    folder = project.parent / "other"
    write(folder / ".pi-gl-mem/MEMORY.md", stamped("The blog indents with spaces."))
    with Memory(folder) as memory:
        yield memory


def test_a_rewind_in_claude_code_brings_what_it_dropped_with_the_first_call(memory, home):
    log = home / "chat.jsonl"

    def typed(id, parent, text="ok"):
        line = {"type": "user", "promptId": id, "uuid": id, "parentUuid": parent}
        append(log, line | {"message": {"content": text}})
        append(log, {"type": "assistant", "uuid": f"{id}-reply", "parentUuid": id})

    def look(id):
        calls = [{"tool_input": {"command": "ls src"}}]
        return told("PostToolBatch", tool_calls=calls, prompt_id=id, transcript_path=str(log))

    memory.add(RULE, file="notes/lamp.md")
    start(transcript_path=str(log))
    for id, parent, text in (("a", None, "ok"), ("b", "a-reply", ASK)):
        memory.add(f"News of {id}.")
        assert f"News of {id}." in prompt(text, prompt_id=id, transcript_path=str(log))
        typed(id, parent, text)
        assert look(id) == ""
    other_words = "Is a dry cloth right for the lighthouse?"
    assert prompt(other_words, prompt_id="c", transcript_path=str(log)) == ""
    typed("c", "a-reply", other_words)
    assert re.findall("News of .|Polish", look("c")) == ["News of b", "Polish"]
    assert look("c") == ""


def test_a_rewind_in_codex_brings_again_only_what_it_dropped(memory, home):
    def event(name, file, ordinal, **fields):
        path = append(home / file, {"timestamp": "", "ordinal": ordinal})
        return told(name, "codex", transcript_path=path, **fields)

    def rewind(file, ordinal):
        append(home / file, {"payload": {"history_base": {"end_ordinal_exclusive": ordinal}}})
        assert event("SessionStart", file, ordinal, source="resume") == ""
        return event("UserPromptSubmit", file, ordinal + 3, prompt=ASK)

    memory.add(RULE, file="notes/lamp.md")
    event("SessionStart", "a", 9)
    memory.add("Kept news.")
    event("UserPromptSubmit", "a", 9, prompt="ok")
    assert RULE in event("UserPromptSubmit", "a", 20, prompt=ASK)
    again = rewind("b", 19)
    assert (RULE in again, "Kept news." in again) == (True, False)
    assert event("UserPromptSubmit", "b", 30, prompt=ASK) == ""
    assert rewind("c", 1).count("<glmem-guide>") == 1


def test_a_rewind_in_gemini_brings_again_only_what_it_dropped(memory, home):
    def turn(text, *records):
        path = append(home / "chat.jsonl", *records)
        return told("BeforeAgent", "gemini", prompt=text, transcript_path=path)

    memory.add(RULE, file="notes/lamp.md")
    first = {"id": "a", "type": "user", "content": turn("ok").replace("<", "&lt;")}
    assert RULE in turn(ASK, first)
    assert turn(ASK, {"id": "b", "type": "user"}) == ""
    assert turn(ASK, {"id": "c", "type": "user"}, {"$rewindTo": "c"}) == ""
    again = turn(ASK, {"$rewindTo": "b"})
    assert (RULE in again, "<glmem-guide>" in again) == (True, False)


def test_a_codex_command_in_another_project_brings_nothing_of_it(memory, other):
    told("SessionStart", "codex")
    other.add("In tax_rates.py the order of the table matters.", file="notes/a.md")
    write(other.project / "tax_rates.py", "")
    command = {"tool_name": "Bash", "tool_input": {"command": "cat tax_rates.py"}}
    assert told("PostToolUse", "codex", cwd=str(other.project), **command) == ""
    assert told("UserPromptSubmit", "codex", prompt="ok") == ""


def test_claude_codes_memory_moves_with_its_transcript_and_not_with_a_command(
    memory, other, project, home, monkeypatch
):
    def within(folder, cwd):
        name = re.sub("[^A-Za-z0-9]", "-", str(folder))
        return {"cwd": str(cwd), "transcript_path": str(home / name / "one.jsonl")}

    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    memory.add("The shop indents with tabs.")
    memory.add("Use pnpm.", "global")
    start(**within(project, project))
    assert prompt(**within(project, other.project)) == ""
    moved = prompt(**within(other.project, other.project))
    assert re.findall("All local|<glmem-local>|spaces|tabs|pnpm", moved) == [
        "All local",
        "<glmem-local>",
        "spaces",
    ]
    told("PreToolUse", tool_use_id="a", **within(other.project, project))
    call(memory, "a", "memory_save", {"content": "Posts go out on Mondays."})
    assert "Posts go out on Mondays." in texts(other.entries("local"))
    assert prompt(**within(other.project, other.project)) == ""
    assert "All local" in prompt(**within(home, home))


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
@pytest.mark.parametrize("name", NAMES)
def test_on_a_full_disk_the_snapshot_comes_once_and_the_person_is_warned(memory, name):
    import resource

    def hook(event):
        done = subprocess.run(
            hook_command(named(name)),
            input=json.dumps({"session_id": "a", "hook_event_name": event, "prompt": "ok"}),
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
        )
        return "Use pnpm." in done.stdout, "cannot be noted" in done.stdout

    memory.add("Use pnpm.")
    events = ["BeforeAgent"] * 2 if name == "gemini" else ["SessionStart", "UserPromptSubmit"]
    assert [hook(event) for event in events] == [(True, True), (False, True)]


def test_only_the_latest_conversations_are_kept(memory, monkeypatch):
    monkeypatch.setattr(state, "MOST_KEPT", 2)
    files = [state.StateFile(memory.dirs, "pi", str(n)) for n in range(3)]
    for age, file in enumerate(files):
        with file.locked():
            pass
        os.utime(file.path, (0, file.path.stat().st_mtime - age * 60))
    state.clean_up(memory.dirs, "pi")
    assert [file.path.exists() for file in files] == [True, True, False]
