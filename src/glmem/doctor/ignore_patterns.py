"""The patterns of .gitignore, which pi uses too."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase


def excluded(lists: Iterable[tuple[int, str]], parts: tuple[str, ...], *, is_folder: bool) -> bool:
    """By ignore files, each with its depth. The last pattern that matches decides."""
    result = False
    for depth, text in lists:
        for line in map(str.rstrip, text.split("\n")):
            pattern = line.removeprefix("!")
            if not pattern or line.startswith("#") or (pattern.endswith("/") and not is_folder):
                continue
            pattern = pattern.removesuffix("/")
            anchored = pattern.removeprefix("/") if "/" in pattern else f"**/{pattern}"
            if glob_matches(anchored, parts[depth:]):
                result = not line.startswith("!")
    return result


def glob_matches(pattern: str, parts: tuple[str, ...]) -> bool:
    """Only `**` reaches across folders."""
    reached = {0}
    for piece in re.sub(r"/\*\*$", "/**/*", pattern.replace("\\", "")).split("/"):
        if piece == "**":
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {n + 1 for n in reached if n < len(parts) and fnmatchcase(parts[n], piece)}
        if not reached:
            return False
    return len(parts) in reached
