"""`glmem add`, `edit`, `pin`, `unpin`, `type` and `rm`."""

from __future__ import annotations

from typing import Annotated

import typer

from glmem.cli import completion
from glmem.cli.console import (
    UNDO_HINT,
    JsonFlag,
    YesFlag,
    in_editor,
    open_memory,
    read_input,
    require_consent,
    say,
    say_entry,
    say_json,
)
from glmem.cli.entries.reporting import preview, report
from glmem.cli.entries.selecting import Id, Ids, Where, selected
from glmem.text.display import counted

commands = typer.Typer()

Cues = Annotated[
    list[str] | None,
    typer.Option(
        "--cue",
        "--cues",
        metavar="WORDS",
        help="A task or symptom by which it should be found. Repeat it, or use commas.",
    ),
]


def _text(given: str) -> str:
    return read_input() if given == "-" else given


def _cues(given: list[str] | None) -> list[str]:
    return [cue.strip() for words in given or () for cue in words.split(",") if cue.strip()]


@commands.command()
def add(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="What to remember; - reads it from standard input.")],
    to_global: Annotated[bool, typer.Option("--global", help="Into global memory.")] = False,
    private: Annotated[
        bool, typer.Option("--private", help="Into MEMORY.local.md, which is never shared.")
    ] = False,
    daily: Annotated[bool, typer.Option("--daily", help="Into today's log.")] = False,
    note: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Into this note.", autocompletion=completion.notes),
    ] = None,
    slot: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="As the whole text of this slot.", autocompletion=completion.slots
        ),
    ] = None,
    type: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="fact, pattern, preference, architecture, bug, workflow or decision.",
            autocompletion=completion.types,
        ),
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Pin it.")] = False,
    cues: Cues = None,
    as_json: JsonFlag = False,
) -> None:
    """Add an entry, by default to the project's MEMORY.md."""
    from glmem.store.format import names
    from glmem.store.model import Scope

    if to_global + private + daily + (note is not None) + (slot is not None) > 1:
        raise typer.BadParameter(
            "give only one of --global, --private, --daily, --note and --slot."
        )
    if slot is not None and (type or pin or cues):
        raise typer.BadParameter("a slot has no type, pin or cues: it is always injected first.")
    text, memory = _text(text), open_memory(context, observe=True)
    if slot is not None:
        entry = memory.files.write_slot(slot, text)
    else:
        file = names.PRIVATE if private else memory.daily() if daily else names.MEMORY
        file = file if note is None else memory.files.note(note)
        scope = Scope.GLOBAL if to_global else Scope.LOCAL
        entry = memory.add(text, scope, file, type=type, pinned=pin, cues=_cues(cues))
    if as_json:
        # An append does not read the file, so it does not know its line.
        say_json((memory.read(entry.scope, entry.file).find(entry.id) or entry).to_json())
    elif slot is not None:
        say(f"Set the slot {names.slot_key(entry.file)}.")
    else:
        say(f"Added {entry.id} to {entry.scope} {entry.file}.")


@commands.command()
def edit(
    context: typer.Context,
    id: Id,
    text: Annotated[
        str | None, typer.Argument(help="The new text; - reads it from standard input.")
    ] = None,
    cues: Cues = None,
    no_cues: Annotated[bool, typer.Option("--no-cues", help="Remove its cues.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Replace an entry's text or cues. Given neither, open it in $VISUAL or $EDITOR."""
    if cues and no_cues:
        raise typer.BadParameter("give only one of --cue and --no-cues.")
    memory = open_memory(context, observe=True)
    entry = memory.get(id)
    new_cues = _cues(cues) if cues or no_cues else None
    if text is not None:
        edited = memory.edit(entry, _text(text), cues=new_cues)
    elif new_cues is not None:
        edited = memory.edit(entry, entry.text, cues=new_cues)
    else:
        with in_editor(entry.text.encode() + b"\n") as content:
            edited = memory.edit(entry, content.decode(errors="replace"))
    if as_json:
        say_json(edited.to_json())
    elif (edited.text, edited.cues) == (entry.text, entry.cues):
        say("Nothing was changed.")
    else:
        renamed = "" if edited.id == entry.id else f", which is now {edited.id}"
        say(f"Edited {entry.id}{renamed}. {UNDO_HINT}")


@commands.command()
def pin(
    context: typer.Context, ids: Ids = None, where: Where = None, as_json: JsonFlag = False
) -> None:
    """Pin entries: they are injected first, and no agent can change them."""
    memory = open_memory(context, observe=True)
    entries = selected(memory, ids, where)
    report(entries and memory.pin(*entries), "Pinned {}.", as_json)


@commands.command()
def unpin(
    context: typer.Context, ids: Ids = None, where: Where = None, as_json: JsonFlag = False
) -> None:
    """Take the pin off entries."""
    memory = open_memory(context, observe=True)
    entries = selected(memory, ids, where)
    report(entries and memory.pin(*entries, pinned=False), "Unpinned {}.", as_json)


@commands.command("type")
def set_type(
    context: typer.Context,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="ID... TYPE",
            help="Ids or -, then fact, pattern, preference, architecture, bug, workflow, "
            "decision or none.",
            autocompletion=completion.ids_then_type,
        ),
    ],
    where: Where = None,
    as_json: JsonFlag = False,
) -> None:
    """Set the type of entries."""
    from glmem.store.model import EntryType

    *ids, name = words
    if not ids and where is None:
        raise typer.BadParameter("give ids or --where QUERY, and then a type.")
    type = None if name.casefold() == "none" else EntryType.parse(name)
    memory = open_memory(context, observe=True)
    entries = selected(memory, ids, where)
    done = entries and memory.set_type(*entries, type=type)
    report(done, f"Set the type of {{}} to {type or 'none'}.", as_json)


@commands.command()
def rm(
    context: typer.Context,
    ids: Ids = None,
    where: Where = None,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Remove entries as one step, and print all that was removed. With --where, ask first."""
    memory = open_memory(context, observe=True)
    entries = selected(memory, ids, where, spare_pinned=True)
    if entries and where is not None and not yes:
        question = f"Remove {counted(len(entries), 'entry', 'entries')}?"
        require_consent(question, "Nothing was removed.", shown=preview(entries))
    removed = entries and memory.delete(*entries)
    for entry in () if as_json else removed:
        say_entry(entry)
    report(removed, f"Removed {{}}. {UNDO_HINT}", as_json)
