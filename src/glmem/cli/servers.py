"""Commands that put the agents' tools on offer: `tool`, `mcp` and `serve`."""

from __future__ import annotations

import json
import sys
from contextlib import closing
from typing import Annotated

import typer

from glmem.cli.console import JsonFlag, say, say_json
from glmem.store.errors import GlmemError

commands = typer.Typer()


@commands.command()
def tool(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as memory_recall.")],
    arguments: Annotated[
        str, typer.Argument(metavar="JSON", help="The arguments; - reads them from stdin.")
    ] = "{}",
    as_json: JsonFlag = False,
) -> None:
    """Call an agent tool, as an agent would, and print its reply."""
    from glmem.agent.registry import call
    from glmem.agent.session import Session

    try:
        given = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise GlmemError(
            f"""The arguments are not JSON ({error}). Give an object such as '{{"query": "tax"}}'."""
        ) from None
    with closing(Session.open(None, "cli")) as session:
        if isinstance(given, dict) and given.get("mode") == "overwrite":
            from glmem.context.snapshot import build_context

            # One call cannot read first, so it counts as a new session, shown the context.
            session.saw(build_context(session.memory).entries)
        reply = call(session, name, given)
    if as_json:
        say_json(reply.to_json())
    if reply.error:
        raise GlmemError(reply.text)
    if not as_json:
        say(reply.text)
