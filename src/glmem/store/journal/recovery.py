"""Finishing or dropping the change that a killed writer left pending."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from glmem.store.disk import atomic
from glmem.store.disk.folder import Store
from glmem.store.disk.locking import locked
from glmem.store.errors import FileError, GlmemError, JournalError, file_error
from glmem.store.format.document import Signature
from glmem.store.format.encoding import encode
from glmem.store.journal import rows
from glmem.store.journal.database import Connection, Database
from glmem.store.journal.rows import Change, Patch


class _File(NamedTuple):
    store: Store
    name: str
    patch: Patch
    before: bytes | None
    after: bytes | None


def unfinished(database: Database, stores: Iterable[Store]) -> list[Change]:
    """The pending changes of these stores. If the caller holds the locks, their writers are dead."""

    def find(db: Connection) -> list[Change]:
        if not db.execute("SELECT 1 FROM changes WHERE state = 'pending'").fetchone():
            return []
        ids = ",".join(str(rows.store_id(db, store)) for store in stores)
        return rows.changes_where(db, f"state = 'pending' AND {rows.touching(f'({ids})')}")

    try:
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
            atomic.unstage(file.store.target(file.name))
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
            atomic.remove(file.store.path(file.name))
        else:
            atomic.replace(file.store.target(file.name), raw, file.patch.mode)
    except OSError as error:
        raise file_error("repair", file.store.path(file.name), error) from error
