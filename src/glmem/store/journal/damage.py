"""Telling a damaged journal from a mistake in the code, which must not cost anyone their history."""

from __future__ import annotations

import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

from glmem.store.journal.connecting import connect, error_code, transaction, version_of
from glmem.store.journal.migrations import STEPS, empty_journal

# A busy, full or read-only disk has a code of its own, and says nothing about the file.
_SUSPICIOUS = (0, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_COLUMNS = """
    SELECT t.name, c.name, lower(c.type), c."notnull" OR c.pk
    FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type != ''"""
_TRIGGERS = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'"


class DamagedError(sqlite3.DatabaseError):
    """Stored bytes that fail their checksum, or a value that glmem cannot have written."""


def is_damaged(path: Path, error: Exception) -> bool:
    """Whether the file is damaged: either `error` proves it, or a check of the file then finds it."""
    if isinstance(error, DamagedError | zlib.error | struct.error) or error_code(error) in _DAMAGED:
        return True
    if error_code(error) not in _SUSPICIOUS:
        return False
    try:
        with closing(connect(path)) as db, transaction(db):
            sound = db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            return not sound or _is_garbled(db)
    except (sqlite3.Error, UnicodeError) as failure:  # SQLite may quote a garbled schema.
        return error_code(failure) in (*_SUSPICIOUS, *_DAMAGED)


def _is_garbled(db: sqlite3.Connection) -> bool:
    """Look for what `integrity_check` misses, by comparing with an empty journal of the same format."""
    if not 0 <= (version := version_of(db)) <= len(STEPS):
        return False
    try:
        with closing(empty_journal(version)) as empty:
            columns, triggers = empty.execute(_COLUMNS).fetchall(), dict(empty.execute(_TRIGGERS))
    except sqlite3.Error:
        return False  # A step that fails even on an empty journal is itself the mistake.
    has_other_trigger = any(triggers.get(name, sql) != sql for name, sql in db.execute(_TRIGGERS))
    return has_other_trigger or _has_garbled_column(db, columns)


def _has_garbled_column(db: sqlite3.Connection, expected: list[tuple[str, str, str, int]]) -> bool:
    """Whether a value has the wrong type. Raises on a garbled column name, or on bad UTF-8."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    for table, column, kind, required in expected:
        if table not in tables:
            continue
        sql = f"SELECT 1 FROM {table} WHERE typeof(`{column}`) NOT IN (?, ?)"
        if db.execute(sql, (kind, kind if required else "null")).fetchone():
            return True
        if kind == "text":
            db.execute(f"SELECT DISTINCT `{column}` FROM {table}").fetchall()  # Decodes each.
    return False
