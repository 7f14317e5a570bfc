"""Finding the entries that a query matches, quickly enough to do it on every key."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress, filterfalse, groupby
from operator import attrgetter, not_
from typing import Generic, Protocol, TypeVar

from glmem.query.facts import Facts
from glmem.query.filters import Test
from glmem.query.language import Query, pattern_of
from glmem.store.format import names
from glmem.store.model import Entry
from glmem.text.folding import fold

_IN_NAMES_FROM = 4
"""A word of this many characters may be in the file's name instead of the entry."""

_Found = tuple[Sequence[Entry], Sequence[str]]


class Searchable(Protocol):
    """One file's entries, each with its `searched_text`."""

    @property
    def name(self) -> str: ...
    @property
    def entries(self) -> Sequence[Entry]: ...
    @property
    def folded(self) -> Sequence[str]: ...


F = TypeVar("F", bound=Searchable)


def searched_text(entry: Entry) -> str:
    """What words are looked for in: the text, its place and its cues."""
    if entry.heading or entry.lead_in or entry.cues:
        return fold("\0".join((entry.text, entry.trail, *entry.cues)))
    return fold(entry.text)


class Matcher(Generic[F]):
    """Remembers what the last words matched, so that one more letter looks only at that."""

    def __init__(self) -> None:
        self._words: Sequence[str] = ()
        self._found: dict[F, _Found] = {}

    def match(self, query: Query, files: Iterable[F], facts: Facts) -> dict[str, Sequence[Entry]]:
        """The matching entries of one store, by the name of their file. A changed file is a new object."""
        if query.problem:
            return {}
        earlier = self._found if _narrows(query.words, self._words) else {}
        self._words, self._found = query.words, {}
        tests, matches = query.tests(facts), {}
        for file in files:
            # This runs for thousands of files on each key, so it makes no call that it can spare.
            found = earlier.get(file) or (file.entries, file.folded)
            if found[0]:
                found = _sift(found, query.words, file.name, wanted=True)
            self._found[file] = found
            if (entries := found[0]) and (query.unwanted or tests):
                entries = _passing(_sift(found, query.unwanted, file.name, wanted=False)[0], tests)
            if entries:
                matches[file.name] = entries
        return matches


def matching(query: Query, entries: Iterable[Entry], facts: Facts) -> list[Entry]:
    """Those of any entries that match, in the order given."""
    if query.problem:
        return []
    left = _passing(list(entries), query.tests(facts))
    if not (query.words or query.unwanted):
        return list(left)
    matches: list[Entry] = []
    for name, group in groupby(left, attrgetter("file")):
        run = list(group)
        found = _sift((run, list(map(searched_text, run))), query.words, name, wanted=True)
        matches += _sift(found, query.unwanted, name, wanted=False)[0]
    return matches


def _passing(entries: Sequence[Entry], tests: Iterable[tuple[Test, bool]]) -> Sequence[Entry]:
    for test, negated in tests if entries else ():
        entries = list(filterfalse(test, entries) if negated else filter(test, entries))
    return entries


def _sift(found: _Found, words: Iterable[str], name: str, *, wanted: bool) -> _Found:
    """Keep the entries that have each of the words, or that have none of them."""
    entries, texts = found
    for word in words:
        if not entries:
            break
        if len(word) >= _IN_NAMES_FROM and word in _title(name):
            entries, texts = (entries, texts) if wanted else ((), ())
            continue
        if " " in word:
            search = pattern_of(word).search
            hits = [search(text) is not None for text in texts]
        else:
            hits = [word in text for text in texts]
        hits = hits if wanted else list(map(not_, hits))
        if True not in hits:
            return (), ()
        entries, texts = list(compress(entries, hits)), list(compress(texts, hits))
    return entries, texts


@lru_cache(maxsize=16384)
def _title(name: str) -> str:
    """The part of a file's name that someone chose."""
    is_fixed = name in names.LONG_TERM
    return "" if is_fixed else fold(name.rpartition("/")[2].removesuffix(".md"))


def _narrows(words: Sequence[str], earlier: Sequence[str]) -> bool:
    """Whether all that `words` match was matched by `earlier`, as when a letter is added."""
    return all(
        any(
            old in new and (len(old) >= _IN_NAMES_FROM or len(new) < _IN_NAMES_FROM)
            for new in words
        )
        for old in earlier
    )
