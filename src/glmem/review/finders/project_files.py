"""Which files a project has, looked up as cheaply as each question allows."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from functools import cache, cached_property
from pathlib import Path

from glmem.store.format.names import STORE_FOLDER, logical

_SKIPPED = frozenset(
    (".git", "node_modules", ".venv", "venv", "__pycache__", "target", STORE_FOLDER)
)
_MOST_FILES = 50_000


class ProjectFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._top = {name: is_folder for name, is_folder in _children(root) if name not in _SKIPPED}
        self._exists = cache(os.path.lexists)

    @property
    def is_empty(self) -> bool:
        return not self._top

    def has_folder(self, name: str) -> bool:
        return self._top.get(name, False)

    def may_have(self, path: str) -> bool:
        """Whether `path` exists, from the root or from any folder: people shorten paths."""
        # Entries also link to notes, by their names in the store.
        first = path.partition("/")[0]
        for base in (str(self.root), f"{self.root}/{STORE_FOLDER}"):
            if self._exists(f"{base}/{first}") and os.path.lexists(f"{base}/{path}"):
                return True
        wanted = f"/{path.rstrip('/')}".casefold()
        if self._by_name is None:
            # Too large to list, so only a path that plainly starts at the root can be judged.
            return not self.has_folder(first)
        return any(p.endswith(wanted) for p in self._by_name.get(wanted.rpartition("/")[2], ()))

    def uses(self, suffix: str) -> bool:
        return suffix in self._suffixes

    @cached_property
    def _suffixes(self) -> set[str]:
        return {name.rpartition(".")[2] for name in self._by_name or ()}

    @cached_property
    def _by_name(self) -> dict[str, list[str]] | None:
        found: defaultdict[str, list[str]] = defaultdict(list)
        folders, count = deque([""]), 0
        while folders:
            folder = folders.popleft()
            for name, is_folder in _children(Path(f"{self.root}{folder}")):
                if (count := count + 1) > _MOST_FILES:
                    return None
                found[logical(name).casefold()].append(f"{folder}/{logical(name)}".casefold())
                if is_folder and name not in _SKIPPED:
                    folders.append(f"{folder}/{name}")
        return found


def _children(folder: Path) -> list[tuple[str, bool]]:
    try:
        with os.scandir(folder) as found:
            return [(child.name, child.is_dir(follow_symlinks=False)) for child in found]
    except OSError:
        return []
