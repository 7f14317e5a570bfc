"""The builder: a process that indexes what a search had no time for, and then ends."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from glmem.search.index import BREATH_SECONDS, Indexes, index_path
from glmem.store.disk.locations import Dirs
from glmem.store.disk.processes import module_command, start_detached
from glmem.store.memory import Memory

_SILENT_SECONDS = 30
"""A builder that has not touched its marker for this long is taken to have been killed."""


def is_building(memory: Memory, *, conversations: bool = False) -> bool:
    """Whether a builder process is at work on this project's indexes."""
    try:
        return abs(time.time() - _marker(memory, conversations).stat().st_mtime) < _SILENT_SECONDS
    except OSError:
        return False


def start_builder(memory: Memory, *, conversations: bool = False) -> None:
    """Start the builder process unless one is at work. If none starts, each search indexes more."""
    if not is_building(memory, conversations=conversations):
        with contextlib.suppress(OSError):
            _marker(memory, conversations).touch(0o600)
            which = "conversations" if conversations else "memory"
            start_detached(module_command(__name__, memory.directory, memory.dirs, which))


def _marker(memory: Memory, conversations: bool) -> Path:
    path = index_path(memory.dirs, memory.stores[-1], conversations=conversations)
    return path.with_suffix(".building")


def _build(which: str, directory: str, *folders: str) -> None:
    from glmem.search.conversations import ConversationIndex

    if hasattr(os, "nice"):
        os.nice(10)
    conversations = which == "conversations"
    with Memory(directory, dirs=Dirs(*map(Path, folders))) as memory:
        only = [ConversationIndex(memory, memory.stores[-1])] if conversations else []
        indexes, marker = Indexes(memory, only), _marker(memory, conversations)
        # Without the marker the cache was deleted, and that is no time to make it again.
        with contextlib.suppress(FileNotFoundError):
            indexes.sync(lambda *_: os.utime(marker))
        for index in indexes:
            index.file.close()
        marker.unlink(missing_ok=True)


# Work that goes on between searches, in a thread that ends when there is none left.

_STOP_SECONDS = 2.0


class Background:
    """A thread for work between searches, which ends when there is none left."""

    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        """`step` does a little of the work, and gives False if there was none."""
        self._name, self._step = name, step
        self._guard = threading.Lock()
        self._thread: threading.Thread | None = None
        self._asked_again = self._stopped = False
        self.started = 0.0

    def start(self) -> None:
        with self._guard:
            self._asked_again = True
            if self._thread is None and not self._stopped:
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self.started = time.monotonic()
                # A thread that is inside native code can crash the interpreter's shutdown.
                atexit.register(self.stop)
                self._thread.start()

    def wait(self, seconds: float) -> None:
        with self._guard:  # Another thread may have made it, and not yet started it.
            thread = self._thread
        if thread:
            thread.join(seconds)

    def stop(self) -> None:
        self._stopped = True
        self.wait(_STOP_SECONDS)

    def _run(self) -> None:
        try:
            while not self._stopped:
                self._asked_again = False
                if self._step():
                    time.sleep(BREATH_SECONDS)
                    continue
                with self._guard:
                    if not self._asked_again:
                        self._finish()
                        return
        finally:
            with self._guard:
                if self._thread is threading.current_thread():
                    self._finish()

    def _finish(self) -> None:
        self._thread = None
        atexit.unregister(self.stop)


if __name__ == "__main__":
    _build(*sys.argv[1:])
