"""`glmem list`, `add` and `rm`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_entry, say_json

commands = typer.Typer()


@commands.command("list")
def list_entries(
    context: typer.Context,
    as_json: JsonFlag = False,
    reveal: Annotated[bool, typer.Option("--reveal", help="Do not mask credentials.")] = False,
) -> None:
    """List the entries of global and local memory, with their ids."""
    memory = open_memory(context, observe=True)
    entries = memory.entries()
    if as_json:
        say_json([entry.to_json() for entry in entries])
        return
    from glmem.safety.secrets import mask

    for entry in entries:
        say_entry(entry, entry.text if reveal else mask(entry.text))
    if not entries:
        first = "`glmem add TEXT`" if memory.local else "`glmem init`, or `glmem add --global TEXT`"
        say(f"Nothing is remembered yet. Start with {first}.")


@commands.command()
def add(
    context: typer.Context,
    text: Annotated[str, typer.Argument(help="What to remember; - reads it from standard input.")],
    to_global: Annotated[bool, typer.Option("--global", help="Into global memory.")] = False,
    daily: Annotated[bool, typer.Option("--daily", help="Into today's log.")] = False,
    note: Annotated[str | None, typer.Option(metavar="NAME", help="Into this note.")] = None,
    type: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="fact, pattern, preference, architecture, bug, workflow or decision."
        ),
    ] = None,
) -> None:
    """Add an entry, by default to the project's MEMORY.md."""
    from glmem.store.format.names import MEMORY
    from glmem.store.format.stamps import MAX_WRITE_BYTES
    from glmem.store.model import Scope

    if to_global + daily + (note is not None) > 1:
        raise typer.BadParameter("give only one of --global, --daily and --note.")
    if text == "-":
        text = sys.stdin.buffer.read(MAX_WRITE_BYTES + 4).decode("utf-8-sig", "surrogateescape")
    memory = open_memory(context, observe=True)
    file = memory.daily() if daily else MEMORY if note is None else memory.files.note(note)
    entry = memory.add(text, Scope.GLOBAL if to_global else Scope.LOCAL, file, type=type)
    say(f"Added {entry.id} to {entry.scope} {entry.file}.")


@commands.command()
def rm(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="As `glmem list` shows them.")],
) -> None:
    """Remove entries as one step, and print all that was removed."""
    from glmem.safety.secrets import mask
    from glmem.text.display import counted

    removed = open_memory(context, observe=True).delete(*ids)
    for entry in removed:
        say_entry(entry, mask(entry.text))
    say(f"Removed {counted(len(removed), 'entry', 'entries')}. `glmem undo` takes this back.")
