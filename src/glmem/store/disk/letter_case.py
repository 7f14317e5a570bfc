"""Disks on which `Auth.md` and `auth.md` are one file: macOS, Windows, and its drives under WSL."""

from __future__ import annotations

import functools
import os
import unicodedata
from pathlib import Path


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def spelled(folder: str | Path, name: str) -> str:
    """The name under which `folder` lists the file that `name` opens; `name` if it opens none."""
    try:
        if name.isascii() and not os.path.lexists(os.path.join(folder, name.swapcase())):
            return name  # The usual case, which needs no listing.
        if not os.path.lexists(os.path.join(folder, name)):
            return name
        listed = _listing(os.fspath(folder), os.stat(folder).st_mtime_ns)
        if not any(folded(other) == folded(name) for other in listed):
            listed = tuple(os.listdir(folder))  # Made within the same tick of a coarse clock.
    except (OSError, ValueError):
        return name
    if name in listed:
        return name
    return next((other for other in listed if folded(other) == folded(name)), name)


def as_on_disk(path: Path) -> Path:
    """An absolute path, with each part spelled as its folder lists it."""
    place = path.anchor
    for part in path.parts[1:]:
        place = os.path.join(place, spelled(place, part))
    return Path(place)


@functools.lru_cache(maxsize=64)
def _listing(folder: str, _modified: int) -> tuple[str, ...]:
    return tuple(os.listdir(folder))
