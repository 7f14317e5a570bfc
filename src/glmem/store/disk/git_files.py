"""What git ignores, read from its files.

git itself is not asked, because a repository's configuration can make it run commands.
"""

from __future__ import annotations

import os
import re
from pathlib import Path

from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.ignore_patterns import excluded
from glmem.store.disk.locations import git_folders

_EXCLUDES_FILE = re.compile(r"^[ \t]*+excludesfile[ \t]*+=(.*)$", re.IGNORECASE | re.MULTILINE)


def is_ignored(top: Path, file: Path) -> bool:
    shared, parts = git_folders(top).shared, file.relative_to(top).parts
    lists = [(0, read_text(path)) for path in (_excludes_file(shared), shared / "info" / "exclude")]
    for depth in range(len(parts)):
        folder = top.joinpath(*parts[:depth])
        lists.append((depth, read_text(folder / ".gitignore")))
        is_folder = depth < len(parts) - 1 and not os.path.islink(folder / parts[depth])
        if excluded(lists, parts[: depth + 1], is_folder=is_folder):
            return True
    return False


def _excludes_file(shared: Path) -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git"
    user = Path(os.environ.get("GIT_CONFIG_GLOBAL") or Path.home() / ".gitconfig")
    configs = (folder / "config", user, shared / "config")
    named = [value for path in configs for value in _EXCLUDES_FILE.findall(read_text(path))]
    return Path(os.path.expanduser(named[-1].strip().strip('"'))) if named else folder / "ignore"
