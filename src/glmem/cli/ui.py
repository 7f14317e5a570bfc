"""Commands: ui."""

import typer

commands = typer.Typer()


def open_ui(context: typer.Context) -> None:
    print(context.get_help())
