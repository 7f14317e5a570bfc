"""The ten tools, and the one way in which every transport calls them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from glmem.agent.catalogue import offered_names
from glmem.agent.session import Session
from glmem.agent.tool import Reply, Tool
from glmem.agent.tools import entries, files, search
from glmem.agent.tools.guards import CredentialError, for_model, holds_credential
from glmem.context.snapshot import Context, build_context
from glmem.safety.secrets import mask
from glmem.store.errors import GlmemError, NoStoreError, NotFoundError, RefusedError, cause
from glmem.store.format.names import STORE_FOLDER
from glmem.store.memory import Memory
from glmem.store.model import EventKind
from glmem.text.display import counted, excerpt

_ALL: tuple[Tool[Any], ...] = (
    *(
        files.WRITE_GLOBAL,
        files.READ_GLOBAL,
        files.WRITE_LOCAL,
        files.READ_LOCAL,
    ),
    *(files.SCRATCHPAD, search.SEARCH),
    *(entries.SAVE, search.RECALL, entries.FORGET, files.SLOT),
)
TOOLS: Mapping[str, Tool[Any]] = {tool.name: tool for tool in _ALL}
_MAX_ERROR = 1000


def offered(memory: Memory) -> list[Tool[Any]]:
    return [TOOLS[name] for name in offered_names(memory)]


def no_project(memory: Memory) -> str:
    """Why tools are missing, and what the user can do about it."""
    remedy = "Run `glmem init` in the project"
    if not memory.config.global_everywhere:
        remedy += ", or `glmem config set global_everywhere true` for global memory alone"
    return f"No {STORE_FOLDER}/ in {memory.directory} or above. {remedy}."


def call(session: Session, name: str, arguments: object) -> Reply:
    """Run a tool. A failure of any kind comes back as a reply that says what to do."""
    memory = session.memory
    try:
        memory.follow_git()
        tool = _find(memory, name)
        reply = tool.handler(session, tool.parse(arguments))
        memory.follow_git()
    except Exception as error:  # Even a fault of ours must not end the agent's session.
        reply = Reply(excerpt(mask(_explain(error)), _MAX_ERROR), error=True)
        with contextlib.suppress(Exception):
            _record(memory, name, arguments, error, reply.text)
    text, data, warnings = for_model(memory, [reply.text, reply.data, memory.take_warnings()])
    return Reply(text, reply.error, data).with_warnings(warnings)


def _find(memory: Memory, name: str) -> Tool[Any]:
    if name not in TOOLS:
        raise NotFoundError(f"There is no tool {name!r:.40}. Use one of: {', '.join(TOOLS)}.")
    if TOOLS[name] not in offered(memory):
        raise NoStoreError(no_project(memory))
    return TOOLS[name]


def _explain(error: Exception) -> str:
    if isinstance(error, GlmemError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'A file operation failed'}: {cause(error)}."
    return (
        f"glmem failed unexpectedly ({type(error).__name__}: {error}). "
        "Read the memory before repeating a write, and tell the user."
    )


def _record(memory: Memory, name: str, arguments: object, error: Exception, message: str) -> None:
    if not offered(memory):
        return  # Where there is no store, glmem leaves no trace.
    kind = EventKind.REFUSAL if isinstance(error, RefusedError) else EventKind.ERROR
    if not isinstance(error, CredentialError) and holds_credential(arguments):
        message = "The call failed. The reason is not kept, since it may quote a credential."
    summary = f"{name}: {message}" if name in TOOLS else "A call to a tool that does not exist."
    memory.activity.record(kind, summary)


# The context, for clients that fetch it themselves.


def fetch_context(session: Session) -> Context:
    """Build the context, and record that the session has seen it."""
    context = build_context(session.memory)
    session.saw(context.entries)
    if context.injection.active:
        entries = counted(len(context.entries), "entry", "entries")
        summary = f"Sent the context: {entries}, {counted(context.tokens, 'token')}"
        session.memory.activity.record(EventKind.INJECTION, summary, context.entries)
    return context


def as_text(session: Session, context: Context, text: str | None = None) -> str:
    """The context with its warnings: a model has no other way to learn why memory is missing."""
    if not context.injection.active:
        return f"glmem has no memory to offer. Tell the user: {no_project(session.memory)}"
    text = "\n\n".join(
        [text or context.text, *(f"Warning: {problem}" for problem in context.problems)]
    )
    return text.encode(errors="replace").decode()
