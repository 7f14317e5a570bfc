"""The context, for clients that fetch it themselves."""

from __future__ import annotations

from glmem.agent.registry import no_project
from glmem.agent.session import Session
from glmem.context.snapshot import Context, build_context
from glmem.store.model import EventKind
from glmem.text.display import counted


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
