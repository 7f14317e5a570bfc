"""A client for each entry point, which it starts in a sandbox."""

from __future__ import annotations

import json
import os
import re
import secrets
import site
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from glmem import __version__
from glmem.agent.tool import Reply
from glmem.doctor.checks import clients
from glmem.doctor.proof.children import PATIENCE_SECONDS, ChildError, Json, Piped
from glmem.doctor.proof.scripted import ScriptedPi, message_text
from glmem.store.creation import init_project
from glmem.store.disk.locations import Dirs, resolved
from glmem.store.disk.processes import python_command
from glmem.store.format import names

# A throwaway home and project.

# Only what a program needs to start: no API key, no proxy, no folder of glmem's or pi's.
_PASSED_ON = re.compile(
    "PATH|PATHEXT|SYSTEMROOT|WINDIR|COMSPEC|LANG|LC_.*|TZ"
    "|(DY)?LD_LIBRARY_PATH|PYTHONPATH|NODE_COMPILE_CACHE|(VOLTA|ASDF|MISE)_.*"
)


@dataclass(frozen=True)
class Sandbox:
    home: Path
    project: Path
    env: Mapping[str, str]

    @property
    def store(self) -> Path:
        return self.project / names.STORE_FOLDER


@contextmanager
def sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="glmem-doctor-", ignore_cleanup_errors=True) as top:
        home, project = resolved(Path(top)) / "home", resolved(Path(top)) / "project"
        home.mkdir()
        init_project(project, Dirs.under(home))
        env = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        env |= dict.fromkeys(("HOME", "USERPROFILE", "GLMEM_HOME", "TMPDIR", "TEMP"), str(home))
        # Set, so that a folder which `glmem install` wrote into a command does not count.
        env["GLMEM_GLOBAL_DIR"] = str(Dirs.under(home).global_store)
        # After `pip install --user`, Python finds glmem by the home folder.
        env["PYTHONUSERBASE"] = site.getuserbase()
        yield Sandbox(home, project, env | {"GLMEM_TOKEN": secrets.token_hex()})


# The callers.

GLMEM = python_command("glmem")


@dataclass(frozen=True)
class EntryPoint:
    """An entry point that is running, as an agent sees it."""

    about: str
    tools: Sequence[str]
    call: Callable[[str, Json], Reply]
    context: Callable[[], str]


@contextmanager
def by_bridge(box: Sandbox, command: Sequence[str]) -> Iterator[EntryPoint]:
    """The extension's child, spoken to as the extension does."""
    with Piped(command, box.project, box.env) as child:
        ids = count()

        def ask(op: str, **fields: object) -> Json:
            child.send({"op": op, "id": (id := next(ids)), **fields})
            if "error" in (reply := child.wait_for("id", id)):
                raise ChildError(reply["error"])
            return reply

        def call(name: str, arguments: Json) -> Reply:
            reply = ask("call", name=name, arguments=arguments)
            return Reply(reply["text"], reply["failed"])

        hello = ask("hello")
        tools = [tool["name"] for tool in hello["tools"]]
        yield EntryPoint(f"glmem {hello['version']}", tools, call, lambda: ask("prompt")["system"])


@contextmanager
def by_pi(box: Sandbox, pi: str, extension: Path, url: str = "") -> Iterator[EntryPoint]:
    """`extension` is the installed file, or the folder of a package."""
    folder, env = box.home / ".pi" / "agent", {**box.env, "GLMEM_URL": url}
    (folder / "extensions").mkdir(parents=True, exist_ok=True)
    if extension.is_dir():
        (folder / "settings.json").write_text(json.dumps({"packages": [str(extension)]}))
        # In another home it would not find this glmem, and uv would fetch one.
        env["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), env.get("PATH", "")])
    else:
        (folder / "extensions" / extension.name).write_bytes(extension.read_bytes())
    with ScriptedPi([pi], box.project, env) as running:

        def call(name: str, arguments: Json) -> Reply:
            result = running.prompt("Go on.", (name, arguments))[-1]["messages"][-1]
            ends = [event for event in running.events if event.get("type") == "tool_execution_end"]
            return Reply(message_text(result), ends[-1]["isError"])

        first = running.prompt("Hello.")[0]
        tools = [tool["function"]["name"] for tool in first.get("tools", [])]
        said = [event["message"] for event in running.events if event.get("method") == "notify"]
        about = " ".join([f"through the real pi, {pi}", *said])
        yield EntryPoint(
            about, tools, call, lambda: "\n".join(map(message_text, first["messages"]))
        )


@contextmanager
def by_mcp(box: Sandbox) -> Iterator[EntryPoint]:
    with Piped([*GLMEM, "mcp"], box.project, box.env) as server:
        ids = count()

        def ask(method: str, **params: object) -> Any:
            server.send(
                {"jsonrpc": "2.0", "id": (id := next(ids)), "method": method, "params": params}
            )
            if "error" in (reply := server.wait_for("id", id)):
                raise ChildError(f"{method} failed: {reply['error']}")
            return reply["result"]

        def call(name: str, arguments: Json) -> Reply:
            result = ask("tools/call", name=name, arguments=arguments)
            return Reply(message_text(result), result.get("isError", False))

        me = {"name": "glmem doctor", "version": __version__}
        hello = ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=me)
        server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        tools = [tool["name"] for tool in ask("tools/list")["tools"]]
        about = f"glmem {hello['serverInfo']['version']}"
        yield EntryPoint(about, tools, call, lambda: hello.get("instructions", ""))


@contextmanager
def by_http(box: Sandbox, pi: tuple[str, Path] | None = None) -> Iterator[EntryPoint]:
    """`glmem serve`; given pi and its extension, with those as its caller."""
    with Piped([*GLMEM, "serve", "--port", "0"], box.project, box.env) as server:
        try:
            url = server.line().decode(errors="replace").split()[-1]

            def ask(route: str, body: object = None) -> Any:
                token = box.env["GLMEM_TOKEN"]
                status, reply = clients.request(url + route, token, body, seconds=PATIENCE_SECONDS)
                if status != 200:
                    raise ChildError(f"{route} answered with status {status}: {reply}")
                return reply

            def call(name: str, arguments: Json) -> Reply:
                reply = ask(f"/tools/{name}", arguments)
                return Reply(reply["text"], reply["error"])

            if pi:
                with by_pi(box, *pi, url) as caller:
                    yield caller
            else:
                hello = ask("/bridge", {"op": "hello"})
                tools = [tool["name"] for tool in hello["tools"]]
                yield EntryPoint(
                    f"glmem {hello['version']}", tools, call, lambda: ask("/context")["text"]
                )
        finally:
            server.process.terminate()
