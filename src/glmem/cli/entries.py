"""Commands: entries."""

import typer

commands = typer.Typer()
