"""The commands that set glmem up: init, trust, install, uninstall, import and demo."""

from __future__ import annotations

import json
import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glmem.cli import inbox
from glmem.cli.console import YesFlag, confirm, exit_on_signals, open_memory, say, warn
from glmem.cli.terminal import is_typed_input, require_terminal
from glmem.safety.secrets import mask
from glmem.store.disk.locations import expanded, resolved, shorten_home, top_of
from glmem.store.errors import FileError, GlmemError, NotFoundError, RefusedError
from glmem.store.format import names
from glmem.store.format.names import STORE_FOLDER
from glmem.store.model import Scope
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from glmem.agent.hooks.install import Setup
    from glmem.importers.plan import ImportOutcome
    from glmem.importers.source import Source
    from glmem.store.memory import Memory


commands = typer.Typer()

AGENT_VARIABLES = (
    *("AI_AGENT", "PI_CODING_AGENT", "GEMINI_CLI", "CURSOR_AGENT", "OPENCODE"),
    *("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
)


@commands.command()
def init(
    context: typer.Context,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Create the store without asking, and do no more.")
    ] = False,
    shared: Annotated[
        bool, typer.Option("--shared", help="Prepare MEMORY.md and notes/ to be committed.")
    ] = False,
) -> None:
    """Create this project's store, and offer the next steps.

    The store is .pi-gl-mem/, and nothing in it is overwritten. The steps are setting up your
    agents, importing their memory, and using past conversations. Each is a question, with no as
    the default.
    """
    from glmem.store.creation import home_for_store, init_project

    memory, here = open_memory(context), resolved(Path.cwd())
    current, here = memory.project, here if shared else home_for_store(here)
    root = here / STORE_FOLDER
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
    made = init_project(here, memory.dirs, shared=shared)
    store = memory.trust_of(here).store()
    if shared:
        _share(store.root, made)
    else:
        say(f"Created in {root}: {', '.join(made)}" if made else f"{root} is already complete.")
        if ".gitignore" in made:
            say("Its .gitignore keeps it out of git. To share it, run `glmem init --shared`.")
    _offer_next_steps(context, ask=not yes)


def _offer_next_steps(context: typer.Context, *, ask: bool) -> None:
    from glmem import onboarding

    memory = open_memory(context)  # Anew: the first may have found a parent folder's store.
    left = []
    for offer in onboarding.offers(memory):
        if not (ask and confirm(offer.question)):
            left.append(offer)
            continue
        try:
            say(offer.take(memory)) if offer.take else inbox.learn(context)
        except GlmemError as error:
            warn(str(error))
            left.append(offer)
        except typer.Exit:  # `learn` has said what failed.
            left.append(offer)
    if left:
        say("\nWhen you want to:")
    for offer in left:
        say(f"  {offer.label:<37} {offer.command}")
    if onboarding.lacks_instructions(memory):
        say("\nTo write standing instructions, which agents are always told and cannot change:")
        say('  glmem add --slot bootstrap "Run the tests before each commit."')


def _check_for_credentials(root: Path, *, refuse: bool) -> None:
    from glmem.store.git.sharing import Sharing

    found = list(Sharing(root).credentials())
    for credential in found:
        verb = "holds" if credential.unmistakable else "may hold"
        warn(f"{_from_here(credential.path)}:{credential.line} {verb} {credential.label}.")
    if refuse and any(credential.unmistakable for credential in found):
        raise RefusedError(
            "Nothing was changed, since sharing would publish a credential. Remove it with "
            "`glmem review` or `glmem purge`, then retry."
        )


def _share(root: Path, made: list[str]) -> None:
    from glmem.store.git.sharing import Sharing

    sharing = Sharing(root)
    say(f"Wrote in {root}: {', '.join(made)}" if made else f"{root} is already prepared.")
    say("Shared: MEMORY.md and notes/.")
    say("Yours alone: MEMORY.local.md, daily/, slots/, the scratchpad and the settings.")
    _define_driver(root)
    if tracked := sharing.tracked_personal_files():
        say("\ngit already tracks these personal files, so they stay shared:")
        for path in tracked:
            say(f"    {_from_here(path)}")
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
    say(f"{start}: git add {_from_here(root)} && git commit")


def _define_driver(root: Path) -> None:
    from glmem.store.git.sharing import define_driver, is_driver_wanted

    try:
        if is_driver_wanted(root):
            define_driver(root)
            say("In this clone, git merges the memory by entries.")
    except FileError as error:
        warn(f"{error} Without the merge driver, git merges the memory by lines.")


@commands.command()
def trust(
    context: typer.Context,
    revoke: Annotated[bool, typer.Option("--revoke", help="Take the trust back.")] = False,
) -> None:
    """Make a store that came with a repository or an archive your own.

    Its bootstrap slot and pins then speak for you, its budget counts, and the links that it has
    now are followed out of the project. Read it first.
    """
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
        say(f"Now followed: {_from_here(link)} -> {resolved(link)}")
    _define_driver(standing.store().root)


def _agent_variable() -> str | None:
    """The variable by which an agent marks its shell. A terminal proves nothing: some open one."""
    # Claude Code's editor extensions also set its variable in the person's own terminal.
    unattended = () if is_typed_input() else ("CLAUDECODE",)
    return next((name for name in (*AGENT_VARIABLES, *unattended) if os.environ.get(name)), None)


class KnownAgent(StrEnum):
    PI = "pi"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    GEMINI = "gemini"


AgentName = Annotated[
    KnownAgent, typer.Argument(metavar="[AGENT]", help="pi, claude-code, codex or gemini.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show the changes, and make none.")]


@commands.command()
def install(
    invocation: typer.Context, agent: AgentName = KnownAgent.PI, dry_run: DryRun = False
) -> None:
    """Set an agent up to use glmem, in every project. Safe to repeat."""
    memory = open_memory(invocation)
    if agent is KnownAgent.PI:
        _install_pi(memory, dry_run)
        return
    setup = _change_client(agent, memory, dry_run, installs=True)
    client = setup.client
    if not _say_changes(setup, dry_run):
        say(f"{client.label} is set up already.")
    elif not dry_run:
        say(f"{client.label} has glmem's hooks and tools from its next start.")
    for obstacle in setup.obstacles:
        warn(f"{obstacle.what}, and glmem leaves that to you. {obstacle.fix}")
    if client.advice:
        say(client.advice)
    if not memory.local:
        say(f"Next, run `glmem init` in a project and start {client.program} there.")


@commands.command()
def uninstall(
    invocation: typer.Context, agent: AgentName = KnownAgent.PI, dry_run: DryRun = False
) -> None:
    """Take out what `install` put in. All memory stays where it is."""
    if agent is KnownAgent.PI:
        _uninstall_pi(dry_run)
        return
    from glmem.agent.state import clean_up

    memory = open_memory(invocation)
    setup = _change_client(agent, memory, dry_run, installs=False)
    if not _say_changes(setup, dry_run):
        say(f"Nothing to remove: `glmem install {agent}` has put nothing into {setup.hooks.path}.")
    elif not dry_run:
        clean_up(memory.dirs, setup.client.name, days=0)
        say(f"Removed glmem from {setup.client.label}. All memory stays where it is.")


def _change_client(agent: KnownAgent, memory: Memory, dry_run: bool, *, installs: bool) -> Setup:
    from glmem.agent.hooks.client import named
    from glmem.agent.hooks.install import Setup, apply

    action = Setup.install if installs else Setup.uninstall
    return apply(action, named(agent), memory.dirs, dry_run=dry_run)


def _say_changes(setup: Setup, dry_run: bool) -> bool:
    """Print each change. Gives whether there is any."""
    changed = [file for file in setup.files if file.changes]
    for file in changed:
        say(f"{'Would change' if dry_run else 'Changed'} {shorten_home(file.path)}:")
        for verb, key, value in file.changes:
            name = ".".join(step for step in key if isinstance(step, str))
            shown = "" if value is None else f": {json.dumps(value, ensure_ascii=False)}"
            say(mask(f"  {verb} {name}{shown}"))
    return bool(changed)


def _install_pi(memory: Memory, dry_run: bool) -> None:
    from glmem.agent.pi import install as installer

    found, path = installer.installed(), shorten_home(installer.extension_path())
    if not dry_run:
        installer.install(memory)
    if found and found.current:
        say(f"pi's extension at {path} is up to date.")
    elif dry_run:
        say(f"Would write pi's extension to {path}.")
    else:
        say(f"Installed pi's extension at {path}. A pi that is running loads it on /reload.")
    say(f"Global memory is {shorten_home(memory.global_store.path(names.MEMORY))}.")
    if not memory.local:
        say("Next, run `glmem init` in a project and start pi there.")
    for original in installer.find_original(memory.project or memory.directory):
        warn(original.warning)


def _uninstall_pi(dry_run: bool) -> None:
    from glmem.agent.pi import install as installer

    path = shorten_home(installer.extension_path())
    if not (installer.installed() if dry_run else installer.uninstall()):
        say(f"Nothing to remove: there is no {path}.")
    else:
        say(f"{'Would remove' if dry_run else 'Removed'} {path}. All memory stays where it is.")


_SAMPLES = 3


class SourceKind(StrEnum):
    PI_MEM = "pi-mem"
    PI_MEMORY = "pi-memory"
    CLAUDE_CODE = "claude-code"
    MARKDOWN = "markdown"


@commands.command("import")
def import_(
    context: typer.Context,
    kind: Annotated[
        SourceKind, typer.Argument(metavar="KIND", help=f"One of: {', '.join(SourceKind)}.")
    ],
    path: Annotated[
        Path | None,
        typer.Argument(
            metavar="[PATH]",
            help="Its folder, if not the usual one; for markdown, a file or a folder.",
        ),
    ] = None,
    yes: YesFlag = False,
    again: Annotated[
        bool, typer.Option("--again", help="Also bring back what you removed after an import.")
    ] = False,
    local_time: Annotated[
        bool | None,
        typer.Option("--local-time/--utc", help="The zone of pi-mem's stamps; else worked out."),
    ] = None,
    logs: Annotated[
        str | None,
        typer.Option(
            "--logs",
            metavar="WHICH",
            help="The logs that belong to this project: all, none, 2026-06, 2026-05-04..2026-05-20.",
        ),
    ] = None,
) -> None:
    """Copy in another tool's memory. Shows a preview, never changes the source, can be undone."""
    from glmem.importers import claude_code, markdown, pi_mem, plan

    memory, path = open_memory(context), path and expanded(path)
    if kind is SourceKind.CLAUDE_CODE:
        source = claude_code.read(path or claude_code.find_folder(memory.directory, memory.project))
    elif kind is not SourceKind.MARKDOWN:
        source = pi_mem.read(path, local_time=local_time)
    elif path:
        source = markdown.read(path)
    else:
        raise typer.BadParameter("Name the file or folder: `glmem import markdown PATH`.")
    if not any(file.data.strip() for file in source.files):
        for remark in source.remarks:
            say(remark)
        other = " For other Markdown and .mdc files, use `glmem import markdown PATH`."
        raise NotFoundError(
            f"Could read no text from {source.folder}, so nothing was imported."
            + ("" if kind is SourceKind.MARKDOWN else other)
        )
    if logs is not None:
        source = pi_mem.with_logs(source, logs)
    elif not yes and is_typed_input():
        source = _ask_for_logs(source, plan.preview(memory, source, again=again))
    outcome = plan.preview(memory, source, again=again)
    say(f"From {source.folder}:")
    _show(outcome)
    for remark in source.remarks:
        say(remark)
    if shared := outcome.shared_files(memory):
        say(f"git shares {counted(shared, 'file')} of these with whoever gets the project.")
    if not outcome.count:
        say("Nothing new to import.")
    elif confirm(f"Import {_entries(outcome.count)}?", yes):
        done = plan.apply(memory, source, again=again)
        say(f"Imported {_entries(done.count)}. `glmem undo` takes the whole import back.")
        if kind is SourceKind.MARKDOWN:
            say("They are notes: searched and recalled, but not told whole at the start.")
    else:
        say("Nothing was imported.")


def _ask_for_logs(source: Source, outcome: ImportOutcome) -> Source:
    """List the logs that would bring something new, and keep those that the person names."""
    from glmem.importers import pi_mem

    new = [addition for addition in outcome.additions if pi_mem.is_log(addition.file)]
    if not new:
        return source
    say(f"{source.tool} keeps one log for all projects. These days have something new:")
    for number, addition in enumerate(new, 1):
        first = excerpt(mask(addition.texts[0]), 50)
        say(f"{number:>4}  {addition.file}  {_entries(len(addition.texts))}  {first}")
    while True:
        answer = typer.prompt("Which belong to this project? (1,3-5, 2026-06, all or none)", "all")
        try:
            return pi_mem.with_logs(source, answer, [addition.file for addition in new])
        except RefusedError as error:
            say(str(error))


def _entries(count: int) -> str:
    return counted(count, "entry", "entries")


def _show(outcome: ImportOutcome) -> None:
    for addition in outcome.additions:
        say(f"  {addition.scope} {addition.file}: {_entries(len(addition.texts))}")
        for text in addition.texts[:_SAMPLES]:
            say(f"      {excerpt(mask(text), 72)}")
        if len(addition.texts) > _SAMPLES:
            say(f"      and {len(addition.texts) - _SAMPLES:,} more")
    if outcome.present:
        say(f"Already in memory: {_entries(outcome.present)}.")
    if outcome.removed:
        say(
            f"Imported before, and edited or removed since: {_entries(outcome.removed)}. "
            "--again imports those too."
        )


@commands.command()
def demo() -> None:
    """Try the UI on temporary stores, with a simulated agent. Yours are not touched."""
    require_terminal()
    from glmem.tui.demo.session import run_demo

    exit_on_signals()
    raise typer.Exit(run_demo())


def _from_here(path: Path) -> str:
    try:
        return os.path.relpath(path)
    except ValueError:  # On Windows, a mapped or substituted drive resolves to another one.
        return str(path)
