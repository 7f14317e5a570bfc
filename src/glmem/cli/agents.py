"""Commands: install and uninstall."""

import typer

from glmem.cli.console import open_memory, say, warn

commands = typer.Typer()


@commands.command()
def install(invocation: typer.Context) -> None:
    """Add glmem's extension to pi, and create the global MEMORY.md. Safe to repeat."""
    from glmem.agent.pi import install as installer
    from glmem.agent.pi.configuration import find_original
    from glmem.store.disk.locations import shorten_home
    from glmem.store.format import names

    memory = open_memory(invocation)
    was_written, path = installer.install(memory), shorten_home(installer.extension_path())
    if was_written:
        say(f"Installed pi's extension at {path}. A pi that is running loads it on /reload.")
    else:
        say(f"pi's extension at {path} is up to date.")
    say(f"Global memory is {shorten_home(memory.global_store.path(names.MEMORY))}.")
    if not memory.local:
        say("Next, run `glmem init` in a project and start pi there.")
    for original in find_original(memory.project or memory.directory):
        warn(original.warning)


@commands.command()
def uninstall() -> None:
    """Remove glmem's extension from pi. All memory stays where it is."""
    from glmem.agent.pi import install as installer
    from glmem.store.disk.locations import shorten_home

    path = shorten_home(installer.extension_path())
    if installer.uninstall():
        say(f"Removed {path}. All memory stays where it is.")
    else:
        say(f"Nothing to remove: there is no {path}.")
