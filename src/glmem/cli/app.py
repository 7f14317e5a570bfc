"""The command line's grammar: every group of commands, and the options before them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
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

_GROUPS = {
    "Find and read": search.commands,
    "Add and change entries": entries.commands,
    "Review and prune": review.commands,
    "Undo, and see what happened": history.commands,
    "Past conversations": conversations.commands,
    "Files and tasks": files.commands,
    "Proposals from your model": inbox.commands,
    "Settings": settings.commands,
    "Set up": setup.commands,
    "What agents get": agents.commands,
}
"""The commands under each heading of `glmem --help`, the everyday ones first."""
_NAME_COLUMN = len("uninstall")


def _names_in(group: typer.Typer) -> list[str]:
    plain = [c.name or getattr(c.callback, "__name__", "") for c in group.registered_commands]
    return plain + [str(inner.name) for inner in group.registered_groups]


def headings() -> dict[str, list[str]]:
    """The names of the commands under each heading, in the help and in the manual."""
    return {heading: _names_in(group) for heading, group in _GROUPS.items()}


class _Listing(TyperGroup):
    """Help that gives each command its whole first sentence, where typer would cut it off."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        sections = headings() if ctx.parent is None else {"Commands": list(self.commands)}
        for heading, names in sections.items():
            rows = [
                (name.ljust(_NAME_COLUMN), self.commands[name].get_short_help_str(sys.maxsize))
                for name in names
                if name in self.commands
            ]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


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
        cls=_Listing,
        epilog="New here? Try `glmem demo`, or run `glmem init` in a project.",
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    made.callback(invoke_without_command=True)(glmem)
    for group in groups:
        made.add_typer(group)
        for inner in group.registered_groups:
            inner.cls = _Listing
    return made


app = _app_of(_GROUPS.values())


def _app_for(arguments: list[str]) -> typer.Typer:
    """Only the group of the command that is named, since typer takes long to prepare each command."""
    first = next(iter(arguments[2:] if arguments[:1] == ["-C"] else arguments), None)
    if first == "--version":
        return _app_of(())
    for group in _GROUPS.values():
        if first in _names_in(group):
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
