"""The tools for whole files: long-term memory, logs, notes, slots and the scratchpad."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from msgspec import Meta

from glmem.agent.session import Session
from glmem.agent.tool import Arguments, Reply, Tool, fitting, page
from glmem.agent.tools.guards import (
    Caveats,
    for_model,
    hazard_in,
    held,
    needs_approval,
    refuse_credentials,
    shown_by_page,
    stretch_of,
    warn_of_merge,
    with_credentials_of,
    with_origin,
)
from glmem.context import render
from glmem.context.injection import Circumstances
from glmem.store.errors import JournalError, NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.markdown import composed
from glmem.store.format.marks import Marks, checked
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, EventKind, Scope
from glmem.store.write.draft import slot_text
from glmem.text.display import counted, excerpt

# Long-term memory, logs and notes.

Mode = Literal["append", "overwrite"]
Offset = Annotated[int, Meta(ge=1, description="Line to start at")]
Private = Annotated[bool, Meta(description="For long_term: MEMORY.local.md")]
_NEWEST_LOGS = 10


class WriteGlobal(Arguments, frozen=True):
    content: str
    mode: Mode = "append"


class ReadGlobal(Arguments, frozen=True):
    offset: Offset = 1


class WriteLocal(Arguments, frozen=True):
    target: Literal["long_term", "daily", "note"]
    content: str
    mode: Mode = "append"
    filename: Annotated[str, Meta(description="For note, e.g. auth.md")] = ""
    private: Private = False


class ReadLocal(Arguments, frozen=True):
    target: Literal["long_term", "scratchpad", "daily", "note", "list"]
    date: Annotated[str, Meta(description="For daily: YYYY-MM-DD, default today")] = ""
    filename: Annotated[str, Meta(description="For note")] = ""
    offset: Offset = 1
    private: Private = False


def write_global(session: Session, call: WriteGlobal) -> Reply:
    return _write(session, Scope.GLOBAL, names.MEMORY, call.content, call.mode)


def write_local(session: Session, call: WriteLocal) -> Reply:
    memory = session.memory
    if call.private and call.target != "long_term":
        raise RefusedError("Only the target long_term can be private. Nothing was written.")
    if call.target == "daily":
        return _write(session, Scope.LOCAL, memory.daily(), call.content, "append")
    refuse_credentials(memory, call.filename)
    if call.target == "long_term":
        return _write(session, Scope.LOCAL, _long_term(call), call.content, call.mode)
    name = _note(memory, call.filename)
    reply = _write(session, Scope.LOCAL, name, call.content, call.mode)
    return replace(reply, text=reply.text + _like_named(memory, name))


def _long_term(call: WriteLocal | ReadLocal) -> str:
    """Which long-term file a call means. A model may give the private one's name instead of the flag."""
    return names.PRIVATE if call.private or call.filename.strip() == names.PRIVATE else names.MEMORY


def _like_named(memory: Memory, note: str) -> str:
    if not (similar := memory.files.similar_notes(note)):
        return ""
    return f" A note with nearly this name exists: {', '.join(similar[:5])}. Use that name if you meant it."


def _note(memory: Memory, filename: str) -> str:
    if not filename.strip():
        raise RefusedError("The target note needs a filename, such as auth.md.")
    return memory.files.note(filename)


def _write(session: Session, scope: Scope, name: str, text: str, mode: Mode) -> Reply:
    refuse_credentials(session.memory, text)
    marks = Marks(folder=session.memory.folder_of() if scope is Scope.LOCAL else "")
    if mode == "overwrite":
        return _overwrite(session, scope, name, text, marks)
    if reply := held(session.memory, scope, name, text, marks=marks):
        return reply
    entry = session.memory.add(text, scope, name, folder=marks.folder)
    # A long text became several entries, and all of them are this session's own.
    is_split = entry.part and names.kind_of(name) is not FileKind.DAILY
    session.changed(_parts(session.memory.read(scope, name), entry, text) if is_split else [entry])
    return Reply(f"Appended to {scope} {name}.", data={"id": entry.id, "file": name})


def _parts(document: Document, first: Entry, text: str) -> list[Entry]:
    same_second = (
        e for e in document.entries if (e.time, e.session) == (first.time, first.session)
    )
    # Sessions that began in the same minute share a tag, so the stamp alone does not tell.
    lines = {line.strip() for line in composed(checked(text)).split("\n")}
    return [e for e in same_second if lines.issuperset(map(str.strip, e.text.split("\n")))]


def _overwrite(session: Session, scope: Scope, name: str, text: str, marks: Marks) -> Reply:
    replaced: dict[str, Entry] = {}

    def is_unseen(entry: Entry) -> bool:
        if not session.has_seen(entry):
            return True
        replaced[entry.id] = entry
        return False

    document = session.memory.read(scope, name)
    text = with_credentials_of(document.text, text)
    if needs_approval(session.memory, scope, name) or hazard_in(session.memory, scope, name, text):
        from glmem.store.files import kept_by_overwrite

        staying = {entry.id for entry in kept_by_overwrite(document, is_unseen)}
        going = [entry for entry in document.entries if entry.id not in staying]
        if reply := held(session.memory, scope, name, text, replaces=going, marks=marks):
            return reply
    added, kept = session.memory.files.overwrite(scope, name, text, is_unseen, marks.folder)
    same = {entry.id for entry in added} & {entry.id for entry in document.entries}
    session.changed(
        [entry for entry in added if entry.id not in same],
        [entry for entry in replaced.values() if entry.id not in same],
    )
    pinned = sum(entry.pinned for entry in kept)
    unseen = len(kept) - pinned
    sentences = [f"Overwrote {scope} {name}. The old text is in the user's history."]
    if pinned:
        sentences.append(f"Kept {counted(pinned, 'pinned entry', 'pinned entries')}.")
    if unseen:
        sentences.append(
            f"Kept {counted(unseen, 'entry', 'entries')} that you were never shown: "
            "read the file first to replace those too."
        )
    data = {
        "id": added[0].id if added else None,
        "file": name,
        "kept_pinned": pinned,
        "kept_unseen": unseen,
    }
    return Reply(" ".join(sentences), data=data)


def read_global(session: Session, call: ReadGlobal) -> Reply:
    return _read(session, Scope.GLOBAL, names.MEMORY, call.offset)


def read_local(session: Session, call: ReadLocal) -> Reply:
    memory = session.memory
    match call.target:
        case "list":
            memory.activity.record(EventKind.READ, "Listed the local files")
            return Reply(page(_listing(memory).encode(errors="replace"), call.offset).text)
        case "daily":
            name = names.daily_name(call.date.strip()) if call.date else memory.daily()
        case "note":
            name = _readable_note(memory, call.filename)
        case "scratchpad":
            name = names.SCRATCHPAD
        case "long_term":
            name = _long_term(call)
    reply = with_origin(memory, _read(session, Scope.LOCAL, name, call.offset))
    if (
        name == names.MEMORY
        and call.offset == 1
        and memory.store(Scope.LOCAL).signature(names.PRIVATE)
    ):
        return replace(
            reply, text=f"{reply.text}\n\n[{names.PRIVATE} has more: call with private=true.]"
        )
    return reply


def _readable_note(memory: Memory, filename: str) -> str:
    """A note; failing that, a file of that name in the store's root, which `list` shows too."""
    store, note = memory.store(Scope.LOCAL), _note(memory, filename)
    for name in (note, note.removeprefix("notes/")):
        if store.signature(name):
            return name
    advice = _like_named(memory, note) or " The target list shows the notes that exist."
    raise NotFoundError(f"There is no {note}.{advice}")


def _read(session: Session, scope: Scope, name: str, offset: int) -> Reply:
    document = session.memory.read(scope, name)
    session.memory.activity.record(EventKind.READ, f"Read {scope} {name}")
    if not document.data or document.data.isspace():
        return Reply(f"Nothing is in {scope} {name} yet.")
    below = partial(Caveats(session.memory).below, document)
    shown = page(document.data, offset, partial(stretch_of, session.memory, document), below)
    warn_of_merge(session.memory, document)
    entries = shown_by_page(document, shown, session.begun)
    if document.kind not in (FileKind.DAILY, FileKind.SCRATCHPAD):  # These are never overwritten.
        session.saw(entries)
    return Reply(shown.text)


def _listing(memory: Memory) -> str:
    listing = memory.store(Scope.LOCAL).scan(folders=(FileKind.DAILY, FileKind.NOTE))
    for problem in listing.problems:
        memory.warn(problem)
    files = sorted(listing.files.keys() - {names.SETTINGS})
    logs = [name for name in reversed(files) if names.kind_of(name) is FileKind.DAILY]
    notes = [name for name in files if names.kind_of(name) is FileKind.NOTE]
    newest = f", the {_NEWEST_LOGS} newest" if len(logs) > _NEWEST_LOGS else ""
    groups = {
        "Files": [name for name in files if "/" not in name],
        f"Daily logs ({len(logs)} in all{newest})": logs[:_NEWEST_LOGS],
        f"Notes ({len(notes)})": notes,
    }
    return "\n\n".join(
        "\n".join([f"{title}:", *(found or ["none"])]) for title, found in groups.items()
    )


WRITE_GLOBAL = Tool(
    "write_global_memory",
    "Write to the global MEMORY.md, which all projects share. For one fact, use memory_save. "
    "overwrite replaces the entries you have seen.",
    WriteGlobal,
    write_global,
    destructive=True,
    needs_project=False,
)
READ_GLOBAL = Tool(
    "read_global_memory",
    "Read the global MEMORY.md.",
    ReadGlobal,
    read_global,
    read_only=True,
    idempotent=True,
    needs_project=False,
)
WRITE_LOCAL = Tool(
    "write_local_memory",
    "Write to this project's memory. daily: log an outcome in a sentence or two (always appends). "
    "note: a longer text on one topic. long_term: MEMORY.md; for one fact, use memory_save. "
    "overwrite replaces the entries you have seen.",
    WriteLocal,
    write_local,
    destructive=True,
)
READ_LOCAL = Tool(
    "read_local_memory",
    "Read a file of this project's memory, or list the files.",
    ReadLocal,
    read_local,
    read_only=True,
    idempotent=True,
)


# Slots: small named blocks that are replaced whole. The store itself guards `bootstrap`.

_LISTED_BYTES = 1000
_DISPLACED_CHARACTERS = 2000


class UseSlot(Arguments, frozen=True):
    action: Literal["list", "read", "write"]
    name: str = ""
    content: str = ""


def use_slot(session: Session, call: UseSlot) -> Reply:
    memory = session.memory
    if call.action == "list":
        return with_origin(memory, _list_slots(memory), names.BOOTSTRAP)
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
        is_displaced = entries and target == file and entries[0].id != written.id
        displaced = _displaced(session, entries[0]) if is_displaced else ""
        session.changed([written], entries)
        reply = Reply(f"Set the slot {name}.{displaced}", data={"id": written.id, "name": name})
        return with_origin(memory, reply, file) if displaced else reply
    if not entries:
        raise NotFoundError(f"Nothing is in the slot {name}. The action list shows the slots.")
    warn_of_merge(memory, document)
    text = for_model(memory, entries[0].text)
    if not fitting([text]):
        rest = f"[Cut. The rest is in {memory.store(Scope.LOCAL).path(file)}.]"
        return with_origin(memory, Reply(f"{excerpt(text, 10_000)}\n\n{rest}"), file)
    session.saw(entries)
    memory.activity.record(EventKind.READ, f"Read the slot {name}", entries)
    caveats = render.caveats(entries[0], None, Circumstances(memory))
    told = f"{text}\n\n{render.label(*caveats)}" if caveats[1:] else text  # Not just a date.
    return with_origin(memory, Reply(told, data={"name": name, "content": text}), file)


def _displaced(session: Session, old: Entry) -> str:
    """A sentence with the slot's old text, unless this conversation wrote that itself."""
    memory = session.memory
    try:
        change = memory.history.last_write(old)
    except JournalError:  # The slot is written, so the call must not be reported as failed.
        change = None
    is_mine = change and change.actor == memory.actor and memory.actor.session
    if is_mine or old.id in session.written:
        return ""
    who = "another conversation" if change and change.actor.is_agent else "someone else"
    said = excerpt(for_model(memory, old.text), _DISPLACED_CHARACTERS)
    when = f" on {change.when:%Y-%m-%d}" if change else ""
    return (
        f" It displaced what {who} wrote{when}: “{said}” "
        "If that is still needed, write it to a slot of another name."
    )


def _list_slots(memory: Memory) -> Reply:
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
    UseSlot,
    use_slot,
    destructive=True,
    idempotent=True,
)


# The project's checklist.


class ScratchpadTool(Arguments, frozen=True):
    action: Literal["add", "done", "undo", "clear_done", "list"]
    text: str = ""


def use_scratchpad(session: Session, call: ScratchpadTool) -> Reply:
    memory = session.memory
    if call.action == "list":
        return with_origin(memory, _list_tasks(memory))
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


def _list_tasks(memory: Memory) -> Reply:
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
    ScratchpadTool,
    use_scratchpad,
    destructive=True,
)
