"""Tool calls from a client that also runs glmem's hooks: the two share what a conversation has seen."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from glmem.agent import registry
from glmem.agent.hooks.client import Client
from glmem.agent.hooks.conversation import Conversation, announcer_of
from glmem.agent.hooks.setup.installing import Setup
from glmem.agent.replies import Reply
from glmem.agent.session import Session
from glmem.store.errors import GlmemError


def runs_hooks(host: Session, client: Client) -> bool:
    """Whether glmem's hooks are among its settings, and those do not turn hooks off."""
    try:
        setup = Setup(client, host.memory.dirs)
    except GlmemError:
        return False
    return setup.has_hooks and not any(obstacle.stops_hooks for obstacle in setup.obstacles)


def call(
    host: Session, client: Client | None, meta: Mapping[str, Any], name: str, arguments: object
) -> Reply:
    """Run a tool for the conversation that called it. One server serves several, and their subagents."""
    memory = host.memory
    id = _conversation_of(host, client, meta, name, arguments) if client else ""
    if not (client and id and registry.offered(memory)):
        return registry.call(host, name, arguments)
    conversation = Conversation(memory.dirs, client, memory.project, id)
    session = host.guest(client.name, id[:200])
    with contextlib.suppress(GlmemError, OSError), conversation.state() as state:
        session.shown_before = {*state.get("shown", ()), *state.get("read", ())}
        session.begun = set(state.get("begun", ()))
    reply = registry.call(session, name, arguments)
    with contextlib.suppress(GlmemError, OSError), conversation.state() as state:
        state["read"] = sorted({*state.get("read", ()), *session.shown})
        state["begun"] = sorted(session.begun)
        state["written"] = sorted({*state.get("written", ()), *session.written})
        state["removed"] = sorted({*state.get("removed", ()), *session.removed} - session.written)
    return reply


def _conversation_of(
    host: Session, client: Client, meta: Mapping[str, Any], name: str, arguments: object
) -> str:
    if client.call_name:
        call = client.call_name(name, arguments, meta)
        return announcer_of(host.memory.dirs, client, host.memory.project, call)
    return str(meta.get(client.conversation_key) or "") if runs_hooks(host, client) else ""
