"""Commands: doctor."""

import typer

commands = typer.Typer()
