"""Which entries fit into the budget."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import tee
from operator import itemgetter

from glmem.context.passage import Statement
from glmem.context.prompt_text import Section, section_of
from glmem.context.stamp_index import Group, Outline
from glmem.store.model import Entry

SHARES = 5
"""Global memory, local memory and the logs are each sure of one such part of the budget.

Slots other than `bootstrap` get at most one, and so do an agent's preferences before its rest.
"""


class Tier(IntEnum):
    """The higher, the sooner an entry is taken."""

    AGENT_LOG = auto()
    PERSON_LOG = auto()
    AGENT = auto()
    PREFERENCE = auto()
    PERSON = auto()
    SLOT = auto()
    PINNED = auto()
    BOOTSTRAP = auto()


Rank = tuple[Tier, str]


def rank(entry: Entry, *, trusted: bool = True) -> Rank:
    """A stranger's store has no pins and no person."""
    section, by_person = section_of(entry.scope, entry.file), trusted and entry.by_person
    if section is Section.SLOTS:
        return Tier.BOOTSTRAP if by_person else Tier.SLOT, ""
    if trusted and entry.pinned:
        return Tier.PINNED, entry.time or ""
    if section is Section.LOGS:
        return Tier.PERSON_LOG if by_person else Tier.AGENT_LOG, entry.time or ""
    return Tier.PERSON if by_person else Tier.AGENT, entry.time or ""


class Selection:
    """Shows the best of some files' statements, within `room` tokens.

    An entry that does not fit ends its pool's turn, or an old, short fact would slip in behind the
    correction that replaced it. Only one that is larger than a whole `share` is stepped over.
    """

    def __init__(self, outlines: Sequence[Outline], room: int, share: int) -> None:
        self._room, self._share = room, share
        self._preferences = _first_preferences(outlines, share)
        pooled = ((Section.SLOTS, Section.LOCAL), (Section.GLOBAL,), (Section.LOGS,))
        self._pools = [
            _Pool.of((self._ranked(o) for o in outlines if o.section in sections), share)
            for sections in pooled
        ]

    @property
    def spare(self) -> int:
        """What can be spent without taking from a pool's share."""
        return self._room - sum(pool.owed for pool in self._pools if pool.head)

    def spend(self, tokens: int) -> None:
        self._room -= tokens

    def take(self, lowest: Tier = Tier.AGENT_LOG) -> None:
        while heads := [(pool, *pool.head) for pool in self._pools if pool.head]:
            pool, (tier, _), (passage, _, block) = max(heads, key=itemgetter(1))
            if tier < lowest:
                return
            free = self.spare + pool.owed
            tokens = passage.price(block, max(free, self._share))
            if tokens <= free:
                passage.show(block)
                self._room -= tokens
                pool.owed = max(0, pool.owed - tokens)
            elif tokens <= self._share:
                pool.head = None
                continue
            pool.head = next(pool.waiting, None) if self._room > 0 else None

    def _ranked(self, outline: Outline) -> Iterator[tuple[Rank, Statement]]:
        """Each statement once, and a procedure by its best step. Working slots are not among them."""
        seen: set[object] = set()
        for tier, statement in self._by_tier(outline):
            passage, entry, block = statement
            if (key := (passage, (block and block.procedure) or block)) not in seen:
                seen.add(key)
                own, time = rank(entry, trusted=outline.is_trusted)
                if own is not Tier.SLOT:
                    yield (tier or own, time), statement

    def _by_tier(self, outline: Outline) -> Iterator[tuple[Tier | None, Statement]]:
        for group in (Group.PINNED, Group.BY_PERSON) if outline.is_trusted else ():
            yield from ((None, statement) for statement in outline.newest_first(group))
        yield from ((Tier.PREFERENCE, s) for owner, s in self._preferences if owner is outline)
        yield from ((None, statement) for statement in outline.newest_first(Group.ANY))


@dataclass
class _Pool:
    """The files that have one share between them."""

    waiting: Iterator[tuple[Rank, Statement]]
    owed: int = 0
    head: tuple[Rank, Statement] | None = None

    @classmethod
    def of(cls, files: Iterable[Iterator[tuple[Rank, Statement]]], share: int) -> _Pool:
        ahead, waiting = tee(heapq.merge(*files, key=itemgetter(0), reverse=True))
        owed = sum(tokens for _, tokens in _within((statement for _, statement in ahead), share))
        return cls(waiting, owed, next(waiting, None))


def _within(statements: Iterable[Statement], room: int) -> Iterator[tuple[Statement, int]]:
    """The first statements that fit, with their prices. Those that never could are stepped over."""
    left = room
    for statement in statements if room > 0 else ():
        if (tokens := statement.passage.price(statement.block, room)) <= room:
            if (left := left - tokens) < 0:
                return
            yield statement, tokens


def _first_preferences(outlines: Sequence[Outline], share: int) -> list[tuple[Outline, Statement]]:
    """The newest of agents' preferences, which no prompt would call up, within one share."""
    owners: dict[object, Outline] = {}

    def found_in(outline: Outline) -> Iterator[Statement]:
        for statement in outline.newest_first(Group.PREFERENCE):
            if rank(statement.entry, trusted=outline.is_trusted)[0] is Tier.AGENT:
                owners[statement.passage] = outline
                yield statement

    newest = heapq.merge(*map(found_in, outlines), key=lambda s: s.entry.time or "", reverse=True)
    return [(owners[statement.passage], statement) for statement, _ in _within(newest, share)]


def show_slots(outlines: Sequence[Outline], room: float = math.inf) -> int:
    """Show the working slots that fit, the latest written first. Gives the tokens that they take."""
    slots = [outline for outline in outlines if outline.section is Section.SLOTS]
    slots.sort(key=lambda outline: outline.document.signature or (), reverse=True)
    spent = 0
    for outline in slots:
        for passage, entry, block in outline.newest_first(Group.ANY):
            is_working = rank(entry, trusted=outline.is_trusted)[0] is Tier.SLOT
            if is_working and spent + (tokens := passage.price(block)) <= room:
                passage.show(block)
                spent += tokens
    return spent


def show_all(outlines: Sequence[Outline]) -> int:
    """Show all but the working slots. Gives the tokens that a budget would need for that."""
    spent = 0
    for outline in outlines:
        for passage, entry, block in outline.statements():
            if rank(entry, trusted=outline.is_trusted)[0] is not Tier.SLOT:
                spent += passage.price(block)
                passage.show(block)
    return spent
