"""The path map as far as files show it. It starts nothing, calls nothing and writes nothing."""

from __future__ import annotations

import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from glmem import __version__
from glmem.agent import registry
from glmem.context.snapshot import build_context
from glmem.doctor.checks import storage
from glmem.doctor.checks.clients import (
    HookedClient,
    McpClient,
    configured_url,
    find_clients,
    find_hooked_clients,
    shown_url,
)
from glmem.doctor.checks.pi import Extension, rival_problems
from glmem.doctor.proof.callers import GLMEM
from glmem.doctor.report import Cell, Layer, PathMap, Problem, Route, Status, Way
from glmem.store.disk.locations import shorten_home
from glmem.store.disk.processes import find_program
from glmem.store.errors import JournalError
from glmem.store.journal.connection import connect
from glmem.store.journal.database import FAULTS, Connection, Database
from glmem.store.journal.migrations import empty_journal, migrate, missing_steps
from glmem.store.memory import Memory
from glmem.text.display import local_time

# A view of the memory through which not one byte of the journal can change.

T = TypeVar("T")


@contextmanager
def read_only_view(memory: Memory) -> Iterator[Memory]:
    """The same stores, with a journal whose writes go to a copy in RAM."""
    with Memory(memory.directory, actor=memory.actor, dirs=memory.dirs) as view:
        view.database = _Untouched(memory.dirs.data, view.warn)
        view.notes_trust = False
        yield view


class _Untouched(Database):
    _copy: Connection | None = None

    def read(self, work: Callable[[Connection], T]) -> T:
        return self._patiently(work, writes=False)

    def write(self, work: Callable[[Connection], T]) -> T:
        return self._patiently(work, writes=True)

    def close(self) -> None:
        if self._copy:
            self._copy.close()
        self._copy = None

    def _patiently(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        # These connections take no part in SQLite's locking, so a writer that is just opening
        # or closing the journal can spoil one attempt.
        for pause in (0.05, 0.25):
            with suppress(JournalError):
                return self._attempt(work, writes)
            time.sleep(pause)
        return self._attempt(work, writes)

    def _attempt(self, work: Callable[[Connection], T], writes: bool) -> T:
        try:
            if not self._copy and os.path.isfile(self.path):
                with closing(connect(self.path, untouched=True)) as db:
                    if not (missing_steps(db, self.path) or writes):
                        return work(db)
                    copy = connect(":memory:")
                    db.backup(copy)
                migrate(copy, self.path)
                self._copy = copy
            self._copy = self._copy or empty_journal()
            return work(self._copy)
        except (*FAULTS, OSError) as error:
            raise JournalError(f"Cannot read the journal {self.path}: {error}.") from error


# The survey.


def survey(memory: Memory) -> PathMap:
    with read_only_view(memory) as view:
        return _survey(view)


def _survey(memory: Memory) -> PathMap:
    extension, url, context = Extension.find(), configured_url(), build_context(memory)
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
        *rival_problems(memory.directory, alongside=extension.is_present),
        *storage.problems(memory, context, served=bool(url)),
    ]
    offered = [tool.name for tool in registry.offered(memory)]
    tools = f"tools offered here: {', '.join(offered) or 'none'}"
    files = storage.cell(memory, context)
    routes = [_pi(extension, url, tools, calls.get(Way.PI), files)]
    for way, module, command in (
        (Way.MCP, "mcp/server.py", "mcp"),
        (Way.HTTP, "http/server.py", "serve"),
    ):
        source = shorten_home(Path(registry.__file__).parent / module)
        address = (f"GLMEM_URL is {shown_url(url)}",) if url and way is Way.HTTP else ()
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
        entry = Cell(Status.OK, f"{shown_url(url)}/bridge, by GLMEM_URL")
        files = Cell(Status.OK, f"wherever the server at {shown_url(url)} writes")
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


def _callers(clients: Sequence[McpClient]) -> dict[str, list[str]]:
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
