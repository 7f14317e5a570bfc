"""Commands: history."""

import typer

commands = typer.Typer()
