"""A store's checkouts: which is the main one, branch switches that took text, and open merges."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import file_io, locations, repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import git_folders, resolved, top_of
from glmem.store.disk.repository import run_git
from glmem.store.errors import FileError, RefusedError
from glmem.store.format.document import Document, Signature
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.text.patterns import regex

# Telling a repository's worktrees where the main checkout is.


def note_main_checkout(directory: Path) -> None:
    """Note the main checkout in a git folder that lies apart: a submodule's, or a separate one."""
    if not (top := top_of(directory)) or os.path.isdir(top / ".git"):
        return
    own, shared = map(resolved, git_folders(top))
    if shared.name == ".git" or locations.noted_checkout(shared):
        return
    note, way = shared / locations.MAIN_CHECKOUT_FILE, b""
    with contextlib.suppress(FileError, OSError, ValueError):
        if own == shared and locations.find_project(directory):
            way = os.fsencode(top)
        elif own != shared and "modules" in shared.parts and not note.exists():
            way = run_git(shared, "config", "--file=config", "--get", "core.worktree") or b"."
        if way and (shared / "HEAD").is_file():
            file_io.replace(note, way)


# Finding the switch of branches that took some text out of a tracked store.

_CHECKOUT = regex(r"checkout: moving from (\S+) to (\S+)")
_CHANGED = regex(rb":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0")


class BranchSwitch(NamedTuple):
    source: str
    """The branch that has the text."""
    target: str
    when: datetime
    file: str


def switch_that_removed(root: Path, holds: Callable[[str], bool]) -> BranchSwitch | None:
    """The branch switch that removed the text which `holds` recognises.

    None unless the last move of HEAD to add or remove that text was a checkout, and removed it.
    """
    if not (top := top_of(root)):
        return None
    for old, new, seconds, action in repository.head_moves(top):
        if old in (new, ""):
            continue
        try:
            before, after = _files_with_text(top, root, old, new, holds)
        except FileError:
            return None
        if after and not before:
            return None
        if before and not after:
            named, when = _CHECKOUT.fullmatch(action), datetime.fromtimestamp(seconds, UTC)
            return BranchSwitch(named[1], named[2], when, before[0]) if named else None
    return None


def _files_with_text(
    top: Path, root: Path, old: str, new: str, holds: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Among the store's files that differ between two commits, those that hold it in each."""
    found: tuple[list[str], list[str]] = ([], [])
    pathspec = f":(literal){root.relative_to(top).as_posix()}"
    listing = run_git(top, "diff-tree", "-r", "-z", old, new, "--", pathspec)
    for *blobs, path in _CHANGED.findall(listing):
        for side, blob in zip(found, blobs, strict=True):
            raw = run_git(top, "cat-file", "blob", blob.decode()) if blob.strip(b"0") else b""
            with contextlib.suppress(BinaryFileError):
                if holds(decode(raw).content.decode(errors="replace")):
                    side.append(Path(os.path.relpath(top / os.fsdecode(path), root)).as_posix())
    return found


# Finding the files in which git has left conflict markers, cheaply enough to ask at every prompt.


class MergeFinder:
    """Remembers what it has read, so that only a changed file or index is read again."""

    def __init__(self) -> None:
        self._files: dict[tuple[Path, str], tuple[Signature, bool]] = {}
        self._unmerged: dict[Path, tuple[str, list[str]]] = {}

    def find(self, store: Store, suspects: Iterable[str]) -> list[str]:
        """The files with conflict markers, among `suspects` and the files that git lists as unmerged."""
        names = sorted({*suspects, *self._unmerged_in(store.root)})
        return [name for name in names if self._has_markers(store, name)]

    def note(self, store: Store, document: Document) -> None:
        if document.signature:
            self._files[store.root, document.name] = (document.signature, document.has_conflict)

    def _has_markers(self, store: Store, name: str) -> bool:
        try:
            signature = store.signature(name)
        except RefusedError:  # No file of memory, such as `.gitignore`.
            return False
        known = self._files.get((store.root, name))
        if signature and (not known or known[0] != signature):
            known = self._files[store.root, name] = (signature, store.read(name).has_conflict)
        return bool(signature and known and known[1])

    def _unmerged_in(self, root: Path) -> list[str]:
        if not (top := top_of(root)):
            return []
        version, known = repository.index_version(top), self._unmerged.get(root)
        if not known or known[0] != version:
            sides: Counter[str] = Counter()  # The index lists such a file once for each side.
            with contextlib.suppress(FileError):
                sides.update(repository.tracked_names(top, root))
            unmerged = [top / name for name, count in sides.items() if count > 1]
            found = [Path(os.path.relpath(path, root)).as_posix() for path in unmerged]
            known = self._unmerged[root] = (version, found)
        return known[1]
