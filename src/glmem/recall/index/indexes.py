"""The indexes of one project's stores, shared between the threads of a process."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence

from glmem.recall.index.store_index import Index
from glmem.store.disk.folder import Store
from glmem.store.memory import Memory


class Indexes:
    """An `Index` is for one thread at a time, so use them inside a `turn`."""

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
        """False if another thread kept them for longer, as one huge unstamped text can."""
        is_mine = self._lock.acquire(timeout=patience)
        try:
            yield is_mine
        finally:
            if is_mine:
                self._lock.release()

    def look(self, stores: Sequence[Store]) -> bool:
        """Compare the files with the indexes. True if there is work to do."""
        indexes = self.of(stores)
        for index in indexes:
            index.look()
        return any(index.can_work for index in indexes)

    def bytes_left(self) -> int:
        with self.turn():
            return sum(index.bytes_left for index in self)

    def step(self) -> bool:
        """Index for a moment. True if there is more to do."""
        with self.turn():
            behind = [index for index in self if index.can_work]
            if behind:
                behind[0].step()
            return any(index.can_work for index in behind)
