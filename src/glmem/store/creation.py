"""Making a store. Nothing that exists is ever overwritten."""

from __future__ import annotations

import os
from pathlib import Path

from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.errors import file_error
from glmem.store.format import names
from glmem.store.model import Scope
from glmem.store.settings import project as settings

_LOCAL_FILES = {names.MEMORY: b"", names.SCRATCHPAD: b"", names.SETTINGS: settings.DEFAULT}


def init_project(directory: Path) -> list[str]:
    """Create `.pi-gl-mem/` in `directory`, or what it lacks. Gives the names of what was made."""
    store = Store(Scope.LOCAL, resolved(directory / names.STORE_FOLDER))
    return _create(store, ("daily", "notes"), _LOCAL_FILES)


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
