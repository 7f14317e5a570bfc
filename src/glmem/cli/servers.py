"""Commands that put the agents' tools on offer: `tool`, `mcp` and `serve`."""

from __future__ import annotations

import json
import os
import sys
from contextlib import closing
from typing import Annotated

import typer

from glmem.cli import completion
from glmem.cli.console import JsonFlag, say, say_json, warn
from glmem.store.disk.stdin import read_stdin
from glmem.store.errors import GlmemError

commands = typer.Typer()


@commands.command()
def tool(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME", help="Such as memory_recall.", autocompletion=completion.tools
        ),
    ],
    arguments: Annotated[
        str, typer.Argument(metavar="JSON", help="The arguments; - reads them from stdin.")
    ] = "{}",
    as_json: JsonFlag = False,
) -> None:
    """Call an agent tool, as an agent would, and print its reply."""
    from glmem.agent.registry import call
    from glmem.agent.session import Session

    try:
        given = json.loads(read_stdin() if arguments == "-" else arguments)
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


@commands.command()
def mcp(
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE", help="A variable, for a client that does not pass it on."
        ),
    ] = None,
) -> None:
    """Serve the tools and the context to an MCP client, on stdin and stdout."""
    from glmem.agent.hooks import environment
    from glmem.agent.mcp.server import serve_stdio
    from glmem.agent.registry import no_project, offered
    from glmem.agent.session import Session

    environment.apply(env or ())
    with closing(Session.open(None, "mcp", os.urandom(16).hex())) as session:
        if not (environment.is_disabled() or offered(session.memory)):
            warn(no_project(session.memory))
        if sys.stdin.isatty():
            warn("This command is for an MCP client to start. It waits for one; ctrl+d ends it.")
        serve_stdio(session)


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 picks a free one.")
    ] = 7437,
) -> None:
    """Serve this project's memory over HTTP on loopback, behind a bearer token."""
    from glmem.agent.http import bearer
    from glmem.agent.registry import no_project, offered
    from glmem.agent.session import Session

    with closing(Session.open(None, "http")) as session:
        memory = session.memory
        if not offered(memory):
            raise GlmemError(no_project(memory))
        token = bearer.load_token(memory.dirs)
        from glmem.agent.http import routes

        with routes.listen(port) as listener:
            address = f"http://{routes.HOST}:{listener.getsockname()[1]}"
            say(f"Serving {memory.project or 'global memory'} at {address}")
            say(f"The token is in {bearer.token_source(memory.dirs)}")
            sys.stdout.flush()
            routes.serve(session, listener, token)
