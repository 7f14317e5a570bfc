"""The one way to open a SQLite file: the journal or a search index."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.locations import make_private
from glmem.store.errors import JournalError

OLDEST_SQLITE = (3, 31)
WAIT_SECONDS = 10.0


def require_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed, found = (
            ".".join(map(str, v)) for v in (OLDEST_SQLITE, sqlite3.sqlite_version_info)
        )
        raise JournalError(
            f"glmem needs SQLite {needed} or later, and this Python has {found}. "
            "Reinstall glmem with a newer Python, such as one from `uv python install`."
        )


def create_private(path: Path) -> None:
    """Make an empty file that only its owner can read, unless there is one. Raises OSError."""
    make_private(path.parent)
    # Never opened if it exists: closing any descriptor would drop SQLite's locks on it.
    with contextlib.suppress(FileExistsError):
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))


def connect(
    path: Path | str, wait: float = WAIT_SECONDS, *, durable: bool = True, untouched: bool = False
) -> sqlite3.Connection:
    """Open `path` for any thread, with no implicit transactions, and deleted rows overwritten.

    A commit that is not `durable` may be lost with the power. An `untouched` file is only read,
    and neither it nor the files beside it change by one byte.
    """
    name = _untouched_uri(Path(path)) if untouched else path
    db = sqlite3.connect(name, isolation_level=None, check_same_thread=False, uri=untouched)
    try:
        set_patience(db, wait, durable=durable)
        db.execute("PRAGMA secure_delete = ON")
        db.execute("PRAGMA cache_size = -4000")
    except BaseException:
        db.close()
        raise
    return db


def _untouched_uri(path: Path) -> str:
    # An ordinary connection, even a read-only one, makes or marks the -wal and -shm files.
    # Without them nobody has the database open, and the main file is all of it.
    has_log = all(os.path.exists(f"{path}{suffix}") for suffix in ("-wal", "-shm"))
    return f"{path.absolute().as_uri()}?{'mode=ro&readonly_shm=1' if has_log else 'immutable=1'}"


def set_patience(db: sqlite3.Connection, wait: float, *, durable: bool) -> None:
    """Set how long to wait for another writer, and whether a commit waits for the disk."""
    db.execute(f"PRAGMA busy_timeout = {wait * 1000:.0f}")
    db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
    db.execute(f"PRAGMA fullfsync = {int(durable)}")  # On macOS a plain fsync stops at the drive.


def use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Switch to WAL. SQLite does not wait here when several processes create a file at once."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return


@contextlib.contextmanager
def transaction(db: sqlite3.Connection, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with db:
        yield db


def compact(db: sqlite3.Connection) -> bool:
    """Rewrite the file and empty its log. False if a reader kept old pages in the log."""
    db.execute("VACUUM")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def error_code(error: Exception) -> int:
    """SQLite's primary result code; 0 for an error that did not come from SQLite itself."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_busy(error: Exception) -> bool:
    busy = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)
    return error_code(error) in busy


def inode_of(path: Path) -> int | None:
    """The file's inode, by which a connection notices that its file was deleted or replaced."""
    try:
        return path.stat().st_ino
    except OSError:
        return None
