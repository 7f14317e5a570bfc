"""The last layer: where a write from here lands, and whether it is injected."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from glmem.context.snapshot import Context
from glmem.doctor.checks import repository
from glmem.doctor.report import Cell, Layer, Problem, Status
from glmem.store.disk import atomic
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import find_project, main_checkout, shorten_home, top_of
from glmem.store.errors import GlmemError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.settings.project import FLAG_KEYS, FLAG_VARIABLES, Settings
from glmem.store.settings.user import config_path
from glmem.text.display import counted

_problem = partial(Problem, Layer.STORAGE)
_notice = partial(Problem, Layer.STORAGE, broken=False)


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
    limit = f" of {context.budget:,}" if context.budget else ""
    entries = counted(len(context.entries), "entry", "entries")
    summary = f"{shorten_home(memory.stores[-1].root)}: {entries} injected"
    return Cell(Status.OK, f"{summary}, {context.tokens:,}{limit} tokens", tuple(evidence))


def problems(memory: Memory, context: Context, *, served: bool) -> Iterator[Problem]:
    """`served`: pi gets its memory from a server, so it needs no store here."""
    yield from repository.problems(memory)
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
    if count := context.long_term_left_out:
        entries = counted(count, "long-term entry", "long-term entries")
        message = f"The budget of {context.budget:,} tokens leaves out {entries}."
        if memory.config.auto_recall:
            message += " Automatic recall brings those that match a prompt."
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
            atomic.require_writable(path)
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
