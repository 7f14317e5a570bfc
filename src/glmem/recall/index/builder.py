"""The builder: a process that indexes what a search had no time for, and then ends."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path

from glmem.recall.index.index_file import index_path
from glmem.recall.index.indexes import Indexes
from glmem.store.disk.detached import module_command, start_detached
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory

_SILENT_SECONDS = 30
"""A builder that has not touched its marker for this long is taken to have been killed."""


def is_building(memory: Memory) -> bool:
    """Whether a builder process is at work on this project's indexes."""
    try:
        return abs(time.time() - _marker(memory).stat().st_mtime) < _SILENT_SECONDS
    except OSError:
        return False


def start_builder(memory: Memory) -> None:
    """Start the builder process unless one is at work. If none starts, each search indexes more."""
    if not is_building(memory):
        with contextlib.suppress(OSError):
            _marker(memory).touch(0o600)
            start_detached(module_command(__name__, memory.directory, memory.dirs))


def _marker(memory: Memory) -> Path:
    return index_path(memory.dirs, memory.stores[-1]).with_suffix(".building")


def _build(directory: str, *folders: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    with Memory(directory, dirs=Dirs(*map(Path, folders))) as memory:
        indexes, marker = Indexes(memory), _marker(memory)
        # Without the marker the cache was deleted, and that is no time to make it again.
        with contextlib.suppress(FileNotFoundError):
            indexes.update(lambda _: os.utime(marker))
        for index in indexes:
            index.file.close()
        marker.unlink(missing_ok=True)


if __name__ == "__main__":
    _build(*sys.argv[1:])
