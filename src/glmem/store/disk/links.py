"""Symbolic links that a repository brought, and that lead out of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.locations import resolved, top_of
from glmem.store.disk.repository import tracked_names
from glmem.store.errors import FileError
from glmem.store.format import names


def links_in(root: Path) -> Iterator[Path]:
    """The links that a store would follow: its own, and those to its files and folders."""
    if os.path.islink(root):
        yield root
    yield from _links_below(resolved(root), depth=0)


def _links_below(folder: Path, depth: int) -> Iterator[Path]:
    try:
        with os.scandir(folder) as children:
            found = sorted(c.name for c in children if not c.is_file(follow_symlinks=False))
    except OSError:
        return
    for name in found:
        if os.path.islink(path := folder / name):
            yield path
        is_ours = name.lower() in names.FOLDERS if depth == 0 else folder.name.lower() == "slots"
        if is_ours and depth < 2:
            yield from _links_below(path, depth + 1)


def real_place(link: Path) -> Path:
    """Where the link itself lies, whatever links led to its folder."""
    return resolved(link.parent) / link.name


def leaves_its_repository(link: Path) -> bool:
    """Whether git tracks the link, and it ends outside that checkout. True if git cannot say."""
    link = real_place(link)
    top = top_of(link.parent)
    if top is None or resolved(link).is_relative_to(top):
        return False
    try:
        return bool(tracked_names(top, link))
    except FileError:
        return True
