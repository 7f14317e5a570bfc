"""Commands: install and uninstall."""

from __future__ import annotations

import json
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import open_memory, say, warn

if TYPE_CHECKING:
    from glmem.agent.hooks.setup.installing import Setup
    from glmem.store.memory import Memory

commands = typer.Typer()


class Agent(StrEnum):
    PI = "pi"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"


AgentName = Annotated[
    Agent, typer.Argument(metavar="[AGENT]", help="pi, claude-code, codex or gemini.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")]


@commands.command()
def install(
    invocation: typer.Context, agent: AgentName = Agent.PI, dry_run: DryRun = False
) -> None:
    """Set an agent up to use glmem, in every project. Safe to repeat."""
    memory = open_memory(invocation)
    if agent is Agent.PI:
        _install_pi(memory, dry_run)
        return
    setup = _setup(agent, memory)
    setup.install()
    client = setup.client
    if not _apply(setup, dry_run):
        say(f"{client.label} is set up already.")
    elif not dry_run:
        say(f"{client.label} has glmem's hooks and tools from its next start.")
    for obstacle in setup.obstacles:
        warn(f"{obstacle.what}, and glmem leaves that to you. {obstacle.fix}")
    if client.advice:
        say(client.advice)
    if not memory.local:
        say(f"Next, run `glmem init` in a project and start {client.program} there.")


@commands.command()
def uninstall(
    invocation: typer.Context, agent: AgentName = Agent.PI, dry_run: DryRun = False
) -> None:
    """Take out what `install` put in. All memory stays where it is."""
    if agent is Agent.PI:
        _uninstall_pi(dry_run)
        return
    from glmem.agent.hooks import conversation

    memory = open_memory(invocation)
    setup = _setup(agent, memory)
    setup.uninstall()
    if not _apply(setup, dry_run):
        say(f"Nothing to remove: `glmem install {agent}` has put nothing into {setup.hooks.path}.")
    elif not dry_run:
        conversation.clean_up(memory.dirs, setup.client, days=0)
        say(f"Removed glmem from {setup.client.label}. All memory stays where it is.")


def _setup(agent: Agent, memory: Memory) -> Setup:
    from glmem.agent.hooks.client import named
    from glmem.agent.hooks.setup.installing import Setup

    return Setup(named(agent), memory.dirs)


def _apply(setup: Setup, dry_run: bool) -> bool:
    """Print each change and, unless it is a dry run, make it. Gives whether there is any."""
    from glmem.safety.secrets import mask
    from glmem.store.disk.locations import shorten_home

    if not dry_run:
        setup.save()
    changed = [file for file in setup.files if file.changes]
    for file in changed:
        say(f"{'Would change' if dry_run else 'Changed'} {shorten_home(file.path)}:")
        for verb, key, value in file.changes:
            name = ".".join(step for step in key if isinstance(step, str))
            shown = "" if value is None else f": {json.dumps(value, ensure_ascii=False)}"
            say(mask(f"  {verb} {name}{shown}"))
    return bool(changed)


def _install_pi(memory: Memory, dry_run: bool) -> None:
    from glmem.agent.pi import install as installer
    from glmem.agent.pi.configuration import find_original
    from glmem.store.disk.locations import shorten_home
    from glmem.store.format import names

    found, path = installer.installed(), shorten_home(installer.extension_path())
    if not dry_run:
        installer.install(memory)
    if found and found.current:
        say(f"pi's extension at {path} is up to date.")
    elif dry_run:
        say(f"Would write pi's extension to {path}.")
    else:
        say(f"Installed pi's extension at {path}. A pi that is running loads it on /reload.")
    say(f"Global memory is {shorten_home(memory.global_store.path(names.MEMORY))}.")
    if not memory.local:
        say("Next, run `glmem init` in a project and start pi there.")
    for original in find_original(memory.project or memory.directory):
        warn(original.warning)


def _uninstall_pi(dry_run: bool) -> None:
    from glmem.agent.pi import install as installer
    from glmem.store.disk.locations import shorten_home

    path = shorten_home(installer.extension_path())
    if not (installer.installed() if dry_run else installer.uninstall()):
        say(f"Nothing to remove: there is no {path}.")
    else:
        say(f"{'Would remove' if dry_run else 'Removed'} {path}. All memory stays where it is.")
