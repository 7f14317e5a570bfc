"""`Recall`: ranked and substring search over one project's memory."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from glmem.recall.index import Index
from glmem.recall.query import Query
from glmem.recall.ranking import Statistics, rank
from glmem.recall.retrieval import Reader
from glmem.recall.substring import TextFinder, TextMatches
from glmem.store.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    direct: bool


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    note: str = ""

    @property
    def complete(self) -> bool:
        return not self.note


class Recall:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._indexes: dict[Store, Index] = {}
        self._finder = TextFinder(memory)
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for index in self._indexes.values():
            index.file.close()

    def find_text(self, query: str, limit: int = 20, offset: int = 0) -> TextMatches:
        return self._finder.find(query, limit, offset)

    def warm_up(self) -> None:
        threading.Thread(target=self.sync, daemon=True).start()

    def sync(self, progress: Progress | None = None) -> None:
        with self._lock:
            for store in self._memory.stores:
                index = self._indexes.setdefault(store, Index(self._memory, store))
                index.look()
                while index.can_work:
                    index.step()

    def search(
        self,
        query: str,
        limit: int = 10,
        type: EntryType | str | None = None,
        scope: Scope | str | None = None,
    ) -> Results:
        parsed, kind = Query.parse(query), EntryType.parse(type) if type else None
        with self._lock:
            self.sync()
            statistics, found, readers = Statistics(), [], {}
            for store in [self._memory.store(scope)] if scope else self._memory.stores:
                index = self._indexes[store]
                reader = readers[store.scope] = Reader(index, index.file.open(), kind)
                found += reader.candidates(reader.matching(parsed, max(60, 2 * limit), statistics))
            return Results(
                [
                    Hit(readers[r.candidate.scope].entry(r.candidate.key), r.score, r.direct)
                    for r in rank(parsed, found, statistics)[:limit]
                ]
            )
