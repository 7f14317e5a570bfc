"""The commands for what happened: undo, redo, history, restore, purge and activity."""

from __future__ import annotations

from typing import Annotated

import typer

from glmem.cli.console import (
    JsonFlag,
    YesFlag,
    confirm,
    open_memory,
    read_input,
    say,
    say_entry,
    say_json,
)
from glmem.cli.terminal import is_typed_input
from glmem.safety.secrets import mask, mask_fragment
from glmem.store.disk.locations import shorten_home
from glmem.store.errors import RefusedError
from glmem.store.model import iso_time
from glmem.text.display import local_time

commands = typer.Typer()


@commands.command()
def undo(context: typer.Context) -> None:
    """Undo your latest change, never an agent's. In this project or in global memory."""
    say(f"Undid: {mask(open_memory(context, observe=True).history.undo().summary)}")


@commands.command()
def redo(context: typer.Context) -> None:
    """Make again the change that you last undid."""
    say(f"Redid: {mask(open_memory(context, observe=True).history.redo().summary)}")


@commands.command()
def history(
    context: typer.Context,
    as_json: JsonFlag = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the newest N.")
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the lines that each changed.")] = False,
) -> None:
    """List everyone's changes, newest first."""
    from glmem.purge.purge import credentials_of
    from glmem.store.journal.rows import State

    memory = open_memory(context, observe=True)
    changes = memory.history.changes(limit)
    if as_json:
        say_json(
            [
                change.to_json()
                | {"summary": mask(change.summary)}
                | {"purge": [found.id for found in credentials_of(memory, change)]}
                for change in changes
            ]
        )
        return
    for change in changes:
        note = " (reverted)" if change.state is State.REVERTED else ""
        when, what = local_time(change.when), mask(change.summary)
        say(f"{change.id:>5}  {when:<13} {change.actor!s:<14} {what}{note}")
        for found in credentials_of(memory, change):
            say(f"       Holds {found.label}. To erase it: `glmem purge {found.id}`")
        for difference in memory.history.differences(change) if diff else ():
            for sign, text in (("-", difference.removed), ("+", difference.added)):
                for line in mask_fragment(text).split("\n") if text else ():
                    say(f"       {sign} {line}")
    if not changes:
        say("No changes are recorded yet.")


@commands.command()
def restore(
    context: typer.Context,
    change: Annotated[int, typer.Argument(metavar="CHANGE", help="An id from `glmem history`.")],
    file: Annotated[
        bool, typer.Option("--file", help="Put its whole files back as they were just before it.")
    ] = False,
) -> None:
    """Revert anyone's change, keeping what was written since."""
    history = open_memory(context, observe=True).history
    done = history.restore_files(change) if file else history.revert(change)
    verb = "Restored the files to before" if file else "Reverted"
    say(f"{verb} change {change}: {mask(done.summary)}")


@commands.command()
def purge(
    context: typer.Context,
    id: Annotated[
        str | None,
        typer.Argument(
            metavar="[ID]", help="As `glmem list`, `rm`, `review` or `history` shows it."
        ),
    ] = None,
    text: Annotated[
        bool,
        typer.Option(
            "--text",
            help="Erase a string from every project. It is asked for without echo, or read from stdin.",
        ),
    ] = False,
    yes: YesFlag = False,
) -> None:
    """Erase an entry or a string for good. From the Markdown, the journal and the index."""
    from glmem.purge.purge import (
        FoundCredential,
        checked_text,
        files_with_text,
        find_for_purge,
        purge,
        purge_text,
    )

    if text == (id is not None):
        raise typer.BadParameter(
            "give an ID or --text, and never the text itself, which your shell would keep"
        )
    memory = open_memory(context)
    target = (
        FoundCredential(checked_text(_ask_for_text()), "")
        if id is None
        else find_for_purge(memory, id)
    )
    if isinstance(target, FoundCredential):
        for path in files_with_text(memory, target.text):
            say(mask(f"It is in {shorten_home(path)}."))
        question = f"Erase {target.label or 'this text'} from every project and all history?"
    else:
        say_entry(target, mask(target.text))
        question = "Purge this entry?"
    if not confirm(f"{question} It cannot be undone.", yes):
        raise RefusedError("Nothing was purged. Answer y, or pass --yes.")
    done = (
        purge_text(memory, target.text)
        if isinstance(target, FoundCredential)
        else purge(memory, target)
    )
    for line in done.lines():
        say(line)


def _ask_for_text() -> str:
    from getpass import getpass

    try:
        return getpass("Text to purge (not shown): ") if is_typed_input() else read_input()
    except EOFError:
        return ""


@commands.command()
def activity(
    context: typer.Context,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N.")
    ] = 50,
    as_json: JsonFlag = False,
) -> None:
    """List what agents were told, recalled and refused, newest first. For changes, see history."""
    events = open_memory(context).activity.events(limit)
    if as_json:
        say_json(
            [
                {
                    "time": iso_time(event.time),
                    "kind": event.kind,
                    "summary": mask(event.summary),
                    "interface": event.actor.interface,
                    "session": event.actor.session,
                    "entries": event.entries,
                    "automatic": event.automatic,
                    "detail": event.detail,
                }
                for event in events
            ]
        )
        return
    for event in events:
        say(
            f"{local_time(event.when):<13} {event.actor!s:<14} {event.kind:<10}{mask(event.summary)}"
        )
    if not events:
        say("No agent has read or recalled anything here yet.")
