"""Commands: settings."""

import typer

commands = typer.Typer()
