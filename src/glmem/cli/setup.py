"""`glmem init`."""

from __future__ import annotations

from pathlib import Path

import typer

from glmem.cli.console import YesFlag, confirm, say

commands = typer.Typer()


@commands.command()
def init(yes: YesFlag = False) -> None:
    """Create this project's store, .pi-gl-mem/. It never overwrites."""
    from glmem.store.disk.locations import find_project, resolved
    from glmem.store.format.names import STORE_FOLDER
    from glmem.store.initialising import init_project

    here = resolved(Path.cwd())
    root, current = here / STORE_FOLDER, find_project(here)
    if current not in (None, here):
        say(f"This folder now uses the store of {current}. A store here would hide that one.")
    question = f"{root} exists. Add what it lacks?" if current == here else f"Create {root}?"
    if not confirm(question, yes):
        say("Nothing was created.")
        return
    made = init_project(here)
    say(f"Created in {root}: {', '.join(made)}" if made else f"{root} is already complete.")
    say(f"To keep this memory out of git, add this line to .gitignore:\n    {STORE_FOLDER}/")
