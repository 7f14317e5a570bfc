"""`glmem init` and `glmem trust`."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from glmem.cli.console import YesFlag, confirm, open_memory, say, warn
from glmem.store.errors import FileError, RefusedError

commands = typer.Typer()

AGENT_VARIABLES = (
    *("AI_AGENT", "PI_CODING_AGENT", "GEMINI_CLI", "CURSOR_AGENT", "OPENCODE"),
    *("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
)


@commands.command()
def init(
    context: typer.Context,
    yes: YesFlag = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Prepare MEMORY.md and notes/ to be committed.")
    ] = False,
) -> None:
    """Create this project's store, .pi-gl-mem/. It never overwrites."""
    from glmem.store.disk.locations import find_project, resolved
    from glmem.store.format.names import STORE_FOLDER
    from glmem.store.initialising import init_project

    memory, here = open_memory(context), resolved(Path.cwd())
    root, current = here / STORE_FOLDER, find_project(here)
    if current not in (None, here):
        say(f"This folder now uses the store of {current}. A store here would hide that one.")
    question = f"Create {root}?"
    if os.path.lexists(root):  # A link that ends nowhere yet would have its end created.
        store = memory.trust_of(here).store()
        store.require_unbarred()
        question = f"{root} exists. {'Prepare it to be shared' if shared else 'Add what it lacks'}?"
        if shared:
            _check_for_credentials(store.root, refuse=memory.config.refuse_secrets)
    if not confirm(question, yes):
        say("Nothing was created.")
        return
    made = init_project(here)
    store = memory.trust_of(here).store()
    if shared:
        _share(store.root, made)
    else:
        say(f"Created in {root}: {', '.join(made)}" if made else f"{root} is already complete.")
        say(f"To keep this memory out of git, add this line to .gitignore:\n    {STORE_FOLDER}/")
        say("To share it with a team instead, run `glmem init --shared`.")


def _check_for_credentials(root: Path, *, refuse: bool) -> None:
    from glmem.store.git.sharing import Sharing

    found = list(Sharing(root).credentials())
    for credential in found:
        verb = "holds" if credential.unmistakable else "may hold"
        warn(f"{os.path.relpath(credential.path)}:{credential.line} {verb} {credential.label}.")
    if refuse and any(credential.unmistakable for credential in found):
        raise RefusedError(
            "Nothing was changed, since sharing would publish a credential. Remove it with "
            "`glmem review` or `glmem purge`, then retry."
        )


def _share(root: Path, made: list[str]) -> None:
    from glmem.store.disk.locations import top_of
    from glmem.store.git.sharing import Sharing

    sharing = Sharing(root)
    made = made + sharing.write_rules()
    say(f"Wrote in {root}: {', '.join(made)}" if made else f"{root} is already prepared.")
    say("Shared: MEMORY.md and notes/.")
    say("Yours alone: MEMORY.local.md, daily/, slots/, the scratchpad and the settings.")
    _define_driver(root)
    if tracked := sharing.tracked_personal_files():
        say("\ngit already tracks these personal files, so they stay shared:")
        for path in tracked:
            say(f"    {os.path.relpath(path)}")
        say(
            "glmem did not untrack them: `git rm --cached` deletes your teammates' copies "
            "at their next pull. Have them save a copy first.\n"
        )
    if rule := sharing.blocking_rule():
        warn(
            f"Nothing is shared yet: git ignores the store because of `{rule.pattern}` in "
            f"{rule.file}, line {rule.line}. Remove that line."
        )
    start = (
        "Commit it" if top_of(root) else "This is not a git repository. After `git init`, commit it"
    )
    say(f"{start}: git add {os.path.relpath(root)} && git commit")


def _define_driver(root: Path) -> None:
    from glmem.store.git import driver_setup

    try:
        if driver_setup.is_wanted(root):
            driver_setup.define(root)
            say("In this clone, git merges the memory by entries.")
    except FileError as error:
        warn(f"{error} Without the merge driver, git merges the memory by lines.")


@commands.command()
def trust(
    context: typer.Context,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
) -> None:
    """Make a store that came with a repository your own.

    Its bootstrap slot and pins then speak for you, its budget counts, and the links that it has
    now are followed out of the project. Read it first.
    """
    from glmem.store.disk.locations import resolved
    from glmem.store.model import Scope

    memory = open_memory(context)
    memory.store(Scope.LOCAL)
    standing = memory.trust_of(memory.project or memory.directory)
    if revoke:
        standing.revoke(memory.actor)
        say(f"{standing.folder} is no longer trusted. It is given to the model as notes.")
        return
    if variable := _agent_variable():
        raise RefusedError(
            f"Only the user can trust a store, and this is an agent's shell ({variable} is set). "
            "They can run `glmem trust` in a terminal of their own."
        )
    accepted = standing.grant(memory.actor)
    say(f"{standing.folder} is trusted. `glmem trust --revoke` takes that back.")
    for link in accepted:
        say(f"Now followed: {os.path.relpath(link)} -> {resolved(link)}")
    _define_driver(standing.store().root)


def _agent_variable() -> str | None:
    """The variable by which an agent marks its shell. A terminal proves nothing: some open one."""
    # Claude Code's editor extensions also set its variable in the person's own terminal.
    unattended = () if sys.stdin and sys.stdin.isatty() else ("CLAUDECODE",)
    return next((name for name in (*AGENT_VARIABLES, *unattended) if os.environ.get(name)), None)
