"""`glmem activity`."""

from __future__ import annotations

from typing import Annotated

import typer

from glmem.cli.console import JsonFlag, open_memory, say, say_json
from glmem.text.display import local_time

commands = typer.Typer()


@commands.command()
def activity(
    context: typer.Context,
    limit: Annotated[
        int, typer.Option(min=1, max=10**9, metavar="N", help="Only the newest N.")
    ] = 50,
    as_json: JsonFlag = False,
) -> None:
    """List what agents were told, recalled and refused, newest first. For changes, see history."""
    from glmem.safety.secrets import mask
    from glmem.store.model import iso_time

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
