"""Saving and forgetting single durable statements."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from msgspec import DecodeError, Meta, json

from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Reply, Tool
from glmem.agent.tools.guards import (
    FROM_REPOSITORY,
    for_model,
    held,
    needs_approval,
    refuse_credentials,
    with_credentials_of,
)
from glmem.safety.secrets import MASK
from glmem.store.audience import long_term_file, team_has
from glmem.store.disk.folder import Store
from glmem.store.errors import GlmemError, NotFoundError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.document import Document
from glmem.store.format.markdown import composed, heading_text, uncommented
from glmem.store.format.marks import Marks, checked, fitting_cues, split_cues
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope, is_within
from glmem.store.write.draft import Draft, edit_entry, left_bare, mark_entries
from glmem.text.display import counted, excerpt
from glmem.text.terms import normal

MAX_CHARACTERS = 2000
_MOST_NAMED = 5
_TYPES = ", ".join(EntryType).replace("fact", "fact (default)")


class Save(Arguments, frozen=True):
    content: str
    type: Annotated[str, Meta(description=_TYPES)] = ""
    scope: Annotated[
        Literal["local", "global"] | None,
        Meta(description="local (default): this project. global: all projects"),
    ] = None
    replaces: Annotated[
        str, Meta(description="Id or exact words of the entry that this corrects")
    ] = ""
    cues: Annotated[list[str] | str, Meta(description="Up to 12 short phrases")] = ""
    before: Annotated[
        list[str] | str,
        Meta(description="For a rule about shell commands: their first words, e.g. npm publish"),
    ] = ""
    private: Annotated[bool | None, Meta(description="Keep it out of git, in MEMORY.local.md")] = (
        None
    )


def _listed(given: list[str] | str) -> tuple[str, ...]:
    """Some models send a list as a string of JSON."""
    if isinstance(given, str):
        with contextlib.suppress(DecodeError, UnicodeError):
            return split_cues(json.decode(given, type=list[str]))
    return split_cues(given)


class Forget(Arguments, frozen=True):
    id: Annotated[str, Meta(description="Or the words")]


@dataclass(frozen=True)
class _New:
    store: Store
    file: str
    text: str
    marks: Marks


@dataclass(frozen=True)
class _Outcome:
    entry: Entry
    is_new: bool
    replaced: list[Entry]
    before: Document


def save(session: Session, call: Save) -> Reply:
    memory = session.memory
    old = _entry(session, call.replaces) if call.replaces.strip() else None
    new = _new(memory, call, old)
    old_store, scope = memory.store(old.scope) if old else new.store, new.store.scope
    bare_text = new.text
    if old and not _is_unplaced(old, old_store.read(old.file)):
        new = replace(new, text=_under_place_of(old, new.text))
    is_guarded = not old and needs_approval(memory, scope, new.file)
    if is_guarded and _exact_repeat(new.store.read(new.file), new):
        # It then changes nothing, so there is nothing to approve.
        new = replace(new, marks=Marks(new.marks.type, folder=new.marks.folder))
    elif reply := held(
        memory, scope, new.file, new.text, replaces=[old] if old else [], marks=new.marks
    ):
        return reply

    def plan(draft: Draft) -> _Outcome:
        if old and _fits_where_it_stood(old, new, bare_text):
            return _corrected(draft, replace(new, text=bare_text), old)
        return _plan(draft, new, old, old_store)

    outcome = memory.change("replace" if old else "add", plan, stores={new.store, old_store})
    entry = outcome.entry
    session.changed([entry] if outcome.is_new else [], outcome.replaced)
    session.saw([entry])
    similar, opposed, overlap = _related(memory, outcome) if outcome.is_new else (None, [], "")
    sentences = [
        f"Saved as {entry.id} ({new.marks.type}, {_where(entry)})."
        if outcome.is_new
        else f"Already saved as {entry.id} ({_where(entry)}), so it was not saved again.",
        *(f"Replaced {gone.id}, which said: {_whole(memory, gone)}" for gone in outcome.replaced),
        *(_conflict(memory, entry, other) for other in opposed),
        *filter(None, [overlap]),
    ]
    if old and new.text != bare_text:
        sentences.append(f"It still stands under “{for_model(memory, old.trail)}”.")
    if similar:
        advice = "If one is enough, memory_forget the other."
        if team_has(memory.local, entry) != team_has(memory.local, similar):
            advice = "Teammates have only one of the two, so keep that one."
        sentences.append(f"A near repeat is already there, {_quoted(memory, similar)} {advice}")
    lists = ("cues", new.marks.cues, call.cues), ("commands", new.marks.before, call.before)
    for noun, kept, given in lists:
        if 0 < len(kept) < len(_listed(given)):
            sentences.append(f"Only {len(kept)} of the {noun} fitted.")
    data = {
        "id": entry.id,
        "saved": outcome.is_new,
        "similar": similar and similar.id,
        "conflicts": [other.id for other in opposed],
    }
    return Reply("\n".join(sentences), data=data)


def _new(memory: Memory, call: Save, old: Entry | None) -> _New:
    """A correction keeps the corrected entry's file and marks, unless the call says otherwise."""
    text = _statement(call.content)
    cues, before = _listed(call.cues), _listed(call.before)
    refuse_credentials(memory, text, "\n".join(cues + before))
    if old and names.kind_of(old.file) is FileKind.SLOT:
        raise RefusedError(
            f"{old.id} is a slot, which memory_save cannot replace. See memory_slot."
        )
    scope = Scope(call.scope or (old.scope if old and not call.private else Scope.LOCAL))
    if scope is Scope.LOCAL and not memory.local:
        raise RefusedError(
            'There is no project memory here. Save with scope "global", or not at all.'
        )
    # Global memory is never shared, so it is as private as can be asked for.
    is_private = call.private
    if old and is_private is None:
        is_private = long_term_file(memory.store(old.scope), old.file) == names.PRIVATE
    file = names.PRIVATE if is_private and scope is Scope.LOCAL else names.MEMORY
    if old and (restored := with_credentials_of(old.text, text)) != text:
        if (old.scope, old.file) != (scope, file):
            raise RefusedError(
                f"Not saved: {old.id} holds a hidden credential, which only the user can move."
            )
        text = restored
    kind = EntryType.parse(call.type.strip() or (old and old.type) or EntryType.FACT)
    marks = Marks(kind, cues=cues, before=before).with_those_of([old] if old else [])
    if scope is Scope.GLOBAL or not old:
        marks = marks._replace(folder=memory.folder_of() if scope is Scope.LOCAL else "")
    return _New(memory.store(scope), file, text, marks)


def _where(entry: Entry) -> str:
    words = (
        entry.scope,
        entry.file == names.PRIVATE and "private",
        entry.folder and f"in {entry.folder}",
    )
    return ", ".join(word for word in words if word)


def _quoted(memory: Memory, entry: Entry) -> str:
    return f"{entry.id} ({_where(entry)}): “{excerpt(for_model(memory, entry.text), 300)}”"


def _conflict(memory: Memory, entry: Entry, other: Entry) -> str:
    said = f"It seems to overrule {_quoted(memory, other)}"
    if other.pinned:
        return f"{said} That one is pinned, so ask the user which holds."
    if (entry.scope, other.scope) == (Scope.LOCAL, Scope.GLOBAL):
        return (
            f"{said} Here the local one takes precedence. Only if it has changed for all "
            f'projects, save again with replaces="{other.id}".'
        )
    return f'{said} If yours corrects it, save again with replaces="{other.id}".'


def _statement(content: str) -> str:
    text = checked(content)
    if (length := len(composed(text))) > MAX_CHARACTERS:
        raise RefusedError(
            f"Not saved: a statement takes at most {MAX_CHARACTERS:,} characters, and this has "
            f"{length:,}. Shorten or split it, or write a note with write_local_memory."
        )
    return text


def _under_place_of(old: Entry, text: str) -> str:
    """The text under `old`'s headings: a correction under `Never do:` must not become an order."""
    if heading_text(text.partition("\n")[0].encode()) is not None:
        return text
    headings = (f"{'#' * min(level, 6)} {title}" for level, title in enumerate(old.headings, 2))
    return "\n\n".join(filter(None, [*headings, old.lead_in, text]))


def _fits_where_it_stood(old: Entry, new: _New, text: str) -> bool:
    """Whether to correct in place. More than one plain line could change the headings of later parts."""
    is_plain = "\n" not in text and not text.startswith(("#", "```", "~~~", "<!--"))
    if not is_plain or (old.scope, old.file) != (new.store.scope, new.file):
        return False
    return new.text != text or bool(left_bare(new.store, [old]))


def _corrected(draft: Draft, new: _New, old: Entry) -> _Outcome:
    """The part is rewritten where it stands, so that a step stays in its procedure."""
    store, before = new.store, draft.read(new.store, new.file)
    entry = edit_entry(draft, store, old, new.text)
    is_typed = old.type or new.marks.type is not EntryType.FACT
    if (marks := new.marks if is_typed else new.marks._replace(type=None)) != Marks.of(entry):
        (entry,) = mark_entries(draft, {store.scope: store}, [entry], lambda _: marks)
    is_new = entry.id != old.id
    return _Outcome(entry, is_new, [old] if is_new else [], before)


def _plan(draft: Draft, new: _New, old: Entry | None, old_store: Store) -> _Outcome:
    store = new.store
    replaced = draft.remove(old_store, [old]) if old else []
    before, place = draft.read(store, new.file), f"{store.scope} {new.file}"
    draft.summary = (
        f"Replaced “{excerpt(old.text)}” with “{excerpt(new.text)}” in {place}"
        if old
        else f"Added “{excerpt(new.text)}” to {place}"
    )
    if same := _exact_repeat(before, new):
        marks = Marks.of(same)._replace(
            cues=fitting_cues(same.cues + new.marks.cues),
            before=fitting_cues(same.before + new.marks.before),
        )
        if marks != Marks.of(same) and not same.pinned:
            draft.summary = draft.summary if old else f"Added cues to “{excerpt(same.text)}”"
            (same,) = mark_entries(draft, {store.scope: store}, [same], lambda _: marks)
        return _Outcome(same, False, replaced, before)
    block = editing.stamped(new.text, draft.now, draft.actor.tag, new.marks)
    return _Outcome(draft.append(store, new.file, block)[0], True, replaced, before)


def _exact_repeat(document: Document, new: _New) -> Entry | None:
    """An entry with the same words, which holds wherever the new one would."""
    wanted = _comparable(new.text)
    for entry in reversed(document.entries):
        forms = (_comparable(entry.text), _comparable(entry.text.removeprefix("- ")))
        holds_here = is_within(new.marks.folder, entry.folder)
        if wanted in forms and holds_here and _is_unplaced(entry, document):
            return entry
    return None


def _is_unplaced(entry: Entry, document: Document) -> bool:
    """Whether no heading or lead-in is above the entry. The file's title does not count."""
    if not entry.trail:
        return True
    from glmem.review.finding import place_of

    only_a_title = document.data.startswith(b"# ") and b"\n#" not in document.data
    is_prose = not entry.lead_in and not entry.text.startswith("- ")
    return not place_of(entry) or (only_a_title and is_prose)


def _comparable(text: str) -> list[str]:
    return [line.rstrip() for line in composed(text).strip().split("\n")]


def _related(memory: Memory, outcome: _Outcome) -> tuple[Entry | None, list[Entry], str]:
    """A near repeat, the entries that it seems to overrule, and a word on AGENTS.md and its like.

    They are sought once the lock is free.
    """
    from glmem.review.conflicts import repeated_by
    from glmem.review.overruled import overruled_by

    entry, before = outcome.entry, outcome.before
    files = [(store, name) for store in memory.stores for name in names.LONG_TERM]
    others = (
        store.read(name)
        for store, name in files
        if (store.scope, name) not in ((entry.scope, entry.file), (Scope.GLOBAL, names.PRIVATE))
    )
    try:
        similar = repeated_by(entry, [before, *others])
        named = [old for old in overruled_by(memory, entry) if old != similar][:_MOST_NAMED]
        return similar, named, _overlap(memory, entry)
    except Exception as error:  # The entry is saved, so the call must not be reported as failed.
        memory.warn(f"The check for repeats and conflicts failed ({type(error).__name__}).")
        return None, [], ""


def _overlap(memory: Memory, entry: Entry) -> str:
    from glmem.review.finding import Kind
    from glmem.review.instructions import Instructions

    if not (overlap := Instructions(memory, [entry.folder]).overlap(entry)):
        return ""
    if overlap.kind is Kind.DUPLICATE:
        return f"{overlap} If every agent here is given that file, memory_forget yours."
    return f"{overlap} Ask the user which holds, and memory_forget yours if that file is right."


def forget(session: Session, call: Forget) -> Reply:
    entry = _entry(session, call.id)
    if led := left_bare(session.memory.store(entry.scope), [entry]):
        raise RefusedError(
            f"Not forgotten: {entry.id} leads into what follows it, which would then mean something "
            f"else. Forget that first: {', '.join(item.id for item in led[:20])}."
        )
    if reply := held(session.memory, entry.scope, entry.file, None, replaces=[entry]):
        return reply
    removed = session.memory.delete(entry)
    session.changed(removed=removed)
    place, said = f"{entry.scope} {entry.file}", _whole(session.memory, removed[0])
    return Reply(
        f"Forgot {entry.id} from {place}; the user can restore it. It said: {said}",
        data={"id": entry.id},
    )


def _whole(memory: Memory, removed: Entry) -> str:
    """All that a removal took, since text typed at a file's end joins the entry above it."""
    text: str = for_model(memory, removed.text)
    if len(text) <= MAX_CHARACTERS and text.count("\n") < 1000:
        return text
    return f"{excerpt(text, MAX_CHARACTERS)} [Cut. The user's history has all of it.]"


# Finding the entry that a call means, by its id or by its words, since the snapshot has no ids.

_ID = re.compile(r"[0-9a-f]{1,12}")
_AROUND_WORDS = re.compile(r"""^(?:\[[^\]\n]*\]\s*|(?:[-*+]|\d+[.)]) |["'「『])+|[.。…"'」』]+$""")
"""What a model copies with the words, or leaves off: a label, a bullet, quotes, the full stop."""
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"", "`")
_FEWEST_BYTES = 12
"""Fewer words than this could be in one entry by chance."""


def as_id(given: str) -> str:
    """The id, or the start of one. Empty if these are words."""
    id = normal(given).strip().strip("[]").lower()
    return id if _ID.fullmatch(id) else ""


def _entry(session: Session, given: str) -> Entry:
    if id := as_id(given):
        try:
            return session.find(id)
        except NotFoundError as error:
            raise NotFoundError(f"{error} memory_recall gives the current ids.") from None
    found, is_whole = with_words(session.memory, given)
    if len(found) == 1 and (
        is_whole or len(_bare(given).encode(errors="replace")) >= _FEWEST_BYTES
    ):
        return found[0]
    raise unclear(session, given, found)


def with_words(memory: Memory, words: str) -> tuple[list[Entry], bool]:
    """The entries that are these words, or else those that hold them; and whether they are whole.

    Of an entry with several paragraphs or items, only the one with the words is meant.
    """
    if not (wanted := _bare(words)):
        return [], False
    whole: list[Entry] = []
    holding: list[Entry] = []
    has_words = re.compile(rf"(?<![a-z0-9]){re.escape(wanted)}(?![a-z0-9])").search

    def as_told(entry: Entry) -> str:
        text = uncommented(entry.text)
        return _bare(for_model(memory, text) if MASK in wanted else text)

    for document in memory.documents():
        for entry in document.entries:
            if wanted in (text := as_told(entry)) and has_words(text):
                parts = [part for part in document.parts(entry) if has_words(as_told(part))]
                for one in parts or [entry]:
                    (whole if as_told(one) == wanted else holding).append(one)
    return whole or holding, bool(whole)


def _bare(text: str) -> str:
    plain = " ".join(normal(text).translate(_PLAIN_QUOTES).replace("**", "").split())
    return _AROUND_WORDS.sub("", plain).casefold()


def unclear(session: Session, words: str, found: Sequence[Entry]) -> GlmemError:
    """The error for words that do not settle on one entry. It lists those that may be meant."""
    memory = session.memory
    if found:
        said = f"Those words are in {counted(len(found), 'entry', 'entries')}, which is not clear enough."
    else:
        hits = (
            session.recall.search(words[:MAX_CHARACTERS], _MOST_NAMED).hits if _bare(words) else ()
        )
        found = [hit.entry for hit in hits]
        said = "No entry has that id or those exact words."
    lines = [
        f"{said} Nothing was changed."
        + (" Give the id of the one that you mean:" if found else " memory_recall searches.")
    ]
    for entry in found[:_MOST_NAMED]:
        is_own = entry.scope is Scope.GLOBAL or memory.authority.covers(entry.file)
        place = entry.place if is_own else f"{entry.place}, {FROM_REPOSITORY}"
        words = excerpt(for_model(memory, f"{entry.trail} {entry.text}"), 200)
        lines.append(f"- {entry.id} ({place}): “{words}”")
    lines += [f"and {len(found) - _MOST_NAMED:,} more."] if found[_MOST_NAMED:] else []
    return NotFoundError("\n".join(lines))


SAVE = Tool(
    "memory_save",
    "Remember one durable, self-contained statement of up to 2,000 characters. Use it at once "
    "when asked to remember something. Always give cues, by which it is found later: the tasks "
    "and symptoms that it bears on, in other words than its own, in English and in the user's "
    "language. Never save credentials. Returns the id.",
    Save,
    save,
    idempotent=True,
    needs_project=False,
)
FORGET = Tool(
    "memory_forget",
    "Remove one wrong or outdated entry, by its id or its exact words.",
    Forget,
    forget,
    destructive=True,
    idempotent=True,
    needs_project=False,
)
