"""Claude Code, Codex and Gemini CLI: what `glmem install` put into their files, and what has become of it."""

from __future__ import annotations

import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from glmem.agent.hooks.client import Client, every_client
from glmem.agent.hooks.setup import commands
from glmem.agent.hooks.setup.installing import Setup
from glmem.doctor.checks.extension import find_program
from glmem.doctor.report import Cell, Layer, Problem, Status, Way
from glmem.safety.secrets import mask
from glmem.store.disk.foreign_files import read_text, text_at
from glmem.store.disk.locations import Dirs, shorten_home
from glmem.store.errors import GlmemError
from glmem.text.display import counted, excerpt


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
            names_us = commands.MODULE in read_text(client.files()[0])
            return cls(client, dirs, program, None, str(error) if names_us else "")
        return cls(client, dirs, program, setup if setup.is_installed else None)

    @property
    def way(self) -> Way:
        return Way(self.client.name)

    @property
    def commands(self) -> list[str]:
        hooks = self.setup.hooks.value if self.setup else {}
        places = commands.our_handlers(hooks)
        return [hooks["hooks"][event][n]["hooks"][m]["command"] for event, n, m in places]

    @property
    def lost_interpreters(self) -> list[str]:
        entry = self.setup.servers.get(self.setup.server_key) if self.setup else None
        server = text_at(entry, "command") if commands.is_our_server(entry) else ""
        try:
            programs = [shlex.split(command)[0] for command in self.commands]
        except ValueError:
            programs = self.commands
        return [p for p in dict.fromkeys([*programs, server]) if p and not shutil.which(p)]

    def declared(self, tools: str) -> Cell:
        if not (setup := self.setup):
            return Cell(Status.UNUSED, "not set up")
        events = dict.fromkeys(event for event, _, _ in commands.our_handlers(setup.hooks.value))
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
        places = list(commands.our_handlers(setup.hooks.value))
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
