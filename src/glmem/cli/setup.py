"""Commands: setup."""

import typer

commands = typer.Typer()
