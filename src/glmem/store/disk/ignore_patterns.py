"""Matching patterns in .gitignore's syntax, as pi does when it looks for extensions."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


def excluded(lists: Iterable[tuple[int, str]], parts: tuple[str, ...], *, is_folder: bool) -> bool:
    """Whether ignore files, each given with its depth, name this path. The last match decides."""
    result = False
    for depth, text in lists:
        for line in text.splitlines():
            verdict = _verdict(line, "/".join(parts[depth:]) + ("/" if is_folder else ""))
            if verdict is not None:
                result = verdict
    return result


def glob_matches(pattern: str, path: str) -> bool:
    """Whether a glob matches the whole path. Only `**` reaches across folders."""
    return bool(_verdict("/" + pattern.lstrip("/"), path.lstrip("/")))


def _verdict(line: str, path: str) -> bool | None:
    """True if the line excludes the path itself, False if it lets it in again, else None."""
    try:
        pattern = GitIgnoreSpecPattern(line)
    except (ValueError, re.error):
        return None  # git passes over a pattern that it cannot read.
    if not pattern.match_file(path):
        return None
    # pathspec also matches all that lies in a folder which matches. git judges that folder apart.
    parent = path.rstrip("/").rpartition("/")[0]
    if parent and pattern.match_file(parent + "/") and not line.rstrip().endswith("**"):
        found = pattern.regex and re.search(f"(?:{pattern.regex.pattern})$", path)
        if not found:
            return None
    return pattern.include
