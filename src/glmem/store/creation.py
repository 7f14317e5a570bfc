"""Making a store. Nothing that exists is ever overwritten."""

from __future__ import annotations

import os
from pathlib import Path

from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs, in_main_checkout, resolved
from glmem.store.errors import file_error
from glmem.store.format import names
from glmem.store.git import trust
from glmem.store.git.sharing import Sharing
from glmem.store.model import Scope
from glmem.store.settings import project as settings

_LOCAL_FILES = {names.MEMORY: b"", names.SCRATCHPAD: b"", names.SETTINGS: settings.DEFAULT}


def home_for_store(directory: Path) -> Path:
    """Where an unshared store for `directory` belongs: not in a worktree, which would take it along."""
    has_one = os.path.lexists(directory / names.STORE_FOLDER)
    return directory if has_one else in_main_checkout(directory) or directory


def init_project(directory: Path, dirs: Dirs | None = None, *, shared: bool = False) -> list[str]:
    """Create `.pi-gl-mem/` in `directory`, or what it lacks. Gives the names of what was made."""
    folder = directory / names.STORE_FOLDER
    is_new, sharing = not os.path.lexists(folder), Sharing(resolved(folder))
    file_io.require_writable(sharing.root)
    rules = sharing.write_rules() if shared else [".gitignore"] if sharing.ignore_all() else []
    made = _create(Store(Scope.LOCAL, sharing.root), ("daily", "notes"), _LOCAL_FILES)
    if is_new:
        trust.note_created(resolved(directory), (dirs or Dirs.default()).data)
    return made + rules


def init_global(store: Store) -> list[str]:
    return _create(store, (), {names.MEMORY: b""})


def _create(store: Store, folders: tuple[str, ...], files: dict[str, bytes]) -> list[str]:
    made = []
    try:
        for name in (*folders, *files):
            if os.path.lexists(path := store.path(name)):
                continue
            file_io.require_writable(path)
            if name in folders:
                file_io.make_folder(path)
            else:
                file_io.append(path, files[name])
            made.append(f"{name}/" if name in folders else name)
    except OSError as error:
        raise file_error("create", store.root, error) from error
    return made
