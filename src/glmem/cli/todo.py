"""`glmem todo`: the scratchpad."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_json
from glmem.text.display import counted

if TYPE_CHECKING:
    from glmem.store.format.checklist import Item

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
    if context.invoked_subcommand:
        return
    items = open_memory(context, observe=True).scratchpad.items()
    if as_json:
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


@todo.command()
def clear_done(context: typer.Context) -> None:
    """Remove the finished items."""
    cleared = open_memory(context).scratchpad.clear_done()
    for item in cleared:
        _say_item(item)
    say(f"Cleared {counted(len(cleared), 'finished item')}.")
