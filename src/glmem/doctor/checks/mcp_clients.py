"""The servers that were set up by hand as glmem in MCP clients. Nothing found here is ever run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glmem.agent.hooks.client import every_client
from glmem.agent.hooks.setup import json_edits
from glmem.agent.hooks.setup.commands import is_our_server
from glmem.agent.pi.configuration import agent_folder
from glmem.doctor.report import Layer, Problem, Way
from glmem.safety.secrets import mask
from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.locations import find_project, shorten_home, top_of
from glmem.text.display import excerpt

_VARIABLE = re.compile(r"\$\{(\w{1,200})(?::-([^}]{0,500}))?\}")


@dataclass(frozen=True)
class Client:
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


def find_clients(directory: Path, project: Path | None) -> tuple[list[Client], list[Problem]]:
    places = list(dict.fromkeys(filter(None, [directory, project, top_of(directory)])))
    clients, problems = [], []
    for program, path in dict.fromkeys(_files(places)):
        text = read_text(path)
        if "glmem" not in text.casefold():
            continue
        try:
            config = (
                tomllib.loads(text) if path.suffix == ".toml" else json_edits.loads(text.encode())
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
    found = value.get(key) if isinstance(value, dict) else None
    return found if isinstance(found, dict) else {}


def _client(
    program: str, file: Path, name: str, servers: dict[str, Any], directory: Path
) -> Client | None:
    server = _table(servers, name)

    def word(value: object) -> str:
        text = str(value).replace("\0", "")
        if program == "Claude Code":
            return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[2] or match[0]), text)
        return os.path.expanduser(text) if program == "pi" else text

    arguments = server["args"] if isinstance(server.get("args"), list) else []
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
    return Client(program, file, name, command, url, folder, search_path, enabled)


def _problems(client: Client, project: Path | None) -> Iterator[Problem]:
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


def _missing(client: Client) -> str:
    command = client.command[0]
    named = str(client.folder / command) if os.path.dirname(command) else command
    if not (found := shutil.which(named, path=client.search_path)):
        return excerpt(mask(command), 200)
    # A script outlives the environment that it was installed into.
    try:
        with open(found, "rb") as file:
            first = os.fsdecode(file.readline(1024)) if os.path.isfile(found) else ""
    except OSError:
        return ""
    interpreter = first[2:].split()[:1] if first.startswith("#!") else []
    if interpreter and not os.path.exists(interpreter[0]):
        return f"{interpreter[0]}, the interpreter of {found}"
    return ""
