"""Commands: projects."""

import typer

commands = typer.Typer()
