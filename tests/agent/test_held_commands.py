"""A command that an entry names is held once, in the hooks' own processes and in the four real agents."""

import json
import os
import subprocess
import sys

import pytest

from glmem.agent.hooks.client import named
from glmem.agent.hooks.install import hook_command
from tests.support.clients import set_up
from tests.support.stores import tree, write

RULE = "Never publish from a laptop: tag it, and CI uploads."
HELD = "touch released"


@pytest.fixture
def rule(memory):
    return memory.add(RULE, file="notes/release.md", before=HELD)


def hook(line=None, event="PreToolUse", client="claude-code", options=(), **fields):
    given = {"session_id": "one", "cwd": os.getcwd(), "hook_event_name": event}
    given |= {"tool_name": "Bash", "tool_input": {"command": line}} | fields
    python, *arguments = hook_command(named(client))
    return subprocess.run(
        [python, *options, *arguments], input=json.dumps(given), capture_output=True, text=True
    )


def opens_the_store(line, **fields):
    done = hook(line, options=["-X", "importtime"], **fields)
    assert done.stdout == ""
    return any(name in done.stderr for name in ("glmem.store.memory", " dataclasses"))


def test_other_commands_pass_without_the_store_until_a_file_changes(memory, rule, home):
    hook(event="SessionStart")
    assert not opens_the_store("touch other && echo touch released")
    memory.add("Ask first.", file="notes/new.md", before="touch other")
    assert "Ask first." in hook("touch other").stdout
    assert not opens_the_store("ls")
    kept = tree(memory.dirs.data / "conversations")
    assert not opens_the_store("ls", session_id="two", cwd=str(home))
    assert tree(memory.dirs.data / "conversations") == kept
    assert b"released" not in b"".join(kept.values())


def test_the_person_is_told_and_the_repeat_is_not_approved(memory, rule):
    reply = json.loads(hook(f"TOKEN=hunter2 {HELD}").stdout)
    assert reply["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert RULE in reply["hookSpecificOutput"]["permissionDecisionReason"]
    assert reply["systemMessage"].startswith(f"glmem held {HELD}: Never publish from a laptop")
    assert hook(HELD).stdout == ""
    event = memory.activity.events()[0]
    assert (event.detail["cause"], event.entries) == ("hold", [rule.id])
    assert "hunter2" not in repr(event)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the size of files")
def test_a_hold_that_cannot_be_saved_lets_the_command_run(rule):
    given = {"session_id": "one", "hook_event_name": "PreToolUse", "tool_name": "Bash"}
    given = json.dumps(given | {"tool_input": {"command": HELD}})
    command = ["sh", "-c", 'ulimit -f 0; exec "$@"', "sh", *hook_command(named("codex"))]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert RULE in hook(HELD, client="codex").stdout


def runs(project):
    return (project / "runs").read_text().split()


def line(word):
    return f"true && A=1 {HELD} | cat; echo {word} >> runs"


def test_a_client_holds_the_calls_of_one_reply_and_runs_the_repeat(real_client, rule, project):
    set_up(real_client.name)
    first, second = (real_client.running(line(word)) for word in ("first", "second"))
    allow = {
        "claude-code": ["--allowedTools=Bash"],
        "codex": ["--sandbox=danger-full-access"],
        "gemini": ["--yolo"],
    }
    before, held, last = real_client.say(
        "Go on.",
        [first, second],
        [first, real_client.running(line("third"))],
        options=allow[real_client.name],
    )
    assert [text.count(RULE) for text in (before, held, last)] == [0, 1, 1]
    assert sorted(runs(project)) == ["first", "third"]
    assert f"glmem held {HELD}" not in last


@pytest.mark.parametrize("real_client", ["codex"], indirect=True)
def test_codex_holds_in_a_script_that_swallows_the_error(real_client, rule, project):
    set_up("codex")
    call = "await tools.exec_command({cmd: %s}).catch(() => {});"
    first, second = (call % json.dumps(line(word)) for word in ("first", "second"))
    _, held, last = real_client.say(
        "Go on.",
        ("exec", {"input": first + second}),
        ("exec", {"input": first}),
        options=["--sandbox=danger-full-access"],
    )
    assert (held.count(RULE), last.count(RULE), runs(project)) == (1, 1, ["first"])


def test_pi_holds_the_calls_of_one_reply_and_runs_the_repeat(
    pi_bin, start_pi, glmem, rule, project
):
    glmem("install", "pi")
    pi = start_pi()
    first, second = (("bash", {"command": line(word)}) for word in ("first", "second"))
    turn = pi.say("Go on.", [first, second], first)
    assert [json.dumps(request).count(RULE) for request in turn.requests] == [0, 1, 1]
    assert runs(project) == ["first"]
    (shown,) = (event["message"] for event in pi.events if event.get("method") == "notify")
    assert shown.startswith(f"glmem held {HELD}: Never publish from a laptop")
    assert shown not in json.dumps(turn.requests, ensure_ascii=False)


def test_pi_holds_in_a_script_that_swallows_the_error(
    newest_pi, start_pi, glmem, rule, project, home
):
    glmem("install", "pi")
    write(home / ".pi/agent/settings.json", '{"codemode": {"mode": "only"}}')
    call = f"await tools.bash({json.dumps({'command': line('first')})}).catch(() => {{}});"
    pi = start_pi("--tools", "bash,codemode")
    turn = pi.say("Go on.", ("codemode", {"code": call * 2}), ("codemode", {"code": call}))
    assert [json.dumps(request).count(RULE) for request in turn.requests] == [0, 1, 1]
    assert runs(project) == ["first"]


@pytest.mark.parametrize("real_client", ["codex"], indirect=True)
def test_codex_keeps_its_own_rules_for_a_command_in_another_project(real_client, rule, project):
    set_up("codex")
    other = project.parent / "other"
    write(other / ".pi-gl-mem/MEMORY.md", "- The blog indents with spaces. <!-- before: touch -->")
    call = json.dumps({"cmd": f"{HELD}; echo ran >> runs", "workdir": str(other)})
    script = ("exec", {"input": f"await tools.exec_command({call});"})
    *_, last = real_client.say("Go on.", script, script, options=["--sandbox=danger-full-access"])
    assert (last.count(RULE), "with spaces" in last, runs(other)) == (1, False, ["ran"])
