"""Changes that wait for the person's word. They are kept in the journal, and never injected or searched.

This is below `agent`, whose tools hold writes here. `glmem.inbox` makes the others, and applies them.
"""

from __future__ import annotations

import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import msgspec

from glmem.store.access import StoreAccess
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.model import Actor, Entry, EntryType, Scope, iso_time


class Action(StrEnum):
    """What a proposal would do, in the order in which the inbox lists them."""

    REPLACE = "replace"
    ADD = "add"
    DELETE = "delete"
    MERGE = "merge"
    ARCHIVE = "archive"
    CUES = "cues"


class Reference(NamedTuple):
    """An entry as it read when the proposal was made: any edit changes its id."""

    scope: Scope
    file: str
    id: str


def references(entries: Iterable[Entry]) -> tuple[Reference, ...]:
    return tuple(Reference(entry.scope, entry.file, entry.id) for entry in entries)


@dataclass(frozen=True)
class Proposal:
    action: Action
    by: Actor
    """The agent whose write is held, or the interface `learn` or `tidy`."""
    reason: str
    scope: Scope
    file: str = names.MEMORY
    text: str = ""
    type: EntryType | None = None
    cues: tuple[str, ...] = ()
    entries: tuple[Reference, ...] = ()
    """The entries that the proposal changes or removes."""
    basis: tuple[Reference, ...] = ()
    """The entries that it rests on and leaves alone, such as the newer side of a contradiction."""
    quote: str = ""
    said_in: str = ""
    """Who said the quote, in which conversation."""
    before: tuple[str, ...] = ()
    """The entry's commands. A proposal with the action `cues` has either these or cues."""
    said_at: str = ""
    """When the quote was said, which becomes the new entry's stamp."""
    folder: str = ""
    """Where the agent was started, as `Entry.folder`."""
    time: float = field(default_factory=time.time)
    id: str = field(default_factory=lambda: os.urandom(4).hex())
    """Random, so that it tells nothing about a text that is purged."""

    @property
    def source(self) -> str:
        return self.by.interface if self.is_from_model else str(self.by)

    @property
    def is_from_model(self) -> bool:
        """Whether `learn` or `tidy` made it, and not an agent's tool."""
        return self.by.interface in ("learn", "tidy")

    @property
    def scopes(self) -> set[Scope]:
        return {self.scope, *(ref.scope for ref in (*self.entries, *self.basis))}

    @property
    def substance(self) -> object:
        """A key that is equal for two proposals that would make the same change."""
        change = self.action, self.scope, self.file, self.text, frozenset(self.entries)
        return *change, self.action is Action.CUES and bool(self.before)


class Waiting(NamedTuple):
    """A proposal that can be accepted, with its entries as they stand."""

    proposal: Proposal
    entries: Sequence[Entry]
    basis: Sequence[Entry]

    def to_json(self) -> dict[str, Any]:
        proposal = self.proposal
        fields = ("id", "action", "text", "reason", "source", "scope", "file", "type", "cues")
        return {name: getattr(proposal, name) for name in (*fields, "quote", "said_in")} | {
            "before": proposal.before,
            "entries": [entry.id for entry in self.entries],
            "basis": [entry.id for entry in self.basis],
            "time": iso_time(proposal.time),
        }


@dataclass(frozen=True)
class Proposals:
    memory: StoreAccess

    def waiting(self) -> list[Waiting]:
        """The open proposals for this project and global memory, except where the entries have changed."""
        found = still_valid(
            self.undecided(), lambda scope, file: self.memory.store(scope).read(file)
        )
        return sorted(found, key=lambda waiting: list(Action).index(waiting.proposal.action))

    def undecided(self) -> list[Proposal]:
        """All open proposals, also those whose entries have changed: an undo makes them valid again."""
        return self._load(rejected=False)

    def rejected(self) -> list[Proposal]:
        return self._load(rejected=True)

    def add(self, proposals: Iterable[Proposal]) -> None:
        self.memory.database.write(lambda db: self.insert(db, proposals))

    def insert(self, db: Connection, proposals: Iterable[Proposal]) -> None:
        for proposal in proposals:
            store = self.memory.store(
                Scope.LOCAL if Scope.LOCAL in proposal.scopes else Scope.GLOBAL
            )
            body = rows.storable(json.dumps(asdict(proposal), ensure_ascii=False))
            db.execute(
                "INSERT INTO proposals (id, store, body) VALUES (?, ?, ?)",
                (proposal.id, rows.store_id(db, store), body),
            )

    def reject(self, proposals: Iterable[Proposal]) -> None:
        """Mark proposals as rejected. They are kept, so that the same is not proposed again."""
        self._for_each(proposals, "UPDATE proposals SET rejected = 1 WHERE id = ?")

    def reopen(self, proposals: Iterable[Proposal]) -> None:
        self._for_each(proposals, "UPDATE proposals SET rejected = 0 WHERE id = ?")

    def remove(self, proposals: Iterable[Proposal]) -> None:
        self._for_each(proposals, "DELETE FROM proposals WHERE id = ?")

    def remove_with_change(self, proposals: Iterable[Proposal], at: float) -> None:
        """Have them go just as the change of this time ends, even if the next start has to end it."""
        self._for_each(proposals, "UPDATE proposals SET accepted = ? WHERE id = ?", at)

    def _for_each(self, proposals: Iterable[Proposal], sql: str, *values: object) -> None:
        ids = [(*values, proposal.id) for proposal in proposals]
        self.memory.database.write(lambda db: db.executemany(sql, ids))

    def _load(self, *, rejected: bool) -> list[Proposal]:
        def find(db: Connection) -> list[tuple[str]]:
            ids = rows.store_ids(db, self.memory.stores)
            sql = f"SELECT body FROM proposals WHERE store IN {ids} AND rejected = ? ORDER BY rowid"
            return db.execute(sql, (rejected,)).fetchall()

        return [one for (body,) in self.memory.database.read(find) if (one := _parsed(body))]


def still_valid(
    proposals: Sequence[Proposal], read: Callable[[Scope, str], Document]
) -> Iterator[Waiting]:
    """The proposals whose entries are unchanged and unpinned, or whose new text is not there yet."""
    wanted: defaultdict[tuple[Scope, str], set[str]] = defaultdict(set)
    for proposal in proposals:
        for scope, file, id in (*proposal.entries, *proposal.basis):
            wanted[scope, file].add(id)
    read = cache(read)
    found = {id: e for place, ids in wanted.items() for id, e in read(*place).find_all(ids).items()}
    for proposal in proposals:
        if proposal.action is Action.ADD and _is_there(
            proposal, read(proposal.scope, proposal.file)
        ):
            continue
        if all(ref.id in found for ref in (*proposal.entries, *proposal.basis)):
            entries = [found[ref.id] for ref in proposal.entries]
            has_cues = proposal.action is Action.CUES and any(
                entry.before if proposal.before else entry.cues for entry in entries
            )
            if not (has_cues or any(entry.pinned for entry in entries)):
                yield Waiting(proposal, entries, [found[ref.id] for ref in proposal.basis])


def _is_there(proposal: Proposal, document: Document) -> bool:
    near = document.containing(max(proposal.text.split("\n"), key=len).encode(errors="replace"))
    return any(entry.text == proposal.text for entry in near)


def _parsed(body: str) -> Proposal | None:
    """The proposal in a row's JSON. None if that is damaged."""
    try:
        return msgspec.json.decode(body, type=Proposal)
    except ValueError:
        return None
