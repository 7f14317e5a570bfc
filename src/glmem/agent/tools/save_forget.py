"""Saving and forgetting single durable statements."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta

from glmem.agent.credentials import refuse_credentials
from glmem.agent.replies import Reply
from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Tool
from glmem.store.disk.folder import Store
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.document import Document
from glmem.store.format.markdown import composed
from glmem.store.format.names import FileKind
from glmem.store.format.stamps import checked
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.write.draft import Draft
from glmem.text.display import excerpt

MAX_CHARACTERS = 2000
_TYPES = ", ".join(EntryType).replace("fact", "fact (default)")


class Save(Arguments, frozen=True):
    content: str
    type: Annotated[str, Meta(description=_TYPES)] = ""
    scope: Annotated[
        Literal["local", "global"] | None,
        Meta(description="local (default): this project. global: all projects"),
    ] = None
    replaces: Annotated[str, Meta(description="Id of the entry that this corrects")] = ""


class Forget(Arguments, frozen=True):
    id: str


@dataclass(frozen=True)
class _Outcome:
    entry: Entry
    is_new: bool
    replaced: list[Entry]
    before: Document


def save(session: Session, call: Save) -> Reply:
    memory, text = session.memory, _statement(call.content)
    refuse_credentials(memory, text)
    old = _entry(session, call.replaces) if call.replaces.strip() else None
    if old and names.kind_of(old.file) is FileKind.SLOT:
        raise RefusedError(
            f"{old.id} is a slot, which memory_save cannot replace. See memory_slot."
        )
    # A correction stays where, and what, the corrected entry was, unless the call says otherwise.
    scope = Scope(call.scope or (old.scope if old else Scope.LOCAL))
    type = EntryType.parse(call.type.strip() or (old and old.type) or EntryType.FACT)
    if scope is Scope.LOCAL and not memory.local:
        raise RefusedError(
            'There is no project memory here. Save with scope "global", or not at all.'
        )
    store, old_store = memory.store(scope), memory.store(old.scope if old else scope)
    outcome = memory.change(
        "replace" if old else "add",
        lambda draft: _plan(draft, store, text, type, old, old_store),
        stores={store, old_store},
    )
    entry = outcome.entry
    session.changed([entry] if outcome.is_new else [], outcome.replaced)
    session.saw([entry])
    similar = _similar(session, outcome) if outcome.is_new else None
    sentences = [
        f"Saved as {entry.id} ({type}, {scope})."
        if outcome.is_new
        else f"Already saved as {entry.id} ({scope}), so it was not saved again.",
        *(f"Replaced {gone.id}, which said: {_whole(gone)}" for gone in outcome.replaced),
    ]
    if similar:
        sentences.append(
            f"A near repeat is already there, {similar.id} ({similar.scope}): "
            f"“{excerpt(similar.text, 300)}” If one is enough, memory_forget the other."
        )
    data = {"id": entry.id, "saved": outcome.is_new, "similar": similar and similar.id}
    return Reply("\n".join(sentences), data=data)


def _statement(content: str) -> str:
    text = checked(content)
    if (length := len(composed(text))) > MAX_CHARACTERS:
        raise RefusedError(
            f"Not saved: a statement takes at most {MAX_CHARACTERS:,} characters, and this has "
            f"{length:,}. Shorten or split it, or write a note with write_local_memory."
        )
    return text


def _plan(
    draft: Draft, store: Store, text: str, type: EntryType, old: Entry | None, old_store: Store
) -> _Outcome:
    replaced = draft.remove(old_store, [old]) if old else []
    before, place = draft.read(store, names.MEMORY), f"{store.scope} {names.MEMORY}"
    draft.summary = (
        f"Replaced “{excerpt(old.text)}” with “{excerpt(text)}” in {place}"
        if old
        else f"Added “{excerpt(text)}” to {place}"
    )
    if same := _exact_repeat(before, text):
        return _Outcome(same, False, replaced, before)
    block = editing.stamped(text, draft.now, draft.actor.tag, type)
    return _Outcome(draft.append(store, names.MEMORY, block)[0], True, replaced, before)


def _exact_repeat(document: Document, text: str) -> Entry | None:
    """Only the entries that hold the text's longest line are parsed, so a large file costs little."""
    longest, wanted = max(text.split("\n"), key=len).strip(), _comparable(text)
    for needle in {unicodedata.normalize(form, longest) for form in ("NFC", "NFD")}:
        for entry in reversed(document.containing(needle.encode())):
            if wanted in (_comparable(entry.text), _comparable(entry.text.removeprefix("- "))):
                return entry
    return None


def _comparable(text: str) -> list[str]:
    return [line.rstrip() for line in composed(text).strip().split("\n")]


def _similar(session: Session, outcome: _Outcome) -> Entry | None:
    """Looked for once the lock is free again, in the file as it was and then in the other store."""
    from glmem.review.finders.repeats import near_repeat

    memory, entry = session.memory, outcome.entry
    others = (store.read(names.MEMORY) for store in memory.stores if store.scope != entry.scope)
    found = (near_repeat(entry.text, document) for document in chain([outcome.before], others))
    try:
        return next(filter(None, found), None)
    except Exception as error:  # The entry is saved, so the call must not be reported as failed.
        memory.warn(f"The check for near repeats failed ({type(error).__name__}).")
        return None


def forget(session: Session, call: Forget) -> Reply:
    entry = _entry(session, call.id)
    removed = session.memory.delete(entry)
    session.changed(removed=removed)
    place = f"{entry.scope} {entry.file}"
    return Reply(
        f"Forgot {entry.id} from {place}; the user can restore it. It said: {_whole(removed[0])}",
        data={"id": entry.id},
    )


def _whole(removed: Entry) -> str:
    """All that a removal took, since text typed at a file's end joins the entry above it."""
    if len(removed.text) <= MAX_CHARACTERS and removed.text.count("\n") < 1000:
        return removed.text
    return f"{excerpt(removed.text, MAX_CHARACTERS)} [Cut. The user's history has all of it.]"


def _entry(session: Session, id: str) -> Entry:
    try:
        return session.find(id.strip().strip("[]").lower())
    except NotFoundError as error:
        raise NotFoundError(f"{error} memory_recall gives the current ids.") from None


SAVE = Tool(
    "memory_save",
    "Remember one durable, self-contained statement of up to 2,000 characters. Use it at once "
    "when asked to remember something. Never save credentials. Returns the id.",
    Save,
    save,
    idempotent=True,
    needs_project=False,
)
FORGET = Tool(
    "memory_forget",
    "Remove one wrong or outdated entry, by its id from memory_recall.",
    Forget,
    forget,
    destructive=True,
    idempotent=True,
    needs_project=False,
)
