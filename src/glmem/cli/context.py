"""Commands: context."""

import typer

commands = typer.Typer()
