"""The optional half of search: loading the model, and keeping the embeddings up with the index."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from glmem.search.index import FAULTS, Index, Indexes
from glmem.store.errors import GlmemError, NotFoundError
from glmem.store.journal.connection import transaction
from glmem.store.journal.database import Connection
from glmem.store.memory import Memory

if TYPE_CHECKING:
    from glmem.search.vectors import Embedder, Similarities, Vector, Vectors


# Where an embedding model's files are: in a folder of the user's, or in the hub's cache.

_PACKAGES = ("numpy", "onnxruntime", "tokenizers", "huggingface_hub")
_TOKENIZER = "tokenizer.json"
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")


class ModelFiles(NamedTuple):
    tokenizer: Path
    network: Path


def find_model(name: str) -> ModelFiles:
    """A model's files, if they are on this machine. It never uses the network."""
    _require_packages()
    if folder := _folder(name):
        return _gather(
            lambda file: folder / file if (folder / file).is_file() else None,
            f"{folder} needs {_TOKENIZER} and one of {', '.join(_NETWORKS)}.",
        )
    from huggingface_hub import try_to_load_from_cache

    def cached(file: str) -> Path | None:
        try:
            found = try_to_load_from_cache(name, file)
        except (ValueError, OSError):
            return None
        return Path(found) if isinstance(found, str) else None

    return _gather(cached, f"The model {name} is not downloaded. Run `glmem semantic on`.")


def download_model(name: str) -> ModelFiles:
    """A model's files, downloaded if need be. Call it only for a person's own command."""
    try:
        return find_model(name)
    except NotFoundError:
        if _folder(name):
            raise
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    def fetched(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(name, file))
        except RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The hub lets its HTTP library's own errors through.
            reason = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
            raise GlmemError(
                f"Cannot download {name}: {reason.rstrip('.')}. Check the network and the name, "
                "or set embedding_model to a folder's full path."
            ) from error

    return _gather(fetched, f"{name} has no {_TOKENIZER} or no ONNX file. Choose another model.")


def _gather(locate: Callable[[str], Path | None], missing: str) -> ModelFiles:
    tokenizer = locate(_TOKENIZER)
    network = tokenizer and next(filter(None, map(locate, _NETWORKS)), None)
    if not tokenizer or not network:
        raise NotFoundError(missing)
    return ModelFiles(tokenizer, network)


def _folder(name: str) -> Path | None:
    """The folder that `name` means. It must be absolute, so that no project can pose as a hub name."""
    path = Path(os.path.expanduser(name))
    return path if path.is_absolute() else None


def _require_packages() -> None:
    if not all(map(find_spec, _PACKAGES)):
        raise GlmemError("Embeddings need the extra `glmem[semantic]`. Install glmem with it.")


# The loaded model, and the indexes' vectors.

_BATCH = 16
_WAITING = "FROM memories WHERE key > ?"


class Meaning(NamedTuple):
    """A query's embedding, and the model that made it."""

    model: str
    vector: Vector


class Batch(NamedTuple):
    owner: Index
    db: Connection
    rows: Sequence[tuple[int, str]]


class Semantic:
    """Loads the embedding model, and keeps the indexes' vectors up with their entries."""

    def __init__(self, memory: Memory, indexes: Indexes) -> None:
        self._memory, self._indexes = memory, indexes
        self._loading = threading.Lock()
        self._embedder: Embedder | None = None
        self._failed: object = None
        self._vectors: dict[Index, Vectors] = {}

    @property
    def embedder(self) -> Embedder | None:
        """The model that the settings ask for, if it is loaded."""
        config, embedder = self._memory.config, self._embedder
        is_wanted = config.semantic and embedder and embedder.name == config.embedding_model
        return embedder if is_wanted else None

    @property
    def should_load(self) -> bool:
        """Whether a model is wanted but not loaded. One that failed waits for the settings to change."""
        config = self._memory.config
        return config.semantic and not self.embedder and self._failed is not config

    def load(self) -> None:
        with self._loading:
            config = self._memory.config
            if not self.should_load:
                return
            try:
                files = find_model(config.embedding_model)
                from glmem.search.vectors import Embedder

                self._embedder = Embedder(config.embedding_model, files)
            except (GlmemError, ImportError, OSError) as error:
                self._failed = config
                self._memory.warn(f"Searching without embeddings. {error}")

    def meaning(self, text: str) -> Meaning | None:
        """The text's embedding. None unless the model is loaded and can read the text."""
        embedder = self.embedder
        vector = embedder.query(text) if embedder else None
        return None if embedder is None or vector is None else Meaning(embedder.name, vector)

    def coverage(self) -> tuple[int, int]:
        """How many entries have been through the model, and how many there are."""
        with self._indexes.turn():
            model = self._memory.config.embedding_model
            counts = [_coverage(index, model) for index in self._indexes]
        return sum(done for done, _ in counts), sum(total for _, total in counts)

    def embed_some(self) -> int:
        """Embed one batch, with the indexes free for searches meanwhile. Gives its size."""
        if (embedder := self.embedder) is None:
            return 0
        with self._indexes.turn():
            usable = (index for index in self._indexes if index.is_usable)
            batches = (self._next_batch(index, embedder.name) for index in usable)
            batch = next(filter(None, batches), None)
        if batch is None:
            return 0
        vectors = [embedder.entry(text) for _, text in batch.rows]
        with self._indexes.turn():
            self._store(batch, embedder.name, vectors)
        return len(vectors)

    def _next_batch(self, index: Index, model: str) -> Batch | None:
        try:
            with transaction(index.file.open()) as db:
                sql = f"SELECT key, substr(text, 1, 2000) {_WAITING} ORDER BY key LIMIT {_BATCH}"
                rows = db.execute(sql, (_last_embedded(db, model),)).fetchall()
        except FAULTS as error:
            index.failed(error)
            return None
        return Batch(index, db, rows) if rows else None

    def _store(self, batch: Batch, model: str, vectors: Sequence[Vector | None]) -> None:
        from glmem.search.vectors import packed

        try:
            if batch.owner.file.open() is not batch.db:
                return  # The index was rebuilt meanwhile, so the keys mean other entries.
            with transaction(batch.db, write=True) as db:
                if db.execute(
                    "UPDATE about SET model = ?1 WHERE model IS NOT ?1", (model,)
                ).rowcount:
                    db.execute("DELETE FROM embeddings")
                db.executemany(
                    "INSERT OR IGNORE INTO embeddings SELECT key, ? FROM memories WHERE key = ?",
                    [(packed(v), key) for (key, _), v in zip(batch.rows, vectors, strict=True)],
                )
        except FAULTS as error:
            batch.owner.failed(error)

    def compare(self, index: Index, db: Connection, meaning: Meaning) -> Similarities | None:
        from glmem.search.vectors import Vectors

        model, query = meaning
        stored, entries = db.execute("SELECT model, entries FROM about").fetchone()
        if stored != model:
            return None
        held = self._vectors.get(index)
        # Deleted entries stay in memory, where too many would crowd out the living.
        if held is None or (held.db, held.model) != (db, model) or len(held) > entries + 20:
            held = self._vectors[index] = Vectors(db, model)
        return held.compare(query)


def _coverage(index: Index, model: str) -> tuple[int, int]:
    try:
        with transaction(index.file.open()) as db:
            (entries,) = db.execute("SELECT entries FROM about").fetchone()
            last = _last_embedded(db, model)
            (waiting,) = db.execute(f"SELECT count(*) {_WAITING}", (last,)).fetchone()
    except FAULTS as error:
        index.failed(error)
        return 0, 0
    return entries - waiting, entries


def _last_embedded(db: Connection, model: str) -> int:
    sql = "SELECT (SELECT max(key) FROM embeddings) FROM about WHERE model = ?"
    return int((db.execute(sql, (model,)).fetchone() or [0])[0] or 0)
