"""The token budget: ranking entries, and choosing those that fit into the snapshot."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from itertools import tee
from operator import itemgetter

from glmem.context.passage import FilePassages, Statement
from glmem.context.render import PromptSection, section_of
from glmem.store.model import Entry, EntryType

SHARES = 5
"""The budget is cut into this many shares. Global memory, local memory and the logs are each sure of one.

Slots other than `bootstrap` get at most one share. Up to one share of agents' preferences ranks
above agents' other entries.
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
    """An entry's tier and time. In an untrusted store, pins and `[human]` stamps count for nothing."""
    section, by_person = section_of(entry.scope, entry.file), trusted and entry.by_person
    if section is PromptSection.SLOTS:
        return Tier.BOOTSTRAP if by_person else Tier.SLOT, ""
    if trusted and entry.pinned:
        return Tier.PINNED, entry.time or ""
    if section is PromptSection.LOGS:
        return Tier.PERSON_LOG if by_person else Tier.AGENT_LOG, entry.time or ""
    return Tier.PERSON if by_person else Tier.AGENT, entry.time or ""


class Selection:
    """Shows the best of some files' statements, within `room` tokens.

    An entry that does not fit ends its pool's turn, or an old, short fact would slip in behind the
    correction that replaced it. Only one that is larger than a whole `share` is stepped over.
    """

    def __init__(self, files: Sequence[FilePassages], room: int, share: int) -> None:
        self._room, self._share = room, share
        self._preferences = _first_preferences(files, share)
        pooled = (
            (PromptSection.SLOTS, PromptSection.LOCAL),
            (PromptSection.GLOBAL,),
            (PromptSection.LOGS,),
        )
        self._pools = [
            _Pool.of((self._ranked(f) for f in files if f.section in sections), share)
            for sections in pooled
        ]

    @property
    def spare(self) -> int:
        """The tokens that can be spent without taking from a pool's share."""
        return self._room - sum(pool.owed for pool in self._pools if pool.head)

    def spend(self, tokens: int) -> None:
        self._room -= tokens

    def take(self, lowest: Tier = Tier.AGENT_LOG) -> None:
        """Show statements, best first, down to the `lowest` tier or until the room is spent."""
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

    def _ranked(self, file: FilePassages) -> Iterator[tuple[Rank, Statement]]:
        """A file's statements, best first. A procedure ranks as its best step; working slots are left out."""
        seen: set[object] = set()
        for tier, statement in self._by_tier(file):
            passage, entry, block = statement
            if (key := (passage, (block and block.procedure) or block)) not in seen:
                seen.add(key)
                own, time = rank(entry, trusted=file.is_trusted)
                if own is not Tier.SLOT:
                    yield (tier or own, time), statement

    def _by_tier(self, file: FilePassages) -> Iterator[tuple[Tier | None, Statement]]:
        """The statements from the highest tier down. None stands for an entry's own tier."""
        if file.is_trusted:
            yield from ((None, s) for s in file.newest_first if s.entry.pinned)
            yield from ((None, s) for s in file.newest_first if s.entry.by_person)
        yield from ((Tier.PREFERENCE, s) for owner, s in self._preferences if owner is file)
        yield from ((None, statement) for statement in file.newest_first)


@dataclass
class _Pool:
    """The files that have one share between them, and their statements, best first."""

    waiting: Iterator[tuple[Rank, Statement]]
    owed: int = 0
    """The tokens still reserved for this pool."""
    head: tuple[Rank, Statement] | None = None
    """The next statement to consider; None once the pool is finished."""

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


def _first_preferences(
    files: Sequence[FilePassages], share: int
) -> list[tuple[FilePassages, Statement]]:
    """The newest of agents' preferences, which no prompt would call up, within one share."""
    owners: dict[object, FilePassages] = {}

    def found_in(file: FilePassages) -> Iterator[Statement]:
        for statement in file.newest_first:
            entry = statement.entry
            if (
                entry.type is EntryType.PREFERENCE
                and rank(entry, trusted=file.is_trusted)[0] is Tier.AGENT
            ):
                owners[statement.passage] = file
                yield statement

    newest = heapq.merge(*map(found_in, files), key=lambda s: s.entry.time or "", reverse=True)
    return [(owners[statement.passage], statement) for statement, _ in _within(newest, share)]


def show_slots(files: Sequence[FilePassages], room: float = math.inf) -> int:
    """Show the working slots that fit, the latest written first. Gives the tokens that they take."""
    slots = [file for file in files if file.section is PromptSection.SLOTS]
    slots.sort(key=lambda file: file.document.signature or (), reverse=True)
    spent = 0
    for file in slots:
        for passage, entry, block in file.newest_first:
            is_working = rank(entry, trusted=file.is_trusted)[0] is Tier.SLOT
            if is_working and spent + (tokens := passage.price(block)) <= room:
                passage.show(block)
                spent += tokens
    return spent


def show_all(files: Sequence[FilePassages]) -> int:
    """Show all but the working slots. Gives the tokens that a budget would need for that."""
    spent = 0
    for file in files:
        for passage, entry, block in file.newest_first:
            if rank(entry, trusted=file.is_trusted)[0] is not Tier.SLOT:
                spent += passage.price(block)
                passage.show(block)
    return spent
