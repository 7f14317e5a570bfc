"""Disks on which `Auth.md` and `auth.md` are one file: macOS, Windows, and its drives under WSL."""

from __future__ import annotations

import functools
import os
import unicodedata
from pathlib import Path


def spelled(folder: str | Path, name: str) -> str:
    """The name under which `folder` lists the file that `name` opens; `name` if it opens none."""
    return _as_listed(folder, name) if _has_other_spellings(folder, name) else name


def as_on_disk(path: Path) -> Path:
    """An absolute path, with each part spelled as its folder lists it."""
    place = path.anchor
    for part in path.parts[1:]:
        is_unsure = _has_other_spellings(place, part)
        place = os.path.join(place, _remembered(place, part) if is_unsure else part)
    return Path(place)


def _has_other_spellings(folder: str | Path, name: str) -> bool:
    """Whether `name` may be spelled otherwise on disk. On a case-sensitive disk that is rare."""
    probes = (name.swapcase(), name) if name.isascii() else (name,)
    return all(os.path.lexists(os.path.join(folder, probe)) for probe in probes)


def _as_listed(folder: str | Path, name: str) -> str:
    try:
        listed = os.listdir(folder)
    except OSError:
        return name
    if name in listed:
        return name
    return next((other for other in listed if folded_name(other) == folded_name(name)), name)


# The folders above a project keep their names, and under WSL each listing takes milliseconds.
_remembered = functools.lru_cache(maxsize=1024)(_as_listed)


def folded_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
