"""A process that builds the indexes and ends, for a caller that lives too briefly to do it."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path

from glmem.recall.background import BREATH_SECONDS
from glmem.recall.index.index_file import index_path
from glmem.recall.index.indexes import Indexes
from glmem.store.disk.detached import module_command, start_detached
from glmem.store.disk.locations import Dirs
from glmem.store.memory import Memory

_SILENT_SECONDS = 30
"""A builder that has not touched its marker for this long is taken to have been killed."""


def start_builder(memory: Memory) -> None:
    """Start one unless one is at work. If it cannot start, each later call indexes a little."""
    marker = _marker(memory)
    with contextlib.suppress(OSError):
        if marker.exists() and abs(time.time() - marker.stat().st_mtime) < _SILENT_SECONDS:
            return
        marker.touch(0o600)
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
            os.utime(marker)
            indexes.look(memory.stores)
            while indexes.step():
                time.sleep(BREATH_SECONDS)
                os.utime(marker)
        for index in indexes:
            index.file.close()
        marker.unlink(missing_ok=True)


if __name__ == "__main__":
    _build(*sys.argv[1:])
