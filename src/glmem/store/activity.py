"""What agents did that changed no file: recalls, injections, refusals and errors."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from glmem.store.access import StoreAccess
from glmem.store.errors import JournalError
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.model import Actor, Entry
from glmem.store.model import EventKind as EventKind

_MAX_SUMMARY = 500
_MAX_ENTRIES = 50


@dataclass(frozen=True)
class Event:
    id: int
    time: float
    kind: EventKind
    summary: str
    actor: Actor
    entries: Sequence[str]
    """Ids only: an entry's text is never copied here."""
    automatic: bool = False
    """Whether glmem recalled these unasked, and not for a model's own search."""
    detail: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Whatever else was recorded, such as what triggered a recall and why each entry matched."""

    @property
    def when(self) -> datetime:
        return datetime.fromtimestamp(self.time, UTC)


class Recalls(NamedTuple):
    """How often one entry was recalled."""

    times: int
    automatic: int
    """How many of those times glmem recalled it unasked."""
    last: float


@dataclass(frozen=True)
class Activity:
    memory: StoreAccess

    def record(
        self,
        kind: EventKind,
        summary: str,
        entries: Sequence[Entry] = (),
        *,
        automatic: bool = False,
        detail: Mapping[str, Any] | None = None,
    ) -> None:
        """Record an event. An unusable journal never fails the call that it belongs to.

        `detail` is kept as JSON. Like the summary, it must hold no credential.
        """
        memory, now, entries = self.memory, time.time(), entries[:_MAX_ENTRIES]
        actor, text = memory.actor, rows.storable(summary[:_MAX_SUMMARY])
        session = actor.session and rows.storable(actor.session)
        details = rows.storable(json.dumps(dict(detail or {}), ensure_ascii=False))

        def insert(db: Connection) -> None:
            ids = {store.scope: rows.store_id(db, store) for store in memory.stores}
            origin, named = ids[memory.stores[-1].scope], " ".join(entry.id for entry in entries)
            db.execute(
                "INSERT INTO events (time, kind, summary, who, interface, session, origin, entries,"
                " automatic, detail) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(now, kind, text, actor.who, actor.interface, session),
                    *(origin, named, automatic, details),
                ),
            )
            recalled = entries if kind is EventKind.RECALL else ()
            db.executemany(
                "INSERT INTO recalls (store, entry, count, last, automatic) VALUES (?, ?, 1, ?, ?)"
                " ON CONFLICT (store, entry) DO UPDATE SET count = count + 1, last = excluded.last,"
                " automatic = automatic + excluded.automatic",
                [(ids[entry.scope], entry.id, now, automatic) for entry in recalled],
            )

        try:
            memory.database.jot(insert)
        except JournalError as error:
            memory.warn(f"{error} History is not being kept.")

    def events(self, limit: int = 200) -> list[Event]:
        """The events in this project, and those outside any project, newest first."""

        def find(db: Connection) -> list[Event]:
            found = db.execute(
                "SELECT id, time, kind, summary, who, interface, session, entries, automatic, detail"
                f" FROM events WHERE origin IN {rows.store_ids(db, self.memory.stores)}"
                " ORDER BY id DESC LIMIT ?",
                (limit,),
            )
            return [
                Event(
                    *(id, rows.stored_time(at), rows.member(EventKind, kind), summary),
                    *(rows.stored_actor(*actor), ids.split(), bool(automatic), _parsed(detail)),
                )
                for id, at, kind, summary, *actor, ids, automatic, detail in found
            ]

        return self.memory.database.read(find)

    def recalls(self) -> dict[str, Recalls]:
        """By id, for each entry of this project and of global memory that was ever recalled."""

        def find(db: Connection) -> dict[str, Recalls]:
            found = db.execute(
                "SELECT entry, count, automatic, last FROM recalls"
                f" WHERE store IN {rows.store_ids(db, self.memory.stores)}"
            )
            return {entry: Recalls(*counts) for entry, *counts in found}

        return self.memory.database.read(find)

    def times_recalled(self, entry: Entry) -> int:
        def find(db: Connection) -> int:
            store = rows.find_store(db, self.memory.store(entry.scope))
            sql = "SELECT count FROM recalls WHERE store = ? AND entry = ?"
            return int((db.execute(sql, (store, entry.id)).fetchone() or [0])[0])

        return self.memory.database.read(find)

    def last_calls(self) -> dict[str, datetime]:
        """When an agent last called from this project, by interface."""

        def find(db: Connection) -> dict[str, datetime]:
            here = f"who = 'agent' AND origin IN {rows.store_ids(db, self.memory.stores[-1:])}"
            found = db.execute(
                f"SELECT interface, max(time) FROM (SELECT interface, time FROM events WHERE {here}"
                f" UNION ALL SELECT interface, time FROM changes WHERE {here}) GROUP BY interface"
            )
            return {
                interface: datetime.fromtimestamp(rows.stored_time(at), UTC)
                for interface, at in found
            }

        return self.memory.database.read(find)

    def revision(self) -> tuple[int, ...]:
        """A value that differs whenever there is a new change or event, in any project."""
        sql = (
            "SELECT (SELECT max(id) FROM events),"
            " (SELECT id FROM changes WHERE state != 'pending' ORDER BY id DESC LIMIT 1)"
        )
        return self.memory.database.read(lambda db: tuple(db.execute(sql).fetchone()))


def _parsed(detail: str) -> dict[str, Any]:
    try:
        return dict(json.loads(detail))
    except (TypeError, ValueError):
        return {}
