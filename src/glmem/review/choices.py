"""Settling a finding. Whatever changes a file is one step of history."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.review.finding import Choice, Finding, Kind
from glmem.store.errors import RefusedError
from glmem.store.format import checklist
from glmem.store.format.document import Document
from glmem.store.format.names import MEMORY, PRIVATE, SCRATCHPAD
from glmem.store.format.stamps import checked
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.write import entry_changes
from glmem.store.write.draft import Draft
from glmem.text.display import counted, excerpt
from glmem.text.wording import verbatim


def keep(memory: Memory, finding: Finding, entry: Entry) -> list[Entry]:
    """Remove the finding's other entries, and give them. `entry` inherits a pin or a type."""
    _require(finding, Choice.KEEP)
    if entry.id not in {own.id for own in finding.entries}:
        raise RefusedError("That entry is not part of this finding.")

    def plan(draft: Draft) -> list[Entry]:
        _, removed = _absorb(memory, draft, finding, entry, entry.text)
        draft.summary = f"Kept “{excerpt(entry.text)}” and deleted {counted(len(removed), 'other')}"
        return removed

    return memory.change("delete", plan, stores=_stores(memory, finding).values())


def merge_draft(finding: Finding) -> str:
    """What the editor starts with: each wording once."""
    return "\n\n".join({verbatim(entry.text): entry.text for entry in finding.entries}.values())


def merge(memory: Memory, finding: Finding, text: str) -> Entry:
    """Replace the entries with one that has this text, where the most widely read of them stood."""
    _require(finding, Choice.MERGE)
    body, survivor = checked(text), merged_into(finding)

    def plan(draft: Draft) -> Entry:
        merged, _ = _absorb(memory, draft, finding, survivor, body)
        draft.summary = f"Merged {len(finding.entries)} entries into “{excerpt(body)}”"
        return merged

    return memory.change("edit", plan, stores=_stores(memory, finding).values())


def merged_into(finding: Finding) -> Entry:
    """A local exception to a global rule must not become the rule of every project."""
    local = [entry for entry in finding.entries if entry.scope is Scope.LOCAL]
    return most_read(local if finding.kind is Kind.CONFLICT and local else finding.entries)


def most_read(entries: Sequence[Entry]) -> Entry:
    """The copy whose loss would be felt most."""

    def worth(entry: Entry) -> tuple[object, ...]:
        reach = (entry.scope is Scope.GLOBAL, entry.file == MEMORY, entry.file == PRIVATE)
        return *reach, entry.pinned, entry.by_person, bool(entry.type), entry.time or ""

    return max(entries, key=worth)


def _absorb(
    memory: Memory, draft: Draft, finding: Finding, survivor: Entry, text: str
) -> tuple[Entry, list[Entry]]:
    stores = _stores(memory, finding)
    store = stores[survivor.scope]
    # As it is now: it must still be there, and may have been pinned since.
    survivor = draft.read(store, survivor.file).locate([survivor])[0].entry
    others = [entry for entry in finding.entries if entry.id != survivor.id]
    removed = entry_changes.delete(draft, stores, others)
    survivor = _after_removal(draft.read(store, survivor.file), survivor)
    if text != survivor.text:
        survivor = entry_changes.edit(draft, store, survivor, text)
    pinned = survivor.pinned or any(entry.pinned for entry in removed)
    type = survivor.type or next((entry.type for entry in removed if entry.type), None)
    if (type, pinned) != (survivor.type, survivor.pinned):
        survivor = entry_changes.mark(
            draft, stores, [survivor], lambda marks: marks._replace(type=type, pinned=pinned)
        )[0]
    return survivor, removed


def _after_removal(document: Document, entry: Entry) -> Entry:
    """The entry, whose id changes when a twin with the same stamp and text goes."""
    same = (entry.time, entry.session, entry.text)
    return next((e for e in document.entries if (e.time, e.session, e.text) == same), entry)


def delete(memory: Memory, finding: Finding) -> list[Entry]:
    """Remove all the finding's entries, and give them; or its task."""
    _require(finding, Choice.DELETE)
    if finding.tasks:
        memory.scratchpad.delete(finding.tasks[0])
        return []
    return memory.delete(*finding.entries)


def clear_finished(memory: Memory, finding: Finding) -> int:
    """Remove the tasks that the finding showed, as far as they are still there and finished."""
    _require(finding, Choice.CLEAR_DONE)
    store, shown = memory.store(Scope.LOCAL), {task.key for task in finding.tasks}

    def plan(draft: Draft) -> int:
        data = draft.read(store, SCRATCHPAD).data
        done = [task for task in checklist.items(data) if task.done and task.key in shown]
        if done:
            draft.put(store, SCRATCHPAD, checklist.remove(data, done))
        draft.summary = f"Cleared {counted(len(done), 'finished task')}"
        return len(done)

    return memory.change("delete", plan, stores=[store])


def dismiss(memory: Memory, finding: Finding) -> None:
    memory.dismissals.add(finding.key, finding.scope)


def undismiss(memory: Memory, finding: Finding) -> None:
    memory.dismissals.remove(finding.key)


def _require(finding: Finding, choice: Choice) -> None:
    if choice not in finding.choices:
        offered = ", ".join(finding.choices)
        raise RefusedError(f"This finding has no “{choice}”. Its choices are: {offered}.")


def _stores(memory: Memory, finding: Finding) -> entry_changes.Stores:
    return {entry.scope: memory.store(entry.scope) for entry in finding.entries}
