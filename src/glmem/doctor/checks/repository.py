"""The store and git: trust, what a commit would hold, merges and worktrees."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from glmem.doctor.report import Layer, Problem
from glmem.store.disk import repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import git_folders, resolved, top_of
from glmem.store.errors import FileError
from glmem.store.format import names
from glmem.store.git import driver_setup, private_file
from glmem.store.git.sharing import Sharing
from glmem.store.git.trust import Trust
from glmem.store.memory import Memory

_problem = partial(Problem, Layer.STORAGE)
_notice = partial(Problem, Layer.STORAGE, broken=False)


def problems(memory: Memory) -> Iterator[Problem]:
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
        if private.exists() and (risk := private_file.exposure(private)):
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
    for link in trust.barred_links():
        yield _notice(
            f"{link} is a link from git that leads out of the project, to {resolved(link)}. "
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
    if driver_setup.is_wanted(root) and not driver_setup.is_defined(root):
        yield _notice("This clone has no merge driver yet, so git merges memory by lines.", again)
    with suppress(FileError):
        if python := driver_setup.lost_interpreter(root):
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
        ignore = ignore.replace("/", "") if os.path.islink(root) else ignore
        yield _notice(f"{root} is not ignored by git, so it may be committed.", f"Add {ignore}.")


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
