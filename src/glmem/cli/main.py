"""The entry points: they gather the commands, and turn failures into one line each."""

from __future__ import annotations

import io
import os
import sys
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
from glmem.cli.console import complain, say
from glmem.store.errors import GlmemError, cause, file_error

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
        ui.open_ui(invocation)


def main(arguments: list[str] | None = None) -> None:
    # Memory is UTF-8 whatever the locale, and Windows gives pipes a legacy code page.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if arguments is None:
        arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
    try:
        sys.exit(app(arguments, prog_name="glmem", standalone_mode=False))
    except typer.Abort:
        sys.exit(1)
    except TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "glmem")
        complain(f"{error.format_message().rstrip('.')}. See `{command} --help`.")
        sys.exit(error.exit_code)
    except GlmemError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'A file operation failed'}: {cause(error)}.")
        sys.exit(1)


def _as_utf8(argument: str) -> str:
    """In an ASCII locale Python cannot decode arguments. Paths it must keep as they are."""
    if argument.isascii() or os.path.exists(argument):
        return argument
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def init_main() -> None:
    """`pi-gl-mem-init`, the name that pi-gl-mem gave to `glmem init`."""
    main(["init", *sys.argv[1:]])
