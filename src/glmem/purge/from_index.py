"""Removing from every index, down to the bytes, whatever is no longer in the Markdown."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from pathlib import Path

from glmem.recall.index.file_update import known_files, prune_file
from glmem.recall.index.index_file import FAULTS, VERSION, index_folder, remove_index
from glmem.recall.index.store_index import read_listed
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs
from glmem.store.disk.locking import WAIT_SECONDS
from glmem.store.journal.connecting import compact, connect, is_busy, transaction, version_of
from glmem.store.journal.database import Connection
from glmem.store.model import Scope


def purge_indexes(dirs: Dirs) -> list[Path]:
    """Call it once the text has left the Markdown. Gives the files that may still hold it.

    All projects' indexes are cleaned, because the entry may have been moved from one of them.
    """
    folder, failed = index_folder(dirs), []
    found = {path.with_suffix(".sqlite3") for path in folder.glob("*.sqlite3*")}
    for path in sorted(found):
        try:
            if not _clean(path):
                remove_index(path)
        except (OSError, sqlite3.Error):
            failed.append(path)
    return failed


def _clean(path: Path) -> bool:
    """False for an index that is corrupt, of another version, or of a store that is gone."""
    if not path.exists():
        return False
    try:
        with contextlib.closing(connect(path, WAIT_SECONDS, durable=False)) as db:
            if version_of(db) != VERSION:
                return False
            root, scope = db.execute("SELECT root, scope FROM about").fetchone()
            store = Store(Scope(scope), Path(os.fsdecode(root)))
            if not store.exists:
                return False
            with transaction(db, write=True):
                _drop_what_is_gone(db, store)
            if not compact(db):
                raise OSError("A reader keeps old pages in the log.")
            return True
    except FAULTS as error:
        if is_busy(error):
            raise
        return False


def _drop_what_is_gone(db: Connection, store: Store) -> None:
    """Delete the rows of every entry that is no longer in its file as it was indexed."""
    listed = store.scan().files
    for name, signature in known_files(db)[0].items():
        if signature is None or signature != listed.get(name):
            prune_file(db, read_listed(store, name, listed))
    # FTS5 deletes by adding a note that repeats the terms. Only a rebuild is sure to drop both.
    db.execute("INSERT INTO words (words) VALUES ('rebuild')")
