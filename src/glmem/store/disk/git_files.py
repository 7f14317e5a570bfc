"""What git ignores, read from its files.

git itself is not asked, because a repository's configuration can make it run commands.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.ignore_patterns import excluding_line
from glmem.store.disk.locations import git_folders
from glmem.text.patterns import regex

_EXCLUDES_FILE = regex(r"^[ \t]*+excludesfile[ \t]*+=(.*)$", re.IGNORECASE | re.MULTILINE)


class Rule(NamedTuple):
    file: Path
    line: int
    pattern: str


def is_ignored(top: Path, file: Path) -> bool:
    return ignoring_rule(top, file) is not None


def ignoring_rule(top: Path, file: Path) -> Rule | None:
    """The line that makes git ignore this file, or a folder that holds it."""
    shared, parts = git_folders(top).shared, file.relative_to(top).parts
    paths = [_excludes_file(shared), shared / "info" / "exclude"]
    lists = [(0, read_text(path)) for path in paths]
    for depth in range(len(parts)):
        folder = top.joinpath(*parts[:depth])
        paths.append(folder / ".gitignore")
        lists.append((depth, read_text(paths[-1])))
        is_folder = depth < len(parts) - 1 and not os.path.islink(folder / parts[depth])
        if found := excluding_line(lists, parts[: depth + 1], is_folder=is_folder):
            which, line = found
            return Rule(paths[which], line + 1, lists[which][1].splitlines()[line])
    return None


def _excludes_file(shared: Path) -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    user = Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    configs = (folder / "config", user, shared / "config")
    named = [value for path in configs for value in _EXCLUDES_FILE.findall(read_text(path))]
    return Path(os.path.expanduser(named[-1].strip().strip('"'))) if named else folder / "ignore"
