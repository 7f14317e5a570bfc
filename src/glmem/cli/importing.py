"""Commands: importing."""

import typer

commands = typer.Typer()
