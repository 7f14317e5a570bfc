"""Slots: small named blocks that are replaced whole. The store itself guards `bootstrap`."""

from __future__ import annotations

from typing import Literal

from glmem.agent.credentials import refuse_credentials
from glmem.agent.replies import Reply, fitting
from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Tool
from glmem.store.activity import EventKind
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.display import counted, excerpt


class Slot(Arguments, frozen=True):
    action: Literal["list", "read", "write"]
    name: str = ""
    content: str = ""


def use_slot(session: Session, call: Slot) -> Reply:
    memory = session.memory
    if call.action == "list":
        return _list(memory)
    if not call.name.strip():
        raise RefusedError(f"The action {call.action} needs the slot's name, such as focus.")
    file = memory.files.slot(call.name)
    name, entries = names.slot_key(file), memory.read(Scope.LOCAL, file).entries
    if call.action == "write":
        if not call.content.strip():
            raise RefusedError("The action write needs content: the slot's whole new text.")
        refuse_credentials(memory, call.name, call.content)
        written = memory.files.write_slot(call.name, call.content)
        session.changed([written], entries)
        return Reply(f"Set the slot {name}.", data={"id": written.id, "name": name})
    if not entries:
        raise NotFoundError(f"Nothing is in the slot {name}. The action list shows the slots.")
    if not fitting([entries[0].text]):
        cut = excerpt(entries[0].text, 10_000)
        return Reply(f"{cut}\n\n[Cut. The rest is in {memory.store(Scope.LOCAL).path(file)}.]")
    session.saw(entries)
    memory.activity.record(EventKind.READ, f"Read the slot {name}", entries)
    return Reply(entries[0].text, data={"name": name, "content": entries[0].text})


def _list(memory: Memory) -> Reply:
    store, slots = memory.store(Scope.LOCAL), {}
    for file in store.scan(folders=(FileKind.SLOT,)).entry_files():
        if names.kind_of(file) is FileKind.SLOT:
            document = store.read(file)
            if document.problem:
                memory.warn(document.problem)
            slots[names.slot_key(file)] = excerpt(document.text, 80)
    memory.activity.record(EventKind.READ, "Listed the slots")
    lines = fitting(f"{name}: {start}" for name, start in slots.items())
    if more := len(slots) - len(lines):
        lines.append(f"\n[{counted(more, 'more slot')}. Find one with memory_recall.]")
    return Reply("\n".join(lines) or "There are no slots yet.", data=list(slots))


SLOT = Tool(
    "memory_slot",
    "Named blocks of up to 2,000 characters that every session in this project sees, such as "
    "focus. write replaces the whole block. bootstrap is the user's: read-only.",
    Slot,
    use_slot,
    destructive=True,
    idempotent=True,
)
