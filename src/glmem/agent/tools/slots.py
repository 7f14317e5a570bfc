"""Slots: small named blocks that are replaced whole. The store itself guards `bootstrap`."""

from __future__ import annotations

from typing import Literal

from glmem.agent.credentials import for_model, refuse_credentials, with_credentials_of
from glmem.agent.holding import held
from glmem.agent.replies import Reply, fitting
from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Tool
from glmem.agent.tools.showing import stretch_of, warn_of_merge, with_origin
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import EventKind, Scope
from glmem.store.write.limits import slot_text
from glmem.text.display import counted, excerpt

_LISTED_BYTES = 1000


class Slot(Arguments, frozen=True):
    action: Literal["list", "read", "write"]
    name: str = ""
    content: str = ""


def use_slot(session: Session, call: Slot) -> Reply:
    memory = session.memory
    if call.action == "list":
        return with_origin(memory, _list(memory))
    if not call.name.strip():
        raise RefusedError(f"The action {call.action} needs the slot's name, such as focus.")
    file = memory.files.slot(call.name)
    name, document = names.slot_key(file), memory.read(Scope.LOCAL, file)
    entries = document.entries
    if call.action == "write":
        if not call.content.strip():
            raise RefusedError("The action write needs content: the slot's whole new text.")
        refuse_credentials(memory, call.name, call.content)
        text = slot_text(with_credentials_of(document.text, call.content))
        target = memory.files.slot_to_write(call.name)
        # The store refuses the user's own slot outright, so it is not even proposed.
        if name != names.slot_key(names.BOOTSTRAP) and (
            reply := held(
                memory, Scope.LOCAL, target, text, replaces=entries if target == file else ()
            )
        ):
            return reply
        written = memory.files.write_slot(call.name, text)
        session.changed([written], entries)
        return Reply(f"Set the slot {name}.", data={"id": written.id, "name": name})
    if not entries:
        raise NotFoundError(f"Nothing is in the slot {name}. The action list shows the slots.")
    warn_of_merge(memory, document)
    text = for_model(memory, entries[0].text)
    if not fitting([text]):
        rest = f"[Cut. The rest is in {memory.store(Scope.LOCAL).path(file)}.]"
        return with_origin(memory, Reply(f"{excerpt(text, 10_000)}\n\n{rest}"))
    session.saw(entries)
    memory.activity.record(EventKind.READ, f"Read the slot {name}", entries)
    return with_origin(memory, Reply(text, data={"name": name, "content": text}))


def _list(memory: Memory) -> Reply:
    store, slots = memory.store(Scope.LOCAL), {}
    for file in memory.slots():
        document = store.read(file)
        if document.problem:
            memory.warn(document.problem)
        slots[names.slot_key(file)] = excerpt(stretch_of(memory, document, 0, _LISTED_BYTES), 80)
    memory.activity.record(EventKind.READ, "Listed the slots")
    lines = fitting(f"{name}: {start}" for name, start in slots.items())
    if more := len(slots) - len(lines):
        lines.append(f"\n[{counted(more, 'more slot')}. Find one with memory_recall.]")
    return Reply("\n".join(lines) or "There are no slots yet.", data=list(slots))


SLOT = Tool(
    "memory_slot",
    "Named blocks of up to 2,000 characters that every session in this project sees, such as "
    "focus. write replaces the whole block. bootstrap is read-only.",
    Slot,
    use_slot,
    destructive=True,
    idempotent=True,
)
