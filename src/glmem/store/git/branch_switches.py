"""Finding the switch of branches that took some text out of a tracked store."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.locations import git_folders, top_of
from glmem.store.errors import FileError
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.git.program import run_git
from glmem.text.patterns import regex

_MOVE = regex(r"^([0-9a-f]+) ([0-9a-f]+) [^\t\n]* (\d{1,11}) [-+]\d+\t(.*)$", re.MULTILINE)
_CHECKOUT = regex(r"checkout: moving from (\S+) to (\S+)")
_CHANGED = regex(rb":\d+ \d+ (\w+) (\w+) \w+\0([^\0]+)\0")
_MOVES_SEARCHED = 100


class Switch(NamedTuple):
    source: str
    """The branch that has the text."""
    target: str
    when: datetime
    file: str


def switch_that_removed(root: Path, holds: Callable[[str], bool]) -> Switch | None:
    """The switch, if the last move of HEAD to add or remove text that `holds` was one, and removed it."""
    if not (top := top_of(root)):
        return None
    moves = _MOVE.findall(read_text(git_folders(top).own / "logs" / "HEAD"))
    for old, new, seconds, action in reversed(moves[-_MOVES_SEARCHED:]):
        if old == new or not old.strip("0"):
            continue
        try:
            before, after = _files_with_text(top, root, old, new, holds)
        except FileError:
            return None
        if after and not before:
            return None
        if before and not after:
            named, when = _CHECKOUT.fullmatch(action), datetime.fromtimestamp(int(seconds), UTC)
            return Switch(named[1], named[2], when, before[0]) if named else None
    return None


def _files_with_text(
    top: Path, root: Path, old: str, new: str, holds: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Among the store's files that differ between two commits, those that hold it in each."""
    found: tuple[list[str], list[str]] = ([], [])
    listing = run_git(top, "diff-tree", "-r", "-z", old, new, "--", root.relative_to(top))
    for *blobs, path in _CHANGED.findall(listing):
        for side, blob in zip(found, blobs, strict=True):
            raw = run_git(top, "cat-file", "blob", blob.decode()) if blob.strip(b"0") else b""
            with contextlib.suppress(BinaryFileError):
                if holds(decode(raw).content.decode(errors="replace")):
                    side.append(Path(os.path.relpath(top / os.fsdecode(path), root)).as_posix())
    return found
