"""The command line's grammar: every group of commands, and the options before them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer.exceptions import TyperException

from glmem import __version__
from glmem.cli import (
    agents,
    console,
    conversations,
    entries,
    files,
    history,
    inbox,
    review,
    search,
    settings,
    setup,
)
from glmem.cli.console import say
from glmem.cli.terminal import complain, open_ui
from glmem.store.errors import file_error

_GROUPS = (setup, search, conversations, entries, files, settings, review, inbox, history, agents)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"glmem {__version__}")
        raise typer.Exit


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


def _app_of(groups: Iterable[typer.Typer]) -> typer.Typer:
    made = typer.Typer(
        name="glmem",
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    made.callback(invoke_without_command=True)(glmem)
    for group in groups:
        made.add_typer(group)
    return made


app = _app_of(module.commands for module in _GROUPS)


def _app_for(arguments: list[str]) -> typer.Typer:
    """Only the group of the command that is named, since typer takes long to prepare each command."""
    first = next(iter(arguments[2:] if arguments[:1] == ["-C"] else arguments), None)
    if first == "--version":
        return _app_of(())
    for group in (module.commands for module in _GROUPS):
        names = [c.name or getattr(c.callback, "__name__", "") for c in group.registered_commands]
        if first in names or any(first == inner.name for inner in group.registered_groups):
            return _app_of([group])
    return app


def run(arguments: list[str]) -> int | None:
    """Gives the exit status."""
    console.step_past_colon()
    try:
        status: int | None = _app_for(arguments)(
            arguments, prog_name="glmem", standalone_mode=False
        )
    except typer.Abort:
        return 1
    except TyperException as error:
        context = getattr(error, "ctx", None)
        if context and error.format_message() == context.get_help():
            say(context.get_help())
        else:
            complain(
                f"{_sentence(error)} See `{context.command_path if context else 'glmem'} --help`."
            )
        return error.exit_code
    return status


def _sentence(error: TyperException) -> str:
    """typer's messages run over lines, may lack a full stop, and call each of ours an invalid value."""
    text = " ".join(error.format_message().removeprefix("Invalid value: ").split())
    text = text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
    if (
        re.fullmatch(r"-[^-]|.* .*", getattr(error, "option_name", ""), re.DOTALL)
        and "No such" in text
    ):
        return f"{text} Text that starts with a dash goes after `--`."
    return text
