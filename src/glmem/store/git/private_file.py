"""Keeping MEMORY.local.md out of git."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from glmem.store.disk import repository
from glmem.store.disk.locations import git_folders, top_of
from glmem.store.errors import FileError
from glmem.store.format.names import PRIVATE, STORE_FOLDER
from glmem.store.git.rule_files import add_rules

_COMMENT = "glmem: private memory"


def keep_out_of_git(path: Path, warn: Callable[[str], None]) -> None:
    """Make git ignore the private file at `path`, before it is written. Raises FileError.

    The rule goes into the repository's own `info/exclude`. There it holds on every branch, and
    is no untracked file in the way of a teammate's `.gitignore`.
    """
    is_first, top = not path.exists(), top_of(path.parent)
    if not (top and _exclude(top, path)):
        add_rules(path.with_name(".gitignore"), _COMMENT, [f"/{PRIVATE}"])
    if top and (is_first or repository.is_tracked(top, path)) and (risk := exposure(path)):
        warn(" ".join(risk))


def exposure(path: Path) -> tuple[str, str] | None:
    """Why the private file at `path` may be committed, and what to do. None if it will not be."""
    top = top_of(path.parent)
    if top and repository.is_tracked(top, path):
        return f"git tracks {path}, so it is not private.", "Untrack it with `git rm --cached`."
    if top and not repository.is_ignored(top, path):
        return f"git does not ignore {path}, so it may be committed.", "Add it to .gitignore."
    return None


def _exclude(top: Path, path: Path) -> bool:
    """False if it cannot be done, as in an agent's sandbox, where `.git` is read-only."""
    shared = git_folders(top).shared
    rule = f"**/{STORE_FOLDER}/{PRIVATE}" if path.parent.name == STORE_FOLDER else PRIVATE
    if not (shared / "HEAD").is_file():
        return False
    try:
        add_rules(shared / "info" / "exclude", _COMMENT, [rule])
    except FileError:
        return False
    return True
