"""`glmem serve`: its routes, its guards and its token."""

import os
import signal
import socket
import sys

import pytest

from glmem import __version__
from glmem.agent.http.guard import load_token, token_path
from glmem.agent.http.server import Clients
from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.store.errors import GlmemError
from glmem.store.presence import attached
from tests.support.server import serving

SAVE = {"content": "Must not be saved."}
TOO_LARGE = b" " * (2 * 2**20 + 1)
ROUTES = [("GET", "/health"), ("GET", "/context"), ("POST", "/bridge"), ("POST", "/mcp")]


def test_the_routes_answer_with_the_token_that_the_server_made(project, memory):
    entry = memory.add("Tax is rounded once.")
    with serving(project, token=None) as server:
        health = {"ok": True, "version": __version__, "project": str(memory.project)}
        assert server.request("GET", "/health") == (200, health)
        assert server.request("GET", "/context") == (200, build_context(memory).to_json())
        status, answer = server.request("POST", "/tools/memory_recall", {"query": "tax"})
        assert (status, answer["error"], answer["data"][0]["id"]) == (200, False, entry.id)
        assert server.request("POST", "/tools/read_global_memory")[0] == 200
        status, answer = server.request("POST", "/tools/memory_forget", {"id": "nothing"})
        assert (status, answer["error"]) == (200, True)
        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:3000"}
        assert server.request("GET", "/health", **tunnel)[0] == 200
        if sys.platform != "win32":
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(30) == 0


def test_bad_requests_get_a_4xx_and_a_reason(project, memory, subtests):
    save = ("POST", "/tools/memory_save")
    cases = [
        *((401, "token", (*route, None), {"Authorization": None}) for route in ROUTES),
        (401, "token", (*save, SAVE), {"Authorization": "Bearer wrong"}),
        (401, "token", (*save, SAVE), {"Authorization": "Bearer é"}),
        (403, "Host", (*save, SAVE), {"Host": "localhost.example"}),
        (403, "Origin", (*save, SAVE), {"Origin": "http://127.0.0.1.example"}),
        (403, "Origin", ("POST", "/mcp", {}), {"Origin": "null"}),
        (413, "2 MB", (*save, TOO_LARGE), {}),
        (413, "2 MB", ("POST", "/mcp", iter([TOO_LARGE[:-1], b" "])), {}),
        (400, "JSON", (*save, b"{content"), {}),
        (400, "JSON", (*save, b'{"content": "\xff"}'), {}),
        (400, "JSON", (*save, b"[" * 100_000), {}),
        (400, "JSON object", (*save, ["x"]), {}),
        (400, "content", (*save, {}), {}),
        (404, "memory_save", ("POST", "/tools/remember", {}), {}),
        (404, "/tools/<name>", ("GET", "/", None), {}),
        (405, "POST", ("GET", "/tools/memory_save", None), {}),
    ]
    with serving(project) as server:
        for number, (expected, reason, request, headers) in enumerate(cases):
            with subtests.test(number=number):
                status, answer = server.request(*request, **headers)
                assert (status, answer["error"]) == (expected, True)
                assert reason in answer["text"]
        assert server.request("POST", "/bridge", {"op": "dance"})[0] == 400
    assert memory.entries() == []


def test_the_token_is_made_once_for_its_owner_alone(memory, monkeypatch):
    token = load_token(memory.dirs)
    assert len(token) >= 32
    assert load_token(memory.dirs) == token
    assert os.name == "nt" or token_path(memory.dirs).stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("GLMEM_TOKEN", "given")
    assert load_token(memory.dirs) == "given"
    monkeypatch.setenv("GLMEM_TOKEN", "비밀 번호")
    with pytest.raises(GlmemError, match="GLMEM_TOKEN"):
        load_token(memory.dirs)


def test_serve_says_why_it_cannot_start(glmem, home, project):
    assert "glmem init" in glmem("serve", "--port", 0, cwd=home, status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in glmem("serve", "--port", taken.getsockname()[1], status=1).stderr


def test_a_silent_client_drops_off_but_keeps_its_session(agent):
    clients = Clients(Session(agent))
    with clients.visit("mcp", "abc") as session:
        clients.detach_idle(seconds=0)
        assert len(attached(agent.dirs)) == 1
    clients.detach_idle(seconds=0)
    assert attached(agent.dirs) == []
    assert clients.session("mcp", "abc") is session
