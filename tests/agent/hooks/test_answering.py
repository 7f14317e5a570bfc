"""The hooks, given the input that each client gives them."""

import io
import json
import os
import shutil
import subprocess
import time

import pytest

from glmem.agent.hooks.client import NAMES, named
from glmem.agent.hooks.hook import answer
from glmem.agent.hooks.install import hook_command
from glmem.agent.mcp import server
from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.store.disk.locations import Dirs
from tests.support.clients import set_up
from tests.support.stores import stamped, texts, tree, write

FACTS = [f"Fact {n:04}: the billing service rounds amounts its own way." for n in range(1500)]
OVERWRITE = {"target": "long_term", "content": "Only this.", "mode": "overwrite"}


def reply(event, client="claude-code", part=0, **fields):
    given = {"session_id": "one", "cwd": os.getcwd(), "hook_event_name": event} | fields
    answer(named(client), json.dumps(given).encode(), part, out := io.StringIO())
    return json.loads(out.getvalue() or "{}")


def told(event, client="claude-code", part=0, **fields):
    output = reply(event, client, part, **fields).get("hookSpecificOutput", {})
    assert output.get("hookEventName", event) == event
    return output.get("additionalContext", "")


def start(event="SessionStart", order=range(5), **fields):
    return [told(event, part=part, **({"source": "startup"} | fields)) for part in order]


def prompt(text="ok", **fields):
    return told("UserPromptSubmit", prompt=text, **fields)


def facts_in(*parts):
    return sorted(fact for part in parts for fact in FACTS if fact in part)


def process(client, given, **env):
    command = hook_command(named(client))
    return subprocess.run(command, input=given, capture_output=True, env=os.environ | env)


def test_the_handlers_share_the_snapshot_in_whatever_order_they_run(memory, root):
    write(root / "MEMORY.md", stamped(*FACTS))
    parts = start(order=[4, 2, 0, 1, 3])
    assert max(map(len, parts)) <= 10_000
    assert facts_in(*parts) == facts_in(build_context(memory).text)
    assert len(memory.activity.events()) == 1
    assert start(source="resume") == [""] * 5
    assert sorted(start(source="compact")) == sorted(parts)


def test_a_budget_too_large_for_the_client_is_lowered_and_the_rest_stays_unseen(memory, root):
    write(root / "MEMORY.md", stamped(*FACTS))
    write(memory.dirs.config / "config.toml", "budget = 0")
    parts = start()
    assert (max(map(len, parts)) <= 10_000, "Left out" in "".join(parts)) == (True, True)
    assert len(facts_in(*parts)) > 550
    told("PreToolUse", tool_use_id="a")
    call(memory, "a", "write_local_memory", OVERWRITE)
    assert facts_in(*parts, *texts(memory.entries())) == FACTS
    assert facts_in(told("SessionStart", "codex")) == facts_in(*texts(memory.entries()))


def test_a_change_between_two_handlers_makes_the_next_prompt_start_again(memory, root):
    write(root / "MEMORY.md", stamped(*FACTS[:300]))
    start(order=[0])
    memory.add("Saved in that very moment.")
    start(order=[1, 2, 3, 4])
    again = prompt()
    assert ("that very moment" in again, "<glmem-guide>" in again) == (True, True)
    assert len(again) <= 10_000


def test_a_purged_secret_is_withdrawn_without_being_repeated(memory, glmem, home):
    entry = memory.add("The vault word is hunter2.")
    assert "hunter2" in start()[0]
    glmem("purge", entry.id, "--yes")
    notice = prompt()
    assert ("no longer hold" in notice, "hunter2" in notice) == (True, False)
    assert prompt() == ""
    assert not any(b"hunter2" in data for data in tree(home).values())


def test_the_end_of_a_background_task_is_no_prompt_to_recall_for(memory):
    memory.add("Polish the lighthouse lamp with a dry cloth.", file="notes/lamp.md")
    start()
    assert prompt("<task-notification>Polish the lighthouse lamp</task-notification>") == ""
    assert "dry cloth" in prompt("Polish the lighthouse lamp")
    assert prompt("Polish the lighthouse lamp") == ""


def test_claude_codes_project_stays_the_one_that_its_server_has(memory, project, monkeypatch):
    memory.add("Use pnpm.")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(project))
    assert "Use pnpm." in start(cwd=str(project.parent))[0]


def call(memory, id, name, arguments):
    meta = {"claudecode/toolUseId": id}
    return server.call_with_hooks(Session(memory), named("claude-code"), meta, name, arguments)


def test_each_conversation_may_overwrite_only_what_it_was_shown(memory):
    start("SubagentStart", agent_id="early")
    memory.add("Use pnpm.")
    start()
    told("PreToolUse", tool_use_id="a", agent_id="early")
    assert "never shown" in call(memory, "a", "write_local_memory", OVERWRITE).text
    assert "never shown" in call(memory, "unannounced", "write_local_memory", OVERWRITE).text
    told("PreToolUse", tool_use_id="b")
    call(memory, "b", "write_local_memory", OVERWRITE)
    assert "Use pnpm." not in texts(memory.entries())


def test_what_a_conversation_read_wrote_or_removed_itself_is_no_news_to_it(memory):
    old = memory.add("Use npm.")
    memory.add("Polish the lighthouse lamp with a dry cloth.", file="notes/lamp.md")
    start()
    start(session_id="two")
    for name, arguments in (
        ("memory_save", {"content": "Use pnpm.", "replaces": old.id}),
        ("memory_recall", {"query": "lighthouse"}),
    ):
        told("PreToolUse", tool_use_id=name)
        assert not call(memory, name, name, arguments).error
    assert prompt("Polish the lighthouse lamp") == ""
    other = prompt("Polish the lighthouse lamp", session_id="two")
    assert all(part in other for part in ("no longer hold", "Use pnpm.", "dry cloth"))


def test_a_fork_in_codex_goes_on_from_its_parent(memory, home):
    memory.add("Use pnpm.")
    told("SessionStart", "codex")
    transcript = write(home / "fork.jsonl", '{"payload": {"forked_from_id": "one"}}\n')
    fork = {"session_id": "two", "transcript_path": str(transcript)}
    memory.add("Use nox.")
    assert told("SessionStart", "codex", source="fork", **fork) == ""
    news = told("UserPromptSubmit", "codex", prompt="ok", **fork)
    assert ("Use nox." in news, "Use pnpm." in news) == (True, False)


def test_a_codex_subagent_gets_the_snapshot_unless_it_has_inherited_it(memory, home):
    memory.add("Use pnpm.")
    snapshot, head = told("SessionStart", "codex"), '{"payload": {"forked_from_id": "one"}}\n'
    for agent, turns, expected in (("a", json.dumps(snapshot), ""), ("b", "{}", snapshot)):
        path = str(write(home / "agent.jsonl", head + turns))
        assert told("SubagentStart", "codex", agent_id=agent, transcript_path=path) == expected


def test_the_person_is_told_once_that_a_store_is_not_trusted(memory, glmem):
    glmem("trust", "--revoke")
    assert "glmem trust" in reply("SessionStart", "codex")["systemMessage"]
    assert "systemMessage" not in reply("SessionStart", "codex", session_id="two")


def test_codex_recalls_for_the_files_of_a_patch_and_not_for_output_that_is_no_failure(memory):
    memory.add("In tax_rates.py the order of the table matters.", file="notes/a.md")
    memory.add("EADDRINUSE on port 5433 means that the fixture is up.", file="notes/b.md")
    told("SessionStart", "codex")
    output = "Error: EADDRINUSE on port 5433, the fixture"
    assert told("PostToolUse", "codex", tool_name="Bash", tool_response=output) == ""
    patch = {"command": "*** Begin Patch\n*** Update File: tax_rates.py\n*** End Patch"}
    assert "matters" in told("PostToolUse", "codex", tool_name="apply_patch", tool_input=patch)


def test_words_count_only_since_the_prompt_and_a_subagents_are_its_own(memory, home):
    memory.add("Quokka snapshots are restored from the glacier vault.", file="notes/a.md")
    plan = {"type": "assistant", "message": {"content": "I'll restore the quokka snapshots."}}
    typed = {"type": "user", "message": {"content": "No, list the files."}}
    path = write(home / "one.jsonl", f"{json.dumps(plan)}\n{json.dumps(typed)}\n")
    write(home / "one/subagents/agent-a.jsonl", json.dumps(plan | {"isSidechain": True}) + "\n")
    batch = {"transcript_path": str(path), "tool_calls": [{"tool_input": {"command": "ls"}}]}
    start()
    start("SubagentStart", agent_id="a")
    assert told("PostToolBatch", **batch) == ""
    assert "glacier vault" in told("PostToolBatch", agent_id="a", **batch)
    write(path, f"{path.read_text()}{json.dumps(plan)}\n")
    assert "glacier vault" in told("PostToolBatch", **batch)


def test_the_request_is_matched_and_not_what_wraps_or_names_it(memory, project):
    memory.add("Quokka snapshots are restored from the glacier vault.", file="notes/a.md")
    write(project / ".claude/commands/back.md", "Restore the quokka snapshots.")
    wrapped = (
        "# Context from my IDE setup:\n- quokka/snapshots.py\n## My request for Codex:\nthanks"
    )
    start()
    told("SessionStart", "codex")
    assert prompt(wrapped, client="codex") == ""
    assert "glacier vault" in prompt("/back")


def test_while_a_gemini_subagent_runs_nothing_counts_as_the_conversations(memory):
    memory.add("In tax_rates.py the order of the table matters.", file="notes/a.md")
    reading = {"tool_name": "read_file", "tool_input": {"file_path": "tax_rates.py"}}
    told("BeforeAgent", "gemini", prompt="ok")
    told("BeforeTool", "gemini", tool_name="invoke_agent")
    assert told("AfterTool", "gemini", **reading) == ""
    told("AfterTool", "gemini", tool_name="invoke_agent")
    assert "matters" in told("AfterTool", "gemini", **reading)


def test_a_rewind_in_gemini_past_the_snapshot_brings_it_again(memory, home):
    path = write(home / "chat.jsonl", "")

    def turn(*records):
        with path.open("a") as file:
            file.writelines(json.dumps(record) + "\n" for record in records)
        return told("BeforeAgent", "gemini", prompt="ok", transcript_path=str(path))

    sent = turn().replace("<", "&lt;").replace(">", "&gt;")
    first, second = {"id": "a", "type": "user", "content": sent}, {"id": "b", "type": "user"}
    assert turn(first, second, {"$rewindTo": "b"}) == ""
    assert "<glmem-guide>" in turn({"$rewindTo": "a"})
    assert turn() == ""


def test_gemini_holds_again_straight_after_each_compaction_but_never_the_repeat(memory, home):
    memory.add("Never from a laptop.", file="notes/a.md", before="npm publish")
    given = {"transcript_path": str(path := write(home / "chat.jsonl", ""))}
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "npm publish"}}

    def run():
        return reply("BeforeTool", "gemini", **given, **call).get("reason", "")

    def compact(id, text):
        with path.open("a") as file:
            print(json.dumps({"id": id, "type": "user", "content": text}), file=file)
            print(json.dumps({"$patch": {"removeIds": [id]}}), file=file)

    sent = told("BeforeAgent", "gemini", prompt="ok", **given)
    assert "laptop" in run()
    for id in "ab":
        assert run() == ""
        reply("AfterTool", "gemini", **given, **call)
        compact(id, sent)
        sent = run()
        assert ("laptop" in sent, "<glmem-guide>" in sent) == (True, True)
    compact("c", sent)
    assert run() == ""


def test_the_person_is_warned_once_of_settings_that_inject_nothing(memory, root):
    write(root / "pi_gl_settings.json", "{oops")
    assert "pi_gl_settings.json" in reply("SessionStart", "codex")["systemMessage"]
    assert reply("UserPromptSubmit", "codex", prompt="ok") == {}


def test_old_conversations_are_cleaned_up_and_a_damaged_one_starts_again(memory, glmem):
    folder = memory.dirs.data / "conversations/claude-code"
    start()
    (old,) = folder.glob("*.json")
    write(old, '{"feed": ')
    assert "<glmem-guide>" in prompt()
    os.utime(old, (0, time.time() - 31 * 86_400))
    start(session_id="../../two")
    assert (len(list(folder.glob("*.json"))), old.exists()) == (1, False)
    set_up("claude-code")
    glmem("uninstall", "claude-code")
    assert list(folder.iterdir()) == []


def test_where_no_state_can_be_kept_the_snapshot_still_arrives(memory, root):
    write(root / "MEMORY.md", stamped(*FACTS[:300]))
    write(memory.dirs.data / "conversations", "In the way.")
    assert facts_in(*start()) == FACTS[:300]


def test_outside_a_project_a_hook_is_silent_unless_global_memory_is_everywhere(home):
    write(home / ".pi/agent/pi-gl-mem/MEMORY.md", "Use pnpm.")
    before = sorted(home.rglob("*"))
    assert (start(), prompt(), told("PreToolUse", tool_use_id="a")) == ([""] * 5, "", "")
    assert sorted(home.rglob("*")) == before
    write(Dirs.default().config / "config.toml", "global_everywhere = true")
    assert "Use pnpm." in start()[0]


@pytest.mark.parametrize("client", NAMES)
def test_input_of_the_wrong_shape_is_passed_over(memory, client):
    for raw in (b"", b"\xff\xfe", b"[]", b"null", b"[" * 100_000, b'{"session_id": 3}'):
        answer(named(client), raw, 0, out := io.StringIO())
        assert out.getvalue() == ""
    fields = ("source", "prompt", "tool_name", "tool_input", "tool_response", "transcript_path")
    for hook in named(client).hooks:
        for odd in (None, 7, [], {"file_path": 1}, "\ud800\0", "/"):
            reply(hook.event, client, **dict.fromkeys((*fields, "error", "tool_use_id"), odd))
        assert reply(hook.event, client, cwd="/gone\0") == {}


def test_the_process_ends_well_when_it_fails_and_does_nothing_when_disabled(memory, home):
    given = json.dumps({"session_id": "한", "hook_event_name": "SessionStart"}).encode()
    memory.add("한국어로 답한다.")
    memory.close()
    before = tree(home)
    disabled = process("codex", given, GLMEM_DISABLED="1")
    assert (disabled.returncode, disabled.stdout + disabled.stderr) == (0, b"")
    shutil.rmtree(
        memory.dirs.data / "transcripts"
    )  # Where it notes that the conversation is hidden.
    assert tree(home) == before
    assert "한국어" in process("codex", given, LC_ALL="C").stdout.decode()
    given = given.replace(b"SessionStart", b"UserPromptSubmit")
    failed = process("codex", given, GLMEM_HOME=str(write(home / "a file", "")))
    assert (failed.returncode, b"glmem doctor" in failed.stderr + failed.stdout) == (0, True)
