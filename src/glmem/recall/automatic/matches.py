"""What automatic recall answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from glmem.store.model import Entry

MATCH = 1.0
"""The score from which an entry matches, in any store and for any prompt, path or error."""
NEAR_MISS = 0.5
"""The score from which an entry that does not match is still reported as close."""


class Match(NamedTuple):
    entry: Entry
    score: float
    why: str
    """A few words for a person: the words, the cue or the path that matched."""
    corrected_by: str = ""
    """The id of the entry that corrects this one, which is listed before it or was skipped."""


class Lead(NamedTuple):
    """An entry that a prompt half matched, which a file that is then opened may confirm."""

    score: float
    places: Sequence[int]
    """The offsets in its terms of the words that matched. A file confirms it only by other words."""


class Recalled(NamedTuple):
    """The answer of automatic recall. Matches and near misses are best first."""

    matches: Sequence[Match] = ()
    near_misses: Sequence[Match] = ()
    complete: bool = True
    """False while the index is being built, when some matches may be missing."""
    leads: Mapping[str, Lead] = {}
    """The half matches, by entry id. Hand those of a prompt to `Recall.for_files`."""

    @property
    def entries(self) -> list[Entry]:
        return [match.entry for match in (*self.matches, *self.near_misses)]
