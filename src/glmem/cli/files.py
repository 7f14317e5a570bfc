"""The commands for whole files and the scratchpad: file and todo."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from glmem.cli import console
from glmem.cli.console import UNDO_HINT, JsonFlag, in_editor, open_memory, say, say_json
from glmem.safety.secrets import mask
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.names import FOLDERS, MEMORY
from glmem.text.display import counted, excerpt
from glmem.text.folding import fold
from glmem.text.tokens import estimate_tokens

if TYPE_CHECKING:
    from glmem.store.format.checklist import Item
    from glmem.store.format.document import Document
    from glmem.store.memory import Memory


commands = typer.Typer()
file = typer.Typer(help="List, create, edit, rename and remove whole files.", no_args_is_help=True)
commands.add_typer(file, name="file")

_HELP = "As `glmem file list` shows it; a note also by its title."
Name = Annotated[str, typer.Argument(metavar="FILE", help=_HELP, autocompletion=console.files)]


def _existing(memory: Memory, name: str) -> Document:
    listed = memory.store("local").scan().files
    for known in (names.logical(name), names.logical(f"{name}.md")):
        for candidate in (known, f"notes/{known}"):
            if candidate in listed:
                return memory.read("local", candidate)
    raise NotFoundError(f"The project's memory has no file {name!r:.60}. See `glmem file list`.")


@file.command("list")
def list_files(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the files of both stores, with their entries and tokens."""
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
    """Open a file in $VISUAL or $EDITOR. What agents write to it meanwhile is kept."""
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
        list[str], typer.Argument(metavar="FILE", help=_HELP, autocompletion=console.files)
    ],
) -> None:
    """Remove notes, slots or logs as one step."""
    memory = open_memory(context, observe=True)
    documents = list({d.name: d for d in (_existing(memory, name) for name in files)}.values())
    if other := next((d for d in documents if d.kind not in FOLDERS), None):
        raise RefusedError(f"Only notes, slots and logs are removed whole, not {other.name}.")
    memory.files.delete(documents)
    for document in documents:
        say(f"Removed {document.name} ({counted(len(document.entries), 'entry', 'entries')}).")
    say(UNDO_HINT)


todo = typer.Typer()
commands.add_typer(todo, name="todo")

Match = Annotated[str, typer.Argument(help="Some of the item's text, in any letter case.")]


def _say_item(item: Item) -> None:
    say(f"{'  ' * item.depth}[{'x' if item.done else ' '}] {mask(item.text)}")


@todo.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Show or change the scratchpad's checklist."""
    if not context.invoked_subcommand:
        list_items(context, as_json)


@todo.command("list")
def list_items(context: typer.Context, as_json: JsonFlag = False) -> None:
    """Show the items, as `glmem todo` does."""
    items = open_memory(context, observe=True).scratchpad.items()
    if as_json or (context.parent and context.parent.params.get("as_json")):
        say_json([item.to_json() for item in items])
        return
    for item in items:
        _say_item(item)
    if not items:
        say("The scratchpad is empty. Add a task with `glmem todo add TEXT`.")


@todo.command()
def add(context: typer.Context, text: Annotated[str, typer.Argument(help="The task.")]) -> None:
    """Add an open item."""
    _say_item(open_memory(context).scratchpad.add(text))


@todo.command()
def done(context: typer.Context, text: Match) -> None:
    """Tick the first open item that contains TEXT."""
    _say_item(open_memory(context).scratchpad.set_done(text, True))


@todo.command()
def undo(context: typer.Context, text: Match) -> None:
    """Untick the first finished item that contains TEXT."""
    _say_item(open_memory(context).scratchpad.set_done(text, False))


def _the_item(memory: Memory, text: str) -> Item:
    """The item that is `text`, or else the only one that contains it."""
    if not (needle := fold(text).strip()):
        raise RefusedError("Give some of the item's text.")
    found = [item for item in memory.scratchpad.items() if needle in fold(item.text)]
    if exact := next((item for item in found if fold(item.text) == needle), None):
        return exact
    if not found:
        raise NotFoundError(f"No item contains “{excerpt(text)}”.")
    if len(found) > 1:
        first, second = (excerpt(mask(item.text), 40) for item in found[:2])
        raise RefusedError(
            f"{len(found):,} items contain “{excerpt(text)}”, such as “{first}” and “{second}”. "
            "Give more of the text."
        )
    return found[0]


@todo.command("rm")
def remove_item(context: typer.Context, text: Match) -> None:
    """Remove the one item that is or contains TEXT."""
    memory = open_memory(context, observe=True)
    item = _the_item(memory, text)
    memory.scratchpad.delete(item)
    _say_item(item)
    say(f"Removed the item. {UNDO_HINT}")


@todo.command("edit")
def edit_item(
    context: typer.Context, text: Match, new: Annotated[str, typer.Argument(help="Its new text.")]
) -> None:
    """Reword the one item that is or contains TEXT."""
    memory = open_memory(context, observe=True)
    _say_item(memory.scratchpad.edit(_the_item(memory, text), new))


@todo.command()
def move(
    context: typer.Context,
    text: Match,
    direction: Annotated[Literal["up", "down"], typer.Argument(help="Past its neighbour.")],
) -> None:
    """Move the one item that is or contains TEXT, and show the list."""
    memory = open_memory(context, observe=True)
    memory.scratchpad.move(_the_item(memory, text), up=direction == "up")
    for item in memory.scratchpad.items():
        _say_item(item)


@todo.command()
def clear_done(context: typer.Context) -> None:
    """Remove the finished items."""
    cleared = open_memory(context).scratchpad.clear_done()
    for item in cleared:
        _say_item(item)
    say(f"Cleared {counted(len(cleared), 'finished item')}.")
