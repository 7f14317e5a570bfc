"""The checks of the other ways in: clients with hooks, MCP clients, and a remote server."""

from __future__ import annotations

import http.client
import json
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from glmem import __version__
from glmem.agent.hooks import config_edit, install
from glmem.agent.hooks.client import Client, every_client
from glmem.agent.hooks.install import Setup, is_our_server
from glmem.agent.pi.install import agent_folder
from glmem.doctor.report import Cell, Layer, Problem, Status, Way
from glmem.safety.secrets import mask
from glmem.store.disk.file_io import dig, list_at, read_text, text_at
from glmem.store.disk.locations import Dirs, find_project, shorten_home, top_of
from glmem.store.disk.processes import find_program
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.text.display import counted, excerpt

# Claude Code, Codex and Gemini CLI: what `glmem install` put into their files, and what has
# become of it.


@dataclass(frozen=True)
class HookedClient:
    client: Client
    dirs: Dirs
    program: str | None
    setup: Setup | None
    """None unless glmem is set up in it."""
    damage: str = ""

    @classmethod
    def find(cls, client: Client, dirs: Dirs) -> HookedClient:
        program = find_program(client.program)
        try:
            setup = Setup(client, dirs)
        except GlmemError as error:
            names_us = install.MODULE in read_text(client.files()[0])
            return cls(client, dirs, program, None, str(error) if names_us else "")
        return cls(client, dirs, program, setup if setup.is_installed else None)

    @property
    def way(self) -> Way:
        return Way(self.client.name)

    @property
    def commands(self) -> list[str]:
        hooks = self.setup.hooks.value if self.setup else {}
        places = install.our_handlers(hooks)
        return [hooks["hooks"][event][n]["hooks"][m]["command"] for event, n, m in places]

    @property
    def lost_interpreters(self) -> list[str]:
        entry = self.setup.servers.get(self.setup.server_key) if self.setup else None
        server = text_at(entry, "command") if is_our_server(entry) else ""
        try:
            programs = [shlex.split(command)[0] for command in self.commands]
        except ValueError:
            programs = self.commands
        return [p for p in dict.fromkeys([*programs, server]) if p and not shutil.which(p)]

    def declared(self, tools: str) -> Cell:
        if not (setup := self.setup):
            return Cell(Status.UNUSED, "not set up")
        events = dict.fromkeys(event for event, _, _ in install.our_handlers(setup.hooks.value))
        summary = f"{shorten_home(setup.hooks.path)}, hooks for {counted(len(events), 'event')}"
        server = f"the MCP server is declared in {shorten_home(setup.servers.path)}"
        return Cell(Status.OK, summary, (f"hooks: {', '.join(events) or 'none'}", server, tools))

    def entry(self) -> Cell:
        if not (found := self.commands):
            return Cell(Status.UNUSED, "none")
        return Cell(Status.OK, excerpt(mask(found[0]), 400))

    def problems(self) -> Iterator[Problem]:
        client, setup, problem = self.client, self.setup, partial(Problem, way=self.way)
        label, again = client.label, f"Run `glmem install {client.name}`."
        if self.damage:
            yield problem(Layer.DECLARED, self.damage, "Correct that file.")
        elif not setup:
            message = f"{label} is on PATH but has none of glmem's hooks, so it recalls nothing."
            yield problem(Layer.DECLARED, message, again, broken=False)
        if not setup:
            return
        for obstacle in setup.obstacles:
            yield problem(Layer.CALLER, f"{obstacle.what}.", obstacle.fix)
        places = list(install.our_handlers(setup.hooks.value))
        missing = [h.event for h in client.hooks if h.event not in {place[0] for place in places}]
        missing += [] if setup.servers.get(setup.server_key) else ["the MCP server"]
        if lost := self.lost_interpreters:
            message = f"{label} is pointed to an interpreter that is gone: {mask(lost[0])}."
            yield problem(Layer.ENTRY, message, again)
        elif missing:
            yield problem(Layer.DECLARED, f"{label}'s set-up lacks {', '.join(missing)}.", again)
        elif self._is_outdated():
            message = (
                f"{label}'s set-up was edited, or made by another installation of glmem or with "
                "other GLMEM_* or XDG_* folders, in which case it has a journal of its own."
            )
            fix = f"{again} With --dry-run it shows what differs."
            yield problem(Layer.DECLARED, message, fix, broken=False)
        if client.is_approved and not all(
            client.is_approved(setup.servers.value, *place) for place in places
        ):
            message = f"{label} has no approval of glmem's hooks on record, so it skips them."
            yield problem(Layer.CALLER, message, "Approve them in it, with /hooks.", broken=False)

    def _is_outdated(self) -> bool:
        try:
            (fresh := Setup(self.client, self.dirs)).install()
        except GlmemError:
            return True
        return any(file.changes for file in fresh.files)


def find_hooked_clients(dirs: Dirs) -> list[HookedClient]:
    """The clients that are set up, and those on PATH that could be."""
    found = (HookedClient.find(client, dirs) for client in every_client())
    return [one for one in found if one.setup or one.damage or one.program]


# The servers that were set up by hand as glmem in MCP clients. Nothing found here is ever run.

_VARIABLE = re.compile(r"\$\{(\w{1,200})(?::-([^}]{0,500}))?\}")


@dataclass(frozen=True)
class McpClient:
    """One server in one client's configuration."""

    program: str
    file: Path
    name: str
    command: tuple[str, ...]
    """Empty for a server that is reached by its address."""
    url: str
    folder: Path
    search_path: str | None
    enabled: bool

    @property
    def way(self) -> Way:
        return Way.MCP if self.command else Way.HTTP

    @property
    def evidence(self) -> str:
        target = excerpt(mask(shlex.join(self.command) or self.url), 200)
        state = "" if self.enabled else " (disabled)"
        return f'{self.program}: "{self.name}" in {shorten_home(self.file)}{state}: {target}'


def find_clients(directory: Path, project: Path | None) -> tuple[list[McpClient], list[Problem]]:
    places = list(dict.fromkeys(filter(None, [directory, project, top_of(directory)])))
    clients, problems = [], []
    for program, path in dict.fromkeys(_files(places)):
        text = read_text(path)
        if "glmem" not in text.casefold():
            continue
        try:
            config = (
                tomllib.loads(text)
                if path.suffix == ".toml"
                else config_edit.json_loads(text.encode())
            )
        except (ValueError, RecursionError) as error:
            message = f"{program} cannot read {path}, which names glmem: {error}."
            problems.append(Problem(Layer.CALLER, message, "Correct that file.", way=Way.MCP))
            continue
        tables = [config, *(_table(_table(config, "projects"), str(place)) for place in places)]
        for table in tables:
            servers = _table(table, "mcpServers") | _table(table, "mcp_servers")
            found = (_client(program, path, name, servers, directory) for name in servers)
            clients += [client for client in found if client]
    problems += [p for client in clients if client.enabled for p in _problems(client, project)]
    return clients, problems


def _files(places: list[Path]) -> Iterator[tuple[str, Path]]:
    yield "pi", agent_folder() / "mcp.json"
    yield from ((client.label, client.files()[1]) for client in every_client())
    for place in places:
        yield "pi", place / ".pi" / "mcp.json"
        yield "Claude Code", place / ".mcp.json"
        yield "Codex", place / ".codex" / "config.toml"
        yield "Gemini CLI", place / ".gemini" / "settings.json"


def _table(value: object, key: str) -> dict[str, Any]:
    found = dig(value, key)
    return found if isinstance(found, dict) else {}


def _client(
    program: str, file: Path, name: str, servers: dict[str, Any], directory: Path
) -> McpClient | None:
    server = _table(servers, name)

    def word(value: object) -> str:
        text = str(value).replace("\0", "")
        if program == "Claude Code":
            return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or match[0]), text)
        return os.path.expanduser(text) if program == "pi" else text

    arguments = list_at(server, "args")
    command = tuple(map(word, [server["command"], *arguments])) if server.get("command") else ()
    url, path = word(server.get("url") or ""), _table(server, "env").get("PATH")
    # Not by an argument alone, which may be a folder of that name for some other server.
    is_launched = "mcp" in " ".join(command).partition("glmem")[2].split()
    is_named = any("glmem" in os.path.basename(part).casefold() for part in (name, *command[:1]))
    # What `glmem install` wrote belongs to that client's own row.
    if not (command or url) or not (is_named or is_launched) or is_our_server(server):
        return None
    enabled = server.get("enabled") is not False and server.get("disabled") is not True
    folder = directory / word(server.get("cwd") or "")
    search_path = word(path) if path and "$" not in word(path) else None
    return McpClient(program, file, name, command, url, folder, search_path, enabled)


def _problems(client: McpClient, project: Path | None) -> Iterator[Problem]:
    if not client.command:
        return
    server = f'{client.program}\'s MCP server "{client.name}" in {client.file}'
    if missing := _missing(client):
        ours = shutil.which("glmem")
        yield Problem(
            Layer.CALLER,
            f"{server} points to a missing command: {missing}.",
            f'Set its "command" to {ours or "the full path of glmem"} and its "args" to ["mcp"].',
            way=Way.MCP,
        )
    moved = client.command[client.command.index("-C") + 1 :] if "-C" in client.command else ()
    folder = client.folder / os.path.expanduser(moved[0]) if moved else client.folder
    if project and find_project(folder) != project:
        yield Problem(
            Layer.STORAGE,
            f"{server} runs in {folder}, so it does not use this project's store.",
            'Unless that is meant, remove its -C argument or its "cwd".',
            broken=False,
            way=Way.MCP,
        )


def _missing(client: McpClient) -> str:
    command = client.command[0]
    named = str(client.folder / command) if os.path.dirname(command) else command
    if not (found := shutil.which(named, path=client.search_path)):
        return excerpt(mask(command), 200)
    # A script outlives the environment that it was installed into.
    try:
        with open(found, "rb") as file:
            first = file.readline(1024) if os.path.isfile(found) else b""
    except OSError:
        return ""
    interpreter = os.fsdecode(first[2:]).split()[:1] if first.startswith(b"#!") else []
    if interpreter and not os.path.exists(interpreter[0]):
        return f"{interpreter[0]}, the interpreter of {found}"
    return ""


# The server that `GLMEM_URL` names. It is asked only how it is, which it does not record.

_MAX_REPLY_BYTES = 4 * 1024 * 1024
_problem = partial(Problem, way=Way.HTTP)


def configured_url() -> str:
    return os.environ.get("GLMEM_URL", "").strip().rstrip("/")


def shown_url(url: str) -> str:
    """The address for display, without a password that may be in it."""
    return re.sub(r"//[^/]*@", "//", url)


def request(url: str, token: str, body: object = None, *, seconds: float) -> tuple[int, Any]:
    """The status and the decoded reply, None if that is not JSON. Raises OSError or ValueError.

    Not urllib, which would take the token along to a proxy or a redirect.
    """
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it is not an address such as http://127.0.0.1:7437")
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        with closing(kind(parts.hostname, parts.port, timeout=seconds)) as connection:
            connection.request(method, parts.path, data, headers)
            response = connection.getresponse()
            status, raw = response.status, response.read(_MAX_REPLY_BYTES)
    except http.client.HTTPException as error:
        raise ValueError(f"it does not answer in HTTP ({type(error).__name__})") from None
    try:
        return status, json.loads(raw)
    except (ValueError, RecursionError):
        return status, None


def check(memory: Memory, url: str) -> tuple[str, list[Problem]]:
    """One line on how the server is, and what is wrong with it."""
    name, token = f"GLMEM_URL ({shown_url(url)})", os.environ.get("GLMEM_TOKEN", "").strip()
    restart = "Run `glmem serve` in the project and check the port, or unset GLMEM_URL."
    try:
        sendable = token if re.fullmatch(r"[!-~]+", token) else ""
        status, health = request(f"{url}/health", sendable, seconds=15)
    except (OSError, ValueError) as error:
        return "down", [_problem(Layer.ENTRY, f"{name} is down: {error}.", restart)]
    if status == 401:
        what = (
            "rejects the token in GLMEM_TOKEN"
            if token
            else "needs a token, and GLMEM_TOKEN is not set"
        )
        fix = "Set GLMEM_TOKEN to the server's token: `glmem serve` says where it is as it starts."
        return "rejects the token", [_problem(Layer.CALLER, f"{name} {what}.", fix)]
    if status != 200 or not isinstance(health, dict) or not {"project", "version"} <= set(health):
        reason = health.get("text", "") if isinstance(health, dict) else ""
        message = f"{name} does not answer as glmem: status {status}. {excerpt(str(reason), 200)}"
        return "is not glmem", [_problem(Layer.ENTRY, message.strip(), restart)]
    served = excerpt(str(health["project"] or "global memory only"), 300)
    version = health["version"]
    problems = []
    if memory.project and health["project"] != str(memory.project):
        message = f"{name} serves another project, {served}, so pi's writes miss {memory.project}."
        problems.append(_problem(Layer.STORAGE, message, restart))
    if version != __version__:
        message = f"{name} runs glmem {version!s:.20}, and this is {__version__}."
        problems.append(_problem(Layer.ENTRY, message, "Upgrade the older one.", broken=False))
    return f"answers: glmem {version!s:.20}, serving {served}", problems
