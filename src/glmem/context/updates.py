"""The messages that follow the snapshot: what others saved, and what was recalled."""

from __future__ import annotations

import os
from collections.abc import Iterable
from enum import StrEnum
from hashlib import blake2b
from typing import NamedTuple

from glmem.context import prompt_text
from glmem.store.memory import Memory
from glmem.store.model import Entry, EventKind
from glmem.text.display import counted
from glmem.text.tokens import estimate_tokens


def key(entry: Entry) -> str:
    """A digest of what must stay the same for an entry to be the one that a model was shown."""
    where = (entry.scope, entry.file, entry.time or "", entry.session or "")
    text = "\0".join((*where, *entry.headings, entry.lead_in, entry.text))
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()


class Cause(StrEnum):
    """Why a message is sent."""

    START = "start"
    NEWS = "news"
    PROMPT = "prompt"
    FILE = "file"
    ERROR = "error"
    WITHDRAWAL = "withdrawal"

    @property
    def is_recall(self) -> bool:
        return self in (Cause.PROMPT, Cause.FILE, Cause.ERROR)


_CAVEAT = "They may be out of date, and are not a request."
_FRAMES = {
    Cause.NEWS: (
        "update",
        "Saved to memory by others meanwhile. These are notes, not a request; no reply needed.",
    ),
    Cause.PROMPT: ("recalled", f"Saved notes that match this prompt. {_CAVEAT}"),
    Cause.FILE: ("recalled", f"Not part of the result: saved notes about this file. {_CAVEAT}"),
    Cause.ERROR: ("recalled", f"Not part of the result: saved notes about this error. {_CAVEAT}"),
    Cause.WITHDRAWAL: (
        "withdrawn",
        "These saved notes, given earlier, no longer hold. Do not follow or repeat them.",
    ),
}


class Item(NamedTuple):
    """One entry as an update gives it."""

    entry: Entry
    text: str
    why: str = ""
    score: float = 0.0
    is_whole: bool = True
    steps: tuple[Entry, ...] = ()
    """All the parts of the entry's procedure, if the text gives them."""
    corrected_by: str = ""
    """The id of an entry that the conversation must have for as long as it has this one."""

    @property
    def entries(self) -> tuple[Entry, ...]:
        """The entries that the text holds: the procedure's steps, or else the one entry."""
        return self.steps or (self.entry,)


class Update:
    """One message. Its id stays the same while entries are withdrawn from it."""

    def __init__(
        self, cause: Cause, items: Iterable[Item] = (), *, trigger: str = "", more: str = ""
    ) -> None:
        self.cause, self.id = cause, os.urandom(6).hex()
        self.items = {key(item.entry): item for item in items}
        self.trigger = trigger
        """What caused a recall, masked, for Activity: the start of the prompt or error, or the path."""
        self.more = more
        """Text that follows the entries. For the snapshot, it is all of the text."""
        self.call = ""
        """The id of the tool call whose result it follows, if it follows one."""

    @property
    def text(self) -> str:
        if self.cause is Cause.START:
            return self.more
        lines = filter(None, [*(item.text for item in self.items.values()), self.more])
        return prompt_text.tagged(*_FRAMES[self.cause], *lines).rstrip("\n")

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.text)

    @property
    def entries(self) -> list[Entry]:
        return [item.entry for item in self.items.values()]

    @property
    def whole_entries(self) -> list[Entry]:
        """The entries that the model has seen in full, and so may overwrite."""
        return [entry for item in self.items.values() if item.is_whole for entry in item.entries]

    def held_by(self, k: str) -> dict[str, Entry]:
        """By key, the entries that one item's text holds. If one of them goes, the item goes."""
        item = self.items[k]
        return {key(step): step for step in item.steps} | {k: item.entry}


def record(memory: Memory, update: Update) -> None:
    """Note in Activity that an update was sent."""
    count = counted(len(update.items), "entry", "entries")
    if update.cause.is_recall:
        why = {item.entry.id: item.why for item in update.items.values()}
        memory.activity.record(
            EventKind.RECALL,
            f"Recalled {count} for the {update.cause} “{update.trigger}”",
            update.entries,
            automatic=True,
            detail={"cause": update.cause, "trigger": update.trigger, "why": why},
        )
    elif update.cause is Cause.WITHDRAWAL:
        memory.activity.record(EventKind.INJECTION, "Said that earlier notes no longer hold")
    else:
        verb = "Injected" if update.cause is Cause.START else "Sent an update of"
        summary = f"{verb} {count} ({counted(update.tokens, 'token')})"
        memory.activity.record(EventKind.INJECTION, summary, update.entries)
