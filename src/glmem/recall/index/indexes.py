"""The indexes of one project's stores, shared between the threads of a process."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from glmem.recall.index.file_update import importance
from glmem.recall.index.store_index import Index
from glmem.store.disk.folder import Store
from glmem.store.memory import Memory

BREATH_SECONDS = 0.004
"""The pause between two steps of long work, in which searches and other processes get the index."""


class Indexes:
    """The indexes of a project's stores. Threads share them, so use them inside a `turn`."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._lock = memory, threading.Lock()
        self._by_store: dict[Store, Index] = {}

    def __iter__(self) -> Iterator[Index]:
        return iter(self._by_store.values())

    def of(self, stores: Sequence[Store]) -> list[Index]:
        for store in stores:
            if store not in self._by_store:
                self._by_store[store] = Index(self._memory, store)
        return [self._by_store[store] for store in stores]

    @contextlib.contextmanager
    def turn(self, patience: float = -1) -> Iterator[bool]:
        """Lock the indexes. Gives False if another thread held them for over `patience` seconds."""
        is_mine = self._lock.acquire(timeout=patience)
        try:
            yield is_mine
        finally:
            if is_mine:
                self._lock.release()

    def update(self, pause: Callable[[int], None]) -> None:
        """Index all that has changed, however long it takes. It takes its own turns.

        `pause` is called with the number of bytes left: at the start, and after each step.
        """
        with self.turn():
            indexes = self.of(self._memory.stores)
            for index in indexes:
                index.scan()
        while True:
            pause(sum(index.bytes_left for index in indexes))
            with self.turn():
                if not index_next(indexes, math.inf):
                    return
            time.sleep(BREATH_SECONDS)


def index_next(indexes: Sequence[Index], deadline: float) -> bool:
    """One step in the index whose next file matters most. False if none has work to do."""
    if behind := [index for index in indexes if index.can_work]:
        max(behind, key=lambda index: importance(index.pending[-1])).step(deadline)
    return bool(behind)
