"""`glmem todo`: the scratchpad."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from glmem.cli.console import UNDO_HINT, JsonFlag, open_memory, say, say_json
from glmem.store.errors import NotFoundError, RefusedError
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.store.format.checklist import Item
    from glmem.store.memory import Memory

commands = typer.Typer()
todo = typer.Typer()
commands.add_typer(todo, name="todo")

Match = Annotated[str, typer.Argument(help="Some of the item's text, in any letter case.")]


def _say_item(item: Item) -> None:
    from glmem.safety.secrets import mask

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
    from glmem.safety.secrets import mask
    from glmem.text.folding import fold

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


@todo.command()
def rm(context: typer.Context, text: Match) -> None:
    """Remove the one item that is or contains TEXT."""
    memory = open_memory(context, observe=True)
    item = _the_item(memory, text)
    memory.scratchpad.delete(item)
    _say_item(item)
    say(f"Removed the item. {UNDO_HINT}")


@todo.command()
def edit(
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
