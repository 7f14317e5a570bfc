"""Commands: agents."""

import typer

commands = typer.Typer()
