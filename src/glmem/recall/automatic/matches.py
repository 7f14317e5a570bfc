"""What automatic recall answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glmem.store.model import Entry

MATCH = 1.0
"""The score from which an entry matches, in any store and for any prompt, path or error."""
NEAR_MISS = 0.5


class Match(NamedTuple):
    entry: Entry
    score: float
    why: str
    """A few words for a person: the words, the cue or the path that matched."""
    corrected_by: str = ""
    """The id of an earlier match or a skipped entry, without which this one would mislead."""


class Lead(NamedTuple):
    """An entry that a prompt half matched, which a file that is then opened may confirm."""

    score: float
    places: Sequence[int]
    """Where the words that matched stand among its terms. The file's name must add another."""


class Recalled(NamedTuple):
    """Both are best first."""

    matches: Sequence[Match] = ()
    near_misses: Sequence[Match] = ()
    complete: bool = True
    """False while the index is being built, when some matches may be missing."""
    leads: Mapping[str, Lead] = {}
    """By entry id. Those of a prompt help `Recall.for_files`."""

    @property
    def entries(self) -> list[Entry]:
        return [match.entry for match in (*self.matches, *self.near_misses)]
