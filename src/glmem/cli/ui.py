"""`glmem` without a command, and `glmem demo`."""

from __future__ import annotations

import sys

import typer

from glmem.cli.console import exit_on_signals, open_memory
from glmem.store.errors import RefusedError

commands = typer.Typer()


def _require_terminal() -> None:
    """Textual reads the input and draws on the error stream."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise RefusedError(
            "The UI needs a terminal. For scripts, see `glmem list` and `glmem --help`."
        )


def open_ui(context: typer.Context) -> None:
    _require_terminal()
    from glmem.tui.app import GlmemApp

    app = GlmemApp(open_memory(context, "tui"))
    app.run()
    raise typer.Exit(app.return_code or 0)


@commands.command()
def demo() -> None:
    """Open the UI on temporary stores, with a simulated agent writing. Yours are not touched."""
    _require_terminal()
    from glmem.tui.demo.running import run_demo

    exit_on_signals()
    raise typer.Exit(run_demo())
