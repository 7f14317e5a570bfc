"""The commands that change entries: add, edit, pin, unpin, type, rm, move and archive."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import console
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
    warn,
)
from glmem.cli.selection import Id, Ids, Where, gist, preview, report, selected
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.display import counted

if TYPE_CHECKING:
    from glmem.query.archiving import ArchivePlan
    from glmem.store.memory import Memory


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
Before = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COMMAND",
        help="The first words of a shell command. An agent's first call of it is held, and it is "
        "given the entry. Repeat it, or use commas.",
    ),
]


def _text(given: str) -> str:
    return read_input() if given == "-" else given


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
        typer.Option(metavar="NAME", help="Into this note.", autocompletion=console.notes),
    ] = None,
    slot: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="As the whole text of this slot.", autocompletion=console.slots
        ),
    ] = None,
    type: Annotated[
        str | None,
        typer.Option(
            metavar="T",
            help="fact, pattern, preference, architecture, bug, workflow or decision.",
            autocompletion=console.types,
        ),
    ] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Pin it.")] = False,
    cues: Cues = None,
    before: Before = None,
    as_json: JsonFlag = False,
) -> None:
    """Add an entry, by default to the project's MEMORY.md."""
    if to_global + private + daily + (note is not None) + (slot is not None) > 1:
        raise typer.BadParameter(
            "give only one of --global, --private, --daily, --note and --slot."
        )
    if slot is not None and (type or pin or cues or before):
        raise typer.BadParameter(
            "a slot has no type, pin, cues or commands: it always comes first."
        )
    text, memory = _text(text), open_memory(context, observe=True)
    if slot is not None:
        entry = memory.files.write_slot(slot, text)
    else:
        file = names.PRIVATE if private else memory.daily() if daily else names.MEMORY
        file = file if note is None else memory.files.note(note)
        scope = Scope.GLOBAL if to_global else Scope.LOCAL
        entry = memory.add(
            text, scope, file, type=type, pinned=pin, cues=cues or (), before=before or ()
        )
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
    before: Before = None,
    no_before: Annotated[bool, typer.Option("--no-before", help="Remove its commands.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Replace an entry's text, cues or commands. Given none, open it in $VISUAL or $EDITOR."""
    if cues and no_cues:
        raise typer.BadParameter("give only one of --cue and --no-cues.")
    if before and no_before:
        raise typer.BadParameter("give only one of --before and --no-before.")
    memory = open_memory(context, observe=True)
    entry = memory.get(id)
    cues, before = [] if no_cues else cues or None, [] if no_before else before or None
    if (text, cues, before) != (None, None, None):
        text = entry.text if text is None else _text(text)
        edited = memory.edit(entry, text, cues=cues, before=before)
    else:
        with in_editor(entry.text.encode() + b"\n") as content:
            edited = memory.edit(entry, content.decode(errors="replace"))
    if as_json:
        say_json(edited.to_json())
    elif (edited.text, edited.cues, edited.before) == (entry.text, entry.cues, entry.before):
        say("Nothing was changed.")
    else:
        renamed = "" if edited.id == entry.id else f", which is now {edited.id}"
        say(f"Edited {entry.id}{renamed}. {UNDO_HINT}")


@commands.command()
def pin(
    context: typer.Context, ids: Ids = None, where: Where = None, as_json: JsonFlag = False
) -> None:
    """Pin entries: agents are told them first, and cannot change them."""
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
            autocompletion=console.ids_then_type,
        ),
    ],
    where: Where = None,
    as_json: JsonFlag = False,
) -> None:
    """Set the type of entries."""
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
    """Remove entries as one step, and print what was removed. With --where, ask first."""
    memory = open_memory(context, observe=True)
    entries = selected(memory, ids, where, spare_pinned=True)
    if entries and where is not None and not yes:
        question = f"Remove {counted(len(entries), 'entry', 'entries')}?"
        require_consent(question, "Nothing was removed.", shown=preview(entries))
    removed = entries and memory.delete(*entries)
    for entry in () if as_json else removed:
        say_entry(entry)
    report(removed, f"Removed {{}}. {UNDO_HINT}", as_json)


@commands.command()
def move(
    context: typer.Context,
    ids: Ids = None,
    where: Where = None,
    to_global: Annotated[bool, typer.Option("--global", help="To global memory.")] = False,
    local: Annotated[bool, typer.Option("--local", help="To the project's MEMORY.md.")] = False,
    private: Annotated[bool, typer.Option("--private", help="To its MEMORY.local.md.")] = False,
    note: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="To this note, new or not.", autocompletion=console.notes
        ),
    ] = None,
    project: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="To the project in DIR; also with --note or --private."),
    ] = None,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Move entries with their stamp, type, cues and place. Asks before it shows a personal one to others."""
    from glmem.projects.overview import move_to_project, note_of, project_at
    from glmem.store.audience import exposure

    chosen = to_global + local + private + (note is not None)
    if chosen > 1 or not (chosen or project) or (to_global and project):
        raise typer.BadParameter("give one of --global, --local, --private, --note and --project.")
    memory, scope = open_memory(context, observe=True), Scope.GLOBAL if to_global else Scope.LOCAL
    other = project_at(memory, project) if project else None
    target = other.store if other else memory.store(scope)
    file = names.PRIVATE if private else names.MEMORY
    if note is not None:
        file = note_of(memory, other, note) if other else memory.files.note(note)
    place = f"{file} of {other.name}" if other else f"{scope} {file}"
    entries = selected(memory, ids, where, spare_pinned=True)
    if where is not None:
        entries = [e for e in entries if (memory.store(e.scope), e.file) != (target, file)]
    warning = exposure(memory.store, entries, target, file)
    what = counted(len(entries), "entry", "entries")
    if entries and not yes and (warning or where is not None):
        question = f"{warning} Move {what} to {place}?"
        require_consent(question.strip(), "Nothing was moved.", shown=preview(entries))
    if entries and other:
        moved = move_to_project(memory, entries, other, file, expose=bool(warning))
    else:
        moved = entries and memory.move(*entries, scope=scope, file=file, expose=bool(warning))
    # Parts that share a place arrive as one entry, so the count is of those that left.
    now = f", as {moved[0].id}" if len(moved) == 1 else ""
    report(moved, f"Moved {what} to {place}{now}. {UNDO_HINT}", as_json)


@commands.command()
def archive(
    context: typer.Context,
    ids: Ids = None,
    where: Where = None,
    to_budget: Annotated[
        bool,
        typer.Option(
            "--to-budget", help="What is best archived first, until the rest fits the budget."
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    yes: YesFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Move entries to notes/archive.md. Not told at the start, they are still searched and recalled."""
    from glmem.store.audience import ARCHIVE, ARCHIVED_MEANS, exposure, require_archivable

    memory = open_memory(context, observe=True)
    if to_budget:
        if ids:
            raise typer.BadParameter("--to-budget chooses the entries, so it takes no ids.")
        plan = _plan(memory, where)
        entries, lines = [candidate.entry for candidate in plan.enough], _ranking(plan)
        rows = [candidate.to_json() for candidate in plan.enough]
    else:
        entries = selected(memory, ids, where, spare_pinned=True)
        entries = entries if where is None else _archivable(entries, where)
        require_archivable(entries)
        lines, rows = preview(entries), [entry.to_json() for entry in entries]
    if dry_run or not entries:
        if as_json:
            say_json(rows)
        else:
            nothing = "" if entries else "Nothing to archive. "
            say("\n".join([*lines, nothing + _standing(memory)]))
        return
    what = counted(len(entries), "entry", "entries")
    warning = exposure(memory.store, entries, memory.store("local"), ARCHIVE)
    if not yes and (warning or not ids):
        require_consent(f"{warning} Archive {what}?".strip(), "Nothing was archived.", shown=lines)
    done = f"Moved {what} to {ARCHIVE}: {ARCHIVED_MEANS}. {UNDO_HINT}"
    report(memory.archive(*entries, expose=bool(warning)), done, as_json)
    if not as_json:
        say(_standing(memory))


def _archivable(entries: list[Entry], where: str) -> list[Entry]:
    """Logs and notes cost nothing, so a query takes them only if it names their file."""
    from glmem.query.language import Query
    from glmem.store.audience import ARCHIVE, why_not_archived

    if not any(c.key == "file" and not c.negated for c in Query.parse(where).conditions):
        entries = [entry for entry in entries if entry.file in names.LONG_TERM]
    if refused := sum(bool(why_not_archived(entry)) for entry in entries):
        what = counted(refused, "entry", "entries")
        warn(f"Leaving {what} alone: global and private memory and slots are never archived.")
    return [entry for entry in entries if entry.file != ARCHIVE and not why_not_archived(entry)]


def _plan(memory: Memory, where: str | None) -> ArchivePlan:
    from glmem.context.snapshot import build_context
    from glmem.query.archiving import archive_plan
    from glmem.query.language import Facts

    memory.store("local")
    context = build_context(memory)
    plan = archive_plan(context, Facts.of(memory, context))
    if where is not None:
        allowed = {entry.id for entry in selected(memory, (), where)}
        plan = replace(plan, candidates=[c for c in plan.candidates if c.entry.id in allowed])
    over = f"{counted(plan.shortfall, 'token')} over the budget"
    if plan.shortfall and where is None:
        # Emptying the project's memory would lose the most and still not be enough.
        raise RefusedError(
            f"The guide, pins, slots, and global and private memory are {over} by themselves, so "
            "archiving cannot help. Prune those (`glmem list is:omitted`), or raise the budget."
        )
    if plan.shortfall:
        warn(f"With all that matches archived, memory is still {over}.")
    return plan


def _ranking(plan: ArchivePlan) -> list[str]:
    lines, total = [f"{'id':<12} {'tokens':>6} {'total':>7}"] if plan.enough else [], 0
    for entry, tokens, reason in plan.enough:
        total += tokens
        lines += [f"{entry.id} {tokens:>6,} {total:>7,}  {reason}", f"    {gist(entry, 74)}"]
    return lines


def _standing(memory: Memory) -> str:
    from glmem.context.snapshot import build_context

    context = build_context(memory)
    if not context.budget:
        return "The budget is unlimited."
    needs = f"it needs {context.needed:,} of {counted(context.budget, 'token')}"
    if not (count := context.long_term_left_out):
        return f"All long-term memory fits: {needs}."
    left_out = counted(count, "long-term entry is", "long-term entries are")
    return (
        f"{left_out} left out: memory needs {context.needed:,} tokens, and has {context.budget:,}."
    )
