"""The journal's schema, as named steps that are each applied once, in one transaction.

Every glmem on a machine shares one journal, and an older one may be running beside this one. It
refuses a higher `user_version`, and takes a kind, who or state that it does not know for damage.
So a step only adds: tables, indexes and triggers, each `IF NOT EXISTS`. Append new steps to `STEPS`,
and never change one that has been released.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

from glmem.store.errors import JournalError
from glmem.store.journal.connecting import connect, transaction, use_write_ahead_log, version_of

FORMAT = 1
"""The `user_version`. Raising it locks every older glmem out of the journal."""

_FIRST_TABLES = """
CREATE TABLE IF NOT EXISTS stores (
    id INTEGER PRIMARY KEY, path BLOB UNIQUE, scope TEXT NOT NULL, identity TEXT,
    observed INTEGER NOT NULL DEFAULT 0, listed INTEGER NOT NULL DEFAULT 1);
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY, store INTEGER NOT NULL, name BLOB NOT NULL,
    signature TEXT, size INTEGER NOT NULL, crc INTEGER NOT NULL, encoding TEXT,
    UNIQUE (store, name));
CREATE TABLE IF NOT EXISTS bases (file INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, action TEXT NOT NULL,
    summary TEXT NOT NULL, who TEXT NOT NULL, interface TEXT NOT NULL, session TEXT,
    origin INTEGER, reverts INTEGER, entries TEXT NOT NULL, state TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS changes_by_time ON changes (time);
CREATE INDEX IF NOT EXISTS changes_pending ON changes (id) WHERE state = 'pending';
CREATE TABLE IF NOT EXISTS patches (
    id INTEGER PRIMARY KEY, change INTEGER NOT NULL, file INTEGER NOT NULL,
    encoding_before TEXT, encoding_after TEXT, mode INTEGER,
    size INTEGER NOT NULL, crc INTEGER NOT NULL, hunks BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS patches_by_change ON patches (change);
CREATE INDEX IF NOT EXISTS patches_by_file ON patches (file);
CREATE TABLE IF NOT EXISTS events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, kind TEXT NOT NULL,
    summary TEXT NOT NULL, who TEXT NOT NULL, interface TEXT NOT NULL, session TEXT,
    origin INTEGER, entries TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS recalls (
    store INTEGER NOT NULL, entry TEXT NOT NULL, count INTEGER NOT NULL, last REAL NOT NULL,
    PRIMARY KEY (store, entry));
CREATE TABLE IF NOT EXISTS dismissals (
    store INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (store, key));
"""

# The trigger also fires in an older glmem, so its purges and expiry take the details along.
_EVENT_DETAILS = """
CREATE TABLE IF NOT EXISTS event_details (
    event INTEGER PRIMARY KEY, automatic INTEGER NOT NULL, detail TEXT NOT NULL);
CREATE TRIGGER IF NOT EXISTS details_go_with_event AFTER DELETE ON events
    BEGIN DELETE FROM event_details WHERE event = old.id; END;
CREATE TABLE IF NOT EXISTS automatic_recalls (
    store INTEGER NOT NULL, entry TEXT NOT NULL, count INTEGER NOT NULL,
    PRIMARY KEY (store, entry));
"""

# Filled once: after the upgrade, an agent's shell can make a change that passes for a person's.
_CHANGED_BEFORE_TRUST = """
CREATE TABLE IF NOT EXISTS changed_before_trust (path BLOB NOT NULL, identity TEXT NOT NULL);
INSERT INTO changed_before_trust
    SELECT DISTINCT s.path, s.identity FROM changes c JOIN patches p ON p.change = c.id
    JOIN files f ON f.id = p.file JOIN stores s ON s.id = f.store
    WHERE c.who = 'person' AND s.scope = 'local' AND s.path NOT NULL AND s.identity NOT NULL;
"""

_PROJECT_FOLDERS = """
CREATE TABLE IF NOT EXISTS project_folders (store INTEGER PRIMARY KEY, inode TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS fresh_starts (store INTEGER PRIMARY KEY, after_change INTEGER NOT NULL);
"""

_INBOX = """
CREATE TABLE IF NOT EXISTS proposals (
    id TEXT PRIMARY KEY, store INTEGER NOT NULL, rejected INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS conversations_read (
    store INTEGER NOT NULL, conversation TEXT NOT NULL, lines INTEGER NOT NULL,
    size INTEGER NOT NULL, PRIMARY KEY (store, conversation));
CREATE TABLE IF NOT EXISTS entries_tidied (
    store INTEGER NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (store, entry));
CREATE TABLE IF NOT EXISTS model_calls (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, automatic INTEGER NOT NULL);
"""

STEPS = {
    "first tables": f"{_FIRST_TABLES} PRAGMA user_version = {FORMAT};",
    "event details": _EVENT_DETAILS,
    "changed before trust": _CHANGED_BEFORE_TRUST,
    "project folders": _PROJECT_FOLDERS,
    "inbox": _INBOX,
}


def missing_steps(db: sqlite3.Connection, path: Path | str) -> list[str]:
    """The steps that this journal still needs. Raises JournalError if it is too new to use.

    Steps of a newer glmem are no obstacle, since they only added.
    """
    if (version := version_of(db)) > FORMAT:
        raise JournalError(
            f"The journal {path} has format {version}, from a newer glmem, and is left alone. "
            "Upgrade glmem."
        )
    listed = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchall()
    done = db.execute("SELECT name FROM migrations").fetchall() if listed and version else []
    return [name for name in STEPS if (name,) not in done]


def migrate(db: sqlite3.Connection, path: Path | str) -> None:
    """Apply the missing steps. A journal that has them all is not written to."""
    if missing := missing_steps(db, path):
        use_write_ahead_log(db)
    for name in missing:
        with transaction(db, write=True):
            if name in missing_steps(db, path):  # Another process may have been quicker.
                _apply(db, name)


def empty_journal() -> sqlite3.Connection:
    """A journal in RAM, with every table and no history."""
    db = connect(":memory:")
    for name in STEPS:
        _apply(db, name)
    return db


def _apply(db: sqlite3.Connection, name: str) -> None:
    for statement in _statements(STEPS[name]):
        db.execute(statement)
    db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY, time REAL NOT NULL)")
    db.execute("INSERT OR REPLACE INTO migrations VALUES (?, ?)", (name, time.time()))


def _statements(script: str) -> Iterator[str]:
    """Cut a script into statements, because `executescript` would commit the transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    if statement:
        yield statement
