"""Commands: servers."""

import typer

commands = typer.Typer()
