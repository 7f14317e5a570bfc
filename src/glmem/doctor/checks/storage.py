"""The last layer: where a write from here lands, and whether it is injected."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from glmem.context.snapshot import Context
from glmem.doctor.report import Cell, Layer, Problem, Status
from glmem.inbox.runs import Progress
from glmem.store.disk import file_io, repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import (
    find_project,
    git_folders,
    main_checkout,
    resolved,
    shorten_home,
    top_of,
)
from glmem.store.errors import FileError, GlmemError, JournalError
from glmem.store.format import names
from glmem.store.git.sharing import (
    Sharing,
    is_driver_defined,
    is_driver_wanted,
    lost_interpreter,
    private_file_exposure,
)
from glmem.store.git.trust import Authority, Trust
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.settings.project import FLAG_KEYS, FLAG_VARIABLES, Settings
from glmem.store.settings.user import config_path
from glmem.text.display import counted

_problem = partial(Problem, Layer.STORAGE)
_notice = partial(Problem, Layer.STORAGE, broken=False)

# The store and git: trust, what a commit would hold, merges and worktrees.


def git_problems(memory: Memory) -> Iterator[Problem]:
    for scope, name in memory.open_merges(everywhere=True):
        yield _problem(
            f"A merge is open in {memory.store(scope).path(name)}: it holds git's conflict "
            "markers, so both sides of each conflict count as memory.",
            "Keep the side that is right, delete the marker lines, and `git add` the file.",
        )
    trust, store = memory.trust, memory.local
    if not (trust and store):
        return
    yield from _trust(trust)
    if (top := top_of(trust.project)) and not store.barred_link():
        if store.is_shared:
            yield from _shared(store.root)
        elif trust.is_trusted:
            yield from _unshared(top, trust.folder)
        private = store.path(names.PRIVATE)
        if private.exists() and (risk := private_file_exposure(private)):
            yield _notice(*risk)
        yield from _left_over_slots(top, store)


def _trust(trust: Trust) -> Iterator[Problem]:
    if not trust.is_trusted:
        why, fix = "is not trusted", "Read it, then run `glmem trust`."
        if (top := top_of(trust.project)) and repository.is_tracked(top, trust.folder):
            why = "is tracked by git and not trusted"
            fix += (
                f" If you committed it by mistake, also `git rm -r --cached {names.STORE_FOLDER}`."
            )
        yield _notice(
            f"{trust.folder} {why}. The model gets it as notes that came with the repository: its "
            "bootstrap slot and pins carry no authority, and it cannot raise the budget.",
            fix,
        )
    if trust.authority is Authority.ALL_BUT_BOOTSTRAP:
        yield _notice(
            f"git added or changed {trust.folder / names.BOOTSTRAP}, so it carries no authority.",
            "Read it, then run `glmem trust`.",
        )
    for link in trust.barred_links():
        yield _notice(
            f"{link} is a link from elsewhere that leads out of the project, to {resolved(link)}. "
            "It is not followed.",
            "If an agent may read and write there, run `glmem trust`. If not, delete the link.",
        )


def _shared(root: Path) -> Iterator[Problem]:
    sharing = Sharing(root)
    if rule := sharing.blocking_rule():
        yield _notice(
            f"{root} is prepared to be shared, but git ignores it because of `{rule.pattern}`.",
            f"Remove line {rule.line} of {rule.file}.",
        )
    if tracked := [path.relative_to(root).as_posix() for path in sharing.tracked_personal_files()]:
        more = f" and {len(tracked) - 3:,} more" if tracked[3:] else ""
        yield _notice(
            f"git tracks personal files of the shared store: {', '.join(tracked[:3])}{more}.",
            "`git rm --cached` untracks them, and deletes your teammates' copies at their next pull.",
        )
    again = "Run `glmem init --shared` in the project."
    if is_driver_wanted(root) and not is_driver_defined(root):
        yield _notice("This clone has no merge driver yet, so git merges memory by lines.", again)
    with suppress(FileError):
        if python := lost_interpreter(root):
            message = (
                f"The merge driver runs {python}, which is gone, so git merges memory by lines."
            )
            yield _notice(message, again)


def _unshared(top: Path, root: Path) -> Iterator[Problem]:
    ignore = f"the line {names.STORE_FOLDER}/ to .gitignore"
    if repository.is_tracked(top, root):
        yield _notice(
            f"{root} is tracked by git: all who can read the repository can read this memory, "
            "and switching branches changes it.",
            "If that is meant, run `glmem init --shared`. If not, run "
            f"`git rm -r --cached {names.STORE_FOLDER}` and add {ignore}.",
        )
    elif not repository.is_ignored(top, root / names.MEMORY):
        fix = f"Add {ignore.replace('/', '')}." if os.path.islink(root) else "Run `glmem init`."
        yield _notice(f"{root} is not ignored by git, so it may be committed.", fix)


def _left_over_slots(top: Path, store: Store) -> Iterator[Problem]:
    files = store.scan(folders=(names.FileKind.SLOT,)).files
    living = {
        names.logical(path.name).lstrip(".") for path in git_folders(top).shared.glob("worktrees/*")
    }
    for worktree in sorted(set(filter(None, map(names.worktree_of, files))) - living):
        folder = store.root_of("slots") / "slots" / worktree
        yield _notice(
            f"{folder} holds the slots of a worktree that is gone. A new one named {worktree} "
            "would start with them.",
            "Delete them in the UI, or delete the folder.",
        )


# The store's files, settings and budget.


def cell(memory: Memory, context: Context) -> Cell:
    injection = context.injection
    if not injection.active:
        return Cell(Status.UNUSED, "no store here, so nothing is saved or injected")

    def line(store: Store, name: str) -> str:
        told = "injected" if injection.injects(store.scope) else "not injected"
        return f"{shorten_home(store.path(name))}: {told}"

    evidence = [line(store, names.MEMORY) for store in memory.stores]
    if local := memory.local:
        if local.signature(names.PRIVATE):
            evidence.append(line(local, names.PRIVATE))
        evidence.append(line(local, memory.daily()))
        evidence.append(f"notes/, {names.SCRATCHPAD} and older logs: read on demand")
        with suppress(JournalError):  # The path map reports that itself.
            if tally := Progress(memory).tally():
                evidence.append(f"learn, so far. {tally}")
    limit = f" of {context.budget:,}" if context.budget else ""
    entries = counted(len(context.entries), "entry", "entries")
    summary = f"{shorten_home(memory.stores[-1].root)}: {entries} injected"
    return Cell(Status.OK, f"{summary}, {context.tokens:,}{limit} tokens", tuple(evidence))


def problems(memory: Memory, context: Context, *, served: bool) -> Iterator[Problem]:
    """`served`: pi gets its memory from a server, so it needs no store here."""
    yield from git_problems(memory)
    if (project := memory.project) and (local := memory.local):
        yield from _other_stores(project, is_shared=local.is_shared)
    else:
        yield _problem(
            f"The project is not initialised: no {names.STORE_FOLDER}/ in {memory.directory} or above.",
            "Run `glmem init` in the project's top folder.",
            broken=not (context.injection.active or served),
        )
    for problem in memory.config.problems:
        yield _problem(problem, f"Correct or delete {config_path(memory.dirs)}.")
    if context.injection.active:
        yield from _injection(memory, context)
        for store in memory.stores:
            yield from _access(memory, store)


def turning_on(settings: Settings, scope: Scope) -> str:
    if scope in settings.overridden:
        return f"Unset {FLAG_VARIABLES[scope]}, or set it to on."
    return f"Run `glmem inject --{scope} on`."


def making_room(context: Context) -> str:
    where = "" if context.injection.settings.budget is None else " --project"
    return (
        "Prune with `glmem review`, pin what matters most, "
        f"or raise the budget: `glmem config set budget {context.budget * 2}{where}`."
    )


def _injection(memory: Memory, context: Context) -> Iterator[Problem]:
    settings = context.injection.settings
    if settings.problem:
        yield _problem(
            f"The settings are broken: {settings.problem}",
            f"Correct it. Deleting {names.SETTINGS} turns both flags on.",
        )
    for scope in (store.scope for store in memory.stores):
        if not settings.problem and not settings.injects(scope):
            by = FLAG_VARIABLES[scope] if scope in settings.overridden else names.SETTINGS
            message = f"{FLAG_KEYS[scope]} is off in {by}, so {scope} memory is not injected."
            yield _notice(message, turning_on(settings, scope))
    # With automatic recall, an agent's entries that do not fit only wait for a prompt to match.
    is_recalled = memory.config.auto_recall
    if count := len(context.crowded_out) if is_recalled else context.long_term_left_out:
        entries = counted(count, "long-term entry", "long-term entries")
        whose = " that you pinned or wrote" if is_recalled else ""
        message = f"The budget of {context.budget:,} tokens leaves out {entries}{whose}."
        yield _notice(message, making_room(context))
    for document in context.documents:
        if document.problem and not memory.store(document.scope).barred_link(document.name):
            fix = "Make it a readable text file in UTF-8."
            yield _problem(document.problem, fix, broken=not document.readable)


def _access(memory: Memory, store: Store) -> Iterator[Problem]:
    listing = store.scan()
    for problem in listing.problems:
        yield _problem(problem, "Make the folder readable.")
    written = [names.LOCK, names.MEMORY]
    if store.scope is Scope.LOCAL:
        written += [names.SCRATCHPAD, memory.daily(), "notes"]
    for path in (store.root, *(store.root_of(name) / name for name in written)):
        try:
            file_io.require_writable(path)
        except GlmemError:
            culprit = next(place for place in (path, *path.parents) if os.path.exists(place))
            yield _problem(
                f"{culprit} is read-only, so an agent cannot save to {store.scope} memory there.",
                "Make it writable: check its mode and owner, and how its disk is mounted.",
            )
            if path == store.root:
                return  # What is inside mostly has the same cause.


def _other_stores(project: Path, *, is_shared: bool) -> Iterator[Problem]:
    top = top_of(project)
    main = top and main_checkout(top)
    twin = find_project(main / project.relative_to(top)) if top and main else None
    if twin and main and twin != project and twin.is_relative_to(main) and not is_shared:
        yield _notice(
            f"This git worktree has a store of its own, apart from the main checkout's in {twin}.",
            f"To share that one, move what you need and remove {project / names.STORE_FOLDER}.",
        )
    parent = find_project(project.parent)
    if parent and parent not in (project, twin):
        yield _problem(
            f"The nested store in {project} hides its parent's in {parent}: "
            "nothing in that one is injected or found from here.",
            f"Start the agent in {parent}, or move what you need and remove one of the stores.",
        )
