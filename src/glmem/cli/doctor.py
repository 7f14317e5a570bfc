"""`glmem doctor`."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import JsonFlag, exit_on_signals, open_memory, say, say_json
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.doctor.report import PathMap, Route
    from glmem.store.memory import Memory

commands = typer.Typer()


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
    from glmem.doctor.proof.prove import prove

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
    for route in path_map.routes:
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
        say(
            f"  {Status.OK.glyph} {'Proof':<12} all {len(route.proof)} steps pass on a temporary store"
        )
    else:
        say(f"  {Status.BROKEN.glyph} {'Proof':<12} fails at step {len(route.proof)}: {last.name}")


def _explain(memory: Memory, text: str, as_json: bool) -> None:
    from glmem.doctor.why import explain
    from glmem.safety.secrets import mask

    answers = explain(memory, text)
    if as_json:
        say_json([answer.to_json() for answer in answers])
        return
    for answer in answers:
        say(answer.message)
        if answer.entry:
            say(f"    {answer.entry.id}  {excerpt(mask(answer.entry.text), 200)}")
        say(f"    {answer.fix}")
