"""Which texts are worth comparing: those that share a rare term. The work grows linearly."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

_COMMON = 48
"""A term in more texts than this says little by itself."""
_RARE_KEYS = 3
_ALIKE = 4


class Neighbours:
    """Texts are known by their place in `terms`."""

    def __init__(self, terms: Sequence[tuple[str, ...]]) -> None:
        self._terms = terms
        self._counts: Counter[str] = Counter()
        for own in terms:
            self._counts.update(set(own))
        self._filed: defaultdict[str | int, list[int]] = defaultdict(list)

    def keys(self, index: int, *, may_differ: int) -> list[str | int]:
        """Where to look for a text that lacks at most `may_differ` of this one's terms."""
        counts = self._counts
        terms = sorted(sorted(set(self._terms[index])), key=counts.__getitem__)
        shared = [term for term in terms if counts[term] > 1]
        if not shared or len(terms) - len(shared) > may_differ:
            return []
        rare = [term for term in shared if counts[term] <= _COMMON]
        keys: list[str | int] = [*rare[:_RARE_KEYS]]
        if len(terms) - len(shared) + len(rare) <= may_differ:
            keys.append(hash(tuple(shared[len(rare) :])))
        return keys

    def earlier(self, keys: Iterable[str | int]) -> list[int]:
        found: set[int] = set()
        for key in keys:
            if filed := self._filed.get(key):
                found.update(filed if isinstance(key, str) else filed[-_ALIKE:])
        return sorted(found)

    def file(self, index: int, keys: Iterable[str | int]) -> None:
        for key in keys:
            self._filed[key].append(index)
