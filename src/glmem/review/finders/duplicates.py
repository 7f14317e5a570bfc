"""The same, or nearly the same, statement more than once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from glmem.review.finders.neighbours import Neighbours
from glmem.review.finders.review_terms import terms_of
from glmem.review.finders.sameness import say_the_same, wording, worth_comparing
from glmem.review.finders.statements import LONGEST
from glmem.review.finding import Finding, Kind, about_entries
from glmem.store.format.names import FileKind, kind_of
from glmem.store.model import Entry

_STANDS_ALONE = 40
"""A part shorter than this, such as `Port: 80`, means nothing without its heading."""


def find_duplicates(entries: Iterable[Entry]) -> Iterator[Finding]:
    for pool in pools(entries):
        for group in groups(pool):
            copies = [pool[index] for index in group]
            yield about_entries(Kind.DUPLICATE, _reason(copies), *copies)


def pools(entries: Iterable[Entry]) -> Iterable[list[Entry]]:
    """The entries that can repeat each other. A log is history, so each day stands apart."""
    found: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        kind = kind_of(entry.file)
        if kind is not FileKind.SLOT:
            found[entry.file if kind is FileKind.DAILY else ""].append(entry)
    return found.values()


def exact_key(entry: Entry) -> tuple[str, str]:
    return wording(entry.text), _context(entry)


def _context(entry: Entry) -> str:
    return entry.heading if len(entry.text) < _STANDS_ALONE else ""


def groups(entries: Sequence[Entry]) -> list[list[int]]:
    """The places of entries that say the same.

    Each is like the first of its group, so that no chain of small steps joins unlike statements.
    """
    exact: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for index, entry in enumerate(entries):
        exact[exact_key(entry)].append(index)
    members = list(exact.values())
    del exact  # Its keys are a second copy of every text.
    firsts = [entries[group[0]] for group in members]
    terms = [terms_of(e.text) if len(e.text) <= LONGEST else () for e in firsts]
    neighbours = Neighbours(terms)
    for index, entry in enumerate(firsts):
        own = set(terms[index])
        keys = neighbours.keys(index, may_differ=1 + len(own) // 3)
        for other in neighbours.earlier(keys):
            if worth_comparing(own, set(terms[other])) and _same(entry, firsts[other]):
                members[other] += members[index]
                members[index] = []
                break
        else:
            neighbours.file(index, keys)
    return [sorted(group) for group in members if len(group) > 1]


def _same(a: Entry, b: Entry) -> bool:
    apart = _context(a) and _context(b) and a.heading != b.heading
    # An index line sums up the note that it links to, and both are needed.
    points = a.file != b.file and (f"]({a.file}" in b.text or f"]({b.file}" in a.text)
    return not apart and not points and say_the_same(a.text, b.text)


def _reason(copies: Sequence[Entry]) -> str:
    exact = len({wording(entry.text) for entry in copies}) == 1
    across = len({entry.scope for entry in copies}) > 1
    return (
        f"{len(copies):,} entries {'are the same' if exact else 'say nearly the same'}"
        f"{', in global and local memory' if across else ''}."
    )
