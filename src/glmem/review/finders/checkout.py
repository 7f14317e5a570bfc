"""Which files a git checkout has, and which it once had.

A repository's configuration can make git run commands. So only plumbing is called that runs no hook
or filter, with external diffs off. `run_git` turns off the file system monitor and every transport.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.locations import main_checkout, top_of
from glmem.store.disk.repository import is_ignored, run_git
from glmem.store.errors import FileError
from glmem.store.format.markdown import composed

_MOST_COMMITS = 5000
_SECONDS = 20
_DIFF = ("-z", "--name-status", "--no-ext-diff", "--no-textconv", "--ignore-submodules")


class Removal(NamedTuple):
    path: str
    """From the top of the checkout."""
    commit: str = ""
    """Empty if the removal is not committed yet."""
    time: int | None = None


class Checkout:
    def __init__(self, top: Path, project: Path) -> None:
        self.top, self.project = top, project

    @classmethod
    def around(cls, directory: Path, project: Path) -> Checkout | None:
        """The worktree that a person in `directory` works in, if the project is under git."""
        for folder in (directory, *directory.parents):
            if folder == project:
                break
            if (main := main_checkout(folder)) and project.is_relative_to(main):
                return cls(folder, folder / project.relative_to(main))
        return cls(top, project) if (top := top_of(project)) else None

    def removal_of(self, name: str) -> Removal | None:
        """The last removal of a file whose path ends with `name`, if none is left."""
        if not any(self._listed) or _matching(self._present, name):
            return None
        if not (paths := _matching(self._absent, name)):
            return None
        path = name if name in paths else paths[0]
        # An ignored file is made or kept by each person, so its absence says nothing.
        if os.path.lexists(self.top / path) or is_ignored(self.top, self.top / path):
            return None
        return self._removals[path]

    def renamed_to(self, removal: Removal) -> str | None:
        """Where the file is now, after any number of renames."""
        seen = set()
        while removal.path not in seen:
            seen.add(removal.path)
            renames = _renames(self.top, removal.commit) if removal.commit else self._staged
            if not (path := renames.get(removal.path)) or os.path.lexists(self.top / path):
                return path
            removal = self._removals.get(path, removal)
        return None

    @cached_property
    def _listed(self) -> tuple[set[str], set[str]]:
        """The files that are there, and those that only the index still has."""
        options = ("-zt", "--full-name", "--cached", "--others", "--deleted", "--exclude-standard")
        rows = _fields(_git(self.project, "ls-files", *options))
        deleted = {row[2:] for row in rows if row.startswith("R")}
        return {row[2:] for row in rows} - deleted, deleted

    @cached_property
    def _present(self) -> dict[str, list[str]]:
        return _by_name(self._listed[0])

    @cached_property
    def _absent(self) -> dict[str, list[str]]:
        return _by_name(self._removals)

    @cached_property
    def _staged(self) -> dict[str, str]:
        """Each file that the next commit would remove, with its new name if it has one."""
        return _moves(
            _git(self.top, "diff-index", "--cached", "-M", "--diff-filter=DR", *_DIFF, "HEAD")
        )

    @cached_property
    def _removals(self) -> dict[str, Removal]:
        """The last removal of each path, the newest first."""
        head = _git(self.top, "rev-parse", "--verify", "HEAD").decode().strip()
        uncommitted = map(Removal, sorted({*self._listed[1], *self._staged}))
        inside = "".join(f"{part}/" for part in self.project.relative_to(self.top).parts)
        found: dict[str, Removal] = {}
        for removal in (*uncommitted, *(_history(self.top, head) if head else ())):
            if removal.path.startswith(inside):
                found.setdefault(removal.path, removal)
        return found


@lru_cache(maxsize=4)
def _history(top: Path, head: str) -> list[Removal]:
    commits = _git(top, "rev-list", "--no-merges", f"--max-count={_MOST_COMMITS}", head, "--")
    options = ("--stdin", "-r", "--no-renames", "--diff-filter=D", "--format=%H %ct", *_DIFF)
    fields = iter(_fields(_git(top, "diff-tree", *options, given=commits)))
    found, commit, time = [], "", ""
    for field in fields:
        if field.strip() == "D":
            found.append(Removal(next(fields), commit, int(time)))
        else:
            commit, _, time = field.strip().partition(" ")
    return found


@lru_cache(maxsize=64)
def _renames(top: Path, commit: str) -> dict[str, str]:
    options = ("-r", "-M", "--diff-filter=R", "--no-commit-id", *_DIFF)
    return _moves(_git(top, "diff-tree", *options, commit, "--"))


def _moves(output: bytes) -> dict[str, str]:
    fields, found = iter(_fields(output)), {}
    for status in fields:
        old = next(fields)
        found[old] = next(fields) if status.startswith("R") else ""
    return found


def _by_name(paths: Iterable[str]) -> dict[str, list[str]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        found[path.rpartition("/")[2]].append(path)
    return found


def _matching(by_name: dict[str, list[str]], name: str) -> list[str]:
    """People shorten paths from the left."""
    return [p for p in by_name.get(name.rpartition("/")[2], ()) if f"/{p}".endswith(f"/{name}")]


def _fields(output: bytes) -> list[str]:
    return [composed(field) for field in output.decode(errors="replace").split("\0") if field]


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    """Nothing if git is missing, refuses the repository or takes too long: then there is no evidence."""
    try:
        return run_git(folder, *arguments, given=given, seconds=_SECONDS)
    except FileError:
        return b""
