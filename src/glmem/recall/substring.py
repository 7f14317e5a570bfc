"""Substring search over the local store's file names and lines."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from glmem.store import names
from glmem.store.errors import RefusedError
from glmem.store.memory import Memory
from glmem.store.model import Scope

_MAX_LINE = 2000


class Line(NamedTuple):
    file: str
    number: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.number}: {self.text}"


@dataclass(frozen=True)
class TextMatches:
    files: list[str]
    """The files whose name matches. They come with the first page only."""
    lines: list[Line]
    more: bool


def _fold(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


class TextFinder:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def find(self, query: str, limit: int, offset: int) -> TextMatches:
        store, needle = self._memory.store(Scope.LOCAL), _fold(query)
        if not needle.strip():
            raise RefusedError("The query is empty. Give the text to look for.")
        files = sorted(set(store.scan().files) - {names.SETTINGS})
        found = (
            Line(name, number, line)
            for name in files
            for number, line in enumerate(store.read(name).text.split("\n"), 1)
            if needle in _fold(line)
        )
        lines = list(islice(found, offset, offset + limit + 1))
        named = [] if offset else [name for name in files if needle in _fold(name)]
        return TextMatches(named, lines[:limit], len(lines) > limit)
