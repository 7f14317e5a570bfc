"""`Recall`: ranked and substring search over one project's memory."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from glmem.recall.automatic.matches import MATCH, NEAR_MISS, Match, Recalled
from glmem.recall.background import BREATH_SECONDS, Background
from glmem.recall.index.index_file import FAULTS, transaction
from glmem.recall.index.reader import Reader
from glmem.recall.index.store_index import Index
from glmem.recall.query import Query
from glmem.recall.ranking import Candidate, Statistics, rank
from glmem.recall.semantic.embeddings import Semantic, coverage
from glmem.recall.skimming import skim
from glmem.recall.substring import TextFinder, TextMatches
from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.terms import terms_of

if TYPE_CHECKING:
    from glmem.recall.semantic.embedder import Vector

Progress = Callable[[int, int], None]

PATIENCE_SECONDS = 1.0
"""How long a search waits for indexing before it reads the remaining files itself."""

_MODEL_SECONDS = 2.0
_WARM_UP_PAUSE_SECONDS = 2.0
_CANDIDATES = 50
_MAX_LIMIT = 1_000_000
_INCOMPLETE = "The search index is still being built, so some matches may be missing."


@dataclass(frozen=True)
class Hit:
    entry: Entry
    score: float
    direct: bool
    """False for an entry that only stands beside a match."""


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    complete: bool = True

    @property
    def note(self) -> str:
        return "" if self.complete else _INCOMPLETE


@dataclass(frozen=True)
class _Request:
    query: Query
    limit: int
    type: EntryType | None
    meaning: tuple[str, Vector] | None
    """The model's name and the query's embedding."""


class Recall:
    """Keep one for as long as the process lives. Threads may share it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._lock, self._finder_lock = threading.Lock(), threading.Lock()
        self._indexes: dict[Store, Index] = {}
        self._finder, self._semantic = TextFinder(memory), Semantic(memory)
        self._indexing = Background("glmem-index", self._index_in_background)
        self._loading = Background("glmem-model", self._load_model)
        self._embedding = Background("glmem-embed", lambda: bool(self._embed_some()))
        self._warming: threading.Timer | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        if self._warming:
            self._warming.cancel()
        for work in (self._indexing, self._loading, self._embedding):
            work.stop()
        with self._turn() as indexes:
            for index in indexes or ():
                index.file.close()

    def search(
        self,
        query: str,
        limit: int = 10,
        type: EntryType | str | None = None,
        scope: Scope | str | None = None,
    ) -> Results:
        """The entries that match best, as the files are at this moment."""
        if not query.strip():
            raise RefusedError("The query is empty. Give some words to look for.")
        if limit < 1:
            raise RefusedError(f"The limit must be 1 or more, not {limit}.")
        parsed, kind = Query.parse(query), EntryType.parse(type) if type else None
        stores = [self._memory.store(_scope(scope))] if scope else self._memory.stores
        request = _Request(parsed, min(limit, _MAX_LIMIT), kind, self._meaning(parsed))
        # The second round is for an index that proves corrupt as it is read.
        for _ in range(2):
            if not self._catch_up(stores):
                break
            with self._turn() as indexes:
                if indexes is None:
                    break
                if results := self._answer(request, [self._indexes[store] for store in stores]):
                    if self._semantic.embedder:
                        self._embedding.start()
                    return results
        statistics, found = Statistics(), []
        for store in stores:
            found += skim(store.documents(), parsed, kind, statistics)
        ranked = rank(parsed, found, statistics)[:limit]
        return Results(
            [Hit(e, r.score, r.direct) for r in ranked if (e := r.candidate.entry)], False
        )

    def for_prompt(
        self, text: str, *, scopes: Collection[Scope] = tuple(Scope), skip: Collection[str] = ()
    ) -> Recalled:
        """The entries that a prompt calls up, without those whose id is in `skip`."""
        words = set(Query.parse(text).weights)
        return self._recalled(
            text, scopes, skip, lambda e: sorted(words & set(terms_of(e.text).split())), 2
        )

    def for_files(
        self,
        paths: Iterable[str],
        *,
        scopes: Collection[Scope] = tuple(Scope),
        skip: Collection[str] = (),
    ) -> Recalled:
        """The entries that name one of these files."""
        bases = [path.replace("\\", "/").rpartition("/")[2] for path in paths]
        return self._recalled(
            " ".join(bases), scopes, skip, lambda e: [b for b in bases if b and b in e.text], 1
        )

    def for_error(
        self, text: str, *, scopes: Collection[Scope] = tuple(Scope), skip: Collection[str] = ()
    ) -> Recalled:
        """The entries that clearly match the output of a command that failed."""
        return self.for_prompt(text, scopes=scopes, skip=skip)

    def _recalled(
        self,
        text: str,
        scopes: Collection[Scope],
        skip: Collection[str],
        shared: Callable[[Entry], list[str]],
        needed: int,
    ) -> Recalled:
        found = [
            Match(entry, len(words) / needed, ", ".join(words))
            for entry in (hit.entry for hit in (self.search(text, 30).hits if text.strip() else ()))
            if entry.scope in scopes and entry.id not in skip and entry.file[:6] != "slots/"
            for words in [shared(entry)]
        ]
        found.sort(key=lambda match: -match.score)
        return Recalled(
            [match for match in found if match.score >= MATCH],
            [match for match in found if NEAR_MISS <= match.score < MATCH],
        )

    def find_text(self, query: str, limit: int = 20, offset: int = 0) -> TextMatches:
        """The local store's file names and lines that hold `query`, ignoring case."""
        # The turn only pauses indexing: a busy thread would slow each of thousands of system calls.
        with self._finder_lock, self._turn():
            return self._finder.find(query, limit, offset)

    def sync(self, progress: Progress | None = None) -> None:
        """Bring the index up to date and load the model, if it is on. Progress is in bytes."""
        with self._lock:
            self._look(self._memory.stores)
            total = self._bytes_left()
        more = True
        while more:
            more = self._index_some()
            if progress and total:
                with self._lock:
                    left = self._bytes_left()
                progress(max(0, total - left), total)
            if more:
                time.sleep(BREATH_SECONDS)
        self._semantic.load()

    def embed(self, progress: Progress | None = None, at_most: float = math.inf) -> None:
        """After `sync`, embed the entries that are waiting. Progress is in entries."""
        if not self._semantic.embedder:
            return
        (before, total), done = self.embedded(), 0
        while done < at_most and (count := self._embed_some()):
            done += count
            if progress:
                progress(min(done, total - before), total - before)

    def embedded(self) -> tuple[int, int]:
        """How many of the indexed entries have been through the model, and how many there are."""
        with self._lock:
            model = self._memory.config.embedding_model
            counts = [coverage(index, model) for index in self._indexes.values()]
        return sum(done for done, _ in counts), sum(total for _, total in counts)

    def warm_up(self) -> None:
        """Get ready in the background, once the program that calls this has had time to start."""

        def begin() -> None:
            with self._lock:
                if not self._closed:
                    self._look(self._memory.stores)
            self._indexing.start()

        if self._warming is None:
            self._warming = threading.Timer(_WARM_UP_PAUSE_SECONDS, begin)
            self._warming.daemon = True
            self._warming.start()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[list[Index] | None]:
        """The indexes; None if one huge unstamped text is keeping them busy."""
        if not self._lock.acquire(timeout=PATIENCE_SECONDS):
            yield None
            return
        try:
            yield list(self._indexes.values())
        finally:
            self._lock.release()

    def _look(self, stores: Sequence[Store]) -> bool:
        for store in stores:
            if store not in self._indexes:
                self._indexes[store] = Index(self._memory, store)
            self._indexes[store].look()
        return any(self._indexes[store].can_work for store in stores)

    def _bytes_left(self) -> int:
        return sum(index.bytes_left for index in self._indexes.values())

    def _catch_up(self, stores: Sequence[Store]) -> bool:
        with self._turn() as indexes:
            if indexes is None:
                return False
            is_behind = self._look(stores)
        if is_behind:
            self._indexing.start()
            # A build that has already taken long will not end in one more second.
            spent = time.monotonic() - self._indexing.started
            self._indexing.wait(max(PATIENCE_SECONDS - spent, PATIENCE_SECONDS / 8))
        return True

    def _meaning(self, query: Query) -> tuple[str, Vector] | None:
        if self._semantic.should_load:
            self._loading.start()
            self._loading.wait(max(0, self._loading.started + _MODEL_SECONDS - time.monotonic()))
        embedder = self._semantic.embedder if query.weights else None
        vector = embedder.query(query.text) if embedder else None
        return None if embedder is None or vector is None else (embedder.name, vector)

    def _answer(self, request: _Request, indexes: Sequence[Index]) -> Results | None:
        """None if an index failed, which is then started afresh."""
        query, statistics, readers = request.query, Statistics(), {}
        found: list[Candidate] = []
        count = max(_CANDIDATES, request.limit * 2)
        try:
            with contextlib.ExitStack() as transactions:
                for index in indexes:
                    index.finish_if_little()  # Another thread may have just seen a change.
                    db = transactions.enter_context(transaction(index.file.open()))
                    index.follow_others(db)
                    near = request.meaning and self._semantic.compare(index, db, *request.meaning)
                    reader = Reader(index, db, request.type)
                    readers[index.store.scope] = reader
                    found += reader.candidates(query, count, statistics, near)
                    found += skim(index.unindexed(), query, request.type, statistics)
                hits = []
                for ranked in rank(query, found, statistics)[: request.limit]:
                    index = readers[ranked.candidate.scope].index
                    entry = ranked.candidate.entry or readers[index.store.scope].entry(
                        ranked.candidate.key
                    )
                    hits.append(Hit(entry, ranked.score, ranked.direct))
        except FAULTS as error:
            index.failed(error)
            return None
        return Results(hits, not any(index.pending for index in indexes))

    def _index_some(self) -> bool:
        """Take one step. True if there is more to do."""
        with self._lock:
            behind = [index for index in self._indexes.values() if index.can_work]
            if behind:
                behind[0].step()
            return any(index.can_work for index in behind)

    def _index_in_background(self) -> bool:
        if self._index_some():
            return True
        if self._memory.config.semantic:
            self._loading.start()
        return False

    def _load_model(self) -> bool:
        self._semantic.load()
        self._embedding.start()
        return False

    def _embed_some(self) -> int:
        """Embed one batch, with the indexes free for searches meanwhile. Gives its size."""
        if (embedder := self._semantic.embedder) is None:
            return 0
        with self._lock:
            usable = (index for index in self._indexes.values() if index.is_usable)
            batches = (self._semantic.next_batch(index, embedder.name) for index in usable)
            batch = next(filter(None, batches), None)
        if batch is None:
            return 0
        vectors = [embedder.entry(text) for _, text in batch.rows]
        with self._lock:
            self._semantic.store(batch, embedder.name, vectors)
        return len(vectors)


def _scope(word: Scope | str) -> Scope:
    try:
        return Scope(word.strip().casefold())
    except ValueError:
        raise RefusedError(f"Unknown scope {word!r:.40}. Use local or global.") from None
