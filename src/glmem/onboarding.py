"""The steps that a new user may want next, found from what is on the machine.

`glmem init` and the UI's empty panes offer the same ones. Finding them changes nothing.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from glmem.agent.hooks import install as hooks
from glmem.agent.hooks.client import Client, every_client
from glmem.agent.pi import install as pi
from glmem.doctor.checks.pi import Extension
from glmem.importers import claude_code, pi_mem, plan
from glmem.importers.source import Source
from glmem.inbox.model import ModelCommand
from glmem.inbox.runs import Progress
from glmem.store.disk.locations import shorten_home
from glmem.store.disk.processes import find_program
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.settings.user import set_option
from glmem.text.display import counted
from glmem.transcripts.conversations import Conversations


@dataclass(frozen=True)
class Offer:
    label: str
    """The step, short enough for a narrow pane."""
    detail: str
    """What the person agrees to with a yes."""
    command: str
    """The command that takes the step later."""
    scope: Scope
    """Whether it is for all projects or for this one."""
    take: Callable[[Memory], str] | None = field(compare=False)
    """Takes the step, and gives what to say. None for `learn`, which each interface runs its own way."""

    @property
    def question(self) -> str:
        return f"{self.label} ({self.detail})?"


def offers(memory: Memory) -> list[Offer]:
    """The steps that apply, in the order in which to take them."""
    finders: list[Callable[[Memory], Iterator[Offer]]] = [_pi]
    finders += [partial(_hooked, client) for client in every_client()]
    if memory.local:
        finders += [_claude_code_memory, _pi_mem_memory, _conversations, _learning]
    found: list[Offer] = []
    for finder in finders:
        # What is missing or damaged is not offered. Its own command says what is wrong.
        with contextlib.suppress(GlmemError):
            found += finder(memory)
    return found


def lacks_instructions(memory: Memory) -> bool:
    """Whether the project has a store, but no standing instructions in it."""
    return bool(memory.local) and not memory.read(Scope.LOCAL, names.BOOTSTRAP).entries


# Agents that are on this machine, and not set up.


def _pi(memory: Memory) -> Iterator[Offer]:
    # pi's folder itself proves nothing, since global memory is kept inside it.
    signs = (pi.agent_folder() / name for name in ("settings.json", "sessions"))
    if (find_program("pi") or any(map(os.path.exists, signs))) and not Extension.find().is_present:
        detail = f"adds {shorten_home(pi.extension_path())}"
        yield Offer("Set up pi", detail, "glmem install pi", Scope.GLOBAL, _set_up_pi)


def _set_up_pi(memory: Memory) -> str:
    pi.install(memory)
    clashes = (found.warning for found in pi.find_original(memory.project or memory.directory))
    return "\n".join(["pi has glmem from its next start, or on /reload.", *clashes])


def _hooked(client: Client, memory: Memory) -> Iterator[Offer]:
    settings = client.files()[0]
    is_here = find_program(client.program) or os.path.isdir(settings.parent)
    if is_here and not hooks.Setup(client, memory.dirs).is_installed:
        yield Offer(
            f"Set up {client.label}",
            "adds hooks and tools to its settings",
            f"glmem install {client.name}",
            Scope.GLOBAL,
            partial(_set_up, client),
        )


def _set_up(client: Client, memory: Memory) -> str:
    setup = hooks.apply(hooks.Setup.install, client, memory.dirs, dry_run=False)
    lines = [f"{client.label} has glmem's hooks and tools from its next start."]
    lines += [f"{obstacle.what}. {obstacle.fix}" for obstacle in setup.obstacles]
    return "\n".join(filter(None, [*lines, client.advice]))


# Other tools' memory.


def _claude_code_memory(memory: Memory) -> Iterator[Offer]:
    folder = claude_code.find_folder(memory.directory, memory.project)
    return _import(memory, lambda: claude_code.read(folder), "glmem import claude-code")


def _pi_mem_memory(memory: Memory) -> Iterator[Offer]:
    """Without its logs, which are of all projects: only the person knows which days are this one's."""
    rest = "\nFor daily logs, run `glmem import pi-mem`: it asks which are this project's."
    return _import(
        memory, lambda: pi_mem.with_logs(pi_mem.read(), "none"), "glmem import pi-mem", rest
    )


def _import(
    memory: Memory, read: Callable[[], Source], command: str, afterword: str = ""
) -> Iterator[Offer]:
    def take(memory: Memory) -> str:
        fresh = read()  # The UI may have found the offer long ago.
        done = counted(plan.apply(memory, fresh).count, "entry", "entries")
        return "\n".join([*fresh.remarks, f"Imported {done}; undo takes that back.{afterword}"])

    outcome = plan.preview(memory, source := read())
    facts = [counted(outcome.count, "entry", "entries")]
    if to_global := sum(len(a.texts) for a in outcome.additions if a.scope is Scope.GLOBAL):
        facts.append(f"{to_global:,} into global memory")
    if outcome.shared_files(memory):
        facts.append("which git will share")
    if outcome.count:
        yield Offer(f"Import {source.tool}'s memory", ", ".join(facts), command, Scope.LOCAL, take)


# Past conversations.


def _conversations(memory: Memory) -> Iterator[Offer]:
    if not memory.config.conversations:
        yield Offer(
            "Let agents search past conversations",
            "each reads what others were told",
            "glmem config set conversations true",
            Scope.LOCAL,
            _allow_conversations,
        )


def _learning(memory: Memory) -> Iterator[Offer]:
    count = len(Conversations(memory.dirs, memory.project).listed())
    if count and not Progress(memory).bookmarks():
        command = ModelCommand.of(memory)
        command.arguments()  # Raises if there is no such program.
        label = f"Learn from {counted(count, 'past conversation')}"
        detail = f"asks again before sending to {command.name}"
        yield Offer(label, detail, "glmem learn", Scope.LOCAL, None)


def _allow_conversations(memory: Memory) -> str:
    set_option(memory.dirs, "conversations", True)
    return "`conversations` is on: in every project, agents can search that project's."
