"""`glmem file`: whole notes, slots and logs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import completion
from glmem.cli.console import UNDO_HINT, JsonFlag, in_editor, open_memory, say, say_json
from glmem.store.errors import NotFoundError, RefusedError

if TYPE_CHECKING:
    from glmem.store.format.document import Document
    from glmem.store.memory import Memory

commands = typer.Typer()
file = typer.Typer(help="List, create, edit, rename and remove whole files.", no_args_is_help=True)
commands.add_typer(file, name="file")

_HELP = "As `glmem file list` shows it; a note also by its title."
Name = Annotated[str, typer.Argument(metavar="FILE", help=_HELP, autocompletion=completion.files)]


def _existing(memory: Memory, name: str) -> Document:
    from glmem.store.format import names

    listed = memory.store("local").scan().files
    for known in (names.logical(name), names.logical(f"{name}.md")):
        for candidate in (known, f"notes/{known}"):
            if candidate in listed:
                return memory.read("local", candidate)
    raise NotFoundError(f"The project's memory has no file {name!r:.60}. See `glmem file list`.")


@file.command("list")
def list_files(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the files of both stores, with their entries and tokens."""
    from glmem.text.tokens import estimate_tokens

    rows = [
        (d.scope, d.name, len(d.entries), sum(estimate_tokens(entry.text) for entry in d.entries))
        for d in open_memory(context, observe=True).documents()
    ]
    if as_json:
        say_json([dict(zip(("scope", "file", "entries", "tokens"), r, strict=True)) for r in rows])
        return
    say(f"{'entries':>7} {'tokens':>8}  file")
    for scope, name, entries, tokens in rows:
        say(f"{entries:>7,} {tokens:>8,}  {scope} {name}")


@file.command()
def new(
    context: typer.Context, title: Annotated[str, typer.Argument(help="Such as lessons.")]
) -> None:
    """Create an empty note."""
    say(f"Created {open_memory(context, observe=True).files.create_note(title)}.")


@file.command()
def edit(
    context: typer.Context,
    name: Name = "MEMORY.md",
    in_global: Annotated[bool, typer.Option("--global", help="Global memory's file.")] = False,
) -> None:
    """Open a copy in $VISUAL or $EDITOR, and save it with what agents wrote meanwhile."""
    from glmem.store.format.names import MEMORY

    if in_global and name != MEMORY:
        raise RefusedError(f"Global memory is one file, {MEMORY}; it has no {name}.")
    memory = open_memory(context, observe=True)
    document = memory.read("global") if in_global else _existing(memory, name)
    with in_editor(document.data) as edited:
        memory.files.save(document, edited)
    say("Nothing was changed." if edited == document.data else f"Saved {document.name}.")


@file.command()
def rename(
    context: typer.Context, name: Name, title: Annotated[str, typer.Argument(help="The new name.")]
) -> None:
    """Rename a note or a slot."""
    memory = open_memory(context, observe=True)
    old = _existing(memory, name).name
    say(f"Renamed {old} to {memory.files.rename(old, title)}.")


@file.command()
def rm(
    context: typer.Context,
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help=_HELP, autocompletion=completion.files)
    ],
) -> None:
    """Remove notes, slots or logs as one step."""
    from glmem.store.format.names import FOLDERS
    from glmem.text.display import counted

    memory = open_memory(context, observe=True)
    documents = list({d.name: d for d in (_existing(memory, name) for name in files)}.values())
    if other := next((d for d in documents if d.kind not in FOLDERS), None):
        raise RefusedError(f"Only notes, slots and logs are removed whole, not {other.name}.")
    memory.files.delete(documents)
    for document in documents:
        say(f"Removed {document.name} ({counted(len(document.entries), 'entry', 'entries')}).")
    say(UNDO_HINT)
