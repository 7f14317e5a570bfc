"""`glmem import`."""

from __future__ import annotations

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli.console import YesFlag, confirm, open_memory, say
from glmem.store.errors import RefusedError
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.importers.plan import Outcome
    from glmem.importers.source import Source

commands = typer.Typer()
_SAMPLES = 3


class Kind(StrEnum):
    PI_MEM = "pi-mem"
    PI_MEMORY = "pi-memory"
    CLAUDE_CODE = "claude-code"


@commands.command("import")
def import_(
    context: typer.Context,
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help=f"One of: {', '.join(Kind)}.")],
    path: Annotated[
        Path | None, typer.Argument(metavar="[PATH]", help="Its folder, if not the usual one.")
    ] = None,
    yes: YesFlag = False,
    again: Annotated[
        bool, typer.Option("--again", help="Also bring back what you removed after an import.")
    ] = False,
    local_time: Annotated[
        bool | None,
        typer.Option("--local-time/--utc", help="The zone of pi-mem's stamps; else worked out."),
    ] = None,
    logs: Annotated[
        str | None,
        typer.Option(
            "--logs",
            metavar="WHICH",
            help="The logs that belong to this project: all, none, 2026-06, 2026-05-04..2026-05-20.",
        ),
    ] = None,
) -> None:
    """Copy in another tool's memory. Shows a preview, never changes the source, can be undone."""
    from glmem.importers import claude_code, claude_folder, log_choice, pi_mem, plan
    from glmem.store.disk.locations import expanded

    memory, path = open_memory(context), path and expanded(path)
    if kind is Kind.CLAUDE_CODE:
        source = claude_code.read(
            path or claude_folder.find_folder(memory.directory, memory.project)
        )
    else:
        source = pi_mem.read(path, local_time=local_time)
    if logs is not None:
        source = log_choice.with_logs(source, logs)
    elif not yes and sys.stdin.isatty():
        source = _ask_for_logs(source, plan.preview(memory, source, again=again))
    outcome = plan.preview(memory, source, again=again)
    say(f"From {source.folder}:")
    _show(outcome)
    for remark in source.remarks:
        say(remark)
    if not outcome.count:
        say("Nothing new to import.")
    elif confirm(f"Import {_entries(outcome.count)}?", yes):
        done = plan.apply(memory, source, again=again)
        say(f"Imported {_entries(done.count)}. `glmem undo` takes the whole import back.")
    else:
        say("Nothing was imported.")


def _ask_for_logs(source: Source, outcome: Outcome) -> Source:
    """List the logs that would bring something new, and keep those that the person names."""
    from glmem.importers import log_choice
    from glmem.safety.secrets import mask

    new = [addition for addition in outcome.additions if log_choice.is_log(addition.file)]
    if not new:
        return source
    say(f"{source.tool} keeps one log for all projects. These days have something new:")
    for number, addition in enumerate(new, 1):
        first = excerpt(mask(addition.texts[0]), 50)
        say(f"{number:>4}  {addition.file}  {_entries(len(addition.texts))}  {first}")
    while True:
        answer = typer.prompt("Which belong to this project? (1,3-5, 2026-06, all or none)", "all")
        try:
            return log_choice.with_logs(source, answer, [addition.file for addition in new])
        except RefusedError as error:
            say(str(error))


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


def _show(outcome: Outcome) -> None:
    from glmem.safety.secrets import mask

    for addition in outcome.additions:
        say(f"  {addition.scope} {addition.file}: {_entries(len(addition.texts))}")
        for text in addition.texts[:_SAMPLES]:
            say(f"      {excerpt(mask(text), 72)}")
        if len(addition.texts) > _SAMPLES:
            say(f"      and {len(addition.texts) - _SAMPLES:,} more")
    if outcome.present:
        say(f"Already in memory: {_entries(outcome.present)}.")
    if outcome.removed:
        say(
            f"Imported before, and edited or removed since: {_entries(outcome.removed)}. "
            "--again imports those too."
        )
