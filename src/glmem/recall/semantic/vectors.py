"""One index's embeddings, held in memory for comparing with a query's."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from glmem.recall.semantic.embedder import Vector
from glmem.store.journal.database import Connection

_ROWS = 2048


def packed(vector: Vector | None) -> bytes:
    """A vector as it is stored, a byte for each number. Empty if the model cannot read the entry."""
    if vector is None:
        return b""
    return bytes(np.round(vector * 127 / (np.abs(vector).max() or 1)).astype(np.int8).tobytes())


class Vectors:
    def __init__(self, db: Connection, model: str) -> None:
        self.db, self.model = db, model
        self._keys: NDArray[np.int64] = np.empty(0, np.int64)
        self._chunks: list[tuple[NDArray[np.int8], Vector]] = []
        self._last = 0

    def __len__(self) -> int:
        return len(self._keys)

    def compare(self, query: Vector) -> Similarities:
        """Load the vectors that are new, which have the highest keys, and compare. Needs a transaction."""
        sql = "SELECT key, vector FROM embeddings WHERE key > ? ORDER BY key"
        cursor = self.db.execute(sql, (self._last,))
        while rows := cursor.fetchmany(_ROWS):
            self._last = rows[-1][0]
            if rows := [row for row in rows if row[1]]:
                flat = np.frombuffer(b"".join(row[1] for row in rows), np.int8)
                matrix = flat.reshape(len(rows), -1)
                if self._chunks and len(self._chunks[-1][0]) < _ROWS:
                    matrix = np.concatenate([self._chunks.pop()[0], matrix])
                lengths = np.linalg.norm(matrix.astype(np.float32), axis=1)
                self._chunks.append((matrix, lengths.astype(np.float32)))
                self._keys = np.concatenate([self._keys, [row[0] for row in rows]])
        values = [np.einsum("ij,j->i", m, query, dtype=np.float32) / n for m, n in self._chunks]
        return Similarities(self._keys, np.concatenate(values or [np.empty(0, np.float32)]))


class Similarities:
    """The cosine between a query and each entry that has a vector."""

    def __init__(self, keys: NDArray[np.int64], values: Vector) -> None:
        self._keys, self._values = keys, values

    def __len__(self) -> int:
        return len(self._keys)

    def median(self) -> float:
        return float(np.median(self._values))

    def nearest(self, count: int, among: Iterable[int] | None = None) -> list[int]:
        keys, values = self._keys, self._values
        if among is not None:
            allowed = np.isin(keys, list(among))
            keys, values = keys[allowed], values[allowed]
        if len(keys) > count:
            keys = keys[np.argpartition(-values, count)[:count]]
        return [int(key) for key in keys]

    def of(self, key: int) -> float | None:
        at = self._keys.searchsorted(key)
        return float(self._values[at]) if at < len(self._keys) and self._keys[at] == key else None
