"""Where the stores and glmem's own folders are. Nothing here creates a folder unless it says so."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.letter_case import as_on_disk
from glmem.store.format.names import STORE_FOLDER, logical


@dataclass(frozen=True)
class Dirs:
    """The folders that belong to one user."""

    global_store: Path
    config: Path
    data: Path
    cache: Path

    @classmethod
    def default(cls) -> Dirs:
        """The user's folders, moved by `GLMEM_GLOBAL_DIR` and `GLMEM_HOME` where they are set."""
        store = _from_env("GLMEM_GLOBAL_DIR") or Path.home() / ".pi" / "agent" / "pi-gl-mem"
        if home := _from_env("GLMEM_HOME"):
            return cls(store, home / "config", home / "data", home / "cache")
        from platformdirs import PlatformDirs

        dirs = PlatformDirs("glmem", appauthor=False)
        return cls(store, dirs.user_config_path, dirs.user_data_path, dirs.user_cache_path)

    @classmethod
    def under(cls, home: Path) -> Dirs:
        """A set of folders apart from the user's, as `GLMEM_HOME=home` and `HOME=home` give."""
        store = home / ".pi" / "agent" / "pi-gl-mem"
        return cls(store, home / "config", home / "data", home / "cache")


def _from_env(name: str) -> Path | None:
    value = os.environ.get(name)
    return expanded(value).absolute() if value else None


def make_private(folder: Path) -> Path:
    """Create one of glmem's own folders, readable by its owner alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (mode := folder.stat().st_mode) & 0o077:
        folder.chmod(mode & 0o700)
    return folder


def expanded(path: str | Path) -> Path:
    """With `~` filled in. Unlike `Path.expanduser`, an unknown user leaves the path as it is."""
    return Path(os.path.expanduser(path))


def resolved(path: Path) -> Path:
    """The canonical path: links followed, and each part in the letter case that it has on disk."""
    return as_on_disk(Path(os.path.realpath(path)))


def find_project(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has a store, by way of git's main checkout."""
    start = resolved(start)
    for folder in (start, *start.parents):
        if os.path.isdir(folder / STORE_FOLDER):
            return folder
        if main := main_checkout(folder):
            inside = start.relative_to(folder)
            for place in (inside, *inside.parents):
                if os.path.isdir(main / place / STORE_FOLDER):
                    return main / place
    return None


def top_of(folder: Path) -> Path | None:
    """The top of the git checkout that holds `folder`."""
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


class GitFolders(NamedTuple):
    own: Path
    shared: Path
    """The git folder that all worktrees share. It is `own`, except in a linked worktree."""


def git_folders(top: Path) -> GitFolders:
    """Where git keeps a checkout's data. Every prompt asks, so no `git rev-parse` is started."""
    link = _first_line(top / ".git")
    own = top / (link.removeprefix("gitdir:").strip() if link.startswith("gitdir:") else ".git")
    # A submodule also has a `.git` file, but no `commondir`.
    return GitFolders(own, own / _first_line(own / "commondir"))


def main_checkout(folder: Path) -> Path | None:
    """If `folder` is the top of a linked git worktree, the checkout that it belongs to."""
    own, shared = git_folders(folder)
    return resolved(shared).parent if own != shared and resolved(shared).name == ".git" else None


def in_main_checkout(path: Path) -> Path | None:
    """If `path` is in a linked worktree, the same place in the main checkout."""
    top = top_of(path)
    main = top and main_checkout(top)
    return main / path.relative_to(top) if top and main and not main_checkout(main) else None


def worktree_name(folder: Path) -> str | None:
    """git's name for the linked worktree that holds `folder`: unique, and kept through a move."""
    if top := top_of(folder):
        own, shared = git_folders(top)
        if own != shared:
            return logical(resolved(own).name).lstrip(".") or None
    return None


def _first_line(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.readline(4096)).replace("\0", "").strip()
    except OSError:
        return ""


def shorten_home(path: Path) -> str:
    """A path as a person would type it."""
    home = resolved(Path.home())
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)
