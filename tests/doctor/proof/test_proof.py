import json
import os
import select
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from glmem.agent.pi.install import child_command
from glmem.agent.tool import Reply
from glmem.doctor.pathmap import survey
from glmem.doctor.proof import callers
from glmem.doctor.proof.children import PATIENCE_SECONDS
from glmem.doctor.proof.trips import STEPS, prove, round_trip
from glmem.doctor.report import Layer, Way
from glmem.store.creation import init_project
from tests.support.pi import VERSIONS
from tests.support.server import serving
from tests.support.stores import posix_only, tree, write

pytestmark = pytest.mark.usefixtures("extension")


def proved(memory, *ways):
    return prove(memory, survey(memory), ways=ways)


def put_first_on_path(monkeypatch, program):
    monkeypatch.setenv("PATH", os.path.dirname(program) + os.pathsep + os.environ["PATH"])


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def set_env(monkeypatch, **values):
    for name, value in values.items():
        monkeypatch.setenv(name, value)


@posix_only
def test_every_path_is_proved_and_nothing_real_is_changed_or_run(
    glmem, agent, home, project, git, newest_pi, monkeypatch
):
    agent.add("Real memory.")
    agent.close()
    put_first_on_path(monkeypatch, newest_pi)
    trap = script(project / "glmem", f"touch {home}/ran")
    write(project / ".mcp.json", json.dumps({"mcpServers": {"glmem": {"command": str(trap)}}}))
    write(project / "glmem.py", f"open({str(home / 'ran')!r}, 'w')")
    git("config", "core.fsmonitor", str(trap))
    (project / ".pi-gl-mem" / ".gitignore").unlink()
    (home / "tmp").mkdir()
    places = {
        "GLMEM_GLOBAL_DIR": "global",
        "XDG_CACHE_HOME": "cache",
        "PI_CODING_AGENT_DIR": ".pi/agent",
        "TMPDIR": "tmp",
    }
    env = {name: str(home / place) for name, place in places.items()} | {"PYTHONSAFEPATH": "1"}
    before = tree(home)
    report = json.loads(glmem("doctor", "--json", env=env).stdout)
    assert tree(home) == before
    assert report["ok"]
    assert [problem["severity"] for problem in report["problems"]] == ["notice"]
    for path in report["paths"]:
        assert [(step["name"], step["passed"]) for step in path["proof"]] == [
            (n, True) for n in STEPS
        ]
        assert set(Layer) <= set(path)
    assert "through the real pi" in report["paths"][0]["entry"]["evidence"][0]


@posix_only
@pytest.mark.parametrize("ending", ["os._exit(0)", "sys.stdin.read()"], ids=["crashed", "running"])
def test_a_journal_with_a_live_log_is_read_without_a_byte_changing(glmem, home, ending):
    code = (
        "import os, sys; from glmem.agent.session import Session\n"
        "memory = Session.open(None, 'mcp').memory; memory.delete(memory.add('Short-lived.'))\n"
        f"print(flush=True); {ending}"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", code], stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        before = tree(home)
        assert any(name.endswith("-wal") for name in before)
        assert "last called" in glmem("doctor", "--quick").stdout
        assert "was deleted" in glmem("doctor", "--why", "short-lived").stdout
        assert tree(home) == before


@posix_only
@pytest.mark.parametrize("host", ["ui", "command"])
def test_quitting_during_a_proof_leaves_no_process_or_folder(home, monkeypatch, host):
    # A pi that never answers. It and its child hold the pipe open for as long as they live.
    os.mkfifo(alive := home / "alive")
    pi = script(home / "bin/pi", f"exec 3>{alive}; sleep 600 & echo >&3; wait")
    put_first_on_path(monkeypatch, pi)
    (home / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    as_the_ui_does = (
        "import contextlib, sys, threading; from glmem import Memory\n"
        "from glmem.doctor import pathmap; from glmem.doctor.proof.trips import prove\n"
        "def job():\n"
        "    with contextlib.suppress(Exception): prove(Memory(), pathmap.survey(Memory()))\n"
        "threading.Thread(target=job, daemon=True).start(); sys.stdin.read()"
    )
    arguments = ["-c", as_the_ui_does] if host == "ui" else ["-m", "glmem", "doctor"]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen([sys.executable, *arguments], stdin=pipe, stderr=pipe) as program,
        alive.open("rb", buffering=0) as held,
    ):
        held.read(1)
        assert list((home / "tmp").iterdir())
        if host == "command":
            program.terminate()
        assert program.communicate(timeout=PATIENCE_SECONDS / 2)[1] == b""
        assert select.select([held], [], [], 10)[0]
        assert held.read() == b""
    assert list((home / "tmp").iterdir()) == []


def test_a_journal_that_is_only_being_made_is_no_problem(memory):
    memory.dirs.data.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(memory.database.path)) as db:
        db.execute("PRAGMA journal_mode = WAL")
    assert [problem for problem in proved(memory).problems if "journal" in problem.message] == []


def test_something_broken_gives_status_1_with_its_layer_and_fix(glmem, extension):
    extension.unlink()
    lines = glmem("doctor", "--quick", status=1).stdout.splitlines()
    assert lines[-3].startswith("✗ declared: The extension is not installed")
    assert lines[-2].startswith("  Fix: Run `glmem install`")


@pytest.mark.parametrize("pi_bin", VERSIONS[-1:], indirect=True)
def test_with_glmem_url_the_oldest_pi_is_proved_over_http(
    memory, home, project, pi_bin, monkeypatch
):
    put_first_on_path(monkeypatch, pi_bin)
    with serving(project) as server:
        set_env(monkeypatch, **server.env)
        path_map = proved(memory, Way.HTTP)
    route = path_map.route(Way.HTTP)
    assert (path_map.problems, len(route.proof)) == ((), len(STEPS))
    assert "through the real pi" in route.proof[0].detail
    assert memory.entries() == []
    assert memory.activity.last_calls() == {}


def test_glmem_url_is_down_rejects_the_token_or_serves_another_project(memory, home, monkeypatch):
    def problem(**env):
        set_env(monkeypatch, **env)
        found, *others = proved(memory).problems
        assert others == [], found
        assert found.broken
        assert "GLMEM_" in found.fix
        return f"{found.layer}: {found.message}"

    init_project(home / "blog")
    with serving(home / "blog") as server:
        name = f"GLMEM_URL ({server.url})"
        assert problem(GLMEM_URL=server.url).startswith(f"caller: {name} needs a token")
        assert problem(GLMEM_TOKEN="wrong").startswith(f"caller: {name} rejects the token")
        assert problem(**server.env).startswith(f"storage: {name} serves another project")
        assert "does not answer as glmem" in problem(GLMEM_URL=f"{server.url}/elsewhere")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        down = problem(GLMEM_URL=f"http://me:hunter2@{address}")
        assert down.startswith(f"entry: GLMEM_URL (http://{address}) is down")
        assert "not an address" in problem(GLMEM_URL=address)


@posix_only
def test_an_interpreter_that_has_lost_glmem_fails_at_the_entry_point(memory, home, extension):
    python = script(home / "python", f'exec {sys.executable} -S "$@"')
    write(extension, extension.read_text("utf-8").replace(sys.executable, str(python)))
    worst = proved(memory, Way.PI).problems[0]
    assert (worst.layer, worst.broken) == ("entry", True)
    assert "No module named 'glmem'" in worst.message


@posix_only
def test_a_pi_that_does_not_start_is_told_apart_from_glmem(memory, home, monkeypatch):
    put_first_on_path(monkeypatch, script(home / "bin/pi", "echo 'Node is too old' >&2; exit 3"))
    path_map = proved(memory, Way.PI)
    (problem,) = path_map.problems
    assert (problem.layer, problem.message.endswith("status 3: Node is too old")) == (
        "caller",
        True,
    )
    assert [step.passed for step in path_map.route(Way.PI).proof] == [True] * len(STEPS)


@pytest.mark.parametrize(
    ("lie", "step"),
    [("memory_save", "saves a marker"), ("memory_recall", "finds it by recall")],
)
def test_a_reply_that_only_claims_success_fails_the_proof(lie, step):
    @contextmanager
    def lying(box):
        with callers.by_bridge(box, child_command()) as real:
            yield replace(
                real, call=lambda n, a: Reply(f"Done: {a}") if n == lie else real.call(n, a)
            )

    last = round_trip(lying, lambda _: None)[-1]
    assert (last.name, last.passed) == (step, False)


@pytest.mark.usefixtures("newest_pi")
@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("settings.json", '{"extensions": ["-extensions/glmem.js"]}'),
        ("extensions/index.js", "module.exports = () => {};"),
        ("extensions/.gitignore", "*.js"),
    ],
)
def test_where_the_doctor_says_that_pi_skips_the_extension_it_does(
    memory, home, start_pi, file, content
):
    write(home / ".pi/agent" / file, content)
    assert file.split("/")[-1] in survey(memory).problems[0].message
    assert "memory_save" not in start_pi().say("Hello.").tools
