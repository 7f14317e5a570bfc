"""Finding the switch of branches that took some text out of a tracked store."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.locations import top_of
from glmem.store.disk.repository import run_git
from glmem.store.errors import FileError
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.text.patterns import regex

_MOVE = regex(r"(?m)^([0-9a-f]+) HEAD@\{(\d{1,11})\} (.*)$")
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
    """The branch switch that removed the text which `holds` recognises.

    None unless the last move of HEAD to add or remove that text was a checkout, and removed it.
    """
    if not (top := top_of(root)):
        return None
    for (new, seconds, action), (old, _, _) in pairwise(_reflog(top)):
        if old == new:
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


def _reflog(top: Path) -> list[tuple[str, str, str]]:
    """HEAD's latest moves, the newest first: the commit reached, the time and the action."""
    # Without --no-show-signature, a repository's configuration could have its `gpg.program` run.
    options = ("--no-show-signature", "--date=unix", "--format=%H %gd %gs")
    try:
        listing = run_git(top, "reflog", "show", *options, f"-{_MOVES_SEARCHED + 1}", "HEAD", "--")
    except FileError:
        return []
    return _MOVE.findall(listing.decode(errors="replace"))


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
