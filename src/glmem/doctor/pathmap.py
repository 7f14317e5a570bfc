"""The path map as far as files show it. It starts nothing, calls nothing and writes nothing."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from glmem import __version__
from glmem.agent import registry
from glmem.context.snapshot import build_context
from glmem.doctor.checks import remote, rivals, storage
from glmem.doctor.checks.extension import Extension, find_program
from glmem.doctor.checks.hooked_clients import HookedClient, find_hooked_clients
from glmem.doctor.checks.mcp_clients import Client, find_clients
from glmem.doctor.proof.callers import GLMEM
from glmem.doctor.read_only import read_only_view
from glmem.doctor.report import Cell, Layer, PathMap, Problem, Route, Status, Way
from glmem.store.disk.locations import shorten_home
from glmem.store.errors import JournalError
from glmem.store.memory import Memory
from glmem.text.display import local_time


def survey(memory: Memory) -> PathMap:
    with read_only_view(memory) as view:
        return _survey(view)


def _survey(memory: Memory) -> PathMap:
    extension, url, context = Extension.find(), remote.configured_url(), build_context(memory)
    clients, problems = find_clients(memory.directory, memory.project)
    try:
        calls = memory.activity.last_calls()
    except JournalError as error:
        calls = {}
        fix = "Memory is not affected, but undo is. Upgrade glmem, or move that file away."
        problems.append(Problem(Layer.STORAGE, str(error), fix))
    has_other_caller = any(c.enabled for c in clients) or Way.MCP in calls or Way.HTTP in calls
    hooked = find_hooked_clients(memory.dirs)
    has_other_caller |= any(one.setup for one in hooked)
    problems += [
        *(problem for one in hooked for problem in one.problems()),
        *extension.problems(needed=bool(url) or not has_other_caller, served=bool(url)),
        *rivals.problems(memory.directory, alongside=extension.is_present),
        *storage.problems(memory, context, served=bool(url)),
    ]
    offered = [tool.name for tool in registry.offered(memory)]
    tools = f"tools offered here: {', '.join(offered) or 'none'}"
    files = storage.cell(memory, context)
    routes = [_pi(extension, url, tools, calls.get(Way.PI), files)]
    for way, module, command in (
        (Way.MCP, "mcp/server.py", "mcp"),
        (Way.HTTP, "http/routes.py", "serve"),
    ):
        source = shorten_home(Path(registry.__file__).parent / module)
        address = (f"GLMEM_URL is {remote.shown(url)}",) if url and way is Way.HTTP else ()
        callers = _callers([client for client in clients if client.way is way])
        cells = (
            Cell(Status.OK, f"{source}, version {__version__}", (tools,)),
            Cell(Status.OK, shlex.join([*GLMEM, command]), address),
            _caller(callers | ({"pi": ["pi, by GLMEM_URL"]} if address else {}), calls.get(way)),
            Cell(files.status, files.summary, (*files.evidence, _DELIVERY[way])),
        )
        routes.append(Route(way, dict(zip(Layer, cells, strict=True))))
    routes += [_hooked(one, tools, calls.get(one.way), files) for one in hooked]
    return PathMap(tuple(routes), tuple(problems))


_DELIVERY = {
    Way.MCP: "the client is sent the context as instructions, and decides whether to show it",
    Way.HTTP: "the caller fetches the context itself, from /context or /bridge",
}


def _pi(extension: Extension, url: str, tools: str, last: datetime | None, files: Cell) -> Route:
    pi, entry = find_program("pi"), extension.entry()
    if url:
        entry = Cell(Status.OK, f"{remote.shown(url)}/bridge, by GLMEM_URL")
        files = Cell(Status.OK, f"wherever the server at {remote.shown(url)} writes")
    callers = {"pi": [f"pi is {pi}"]} if pi and extension.is_present else {}
    caller = _caller(callers, last, () if pi else ("pi is not on PATH",))
    cells = (extension.declared(tools), entry, caller, files)
    return Route(Way.PI, dict(zip(Layer, cells, strict=True)))


def _hooked(found: HookedClient, tools: str, last: datetime | None, files: Cell) -> Route:
    name = found.client.program
    callers = {name: [f"{name} is {found.program}"]} if found.program and found.setup else {}
    caller = _caller(callers, last, () if found.program else (f"{name} is not on PATH",))
    cells = (found.declared(tools), found.entry(), caller, files)
    return Route(found.way, dict(zip(Layer, cells, strict=True)))


def _callers(clients: Sequence[Client]) -> dict[str, list[str]]:
    """The MCP servers' lines of evidence, by program. A disabled server counts for no program."""
    found: dict[str, list[str]] = {}
    for client in clients:
        found.setdefault(client.program if client.enabled else "", []).append(client.evidence)
    return found


def _caller(callers: dict[str, list[str]], last: datetime | None, more: Sequence[str] = ()) -> Cell:
    evidence = (*(line for lines in callers.values() for line in lines), *more)
    who = ", ".join(filter(None, callers))
    if not who and not last:
        return Cell(Status.UNUSED, "none is configured, and none has called", evidence)
    when = f"last called {local_time(last)}" if last else "has never called from this project"
    return Cell(Status.OK, f"{who or 'a client configured elsewhere'}; {when}", evidence)
