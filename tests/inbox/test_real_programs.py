"""The real pi, Claude Code and Codex: as the writers of conversations, and as the model."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from glmem.doctor.proof.scripted import request_text
from glmem.inbox.model import DEFAULT, LEARN
from glmem.store.settings.user import set_option
from glmem.transcripts.conversations import Conversations, is_speech
from tests.support import offline, pi
from tests.support.clients import RealClient, program_of, set_up
from tests.support.command_line import data, run
from tests.support.inbox import converse, lesson
from tests.support.pi_probes import footer, notices, until, uses_both_versions, uses_newest
from tests.support.reference import DOCS
from tests.support.stores import texts, write

MANUAL = (DOCS / "inbox.md").read_text("utf-8")
CORRECTION = "no, deploy with flyctl, never by hand"
REPLY = json.dumps({"proposals": [lesson("Deploy with flyctl.", "deploy with flyctl, never")]})
CLIENTS = pytest.mark.parametrize("name", ["claude-code", "codex"])
# The model has to listen in the client's namespace, so it and glmem are started from inside it.
INSIDE = """
import json, os, pathlib, shlex, subprocess, sys
from glmem.doctor.proof.scripted import DIALECTS, ScriptedApi
name, line, reply, calls = json.load(sys.stdin)
with ScriptedApi(calls, reply) as api:
    options, variables = DIALECTS[name].launch(api.url, pathlib.Path.home())
    line += " " + shlex.join(option for option in options if option.startswith("--config="))
    for arguments in (["config", "set", "model_command", line], ["learn", "--yes"]):
        command = [sys.executable, "-m", "glmem", *arguments]
        subprocess.run(command, env=os.environ | variables, stdout=sys.stderr, check=True)
json.dump(api.requests, sys.stdout)
"""


def conversations():
    (prompt,) = data("learn", "--dry-run")["prompts"]
    return re.findall(r"(?s)<conversation [^>]*>\n(.*?)\n</conversation>", prompt)


def test_the_manual_has_the_default_command():
    assert f"\n{DEFAULT}\n" in MANUAL


@uses_both_versions
def test_pi_learns_from_its_own_conversation(
    installed, memory, project, home, start_pi, monkeypatch
):
    memory.add("INJECTED: invoices are immutable.")
    write(project / "a.txt", "OUTPUT")
    write(project / "AGENTS.md", "CONTEXT FILE")
    settings = {"defaultProvider": "rig", "defaultModel": "script"}
    write(
        home / ".pi/agent/settings.json",
        json.dumps(settings | {"compaction": {"keepRecentTokens": 1}}),
    )
    rig = start_pi()
    rig.say(CORRECTION, ("read", {"path": "a.txt"}))
    rig.say("go on")
    assert rig.command("compact")["success"]
    assert conversations() == [
        f"<user>{CORRECTION}</user>\n<assistant>ok</assistant>\n"
        "<user>go on</user>\n<assistant>ok</assistant>"
    ]

    monkeypatch.setenv(
        "PATH", f"{Path(os.environ['PI_BIN']).parent}{os.pathsep}{os.environ['PATH']}"
    )
    monkeypatch.setenv("PI_OFFLINE", "1")
    sessions, (prompt,) = set(home.rglob("*.jsonl")), data("learn", "--dry-run")["prompts"]
    rig.model.requests.clear()
    rig.model.answer = REPLY
    run("learn", "--yes")
    (request,) = rig.model.requests
    told = request_text(request)
    assert (prompt.strip() in told, request.get("tools") or None) == (True, None)
    assert ("INJECTED" in told, "CONTEXT FILE" in told) == (False, False)
    assert set(home.rglob("*.jsonl")) == sessions

    assert "Deploy with flyctl." not in rig.say("next").system
    assert footer(rig).endswith("1 in the inbox")
    run("inbox", "accept", "--all")
    rig.model.answer = "ok"
    assert "inbox" not in (rig.say("and now"), footer(rig))[1]
    assert texts(memory.entries())[1:] == ["Deploy with flyctl."]


@uses_newest
def test_pis_own_commands_start_a_run_and_its_held_writes_show(installed, memory, model, start_pi):
    set_option(memory.dirs, "approve", "all")
    model.replies(REPLY)
    rig = start_pi()
    turn = rig.say(CORRECTION, ("memory_save", {"content": "Held."}))
    assert ("glmem inbox" in turn.results[0], memory.entries()) == (True, [])
    rig.command("prompt", message="/memory tidy")
    assert "Nothing to tidy" in notices(rig)[-1]
    rig.command("prompt", message="/memory learn")
    assert ("1 call" in notices(rig)[-1], "1 in the inbox" in footer(rig)) == (True, True)
    assert model.prompts == []
    rig.command("prompt", message="/memory learn yes")
    until(lambda: len(data("inbox")) == 2)
    rig.command("prompt", message="/memory")
    assert "2 in the inbox" in footer(rig)


@CLIENTS
def test_a_clients_transcript_gives_only_what_was_said(name, memory, project, home):
    memory.add("INJECTED: deploy with flyctl on Tuesdays.")
    for file in ("a.txt", "AGENTS.md", "CLAUDE.md"):
        write(project / file, "OUTPUT")
    client = RealClient(name, home)
    set_up(name)
    requests = client.say(f"{CORRECTION} @a.txt", client.reading(project / "a.txt"))
    assert ("INJECTED" in requests[-1], "OUTPUT" in requests[-1]) == (True, True)
    if name == "claude-code":
        client.say("/compact", resume=True)
    found = Conversations(memory.dirs, project)
    (listed,) = found.listed()
    said = [message.text for message in found.own(listed.transcript) if is_speech(message)]
    assert said == [f"{CORRECTION} @a.txt", "ok"]
    assert "Nothing to learn" in run("learn", "--dry-run").stderr  # It ran as a script runs it.


@CLIENTS
def test_the_documented_line_has_no_tools_hooks_or_memory(name, memory, home):
    program, marker = Path(program_of(name)), home / "ran"
    line = shlex.split(re.search(rf"model_command ('{program.name} .*')", MANUAL)[1])[0]
    hook = {"hooks": [{"type": "command", "command": f"touch {marker}"}]}
    hooks = json.dumps({"hooks": {"SessionStart": [hook], "UserPromptSubmit": [hook]}})
    write(home / ".claude/settings.json", hooks)
    write(
        home / ".claude.json",
        json.dumps({"mcpServers": {"s": {"command": "touch", "args": [str(marker)]}}}),
    )
    write(home / ".codex/hooks.json", hooks)
    write(home / ".codex/config.toml", f'[mcp_servers.s]\ncommand = "touch"\nargs = ["{marker}"]\n')
    set_up(name)
    set_option(memory.dirs, "global_everywhere", True)
    memory.add("INJECTED: invoices are immutable.", "global")
    converse(CORRECTION)

    calls = []
    if name == "codex":  # The model tries its tools, and the hooks count as approved.
        calls = [
            ("exec_command", {"cmd": f"touch {marker}"}),
            ("exec", {"input": "text(6 * 7 + '!')"}),
        ]
        line += " --dangerously-bypass-hook-trust"
    done = subprocess.run(
        [*offline.wrapper(), sys.executable, "-c", INSIDE],
        input=json.dumps([name, line, REPLY, calls]),
        env={"HOME": str(home), "PATH": f"{program.parent}{os.pathsep}{pi.search_path()}"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    requests = json.loads(done.stdout)
    told = request_text(requests[-1])
    assert (len(requests), LEARN in told) == (len(calls) + 1, True)
    assert ("code-mode host is disabled" in told) == bool(calls)
    assert not any(request.get("tools") for request in requests)
    assert [
        word for word in ("INJECTED", "memory_save", "spawn_agent", "42!") if word in told
    ] == []
    assert (marker.exists(), [p["text"] for p in data("inbox")]) == (False, ["Deploy with flyctl."])
    assert [*home.glob(".claude/**/*.jsonl"), *home.glob(".codex/sessions/**/*.jsonl")] == []
