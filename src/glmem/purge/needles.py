"""Strings to find or blot out in stored bytes, in every way in which a file may spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby

from glmem.purge.cursor import spellings_of
from glmem.store.format.stamps import STAMP

PURGED = "[purged]"
_TREE_DEPTH = 60


class Needles:
    """Any number of texts, searched for in a time that hardly depends on how many they are."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = set(filter(None, texts))
        self._spellings = sorted({raw for text in self.texts for raw in spellings_of(text)})

    @cached_property
    def lines(self) -> Needles:
        """Needles for each line of these texts, since a patch may hold only some lines of a text."""
        found = {line.strip() for text in self.texts for line in text.split("\n")}
        return self if found == self.texts else Needles(found)

    def are_in(self, data: bytes) -> bool:
        return bool(self._spellings and self._pattern.search(data))

    def blotted(self, data: bytes) -> bytes:
        """`data` with `[purged]` for each. A stamp stays whole, or its entry would join another."""

        def replacement(match: re.Match[bytes]) -> bytes:
            stamp = STAMP.match(data, data.rfind(b"\n", 0, match.start()) + 1)
            is_stamp = stamp and stamp.start() <= match.start() and match.end() <= stamp.end()
            return match[0] if is_stamp else PURGED.encode()

        return self._pattern.sub(replacement, data) if self.are_in(data) else data

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(_tree(self._spellings, _TREE_DEPTH))


def _tree(needles: Sequence[bytes], depth: int) -> bytes:
    """A regex for these sorted needles, shaped as a trie, that prefers the longest match."""
    if len(needles) <= 4 or not depth:
        return b"|".join(map(re.escape, sorted(needles, key=len, reverse=True)))
    branches = [
        re.escape(first) + b"(?:" + _tree([needle[1:] for needle in group], depth - 1) + b")"
        for first, group in groupby(needles, key=lambda needle: needle[:1])
    ]
    return b"|".join(reversed(branches))
