"""`Recall`: search and automatic recall over one project's memory."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Self, TypeVar

from glmem.recall.automatic import choosing
from glmem.recall.automatic.matches import Lead, Recalled
from glmem.recall.automatic.named_files import opened
from glmem.recall.automatic.pool import Pool
from glmem.recall.automatic.reading import error_passages, gist, prompt_passages
from glmem.recall.background import BREATH_SECONDS, Background
from glmem.recall.index.index_file import FAULTS
from glmem.recall.index.indexes import Indexes
from glmem.recall.index.reader import Reader
from glmem.recall.index.store_index import Index
from glmem.recall.semantic.embeddings import Meaning, Semantic
from glmem.store.disk.folder import Store
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.format.document import Document
from glmem.store.journal.connecting import transaction
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.patterns import regex

if TYPE_CHECKING:  # Imported on use: a first prompt waits for this module, and searches nothing.
    from glmem.recall.hits import Request, Results
    from glmem.recall.substring import TextFinder, TextMatches

Progress = Callable[[int, int], None]
Scopes = Collection[Scope]
Ids = Collection[str]
T = TypeVar("T")

PATIENCE_SECONDS = 1.0
"""How long a search waits for indexing before it reads the remaining files itself."""

_STEP = regex(r"\s*\d+[.)]\s")
_MOMENT_SECONDS = 0.1
"""Long enough for another thread to end one step of indexing."""
_MODEL_SECONDS = 2.0
_WARM_UP_PAUSE_SECONDS = 2.0
_MAX_LIMIT = 1_000_000
_BOTH = tuple(Scope)


class Recall:
    """Keep one for as long as the process lives. Threads may share it."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._indexes, self._finder_lock = Indexes(memory), threading.Lock()
        self._semantic = Semantic(memory, self._indexes)
        self._indexing = Background("glmem-index", self._index_in_background)
        self._loading = Background("glmem-model", self._load_model)
        self._embedding = Background("glmem-embed", lambda: bool(self._semantic.embed_some()))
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
        for work in (self._indexing, self._loading, self._embedding):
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
        """The entries that match best, as the files are at this moment."""
        from glmem.recall.hits import Request
        from glmem.recall.query import Query

        if not query.strip():
            raise RefusedError("The query is empty. Give some words to look for.")
        if limit < 1:
            raise RefusedError(f"The limit must be 1 or more, not {limit}.")
        parsed, kind = Query.parse(query), EntryType.parse(type) if type else None
        stores = [self._memory.store(_scope(scope))] if scope else self._memory.stores
        self._wait_for_the_model()
        elsewhere = self._memory.slots_elsewhere()
        found = self._search(Request(parsed, min(limit + len(elsewhere), _MAX_LIMIT), kind), stores)
        return found._replace(hits=[h for h in found.hits if h.entry.file not in elsewhere][:limit])

    def _search(self, request: Request, stores: Sequence[Store]) -> Results:
        parsed, kind = request.query, request.type
        meaning = self._semantic.meaning(parsed.text) if parsed.weights else None
        # The second round is for an index that proves corrupt as it is read.
        for _ in range(2):
            if not self._catch_up(stores):
                break
            with self._indexes.turn(PATIENCE_SECONDS) as is_free:
                if not is_free:
                    break
                indexes = self._indexes.of(stores)
                for index in indexes:
                    index.finish_if_little()  # Another thread may have just seen a change.
                if results := self._read(indexes, kind, meaning, request.answer):
                    if self._semantic.embedder:
                        self._embedding.start()
                    return results
        return request.answer([], _documents(stores))._replace(complete=False)

    def for_prompt(self, text: str, *, scopes: Scopes = _BOTH, skip: Ids = ()) -> Recalled:
        """The entries that a prompt calls up, without those whose id is in `skip`."""
        passages = prompt_passages(text)
        if not any(passage.words for passage in passages):
            return Recalled()
        meaning = self._semantic.meaning(gist(text))
        return self._recall(partial(choosing.for_prompt, passages, skip), scopes, meaning, True)

    def for_files(
        self,
        paths: Iterable[str],
        *,
        scopes: Scopes = _BOTH,
        skip: Ids = (),
        leads: Mapping[str, Lead] | None = None,
    ) -> Recalled:
        """The entries that name a file or its folder. `leads` are those of the latest prompt."""
        if not (files := opened(paths, self._memory.directory, self._memory.project)):
            return Recalled()
        return self._recall(partial(choosing.for_files, files, leads or {}, skip), scopes)

    def for_error(self, text: str, *, scopes: Scopes = _BOTH, skip: Ids = ()) -> Recalled:
        """The entries that clearly match the output of a command that failed."""
        passages = error_passages(text)
        if not any(passage.words for passage in passages):
            return Recalled()
        return self._recall(partial(choosing.for_error, passages, skip), scopes)

    def procedure_of(self, entry: Entry) -> list[Entry]:
        """All the steps, if this is a numbered step or what one leads into. Else no file is read."""
        if entry.part and (_STEP.match(entry.text) or _STEP.match(entry.lead_in)):
            with contextlib.suppress(ConflictError):
                return self._memory.store(entry.scope).read(entry.file).procedure(entry)
        return []

    def index_detached(self) -> None:
        """Leave what is still to be indexed to a process of its own. Call it before exiting."""
        with self._indexes.turn(_MOMENT_SECONDS) as is_free:
            indexes = self._indexes.of(self._memory.stores) if is_free else []
            for index in (index for index in indexes if not index.has_looked):
                index.look()
                index.catch_up_briefly()
            if any(index.can_work and not index.file.is_temporary for index in indexes):
                from glmem.recall.index.builder import start_builder

                start_builder(self._memory)

    def find_text(self, query: str, limit: int = 20, offset: int = 0) -> TextMatches:
        """The local store's file names and lines that hold `query`, ignoring case."""
        # The turn only pauses indexing: a busy thread would slow each of thousands of system calls.
        with self._finder_lock, self._indexes.turn(PATIENCE_SECONDS):
            return self._finder.find(query, limit, offset)

    @cached_property
    def _finder(self) -> TextFinder:
        from glmem.recall.substring import TextFinder

        return TextFinder(self._memory)

    def sync(self, progress: Progress | None = None) -> None:
        """Bring the index up to date and load the model, if it is on. Progress is in bytes."""
        with self._indexes.turn():
            self._indexes.look(self._memory.stores)
        total, more = self._indexes.bytes_left(), True
        while more:
            more = self._indexes.step()
            if progress and total:
                progress(max(0, total - self._indexes.bytes_left()), total)
            if more:
                time.sleep(BREATH_SECONDS)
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
        """Get ready in the background, once the program that calls this has had time to start."""

        def begin() -> None:
            with self._indexes.turn():
                if not self._closed:
                    self._indexes.look(self._memory.stores)
            self._is_warm = True
            self._indexing.start()

        if self._warming is None:
            self._warming = threading.Timer(_WARM_UP_PAUSE_SECONDS, begin)
            self._warming.daemon = True
            self._warming.start()

    def _recall(
        self,
        choose: Callable[[Pool], Recalled],
        scopes: Scopes,
        meaning: Meaning | None = None,
        look: bool = False,
    ) -> Recalled:
        """Answer from what is indexed and a quick read of the rest, waiting for neither."""
        stores = [store for store in self._memory.stores if store.scope in scopes]

        def answer(readers: Sequence[Reader], unindexed: Iterable[Document]) -> Recalled:
            return choose(Pool(readers, unindexed))

        found = None
        with self._indexes.turn(_MOMENT_SECONDS) as is_free:
            indexes = {i.store.scope: i for i in self._indexes.of(stores)} if is_free else {}
            # The second round is for a corrupt index, or a change that a glance did not see.
            for is_second in (False, True) if is_free else ():
                for index in indexes.values():
                    index.look() if look or is_second else index.glance()
                    index.catch_up_briefly()
                found = self._read(list(indexes.values()), None, meaning, answer)
                if found and all(indexes[e.scope].is_as_listed(e.file) for e in found.entries):
                    found = found._replace(complete=not any(i.pending for i in indexes.values()))
                    break
                found = None
        found = found or answer([], _documents(stores))._replace(complete=False)
        # A process that ends within the pause, as a hook does, starts no thread and loads no model.
        if not self._is_warm:
            self.warm_up()
        elif not found.complete or (look and self._memory.config.semantic):
            self._indexing.start()
        return found

    def _catch_up(self, stores: Sequence[Store]) -> bool:
        with self._indexes.turn(PATIENCE_SECONDS) as is_free:
            if not is_free:
                return False
            is_behind = self._indexes.look(stores)
        if is_behind:
            self._indexing.start()
            # A build that has already taken long will not end in one more second.
            spent = time.monotonic() - self._indexing.started
            self._indexing.wait(max(PATIENCE_SECONDS - spent, PATIENCE_SECONDS / 8))
        return True

    def _wait_for_the_model(self) -> None:
        if self._semantic.should_load:
            self._loading.start()
            self._loading.wait(max(0, self._loading.started + _MODEL_SECONDS - time.monotonic()))

    def _read(
        self,
        indexes: Sequence[Index],
        type: EntryType | None,
        meaning: Meaning | None,
        answer: Callable[[Sequence[Reader], Iterable[Document]], T],
    ) -> T | None:
        """Answer from one state of the indexes. None if one failed, which is then started afresh."""
        readers: list[Reader] = []
        try:
            with contextlib.ExitStack() as transactions:
                for index in indexes:
                    db = transactions.enter_context(transaction(index.file.open()))
                    index.follow_others(db)
                    near = meaning and self._semantic.compare(index, db, meaning)
                    readers.append(Reader(index, db, type, near))
                return answer(readers, chain.from_iterable(i.unindexed() for i in indexes))
        except FAULTS as error:
            # Past the opening it is the reader that was used last.
            unopened = indexes[len(readers) :]
            (unopened[0] if unopened else max(readers, key=lambda r: r.used_at).index).failed(error)
            return None

    def _index_in_background(self) -> bool:
        if self._indexes.step():
            return True
        if self._memory.config.semantic:
            self._loading.start()
        return False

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


def _documents(stores: Sequence[Store]) -> Iterator[Document]:
    return chain.from_iterable(store.documents() for store in stores)


def _scope(word: Scope | str) -> Scope:
    try:
        return Scope(word.strip().casefold())
    except ValueError:
        raise RefusedError(f"Unknown scope {word!r:.40}. Use local or global.") from None
