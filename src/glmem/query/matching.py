"""Finding the entries that a query matches, quickly enough to do it on every key."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from itertools import compress, filterfalse, groupby
from operator import attrgetter, not_
from typing import Protocol

from glmem.query.language import Facts, Query, Test, pattern_of, time_of
from glmem.store.format import names
from glmem.store.model import Entry
from glmem.text.folding import fold
from glmem.text.tokens import estimate_tokens

_MIN_LENGTH_IN_FILE_NAME = 4
"""A word of this many characters may be in the file's name instead of the entry."""

_FoldedEntries = tuple[Sequence[Entry], Sequence[str]]


class Searchable(Protocol):
    """One file's entries, each with its `searched_text`."""

    @property
    def name(self) -> str: ...
    @property
    def entries(self) -> Sequence[Entry]: ...
    @property
    def folded(self) -> Sequence[str]: ...


def searched_text(entry: Entry) -> str:
    """What words are looked for in: the text, its place, its cues and its commands."""
    if entry.heading or entry.lead_in or entry.cues or entry.before:
        return fold("\0".join((entry.text, entry.trail, *entry.cues, *entry.before)))
    return fold(entry.text)


def match_files(
    query: Query, files: Iterable[Searchable], facts: Facts
) -> dict[str, Sequence[Entry]]:
    """The matching entries of one store, by the name of their file."""
    if query.problem:
        return {}
    tests, matches = query.tests(facts), {}
    for file in files:
        if entries := _passing(_with_words(query, (file.entries, file.folded), file.name), tests):
            matches[file.name] = entries
    return matches


def matching(query: Query, entries: Iterable[Entry], facts: Facts) -> list[Entry]:
    """The entries that match, in the order given. They may be of any files and stores."""
    if query.problem:
        return []
    left = _passing(list(entries), query.tests(facts))
    if not (query.words or query.unwanted):
        return list(left)
    matches: list[Entry] = []
    for name, group in groupby(left, attrgetter("file")):
        run = list(group)
        matches += _with_words(query, (run, list(map(searched_text, run))), name)
    return matches


def _passing(entries: Sequence[Entry], tests: Iterable[tuple[Test, bool]]) -> Sequence[Entry]:
    for test, negated in tests if entries else ():
        entries = list(filterfalse(test, entries) if negated else filter(test, entries))
    return entries


def _with_words(query: Query, found: _FoldedEntries, name: str) -> Sequence[Entry]:
    """The entries of one file that have all the query's words, and none of the unwanted."""
    found = _sift(found, query.words, name, wanted=True)
    return _sift(found, query.unwanted, name, wanted=False)[0]


def _sift(
    found: _FoldedEntries, words: Iterable[str], name: str, *, wanted: bool
) -> _FoldedEntries:
    """Keep the entries that have each of the words, or that have none of them."""
    entries, texts = found
    for word in words:
        if not entries:
            break
        if len(word) >= _MIN_LENGTH_IN_FILE_NAME and word in _title(name):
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


def _title(name: str) -> str:
    """A file's name without folder and suffix, folded. Empty for MEMORY.md and its like."""
    is_fixed = name in names.LONG_TERM
    return "" if is_fixed else fold(name.rpartition("/")[2].removesuffix(".md"))


# The orders in which entries can be listed.


class ListOrder(StrEnum):
    AGE = "age"
    SIZE = "size"
    RECALLS = "recalls"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    ListOrder.AGE: "oldest first",
    ListOrder.SIZE: "largest first",
    ListOrder.RECALLS: "most recalled first",
}


def ordered(entries: Iterable[Entry], order: ListOrder, recalls: Mapping[str, int]) -> list[Entry]:
    """The entries, sorted. Equals stay in the order given. Undated text counts as the oldest."""
    if order is ListOrder.AGE:
        return sorted(entries, key=time_of)
    if order is ListOrder.SIZE:
        return sorted(entries, key=lambda entry: -estimate_tokens(entry.text))
    return sorted(entries, key=lambda entry: -recalls.get(entry.id, 0))
