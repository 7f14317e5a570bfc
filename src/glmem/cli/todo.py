"""Commands: todo."""

import typer

commands = typer.Typer()
