"""The journal's schema, as a list of migrations. SQLite's `user_version` counts those applied.

To change the schema, append a script to `STEPS`, and never edit one that has been released. It may
alter or drop anything, in SQL that SQLite 3.31 runs. A new `EventKind`, `Who`, `State` or `Scope`
needs a step too, if only an empty one: each transaction checks the version, so an older glmem then
refuses the journal, where it would take the new value for damage.

The releases that wrote format 1 check the version only when they connect. One that is still running
sets the journal aside if it misses a table or column of `_FORMAT_1`, so those stay.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from glmem.store.errors import JournalError
from glmem.store.journal.connection import connect, transaction, use_write_ahead_log, version_of

_FORMAT_1 = """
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

# Format 1 may or may not have the tables that are created here `IF NOT EXISTS`.
_FORMAT_2 = """
CREATE TABLE IF NOT EXISTS proposals (
    id TEXT PRIMARY KEY, store INTEGER NOT NULL, rejected INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL);
-- accepted: the time of the change that applies it. It goes in the transaction that ends that change.
ALTER TABLE proposals ADD COLUMN accepted REAL;
CREATE TRIGGER accepted_proposals_go AFTER UPDATE OF state ON changes WHEN old.state = 'pending'
    BEGIN DELETE FROM proposals WHERE accepted = new.time; END;
CREATE TABLE IF NOT EXISTS conversations_read (
    store INTEGER NOT NULL, conversation TEXT NOT NULL, lines INTEGER NOT NULL,
    size INTEGER NOT NULL, PRIMARY KEY (store, conversation));
ALTER TABLE conversations_read ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
CREATE TABLE IF NOT EXISTS entries_tidied (
    store INTEGER NOT NULL, entry TEXT NOT NULL, PRIMARY KEY (store, entry));
CREATE TABLE IF NOT EXISTS model_calls (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, automatic INTEGER NOT NULL);

-- The stores that the person changed before glmem had trust records. It is filled only once,
-- because later an agent's shell can make a change that passes for a person's.
CREATE TABLE IF NOT EXISTS changed_before_trust AS
    SELECT DISTINCT s.path, s.identity FROM changes c JOIN patches p ON p.change = c.id
    JOIN files f ON f.id = p.file JOIN stores s ON s.id = f.store
    WHERE c.who = 'person' AND s.scope = 'local' AND s.path NOT NULL AND s.identity NOT NULL;

CREATE TABLE IF NOT EXISTS event_details (event, automatic, detail);
ALTER TABLE events ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN detail TEXT NOT NULL DEFAULT '{}';
UPDATE events SET (automatic, detail) =
    (SELECT d.automatic, d.detail FROM event_details d WHERE event = id)
    WHERE id IN (SELECT event FROM event_details);
DROP TRIGGER IF EXISTS details_go_with_event;
DROP TABLE event_details;
-- Format 1 quoted the start of the prompt or error that caused a recall.
UPDATE events SET summary = rtrim(substr(summary, 1, instr(summary || '“', '“') - 1)),
    detail = CASE WHEN json_valid(detail) THEN json_remove(detail, '$.trigger') ELSE '{}' END
    WHERE automatic AND substr(summary, 1, instr(summary, '“')) NOT LIKE '% for the file “';

CREATE TABLE IF NOT EXISTS automatic_recalls (store, entry, count);
ALTER TABLE recalls ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;
UPDATE recalls SET automatic = coalesce((SELECT a.count FROM automatic_recalls a
    WHERE a.store = recalls.store AND a.entry = recalls.entry), 0);
DROP TABLE automatic_recalls;

-- inode: of the project's folder.
-- made_anew_after: the last change before the store was deleted and made again, or 0.
CREATE TABLE IF NOT EXISTS project_folders (store, inode);
CREATE TABLE IF NOT EXISTS fresh_starts (store, after_change);
ALTER TABLE stores ADD COLUMN inode TEXT;
ALTER TABLE stores ADD COLUMN made_anew_after INTEGER NOT NULL DEFAULT 0;
UPDATE stores SET inode = (SELECT p.inode FROM project_folders p WHERE store = id),
    made_anew_after = coalesce((SELECT after_change FROM fresh_starts WHERE store = id), 0);
DROP TABLE project_folders;
DROP TABLE fresh_starts;
DROP TABLE IF EXISTS migrations;

-- checked_change, checked_move: the last outside change, and move of git's HEAD, that were examined.
-- undecided: the ids of earlier outside changes that are to be examined again.
-- told_to: for an outside change that took text which git never had, the interfaces that said so.
ALTER TABLE stores ADD COLUMN checked_change INTEGER NOT NULL DEFAULT 0;
ALTER TABLE stores ADD COLUMN checked_move TEXT;
ALTER TABLE stores ADD COLUMN undecided TEXT;
UPDATE stores SET checked_change = (SELECT coalesce(max(id), 0) FROM changes);
ALTER TABLE changes ADD COLUMN told_to TEXT;
CREATE INDEX changes_to_tell ON changes (id) WHERE told_to NOT NULL;

-- Stops a release of format 1 that already has the journal open. It would take RAISE, which is a
-- constraint error, for damage. A bad JSON path is a plain error, and SQLite quotes it.
ALTER TABLE changes ADD COLUMN checks_format INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER refuse_older_glmem BEFORE INSERT ON changes WHEN NOT new.checks_format
    BEGIN SELECT json_extract('{}', 'a newer glmem has upgraded it, so restart this one'); END;
"""

STEPS = [_FORMAT_1, _FORMAT_2]


def missing_steps(db: sqlite3.Connection, path: Path | str) -> list[str]:
    """The steps that this journal still needs. Raises JournalError if it is too new to use."""
    if not 0 <= (version := version_of(db)) <= len(STEPS):
        raise JournalError(
            f"The journal {path} has format {version}, from a newer glmem, and is left alone. "
            "Upgrade glmem, and restart this program."
        )
    return STEPS[version:]


def migrate(db: sqlite3.Connection, path: Path | str) -> None:
    """Apply the missing steps in one transaction. A journal that has them all is not written to."""
    if missing_steps(db, path):
        use_write_ahead_log(db)
        with transaction(db, write=True):
            _apply(db, missing_steps(db, path))  # Another process may have been quicker.


def empty_journal(version: int | None = None) -> sqlite3.Connection:
    """A journal in RAM with no history, in the given format or else the latest."""
    db = connect(":memory:")
    _apply(db, STEPS[:version])
    return db


def _apply(db: sqlite3.Connection, steps: list[str]) -> None:
    for step in steps:
        for statement in _statements(step):
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {version_of(db) + 1}")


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
