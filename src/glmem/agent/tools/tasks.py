"""The project's checklist."""

from __future__ import annotations

from typing import Literal

from glmem.agent.credentials import for_model, refuse_credentials
from glmem.agent.holding import held
from glmem.agent.replies import Reply, fitting
from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Tool
from glmem.agent.tools.showing import with_origin
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import EventKind, Scope
from glmem.text.display import counted, excerpt


class Scratchpad(Arguments, frozen=True):
    action: Literal["add", "done", "undo", "clear_done", "list"]
    text: str = ""


def use_scratchpad(session: Session, call: Scratchpad) -> Reply:
    memory = session.memory
    if call.action == "list":
        return with_origin(memory, _list(memory))
    if call.action == "clear_done":
        return Reply(f"Cleared {counted(len(memory.scratchpad.clear_done()), 'finished item')}.")
    if not call.text.strip():
        raise RefusedError(f"The action {call.action} needs the item's text.")
    if call.action == "add":
        refuse_credentials(memory, call.text)
        if reply := held(memory, Scope.LOCAL, names.SCRATCHPAD, call.text):
            return reply
        verb, item = "Added", memory.scratchpad.add(call.text)
    else:
        item = memory.scratchpad.set_done(call.text, done=call.action == "done")
        verb = "Done" if item.done else "Open again"
    return Reply(f"{verb}: {excerpt(for_model(memory, item.text), 200)}")


def _list(memory: Memory) -> Reply:
    items = memory.scratchpad.items()
    memory.activity.record(EventKind.READ, "Listed the scratchpad")
    lines = fitting(f"{'  ' * i.depth}- [{'x' if i.done else ' '}] {i.text}" for i in items)
    data = [item.to_json() for item in items[: len(lines)]]
    if more := len(items) - len(lines):
        lines.append(
            f"\n[{counted(more, 'more item')}. Read them all with read_local_memory, target scratchpad.]"
        )
    return Reply("\n".join(lines) or "The scratchpad has no items.", data=data)


SCRATCHPAD = Tool(
    "local_scratchpad",
    "This project's checklist of things to do later. add takes the item's text; done and undo "
    "tick and untick the first item that contains text.",
    Scratchpad,
    use_scratchpad,
    destructive=True,
)
