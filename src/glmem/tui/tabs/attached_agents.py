"""How Activity names those who act, and lists the agents that are attached."""

from __future__ import annotations

from collections.abc import Sequence

from textual.content import Content

from glmem.projects.overview import settings_of
from glmem.store.disk.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who
from glmem.store.presence import Agent
from glmem.store.settings.project import Settings, with_overrides
from glmem.text.display import age, counted
from glmem.tui.safe_text import one_line, plain
from glmem.tui.themes import MUTED
from glmem.tui.widgets.row_list import padded

_LISTED = 5


def short_name(actor: Actor) -> str:
    """An agent goes by the end of its session id: pi's ids of one minute all begin alike."""
    if not actor.is_agent:
        return "you" if actor.who is Who.PERSON else "outside"
    return one_line(f"{actor.interface[:12]} {(actor.session or '')[-4:]}")


def agent_lines(memory: Memory, agents: Sequence[Agent]) -> Content:
    """This project's come first. It reads each project's settings."""
    if not agents:
        return plain("None. Start pi in a project, and it shows here.", MUTED)
    here = memory.local.root if memory.local else None
    listed = sorted(agents, key=lambda agent: agent.store != here)[:_LISTED]
    cells = max(len(short_name(agent.actor)) for agent in listed) + 2
    lines = [_line(memory, agent, cells) for agent in listed]
    if more := len(agents) - len(listed):
        lines.append(plain(f"…and {counted(more, 'other')}", MUTED))
    return Content("\n").join(lines)


def _line(memory: Memory, agent: Agent, cells: int) -> Content:
    stored = settings_of(Store(Scope.LOCAL, agent.store)) if agent.store else Settings()
    settings, line = (
        with_overrides(stored, agent.env),
        Content(padded(short_name(agent.actor), cells)),
    )
    for scope in Scope:
        applies = agent.store or (scope is Scope.GLOBAL and memory.config.global_everywhere)
        is_on = applies and settings.injects(scope)
        flag = ("● on ", "$text-success") if is_on else ("○ off", "$text-warning")
        line += Content.assemble(f"{scope} ", flag, "  ")
    facts = [
        one_line(agent.store.parent.name, 40) if agent.store else "no project",
        "own GLMEM_INJECT_*" if settings.overridden else "",
        f"pid {agent.pid}",
        "just attached" if (since := age(agent.since)) == "now" else f"for {since}",
        f"session {one_line(agent.actor.session)}" if agent.actor.session else "",
    ]
    return line + plain(" · ".join(filter(None, facts)), MUTED)
