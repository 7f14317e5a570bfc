"""The journal's other tables that can hold what a user wrote, and dropping their rows that do.

**A new table that can hold such text must be listed in `TEXT_TABLES`.** A test fails while a table
is in neither list.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

from glmem.purge.needles import Needles
from glmem.store.format.markdown import comparable
from glmem.store.journal.database import Connection


class TextTable(NamedTuple):
    """A row is deleted if one of its `columns`, plain or JSON, holds the text or the entry's id."""

    name: str
    columns: tuple[str, ...]


TEXT_TABLES = [
    # A recall that found the entry goes whole, as its query hints at the text. Others lose the id.
    TextTable("events", ("summary", "detail", "CASE kind WHEN 'recall' THEN entries END")),
    TextTable("proposals", ("body",)),
    TextTable("entries_tidied", ("entry",)),
]
OTHER_TABLES = {
    *("bases", "patches", "changes", "files"),  # `clean_history` rewrites these.
    *("stores", "changed_before_trust", "dismissals", "recalls", "sqlite_sequence"),
    *("conversations_read", "model_calls"),
}

_FRAGMENT = 8
"""The fewest characters of a text or token that give it away."""
_START = 30
"""How many of a text's first characters are searched for."""
_ID = re.compile(r"\b[0-9a-f]{12}\b")
_WORDS = (re.compile(r"[^\s“”\"'`…]+"), re.compile(r"[\w+/-]+"))
_CODE = re.compile(r"[\w+/-]{12,}")


class Traces:
    """Recognises a purged text in a query or summary, in any letter case and from only a part of it."""

    def __init__(self, secrets: Iterable[str], texts: Iterable[str], ids: Set[str]) -> None:
        secrets, texts = ([comparable(text) for text in found] for found in (secrets, texts))
        starts = [text[:_START] for text in texts if len(text) >= _FRAGMENT]
        self._needles = Needles([*starts, *(secret[:_START] for secret in secrets)])
        codes = {word for secret in secrets for word in secret.split() if word == secret}
        codes |= {c for t in (*texts, *secrets) for c in _CODE.findall(t) if not c.isalpha()}
        self._codes = "\n".join(codes)
        self._starts = {
            c[at : at + _FRAGMENT] for c in codes for at in range(len(c) - _FRAGMENT + 1)
        }
        self.ids = ids

    def are_in(self, text: str) -> bool:
        text = comparable(text)
        words = (word for pattern in _WORDS for word in pattern.findall(text))
        return (
            self._needles.are_in(text.encode(errors="replace"))
            or not self.ids.isdisjoint(_ID.findall(text))
            or any(word[:_FRAGMENT] in self._starts and word in self._codes for word in words)
        )


def clean_tables(db: Connection, traces: Traces) -> None:
    for table in TEXT_TABLES:
        found = db.execute(f"SELECT rowid, {', '.join(table.columns)} FROM {table.name}").fetchall()
        db.executemany(
            f"DELETE FROM {table.name} WHERE rowid = ?",
            [(row[0],) for row in found if traces.are_in("\0".join(_strings(list(row[1:]))))],
        )
    for id, entries in db.execute("SELECT id, entries FROM events WHERE entries != ''").fetchall():
        if (others := " ".join(e for e in entries.split() if e not in traces.ids)) != entries:
            db.execute("UPDATE events SET entries = ? WHERE id = ?", (others, id))
    found = db.execute("SELECT rowid, entry FROM recalls").fetchall()
    doomed = [(row,) for row, entry in found if entry in traces.ids]
    db.executemany("DELETE FROM recalls WHERE rowid = ?", doomed)


def _strings(value: object) -> Iterator[str]:
    """All the text in a value, with JSON's escapes undone."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for inner in value:
            yield from _strings(inner)
    elif isinstance(value, str):
        yield value
        try:
            yield from _strings(json.loads(value)) if value.startswith(("{", "[")) else ()
        except ValueError:
            return
