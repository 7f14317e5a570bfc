"""Which entries fit into the budget."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, tee

from glmem.context.prompt_text import Section, cost, section_of
from glmem.context.stamp_index import Group, Outline
from glmem.store.format import names
from glmem.store.model import Entry

SHARES = 5
"""Global memory, local memory and the logs are each sure of one such part of the budget."""


def rank(entry: Entry) -> tuple[int, str]:
    """The higher, the sooner an entry is taken."""
    section = section_of(entry.scope, entry.file)
    if section is Section.SLOTS:
        return 5 + (f"slots/{names.slot_key(entry.file)}.md" == names.BOOTSTRAP), ""
    if entry.pinned:
        return 4, entry.time or ""
    if section is Section.LOGS:
        return int(entry.by_person), entry.time or ""
    return 2 + entry.by_person, entry.time or ""


def _ranked(outline: Outline) -> Iterator[Entry]:
    yield from outline.newest_first(Group.PINNED)
    yield from (e for e in outline.newest_first(Group.BY_PERSON) if not e.pinned)
    yield from (e for e in outline.newest_first(Group.ANY) if not (e.pinned or e.by_person))


@dataclass
class _Pool:
    """The files that have one share between them."""

    waiting: Iterator[tuple[Entry, int]]
    owed: int = 0
    head: tuple[Entry, int] | None = None

    @classmethod
    def of(cls, outlines: Iterable[Outline], share: int) -> _Pool:
        entries = heapq.merge(*map(_ranked, outlines), key=rank, reverse=True)
        ahead, waiting = tee((entry, cost(entry)) for entry in entries)
        pool = cls(waiting)
        for _, tokens in ahead:
            if tokens <= share:
                if pool.owed + tokens > share:
                    break
                pool.owed += tokens
        pool.head = next(waiting, None)
        return pool


def select(outlines: Sequence[Outline], room: int | None, share: int) -> list[Entry]:
    """The entries that fit into `room` tokens, best first. None is room for all.

    An entry that does not fit ends its pool's turn, or an old, short fact would slip in behind the
    correction that replaced it. Only one that is larger than a whole `share` is stepped over.
    """
    if room is None:
        return list(chain.from_iterable(outline.document.entries for outline in outlines))
    if not room:
        return []
    pooled = ((Section.SLOTS, Section.LOCAL), (Section.GLOBAL,), (Section.LOGS,))
    pools = [
        _Pool.of(
            (o for o in outlines if section_of(o.document.scope, o.document.name) in sections),
            share,
        )
        for sections in pooled
    ]
    chosen = []
    while heads := [(pool, *pool.head) for pool in pools if pool.head]:
        pool, entry, tokens = max(heads, key=lambda head: rank(head[1]))
        if tokens <= room - sum(other.owed for other, _, _ in heads if other is not pool):
            chosen.append(entry)
            room -= tokens
            pool.owed = max(0, pool.owed - tokens)
        elif tokens <= share:
            pool.head = None
            continue
        pool.head = next(pool.waiting, None) if room > 0 else None
    return chosen
