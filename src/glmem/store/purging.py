"""Removing an entry's text from the Markdown and from every byte of the journal."""

from __future__ import annotations

import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from glmem.store import diffing, journal
from glmem.store.database import Connection
from glmem.store.diffing import Hunk
from glmem.store.draft import Draft
from glmem.store.history import PURGE
from glmem.store.model import Entry
from glmem.store.stamps import STAMP

if TYPE_CHECKING:
    from glmem.store.memory import Memory

_SHORTEST = 8
"""Shorter lines of a longer entry, such as a code fence, belong to too much else to be erased."""


@dataclass(frozen=True)
class Purged:
    entry: Entry
    still_in: list[Path]
    """Files that have some of the same text in another entry, which was left alone."""
    log_emptied: bool
    """False if a reader kept SQLite from emptying its log, where old pages may then remain."""
    set_aside: list[Path]
    """Corrupt journals, which cannot be searched."""


def purge(memory: Memory, entry: Entry, also: Iterable[str] = ()) -> Purged:
    """Remove `entry` beyond recovery. `also` has pieces of it, such as a key, to erase anywhere."""
    store = memory.store(entry.scope)
    memory.history.observe()

    def plan(draft: Draft) -> bytes:
        document = draft.read(store, entry.file)
        span = document.locate([entry])[0]
        draft.remove(store, [entry])
        draft.summary = f"Purged an entry from {entry.scope} {entry.file}"
        return document.data[span.start : span.end]

    raw = memory.change(PURGE, plan, stores=[store])
    lines = [line.strip() for line in raw.splitlines()]
    pieces = {line for line in lines if len(line) >= _SHORTEST} or {raw.strip()}
    pieces |= {
        unicodedata.normalize(form, text).encode() for text in also for form in ("NFC", "NFD")
    }
    ordered = sorted(filter(None, pieces), key=len, reverse=True)
    still_in = memory.database.write(partial(_scrub, entry, ordered))
    return Purged(entry, still_in, memory.database.compact(), memory.database.set_aside_copies())


def _scrub(entry: Entry, pieces: list[bytes], db: Connection) -> list[Path]:
    """Overwrite in place with as many `*`, so that the offsets of all later patches still hold."""
    still_in, touched = [], set()
    rows = db.execute(
        "SELECT f.id, f.name, s.path, b.content FROM files f JOIN stores s ON s.id = f.store"
        " JOIN bases b ON b.file = f.id"
    ).fetchall()
    for file, name, root, packed in rows:
        base = zlib.decompress(packed)
        patches = db.execute(
            "SELECT id, change, hunks FROM patches WHERE file = ?", (file,)
        ).fetchall()
        found = [p for p in pieces if p in base or any(p in hunks for _, _, hunks in patches)]
        if not found:
            continue
        now = journal.content(db, file)
        if root and any(piece in now for piece in found):
            still_in.append(Path(journal.name_text(root), journal.name_text(name)))
        gone = [piece for piece in found if piece not in now]
        journal.set_base(db, file, _blanked(base, gone))
        for id, change, hunks in patches:
            if any(piece in hunks for piece in gone):
                touched.add(change)
                clean = (
                    Hunk(at, _blanked(a, gone), _blanked(b, gone))
                    for at, a, b in diffing.unpack(hunks)
                )
                db.execute("UPDATE patches SET hunks = ? WHERE id = ?", (diffing.pack(clean), id))
    _scrub_summaries(db, entry, pieces, touched)
    return still_in


def _scrub_summaries(db: Connection, entry: Entry, pieces: list[bytes], touched: set[int]) -> None:
    """Summaries quote the start of a text, cut anywhere, so they are replaced and not searched."""
    words = [piece.decode(errors="replace") for piece in pieces]
    for id, summary, reverts in db.execute(
        "SELECT id, summary, reverts FROM changes ORDER BY id"
    ).fetchall():
        if id in touched or reverts in touched or any(word in summary for word in words):
            touched.add(id)
            db.execute(
                "UPDATE changes SET summary = 'A change to text that was purged', entries = '',"
                " state = CASE state WHEN 'done' THEN 'skipped' ELSE state END"
                " WHERE id = ? AND action != ?",
                (id, PURGE),
            )
    for id, summary, entries in db.execute("SELECT id, summary, entries FROM events").fetchall():
        if entry.id in entries or any(word in summary for word in words):
            db.execute("DELETE FROM events WHERE id = ?", (id,))
    db.execute("DELETE FROM recalls WHERE entry = ?", (entry.id,))


def _blanked(data: bytes, pieces: list[bytes]) -> bytes:
    for piece in pieces:
        if not STAMP.fullmatch(piece):
            data = data.replace(piece, b"*" * len(piece))
    return data
