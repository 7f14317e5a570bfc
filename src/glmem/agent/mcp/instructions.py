"""The server's instructions. Clients keep only their start, so what matters most comes first."""

from __future__ import annotations

from glmem.agent.fetched_context import as_text
from glmem.agent.hooks.client import Client
from glmem.agent.mcp.hooked import runs_hooks
from glmem.agent.session import Session
from glmem.context import prompt_text
from glmem.context.prompt_text import Section, section_of
from glmem.context.snapshot import Context, build_context
from glmem.store.format import names
from glmem.store.model import Entry, EventKind
from glmem.text.display import counted

HEAD_CHARACTERS = 2000
_OPENING = (
    "Lasting memory of this user and project: call memory_recall before you start a task, "
    "and memory_save when you are asked to remember something or learn a durable fact."
)
_BESIDE_HOOKS = (
    "What is saved reaches you separately, with a guide. If it has not, its hooks are not "
    "running: read it with the read tools, and tell the user to run `glmem doctor`."
)


def compose(session: Session, client: Client | None) -> str:
    """The server's instructions. The model may not read them, so their entries do not count as seen."""
    context = build_context(session.memory)
    if not context.injection.active:
        return as_text(session, context)
    if client and runs_hooks(session, client):
        return f"{_OPENING}\n{_BESIDE_HOOKS}"
    rules = context.injection
    vital = [e for e in context.entries if _is_vital(e) and rules.trusts(e.scope)]
    first: list[Entry] = []
    for entry in sorted(vital, key=lambda entry: entry.pinned):
        if len(_head(context, [*first, entry])) <= HEAD_CHARACTERS:
            first.append(entry)
    # A pin that found no room leads the rest.
    late = [entry for entry in vital if entry not in first]
    rest = context.sections_without({entry.id for entry in (*first, *late)})
    del rest[Section.GUIDE]
    text = "".join([_head(context, first), _listings(context, late), *rest.values()])
    room = client.instruction_room if client else 0
    _record(session, context, list(context.entries) if room is None else first if room else [])
    return as_text(session, context, text.rstrip("\n"))


def _is_vital(entry: Entry) -> bool:
    return entry.pinned or entry.file == names.BOOTSTRAP


def _head(context: Context, entries: list[Entry]) -> str:
    return f"{_OPENING}\n{context.sections[Section.GUIDE]}{_listings(context, entries)}"


def _listings(context: Context, entries: list[Entry]) -> str:
    rules = context.injection
    chosen: dict[Section, list[str]] = {section: [] for section in (Section.SLOTS, *Section)}
    for entry in entries:
        chosen[section_of(entry.scope, entry.file)].append(prompt_text.single(entry, rules))
    return "".join(prompt_text.listing(s, rules, *found) for s, found in chosen.items() if found)


def _record(session: Session, context: Context, certain: list[Entry]) -> None:
    summary = f"Sent {counted(len(certain), 'entry', 'entries')} as MCP instructions"
    if doubtful := len(context.entries) - len(certain):
        summary += f", and offered {doubtful:,} that the client may drop"
    session.memory.activity.record(EventKind.INJECTION, summary, certain)
