"""The rows for Claude Code, Codex and Gemini CLI, and for pi with glmem as a package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from glmem.agent.hooks.client import NAMES
from glmem.agent.hooks.install import our_handlers
from glmem.doctor.pathmap import survey
from glmem.doctor.proof.trips import CLIENT_STEPS, prove
from glmem.doctor.report import Way
from tests.support import offline, pi
from tests.support.clients import program_of, set_up
from tests.support.stores import posix_only, tree, write


def only_problem(memory):
    (problem,) = survey(memory).problems
    return problem.way, problem.layer, problem.broken, f"{problem.message} {problem.fix}"


def put_on_path(monkeypatch, home, body):
    write(home / "bin/claude", f"#!/bin/sh\n{body}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}")


def test_each_real_client_is_proved_and_no_other_hook_of_the_user_runs(home, memory, monkeypatch):
    folders = [os.path.dirname(program_of(name)) for name in NAMES]
    monkeypatch.setenv("GLMEM_GLOBAL_DIR", str(home / "global"))
    memory.add("Real memory.")
    memory.close()
    for name in NAMES:
        setup = set_up(name)
        theirs = {"type": "command", "command": f"touch {home}/ran"}
        for hook in setup.client.hooks:
            setup.hooks.set(("hooks", hook.event, 1), {"hooks": [theirs]})
        setup.save()
    before, path = tree(home), os.pathsep.join([*folders, pi.search_path()])
    code = (
        "import json; from glmem import Memory; from glmem.doctor.pathmap import survey\n"
        "from glmem.doctor.proof.trips import Way, prove\n"
        f"print(json.dumps(prove(Memory(), survey(Memory()), ways=map(Way, {NAMES})).to_json()))"
    )
    env = os.environ | {"PATH": path, "NODE_COMPILE_CACHE": pi.COMPILED}
    command = [*offline.wrapper(), sys.executable, "-c", code]
    report = json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE).stdout)
    assert report["ok"], report["problems"]
    proofs = {path["path"]: [step["passed"] for step in path["proof"]] for path in report["paths"]}
    assert [proofs[name] for name in NAMES] == [[True] * len(CLIENT_STEPS)] * 3
    assert tree(home) == before


def test_a_client_that_is_set_up_has_a_row_and_makes_pi_optional(memory):
    set_up("gemini")
    path_map = survey(memory)
    assert [route.way for route in path_map.routes[3:]] == [Way.GEMINI]
    assert path_map.problems == ()
    assert path_map.route(Way.MCP).cells["caller"].status == "unused"


@posix_only
def test_a_client_on_path_without_hooks_is_a_notice(memory, home, extension, monkeypatch):
    put_on_path(monkeypatch, home, "exit 1")
    *where, said = only_problem(memory)
    assert (where, "glmem install claude-code" in said) == (
        ["claude-code", "declared", False],
        True,
    )


@posix_only
def test_a_client_that_does_not_start_fails_the_proof(memory, home, monkeypatch):
    set_up("claude-code")
    put_on_path(monkeypatch, home, "echo 'Error: too old' >&2; exit 3")
    (problem,) = prove(memory, survey(memory), ways=[Way.CLAUDE_CODE]).problems
    assert (problem.broken, problem.message.endswith("status 3: Error: too old")) == (True, True)


@pytest.mark.parametrize(
    ("old", "new", "layer", "broken", "words"),
    [
        (" -P -E", "-gone -P -E", "entry", True, "interpreter that is gone"),
        ('"UserPromptSubmit"', '"Stop"', "declared", True, "lacks UserPromptSubmit"),
        (
            '"permissions"',
            '"disableAllHooks": true, "permissions"',
            "caller",
            True,
            "runs no hooks",
        ),
        ('"permissions"', '"permissions" oops', "declared", True, "settings.json (line"),
        pytest.param(
            *(" || exit", " GLMEM_HOME=/elsewhere || exit", "declared", False, "--dry-run"),
            marks=posix_only,
        ),
    ],
)
def test_a_set_up_that_has_gone_wrong_is_named(memory, old, new, layer, broken, words, extension):
    path = set_up("claude-code").hooks.path
    write(path, path.read_text().replace(old, new))
    *where, said = only_problem(memory)
    assert (where, words in said) == (["claude-code", layer, broken], True)


def test_hooks_that_codex_has_not_had_approved_are_a_notice(memory):
    setup = set_up("codex")
    assert only_problem(memory)[:3] == ("codex", "caller", False)
    events = (
        "session_start",
        "subagent_start",
        "user_prompt_submit",
        "pre_tool_use",
        "post_tool_use",
    )
    assert len(list(our_handlers(setup.hooks.value))) == len(events)
    for event in events:
        key = ("hooks", "state", f"{setup.hooks.path}:{event}:0:0")
        setup.servers.set(key, {"trusted_hash": "sha256:0"})
    setup.save()
    assert survey(memory).problems == ()


def test_glmem_as_a_package_of_pi_is_proved(memory, home, newest_pi, monkeypatch):
    checkout = Path(__file__).parents[2]
    write(home / ".pi/agent/settings.json", json.dumps({"packages": [str(checkout)]}))
    monkeypatch.setenv("PATH", os.path.dirname(newest_pi) + os.pathsep + os.environ["PATH"])
    path_map = prove(memory, survey(memory), ways=[Way.PI])
    assert path_map.problems == ()
    assert "through the real pi" in path_map.route(Way.PI).proof[0].detail
