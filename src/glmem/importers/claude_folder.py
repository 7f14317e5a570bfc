"""Where Claude Code keeps its memory of a project."""

from __future__ import annotations

import contextlib
import json
import os
import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from glmem.store.disk.locations import expanded, main_checkout
from glmem.store.errors import NotFoundError
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

_LONGEST_SLUG = 200
_DIGITS = string.digits + string.ascii_lowercase


def find_folder(directory: Path, project: Path | None) -> Path:
    """Claude Code's memory folder: from its settings, else the repository's, directory's or project's."""
    config = CLAUDE_CODE_FOLDER.find()
    top = next((f for f in (directory, *directory.parents) if os.path.exists(f / ".git")), None)
    places = list(filter(None, [top and main_checkout(top), top, directory, project]))
    tried = [*_configured(config, places)]
    tried += [config / "projects" / slug / "memory" for p in places for slug in _slugs(str(p))]
    for folder in tried:
        if os.path.isdir(folder) and any(folder.glob("*.[mM][dD]")):
            return folder
    raise NotFoundError(
        f"Claude Code has no memory in {tried[0]}. Name its folder: glmem import claude-code PATH"
    )


def _configured(config: Path, places: Sequence[Path]) -> Iterator[Path]:
    """Each `autoMemoryDirectory`, in the order in which Claude Code's settings override."""
    names = ("settings.local.json", "settings.json")
    files = [place / ".claude" / name for name in names for place in places]
    for file in filter(os.path.isfile, [*files, config / "settings.json"]):
        with contextlib.suppress(OSError, ValueError, RecursionError):
            settings = json.loads(file.read_bytes())
            folder = settings.get("autoMemoryDirectory") if isinstance(settings, dict) else None
            if isinstance(folder, str) and expanded(folder).is_absolute():
                yield expanded(folder)


def _slugs(path: str) -> Iterator[str]:
    """The folder names that Claude Code may give a path. JavaScript counts an emoji as two characters."""
    for spelling in dict.fromkeys([unicodedata.normalize("NFC", path), path]):
        units = memoryview(spelling.encode("utf-16", "surrogatepass")).cast("H")[1:]
        slug = re.sub(r"[^A-Za-z0-9]", "-", "".join(map(chr, units)))
        yield slug if len(slug) <= _LONGEST_SLUG else f"{slug[:_LONGEST_SLUG]}-{_hash(units)}"
    yield re.sub(r"[/\\:.]", "-", path)  # Claude Code's early versions replaced only these.


def _hash(units: Sequence[int]) -> str:
    """The absolute value of Java's signed 32-bit string hash, in base 36."""
    value = 0
    for unit in units:
        value = (value * 31 + unit) % 2**32
    value, digits = min(value, 2**32 - value), ""
    while value:
        value, digit = divmod(value, 36)
        digits = _DIGITS[digit] + digits
    return digits or "0"
