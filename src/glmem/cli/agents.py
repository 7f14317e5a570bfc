"""The commands for what agents get: context, doctor, tool, mcp and serve."""

from __future__ import annotations

import json
import os
import sys
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import console
from glmem.cli.console import (
    JsonFlag,
    exit_on_signals,
    open_memory,
    read_input,
    say,
    say_json,
    warn,
)
from glmem.cli.terminal import is_typed_input
from glmem.safety.secrets import mask
from glmem.store.disk.processes import read_stdin
from glmem.store.errors import GlmemError
from glmem.text.display import counted, excerpt, printable

if TYPE_CHECKING:
    from glmem.context.auto_recall import RecallPreview
    from glmem.context.snapshot import Context
    from glmem.doctor.report import PathMap, Route
    from glmem.store.memory import Memory


commands = typer.Typer()


@commands.command("context")
def show_context(
    invocation: typer.Context,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Show what this prompt would bring; - reads stdin."),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", metavar="PATH", help="Show what opening this file would bring."),
    ] = None,
    said: Annotated[
        list[str] | None,
        typer.Option(
            "--say", metavar="TEXT", help="Show what these words of the agent would bring."
        ),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(
            "--command",
            metavar="TEXT",
            help="Show what this command would bring or be held by. It is not run.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the text that a new session gets. Its cost and what is left out go to stderr."""
    from glmem.context.snapshot import build_context

    memory = open_memory(invocation)
    context = build_context(memory)
    for problem in context.problems:
        warn(problem)
    if prompt == "-":
        prompt = read_input()
    recalled = None
    if prompt is not None or files or said or run:
        recalled = _preview(memory, context, prompt or "", said or [], files or [], run or [])
    if as_json:
        say_json(context.to_json() | (recalled.to_json() if recalled else {}))
        return
    if recalled:
        _say_recalled(context, recalled)
        return
    if context.text:
        say(context.text)
        lines = ["", context.cost_summary]
    else:
        lines = [
            "Nothing is injected outside a project. Run `glmem init`, or "
            "`glmem config set global_everywhere true`."
        ]
    if context.omitted:
        lines.append(f"Left out: {counted(len(context.omitted), 'entry', 'entries')}")
    lines += [
        f"  {entry.id}  {entry.place}  {reason.label}  {excerpt(entry.text)}"
        for entry, reason in context.omitted
    ]
    _say_aside(lines)


def _say_aside(lines: list[str]) -> None:
    """Print to stderr, after all that went to stdout."""
    sys.stdout.flush()
    print(printable("\n".join(lines)), file=sys.stderr)


def _preview(
    memory: Memory, context: Context, prompt: str, said: list[str], files: list[str], run: list[str]
) -> RecallPreview:
    from glmem.context.auto_recall import preview, steps_of
    from glmem.context.holds import holds_for
    from glmem.search.recall import Recall

    if not memory.config.auto_recall:
        warn("auto_recall is off, so an agent gets none of this. See `glmem config`.")
    with Recall(memory) as recall:
        recall.sync()
        steps = steps_of(memory.directory, prompt, said, files, run)
        return preview(recall, context, steps, holds_for(memory, context.injection, run))


def _say_recalled(context: Context, preview: RecallPreview) -> None:
    """All that the model would get, then on stderr why each entry was recalled or missed."""
    say("\n\n".join(filter(None, [context.text, *(update.text for update in preview.updates)])))
    lines = ["", context.cost_summary]
    for title, items in (("Recalled", preview.recalled), ("Near misses", preview.near_misses)):
        lines.append(f"{title}: {len(items) or 'none'}")
        lines += [
            f"  {i.entry.id}  {i.score:.2f}  {i.why}  {excerpt(mask(i.entry.text))}" for i in items
        ]
    _say_aside(lines)


@commands.command()
def doctor(
    context: typer.Context,
    as_json: JsonFlag = False,
    why: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Say why TEXT is or is not remembered.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Only read files: start nothing, ask no server.")
    ] = False,
) -> None:
    """Map and prove each path from an agent's tool to the files. Changes nothing."""
    memory = open_memory(context)
    memory.notes_trust = False
    if why is not None:
        return _explain(memory, why, as_json)
    from glmem.doctor.pathmap import survey
    from glmem.doctor.proof.trips import prove

    path_map = survey(memory)
    if not quick:
        exit_on_signals()
        path_map = prove(memory, path_map, _progress)
        _progress("")
    if as_json:
        say_json(path_map.to_json())
    else:
        _show(path_map)
    raise typer.Exit(0 if path_map.ok else 1)


def _progress(step: str) -> None:
    if sys.stderr.isatty():
        print(f"\r{step:<60}\r", end="", file=sys.stderr, flush=True)


def _show(path_map: PathMap) -> None:
    shown: set[str] = set()
    for route in path_map.shown:
        say(route.way.label)
        for layer, cell in route.cells.items():
            say(f"  {path_map.status(route.way, layer).glyph} {layer.label:<12} {cell.summary}")
            for line in cell.evidence:
                # The ways in share their tools and files, so those are spelled out only once.
                if line not in shown or layer in ("entry", "caller"):
                    say(f"{'':17}{line}")
                shown.add(line)
        _show_proof(route)
        say()
    for problem in path_map.problems:
        say(f"{problem.status.glyph} {problem.layer}: {problem.message}")
        say(f"  Fix: {problem.fix}")
    broken = sum(problem.broken for problem in path_map.problems)
    say(f"{counted(broken, 'thing is', 'things are')} broken." if broken else "Nothing is broken.")


def _show_proof(route: Route) -> None:
    from glmem.doctor.report import Status

    if not route.proof:
        return
    last = route.proof[-1]
    if last.passed:
        status, outcome = Status.OK, f"all {len(route.proof)} steps pass on a temporary store"
    else:
        status, outcome = Status.BROKEN, f"fails at step {len(route.proof)}: {last.name}"
    say(f"  {status.glyph} {'Proof':<12} {outcome}")


def _explain(memory: Memory, text: str, as_json: bool) -> None:
    from glmem.doctor.why import explain

    answers = explain(memory, text)
    if as_json:
        say_json([answer.to_json() for answer in answers])
        return
    for answer in answers:
        say(answer.message)
        if answer.entry:
            say(f"    {answer.entry.id}  {excerpt(mask(answer.entry.text), 200)}")
        say(f"    {answer.fix}")


# Commands that put the agents' tools on offer: `tool`, `mcp` and `serve`.


@commands.command()
def tool(
    name: Annotated[
        str,
        typer.Argument(metavar="NAME", help="Such as memory_recall.", autocompletion=console.tools),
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
    """Serve the tools and the context to an MCP client. On stdin and stdout."""
    from glmem.agent.hooks import client
    from glmem.agent.mcp.server import serve_stdio
    from glmem.agent.registry import no_project, offered
    from glmem.agent.session import Session

    client.apply(env or ())
    with closing(Session.open(None, "mcp", os.urandom(16).hex())) as session:
        if not (client.is_disabled_by_variable() or offered(session.memory)):
            warn(no_project(session.memory))
        if is_typed_input():
            warn("This command is for an MCP client to start. It waits for one; ctrl+d ends it.")
        serve_stdio(session)


@commands.command()
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 picks a free one.")
    ] = 7437,
) -> None:
    """Serve this project's memory over HTTP. On loopback only, behind a bearer token."""
    from glmem.agent.http import guard
    from glmem.agent.registry import no_project, offered
    from glmem.agent.session import Session

    with closing(Session.open(None, "http")) as session:
        memory = session.memory
        if not offered(memory):
            raise GlmemError(no_project(memory))
        token = guard.load_token(memory.dirs)
        from glmem.agent.http import server

        with server.listen(port) as listener:
            address = f"http://{server.HOST}:{listener.getsockname()[1]}"
            say(f"Serving {memory.project or 'global memory'} at {address}")
            say(f"The token is in {guard.token_source(memory.dirs)}")
            sys.stdout.flush()
            server.serve(session, listener, token)
