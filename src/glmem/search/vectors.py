"""Vectors: making them with a local ONNX model, and comparing them. This needs the extra `[semantic]`."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from glmem.store.errors import GlmemError
from glmem.store.journal.database import Connection

Vector = NDArray[np.float32]

_MAX_TOKENS = 256
_MAX_CHARACTERS = 2000
_LATIN = "LATIN"
_TOKENS_OF_A_KNOWN_SCRIPT = 1200
_FOREIGN_SHARE = 0.15
_PIECES_PER_FOREIGN_WORD = 1.7


class Embedder:
    """A loaded ONNX model and its tokenizer. Threads may share one."""

    def __init__(self, name: str, files: tuple[Path, Path]) -> None:
        self.name = name
        tokenizer_file, network_file = files
        options = onnxruntime.SessionOptions()
        # One core, and no spinning while idle: this runs beside the user's own work.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            tokenizer = Tokenizer.from_file(tokenizer_file)
            tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(
                network_file, options, providers=["CPUExecutionProvider"]
            )
            self._inputs = {given.name for given in self._session.get_inputs()}
            self._run("a trial")
        except Exception as error:  # ONNX Runtime's errors have no base class of their own.
            reason = " ".join(str(error).split())[:200].rstrip(".")
            raise GlmemError(
                f"Cannot load the model {name}: {reason}. Replace {network_file.parent}, "
                "or choose another embedding_model."
            ) from error

    def entry(self, text: str) -> Vector | None:
        """An entry's vector. None in a script that the model does not know, where it would be noise."""
        text = text[:_MAX_CHARACTERS]
        return self._run(text) if self._can_read(text) else None

    def query(self, text: str) -> Vector | None:
        """A query's vector. Also None if it tokenizes into scraps, as German does in an English model."""
        words = [word for word in text.split() if word.isalpha() and _script(word[0]) == _LATIN]
        if len(words) > 2:
            pieces = self._tokenizer.encode(" ".join(words), add_special_tokens=False)
            if len(pieces) > _PIECES_PER_FOREIGN_WORD * len(words) and not self._other_scripts:
                return None
        return self.entry(text)

    def _run(self, text: str) -> Vector:
        # One text at a time: padding wastes what a batch saves, and a quantised model gives
        # a text different numbers in different company.
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        return np.asarray(vector / (np.linalg.norm(vector) or 1.0), dtype=np.float32)

    def _can_read(self, text: str) -> bool:
        scripts = Counter(map(_script, filter(str.isalpha, text)))
        foreign = sum(n for s, n in scripts.items() if s != _LATIN and s not in self._other_scripts)
        return foreign < _FOREIGN_SHARE * scripts.total()

    @cached_property
    def _other_scripts(self) -> set[str]:
        """The scripts besides Latin that the model knows, going by how many tokens each has.

        An English model has a few hundred foreign letters; one that knows a script has words.
        """
        last = (token[-1:] for token in self._tokenizer.get_vocab())
        counts = Counter(map(_script, filter(str.isalpha, last)))
        return {s for s, n in counts.items() if n >= _TOKENS_OF_A_KNOWN_SCRIPT} - {_LATIN}


@lru_cache(maxsize=4096)
def _script(letter: str) -> str:
    name = unicodedata.name(letter, "").partition(" ")[0]
    return "CJK" if name.startswith(("HIRAGANA", "KATAKANA")) else name


# One index's embeddings, held in memory for comparing with a query's.


def packed(vector: Vector | None) -> bytes:
    """A vector as it is stored, a byte for each number. Empty if the model cannot read the entry."""
    if vector is None:
        return b""
    return bytes(np.round(vector * 127 / (np.abs(vector).max() or 1)).astype(np.int8).tobytes())


class Vectors:
    def __init__(self, db: Connection, model: str) -> None:
        self.db, self.model = db, model
        self._keys: NDArray[np.int64] = np.empty(0, np.int64)
        self._numbers: NDArray[np.int8] = np.empty(0, np.int8)
        self._last = 0

    def __len__(self) -> int:
        return len(self._keys)

    def compare(self, query: Vector) -> Similarities:
        """Load the vectors that are new, which have the highest keys, and compare. Needs a transaction."""
        sql = "SELECT key, vector FROM embeddings WHERE key > ? ORDER BY key"
        rows = self.db.execute(sql, (self._last,)).fetchall()
        self._last = rows[-1][0] if rows else self._last
        if rows := [row for row in rows if row[1]]:
            new = np.frombuffer(b"".join(vector for _, vector in rows), np.int8)
            self._numbers = np.concatenate([self._numbers, new])
            self._keys = np.concatenate([self._keys, [key for key, _ in rows]])
        matrix = self._numbers.reshape(len(self._keys), len(query))
        # einsum converts as it goes, where `@` would first copy the whole matrix as floats.
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float32))
        products = np.einsum("ij,j->i", matrix, query, dtype=np.float32)
        return Similarities(self._keys, products / lengths)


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
