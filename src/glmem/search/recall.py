"""`Recall`: search and automatic recall over one project's memory."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from glmem.search.automatic import Lead, Recalled, opened, recall_for_prompt, recall_for_work
from glmem.search.builder import Background, is_building, start_builder
from glmem.search.embeddings import Meaning, Semantic
from glmem.search.evidence import gist, prompt_passages
from glmem.search.index import FAULTS, Index, Indexes, index_next
from glmem.search.ranking import SearchQuery
from glmem.search.reader import IndexReader, Pool, Request, Results
from glmem.search.work import Work
from glmem.store.disk.folder import Store
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.format.names import LONG_TERM
from glmem.store.journal.connection import transaction
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.patterns import regex

if TYPE_CHECKING:  # Imported on use: a first prompt waits for this module, and searches nothing.
    from glmem.search.substring import TextMatches

Progress = Callable[[int, int], None]
Scopes = Collection[Scope]
Ids = Collection[str]
T = TypeVar("T")

PATIENCE_SECONDS = 1.7
"""How long a prompt or a search waits for indexing, so that it is answered within 2 s."""

_NUMBERED_STEP = regex(r"\s*\d+[.)]\s")
_MOMENT_SECONDS = 0.1
"""How long to index when no answer depends on it, or the builder is already at work."""
_MODEL_SECONDS = 2.0
"""How long a process's first search waits for the embedding model to load."""
_WARM_UP_PAUSE_SECONDS = 2.0
_MAX_LIMIT = 1_000_000
_BOTH = tuple(Scope)


class Recall:
    """Search and automatic recall. Keep one for as long as the process lives; threads may share it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._indexes = Indexes(memory)
        self._semantic = Semantic(memory, self._indexes)
        self._loading = Background("glmem-model", self._load_model)
        self._embedding = Background("glmem-embed", lambda: bool(self._semantic.embed_some()))
        self._scanned: set[Store] = set()
        self._warming: threading.Timer | None = None
        self._closed = self._is_warm = self._has_vectors = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed = True
        if self._warming:
            self._warming.cancel()
        for work in (self._loading, self._embedding):
            work.stop()
        with self._indexes.turn(PATIENCE_SECONDS) as is_free:
            for index in self._indexes if is_free else ():
                index.file.close()

    def search(
        self,
        query: str,
        limit: int = 10,
        type: EntryType | str | None = None,
        scope: Scope | str | None = None,
    ) -> Results:
        """The entries that match best, as the files are now, and what overrules them in any store."""
        if not query.strip():
            raise RefusedError("The query is empty. Give some words to look for.")
        if limit < 1:
            raise RefusedError(f"The limit must be 1 or more, not {limit}.")
        parsed, kind = SearchQuery.parse(query), EntryType.parse(type) if type else None
        stores = [self._memory.store(_scope(scope))] if scope else self._memory.stores
        self._wait_for_the_model()
        elsewhere = self._memory.slots_elsewhere()
        request = Request(parsed, min(limit + len(elsewhere), _MAX_LIMIT), kind)
        meaning = self._semantic.meaning(parsed.text) if parsed.weights else None

        def answer(readers: Sequence[IndexReader]) -> Results:
            asked = [reader for reader in readers if reader.index.store in stores]
            return request.answer(asked).with_corrections(Pool(readers, self._memory))

        found = self._answer(self._memory.stores, kind, meaning, answer)
        found = found or Results([], complete=False)
        if self._semantic.embedder:
            self._embedding.start()
        return found._replace(hits=[h for h in found.hits if h.entry.file not in elsewhere][:limit])

    def for_prompt(self, text: str, *, scopes: Scopes = _BOTH, skip: Ids = ()) -> Recalled:
        """The entries that a prompt calls up, without those whose id is in `skip`."""
        passages = prompt_passages(text)
        if not any(passage.words for passage in passages):
            return Recalled()
        meaning = self._semantic.meaning(gist(text))
        return self._recall(partial(recall_for_prompt, passages, skip), scopes, meaning)

    def for_work(
        self,
        work: Work,
        *,
        scopes: Scopes = _BOTH,
        skip: Ids = (),
        leads: Mapping[str, Lead] | None = None,
        step: int = 1,
    ) -> Recalled:
        """The entries that the `step`th step of a prompt's work calls up, with the `leads` so far."""
        files = opened(work.paths, self._memory.directory, self._memory.project)
        found = self._recall(partial(recall_for_work, work, files, leads or {}, step, skip), scopes)
        return found if found.leads else found._replace(leads=leads or {})

    def procedure_of(self, entry: Entry) -> list[Entry]:
        """All the steps of the numbered procedure that this entry belongs to; none for other entries."""
        if entry.part and (_NUMBERED_STEP.match(entry.text) or _NUMBERED_STEP.match(entry.lead_in)):
            with contextlib.suppress(ConflictError):
                return self._memory.store(entry.scope).read(entry.file).procedure(entry)
        return []

    def index_detached(self) -> None:
        """Get the index ready for the next prompt without waiting. A hook calls it before it exits."""
        deadline = time.monotonic() + _MOMENT_SECONDS
        with self._indexes.turn(_MOMENT_SECONDS) as is_free:
            if is_free and not self._closed:
                unscanned = [store for store in self._memory.stores if store not in self._scanned]
                self._catch_up(unscanned, deadline)

    def find_text(self, query: str, limit: int = 20, offset: int = 0) -> TextMatches:
        """The local store's file names and lines that hold `query`, ignoring case and width."""
        from glmem.search.substring import find_text

        return find_text(self._memory, query, limit, offset)

    def sync(self, progress: Progress | None = None) -> None:
        """Bring the index up to date and load the model, if it is on. Progress is in bytes."""
        self._indexes.sync(progress)
        self._semantic.load()

    def embed(self, progress: Progress | None = None, at_most: float = math.inf) -> None:
        """After `sync`, embed the entries that are waiting. Progress is in entries."""
        if not self._semantic.embedder:
            return
        (before, total), done = self.embedded(), 0
        while done < at_most and (count := self._semantic.embed_some()):
            done += count
            if progress:
                progress(min(done, total - before), total - before)

    def embedded(self) -> tuple[int, int]:
        """How many of the indexed entries have been through the model, and how many there are."""
        return self._semantic.coverage()

    def warm_up(self) -> None:
        """Update the index and load the model in the background, once the caller has had time to start."""

        def begin() -> None:
            self.index_detached()
            self._is_warm = True
            if self._memory.config.semantic:
                self._loading.start()

        if self._warming is None:
            self._warming = threading.Timer(_WARM_UP_PAUSE_SECONDS, begin)
            self._warming.daemon = True
            self._warming.start()

    def _recall(
        self, choose: Callable[[Pool], Recalled], scopes: Scopes, meaning: Meaning | None = None
    ) -> Recalled:
        def answer(readers: Sequence[IndexReader]) -> Recalled:
            is_complete = not any(reader.index.pending for reader in readers)
            return choose(Pool(readers, self._memory))._replace(complete=is_complete)

        stores = [store for store in self._memory.stores if store.scope in scopes]
        found = self._answer(stores, None, meaning, answer) or Recalled(complete=False)
        # A process that ends within the warm-up's pause, as a hook does, loads no model.
        if not self._is_warm:
            self.warm_up()
        elif self._memory.config.semantic:
            self._loading.start()
        return found

    def _answer(
        self,
        stores: Sequence[Store],
        type: EntryType | None,
        meaning: Meaning | None,
        answer: Callable[[Sequence[IndexReader]], T],
    ) -> T | None:
        """Catch up with the files, and answer from the indexes. None if they cannot be read."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        with self._indexes.turn(PATIENCE_SECONDS) as is_free:
            # Each index may prove corrupt as it is read, and is then rebuilt for the next round.
            for _ in range(len(stores) + 1) if is_free else ():
                indexes = self._catch_up(stores, deadline)
                if (found := self._read(indexes, type, meaning, answer)) is not None:
                    return found
        return None

    def _catch_up(self, stores: Sequence[Store], deadline: float) -> list[Index]:
        """Index what has changed until the deadline, and leave the rest to the builder."""
        indexes = self._indexes.of(stores)
        for index in indexes:
            index.scan()
        self._scanned.update(stores)
        # While a build goes on, every prompt and tool call would otherwise wait the whole time.
        lacks_long_term = any(name in index.pending for index in indexes for name in LONG_TERM)
        if not lacks_long_term and is_building(self._memory):
            deadline = min(deadline, time.monotonic() + _MOMENT_SECONDS)
        while index_next(indexes, deadline) and time.monotonic() < deadline:
            pass
        if any(index.can_work and not index.file.is_temporary for index in indexes):
            start_builder(self._memory)
        return indexes

    def _wait_for_the_model(self) -> None:
        if self._semantic.should_load:
            self._loading.start()
            self._loading.wait(max(0, self._loading.started + _MODEL_SECONDS - time.monotonic()))

    def _read(
        self,
        indexes: Sequence[Index],
        type: EntryType | None,
        meaning: Meaning | None,
        answer: Callable[[Sequence[IndexReader]], T],
    ) -> T | None:
        """Answer from one state of the indexes. None if one failed, which is then started afresh."""
        readers: list[IndexReader] = []
        try:
            with contextlib.ExitStack() as transactions:
                for index in indexes:
                    db = transactions.enter_context(transaction(index.file.open()))
                    near = meaning and self._semantic.compare(index, db, meaning)
                    readers.append(IndexReader(index, db, type, near))
                return answer(readers)
        except FAULTS as error:
            # The index that failed is the one being opened, or else the one that was read last.
            unopened = indexes[len(readers) :]
            (unopened[0] if unopened else max(readers, key=lambda r: r.used_at).index).failed(error)
            return None

    def _load_model(self) -> bool:
        self._semantic.load()
        # Comparing once reads the stored vectors into memory, so that no prompt has to.
        if not self._has_vectors and (meaning := self._semantic.meaning("memory")):
            with self._indexes.turn():
                self._has_vectors = bool(
                    self._read(list(self._indexes), None, meaning, lambda *_: 1)
                )
        self._embedding.start()
        return False


def _scope(word: Scope | str) -> Scope:
    try:
        return Scope(word.strip().casefold())
    except ValueError:
        raise RefusedError(f"Unknown scope {word!r:.40}. Use local or global.") from None
