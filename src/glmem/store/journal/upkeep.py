"""The journal's upkeep: outside changes come in, old ones go, and a killed writer's change is settled."""

from __future__ import annotations

import contextlib
import time
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locking import locked
from glmem.store.errors import FileError, GlmemError, JournalError, file_error
from glmem.store.format.document import Document, Signature
from glmem.store.format.encoding import encode
from glmem.store.journal import diff, rows
from glmem.store.journal.database import Connection, Database
from glmem.store.journal.diff import Hunk
from glmem.store.journal.rows import Change, Known, Patch, State
from glmem.store.model import Actor, Who

# Recording outside changes.

OUTSIDE = Actor(Who.OUTSIDE, "file")
_TURN_SECONDS = 0.05
_DAY = 86_400


def observe(database: Database, store: Store) -> None:
    """Record what other programs did to a store. It writes nothing there and takes no lock."""
    follow_move(database, store)
    listing = store.scan()
    if listing.problems:
        return  # A folder that cannot be listed is not one whose files were deleted.
    is_observed, seen = database.read(partial(_signatures, store))
    now = {name: rows.signature_text(signature) for name, signature in listing.files.items()}
    stale = sorted(
        name for name in now.keys() | seen.keys() if now.get(name, "") != seen.get(name, "")
    )
    if stale or (not is_observed and store.exists):
        remaining = iter(stale)
        while database.write(partial(_catch_up_some, store, remaining)):
            time.sleep(_TURN_SECONDS / 2)  # SQLite has no queue, so let waiting writers in.


def follow_move(database: Database, store: Store) -> None:
    """Update the recorded path of a store that was moved, since changes name their stores by path."""

    def is_stale(db: Connection) -> bool:
        sql = "SELECT 1 FROM stores WHERE id = ? AND path IS NOT ?"
        id = rows.find_store(db, store)
        is_moved = db.execute(sql, (id, bytes(store.root))).fetchone()
        return bool(is_moved) or rows.was_made_anew(db, id, store)

    if database.read(is_stale):
        database.write(lambda db: rows.store_id(db, store))


def _signatures(store: Store, db: Connection) -> tuple[bool, dict[str, str | None]]:
    id = rows.find_store(db, store)
    row = db.execute("SELECT observed FROM stores WHERE id = ?", (id,)).fetchone()
    found = db.execute(
        "SELECT name, signature FROM files WHERE store = ? AND encoding NOT NULL", (id,)
    )
    return bool(row and row[0]), {rows.name_text(name): signature for name, signature in found}


def _catch_up_some(store: Store, remaining: Iterator[str], db: Connection) -> bool:
    """Record outside changes to files for `_TURN_SECONDS`. True if there may be more to do.

    Files are read inside the transaction: no writer can then begin, and one that has begun is pending.
    """
    id, deadline = rows.store_id(db, store), time.monotonic() + _TURN_SECONDS
    for name in remaining:
        if (document := store.read(name)).readable:
            catch_up(db, store, id, document)
        if time.monotonic() > deadline:
            return True
    db.execute("UPDATE stores SET observed = 1 WHERE id = ?", (id,))
    return False


def catch_up(db: Connection, store: Store, id: int, document: Document) -> Known:
    """Record whatever was done to a file outside glmem. Gives the file as the journal now has it."""
    data, encoding = document.data, document.encoding if document.exists else None
    last = rows.known(db, id, document.name)
    if last and last.id in rows.being_written(db):
        return last
    if last is None:
        # In a store that was seen before, a new file is a change. Otherwise history starts with it.
        is_news = db.execute("SELECT observed FROM stores WHERE id = ?", (id,)).fetchone()[0]
        base, base_encoding = (b"", None) if is_news else (data, encoding)
        file = db.execute(
            "INSERT INTO files (store, name, size, crc) VALUES (?, ?, 0, 0)",
            (id, document.name.encode(errors="surrogateescape")),
        ).lastrowid
        last = Known(file or 0, None, len(base), zlib.crc32(base), base_encoding)
        rows.set_base(db, last.id, base)
    now = Known(
        last.id, rows.signature_text(document.signature), len(data), zlib.crc32(data), encoding
    )
    if (last.size, last.crc, last.encoding is None) != (now.size, now.crc, encoding is None):
        _record_outside(db, store, document, last, now)
    if now != last:
        rows.set_known(db, now)
    return now


def _record_outside(
    db: Connection, store: Store, document: Document, last: Known, now: Known
) -> None:
    data = document.data
    at_line_end = last.size == 0 or b"\n" in data[last.size - 1 : last.size + 2]
    if (
        now.size > last.size
        and at_line_end
        and zlib.crc32(memoryview(data)[: last.size]) == last.crc
    ):
        hunks, verb = [Hunk(last.size, b"", data[last.size :])], "Added to"
    else:
        hunks = diff.diff(rows.content(db, last.id), data)
        verb = "Changed" if data.strip() else "Emptied"
    verb = "Deleted" if now.encoding is None else "Created" if last.encoding is None else verb
    change = Change("outside", f"{verb} {store.scope} {document.name}", OUTSIDE, time.time())
    patch = Patch(last.id, last.encoding, now.encoding, None, now.size, now.crc, hunks)
    rows.insert_change(db, replace(change, state=State.DONE), None, [patch])


# Dropping old history.


def expire(database: Database, days: int) -> None:
    """Forget changes and events older than `days`, by folding their patches into the bases.

    Age is counted from the last use before today, so a clock that is wrong for a day erases nothing.
    """
    cutoff = database.read(_last_use_before_today) - days * _DAY
    # A day's grace, so that large files are folded once a day and not at every start.
    sql = "SELECT 1 FROM changes WHERE time < :t UNION ALL SELECT 1 FROM events WHERE time < :t"
    if days and database.read(lambda db: db.execute(sql, {"t": cutoff - _DAY}).fetchone()):
        database.write(partial(_expire, cutoff))


def _last_use_before_today(db: Connection) -> float:
    # By id, so that what was recorded under an earlier wrong clock does not count for long.
    sql = "SELECT time FROM {} WHERE time < ? ORDER BY id DESC LIMIT 1"
    found = (
        db.execute(sql.format(table), (time.time() - _DAY,)) for table in ("changes", "events")
    )
    return max((float(at) for last in found for (at,) in last), default=0)


def _expire(cutoff: float, db: Connection) -> None:
    # By id, so that a clock that was once wrong cannot take a link out of the middle of a chain.
    sql = "SELECT coalesce(min(id), 1 << 62) FROM changes WHERE time >= ? OR state = 'pending'"
    first_kept = db.execute(sql, (cutoff,)).fetchone()[0]
    sql = "SELECT file, max(id) FROM patches WHERE change < ? GROUP BY file"
    for file, last in db.execute(sql, (first_kept,)).fetchall():
        rows.set_base(db, file, rows.content(db, file, last + 1))
    db.execute("DELETE FROM patches WHERE change < ?", (first_kept,))
    db.execute("DELETE FROM changes WHERE id < ?", (first_kept,))
    db.execute("DELETE FROM events WHERE time < ?", (cutoff,))
    db.execute("DELETE FROM files WHERE encoding IS NULL AND id NOT IN (SELECT file FROM patches)")
    db.execute("DELETE FROM bases WHERE file NOT IN (SELECT id FROM files)")


# Finishing or dropping the change that a killed writer left pending.


class _File(NamedTuple):
    store: Store
    name: str
    patch: Patch
    before: bytes | None
    after: bytes | None


def unfinished(database: Database, stores: Iterable[Store]) -> list[Change]:
    """The pending changes of these stores. If the caller holds the locks, their writers are dead."""

    def find(db: Connection) -> list[Change]:
        ids = ",".join(str(rows.store_id(db, store)) for store in stores)
        return rows.changes_where(db, f"state = 'pending' AND {rows.touching(f'({ids})')}")

    try:  # A read comes first, since there is seldom any and a write waits for the disk.
        sql = "SELECT 1 FROM changes WHERE state = 'pending'"
        return database.write(find) if database.read(lambda db: db.execute(sql).fetchone()) else []
    except JournalError:
        return []


def settle_if_abandoned(database: Database, stores: list[Store]) -> None:
    """For readers: settle what is pending, unless its writer is alive and holds the lock."""
    for change in unfinished(database, stores):
        with (
            contextlib.suppress(GlmemError),
            locked((s for s, _ in change.files if s.exists), wait=0),
        ):
            if change.id in (still.id for still in unfinished(database, stores)):
                settle(database, change)


def settle(database: Database, change: Change) -> None:
    """Recover a pending change: if any of its files was written, write the rest, or else drop it."""
    files = database.read(lambda db: _files(db, change))
    written: dict[int, Signature | None] = {}
    waiting = []
    for file in files:
        with contextlib.suppress(FileError):
            file_io.unstage(file.store.target(file.name))
            raw, signature = file.store.read_raw(file.name)
            now = raw if signature else None
            if now == file.after or _appended_to(now, file):
                written[file.patch.file] = None
            elif now == file.before or _torn(now, file):
                waiting.append((file, now))
    # In order, and only as far as there is no gap: text is never removed unless its copy arrived.
    for file, now in waiting:
        earlier = files[: files.index(file)]
        go_on = bool(written) and all(other.patch.file in written for other in earlier)
        if go_on:
            written[file.patch.file] = None
        if (wanted := file.after if go_on else file.before) != now:
            _put(file, wanted)
    database.write(lambda db: rows.finish(db, change.id, written))


def _files(db: Connection, change: Change) -> list[_File]:
    found = []
    for (store, name), patch in zip(change.files, rows.patches_of(db, change.id), strict=False):
        before, after = rows.around(db, patch)
        raw_before = encode(before, patch.encoding_before) if patch.encoding_before else None
        raw_after = encode(after, patch.encoding_after) if patch.encoding_after else None
        if store.exists:
            found.append(_File(store, name, patch, raw_before, raw_after))
    return found


def _appended_to(now: bytes | None, file: _File) -> bool:
    """Whether the file was written, and another program has added to it since."""
    if now is None or file.after is None or not now.startswith(file.after):
        return False
    return len(file.after) > len(file.before or b"") or not now.startswith(file.before or b"")


def _torn(now: bytes | None, file: _File) -> bool:
    """Whether the file holds all that it held, and only the start of an append."""
    if now is None or file.before is None or file.after is None:
        return False
    return now.startswith(file.before) and file.after.startswith(now)


def _put(file: _File, raw: bytes | None) -> None:
    try:
        if raw is None:
            file_io.remove(file.store.path(file.name))
        else:
            file_io.replace(file.store.target(file.name), raw, file.patch.mode)
    except OSError as error:
        raise file_error("repair", file.store.path(file.name), error) from error
