"""The command line's grammar: every group of commands, and the options before them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer
from typer.exceptions import TyperException

from glmem import __version__
from glmem.cli import (
    agents,
    context,
    doctor,
    entries,
    history,
    importing,
    projects,
    review,
    search,
    servers,
    settings,
    setup,
    todo,
    ui,
)
from glmem.cli.console import say
from glmem.cli.terminal import complain, open_ui
from glmem.store.errors import file_error

_GROUPS = (
    *(ui, setup, entries, todo, settings, context, search, review),
    *(history, projects, importing, agents, servers, doctor),
)

app = typer.Typer(
    name="glmem",
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in _GROUPS:
    app.add_typer(group.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"glmem {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def glmem(
    invocation: typer.Context,
    directory: Annotated[
        Path | None, typer.Option("-C", metavar="DIR", help="Run as if in DIR.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """Memory for coding agents, in plain Markdown. Without a command, opens the UI."""
    if directory:
        try:
            os.chdir(os.path.expanduser(directory))
        except OSError as error:
            raise file_error("enter", directory, error) from error
    if invocation.invoked_subcommand is None:
        raise typer.Exit(open_ui())


def run(arguments: list[str]) -> int | None:
    """Gives the exit status."""
    try:
        status: int | None = app(arguments, prog_name="glmem", standalone_mode=False)
    except typer.Abort:
        return 1
    except TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "glmem")
        complain(f"{error.format_message().rstrip('.')}. See `{command} --help`.")
        return error.exit_code
    return status
