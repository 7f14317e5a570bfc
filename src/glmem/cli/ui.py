"""`glmem demo`."""

from __future__ import annotations

import typer

from glmem.cli.console import exit_on_signals
from glmem.cli.terminal import require_terminal

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Open the UI on temporary stores, with a simulated agent writing. Yours are not touched."""
    require_terminal()
    from glmem.tui.demo.running import run_demo

    exit_on_signals()
    raise typer.Exit(run_demo())
