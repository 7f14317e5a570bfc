"""Scrubbing purged text out of the Markdown, the journal and the indexes, and checking that it is gone."""

from __future__ import annotations

import contextlib
import json
import mmap
import os
import re
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from glmem.purge.lineage import BASE, Cuts, Lineage, spellings_of
from glmem.search.index import (
    CONVERSATIONS,
    FAULTS,
    VERSION,
    index_folder,
    known_files,
    prune_file,
    read_listed,
    remove_index,
)
from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs
from glmem.store.disk.locking import WAIT_SECONDS
from glmem.store.disk.processes import python_command
from glmem.store.format.encoding import BinaryFileError, decode, encode
from glmem.store.format.markdown import comparable, spliced
from glmem.store.format.marks import STAMP
from glmem.store.format.names import SETTINGS, STORE_FOLDER
from glmem.store.journal import diff, rows
from glmem.store.journal.connection import compact, connect, is_busy, transaction, version_of
from glmem.store.journal.database import Connection
from glmem.store.journal.diff import Hunk
from glmem.store.journal.rows import known_stores
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.write.draft import Draft

# Strings to find or blot out in stored bytes, in every way in which a file may spell them.

PURGED = "[purged]"
_TREE_DEPTH = 60


class Needles:
    """Any number of texts, searched for in a time that hardly depends on how many they are."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = set(filter(None, texts))
        self._spellings = sorted({raw for text in self.texts for raw in spellings_of(text)})

    @cached_property
    def lines(self) -> Needles:
        """Needles for each line of these texts, since a patch may hold only some lines of a text."""
        found = {line.strip() for text in self.texts for line in text.split("\n")}
        return self if found == self.texts else Needles(found)

    def are_in(self, data: bytes | mmap.mmap) -> bool:
        return bool(self._spellings and self._pattern.search(data))

    def blotted(self, data: bytes) -> bytes:
        """`data` with `[purged]` for each. A stamp stays whole, or its entry would join another."""

        def replacement(match: re.Match[bytes]) -> bytes:
            stamp = STAMP.match(data, data.rfind(b"\n", 0, match.start()) + 1)
            is_stamp = stamp and stamp.start() <= match.start() and match.end() <= stamp.end()
            return match[0] if is_stamp else PURGED.encode()

        return self._pattern.sub(replacement, data) if self.are_in(data) else data

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(_tree(self._spellings, _TREE_DEPTH))


def _tree(needles: Sequence[bytes], depth: int) -> bytes:
    """A regex for these sorted needles, shaped as a trie, that prefers the longest match."""
    if len(needles) <= 4 or not depth:
        return b"|".join(map(re.escape, sorted(needles, key=len, reverse=True)))
    branches = [
        re.escape(first) + b"(?:" + _tree([needle[1:] for needle in group], depth - 1) + b")"
        for first, group in groupby(needles, key=lambda needle: needle[:1])
    ]
    return b"|".join(reversed(branches))


class Fingerprint(NamedTuple):
    """Enough to recognise some bytes where they stand, and not to write them down again."""

    first: int
    size: int
    salt: str
    digest: str

    @classmethod
    def of(cls, raw: bytes, salt: str = "") -> Fingerprint:
        salt = salt or os.urandom(16).hex()
        return cls(raw[0], len(raw), salt, blake2b(raw, key=salt.encode()).hexdigest())

    def find(self, data: bytes) -> bytes:
        at = data.find(self.first)
        while 0 <= at <= len(data) - self.size:
            if self.of(found := data[at : at + self.size], self.salt) == self:
                return found
            at = data.find(self.first, at + 1)
        return b""


def stored_bytes(memory: Memory) -> Iterator[bytes]:
    """The bytes of every file and journal row that a purge may take text from."""
    for store in all_stores(memory):
        for name in store.scan().files:
            yield os.fsencode(name) + b"\0" + store.read(name).data
    for path in unsaved_copies(memory.dirs):
        with contextlib.suppress(OSError, BinaryFileError):
            yield decode(path.read_bytes()).content

    def in_journal(db: Connection) -> list[bytes]:
        found = [zlib.decompress(base) for (base,) in db.execute("SELECT content FROM bases")]
        found += [
            raw
            for (raw,) in db.execute("SELECT hunks FROM patches UNION ALL SELECT name FROM files")
        ]
        for name, columns in (*TEXT_TABLES, TextTable("changes", ("summary",))):
            values = map(list, db.execute(f"SELECT {', '.join(columns)} FROM {name}"))
            found += ["\0".join(_strings(row)).encode(errors="replace") for row in values]
        return found

    yield from memory.database.read(in_journal)


# Taking a string out of the Markdown, and out of the copies that were kept of unsaved text.


def all_stores(memory: Memory) -> list[Store]:
    """This project's store and the global one, and then every other that the journal knows."""
    others = [
        memory.trust_of(store.root.parent).store() if store.root.name == STORE_FOLDER else store
        for store in (known.store for known in known_stores(memory.database))
    ]
    return [store for store in dict.fromkeys([*memory.stores, *others]) if store.exists]


def holding(store: Store, needles: Needles) -> list[str]:
    """The store's files that have a needle in their text or name."""
    names = [name for name in store.scan().files if name != SETTINGS] if needles.texts else []
    return [
        name
        for name in sorted(names)
        if needles.are_in(os.fsencode(name))
        or needles.blotted(data := store.read(name).data) != data
    ]


def blot_out(draft: Draft, store: Store, name: str, needles: Needles) -> None:
    """Put `[purged]` for the needles in a file, and rename it if its name has one."""
    document = draft.read(store, name)
    folder, slash, stem = name.removesuffix(".md").rpartition("/")
    if needles.are_in(os.fsencode(stem)):
        draft.put(store, name, None)
        stem = os.fsdecode(needles.blotted(os.fsencode(stem))).replace(PURGED, "purged")
        while draft.read(store, name := f"{folder}{slash}{stem}.md").exists:
            stem += "-2"
    draft.put(store, name, needles.blotted(document.data), encoding=document.encoding)


def unsaved_copies(dirs: Dirs) -> Iterator[Path]:
    """What an external editor failed to save, and what was being typed when the UI was killed."""
    for path in (*Path(tempfile.gettempdir()).glob("glmem-*.md"), *dirs.data.glob("*.md")):
        with contextlib.suppress(OSError):
            is_ours = not hasattr(os, "getuid") or path.lstat().st_uid == os.getuid()
            if is_ours and path.is_file() and not path.is_symlink():
                yield path


def clean_copies(dirs: Dirs, needles: Needles) -> None:
    """Blot the needles out of the copies of unsaved text. The purge's last search names any failure.

    The rest of each copy stays, since it may be the only one.
    """
    for path in unsaved_copies(dirs):
        with contextlib.suppress(OSError, BinaryFileError, UnicodeError):
            found = decode(path.read_bytes())
            if (cleaned := needles.blotted(found.content)) != found.content:
                file_io.replace(path, encode(cleaned, found.encoding))


# Removing from every index, down to the bytes, whatever is no longer in the Markdown.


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
    """False for an index that is corrupt, of another version, of a store that is gone, or of conversations."""
    if not path.exists() or path.name.startswith(CONVERSATIONS):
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


# Rewriting the journal's history as if an entry, or a string, had never been in it.

_QUOTE = re.compile("“(.*)”", re.DOTALL)
_SHORTEST_STUMP = 4


def clean_history(db: Connection, lineage: Lineage, needles: Needles) -> None:
    """Cut the entry out of every version that has it, and blot the needles out of all of them."""
    quoting = set(lineage.changes)
    for file in {*lineage.cuts, *histories_with(db, needles.lines)}:
        quoting |= _rewrite(db, file, lineage.cuts.get(file, {}), needles)
    for id, name in db.execute("SELECT id, name FROM files").fetchall():
        if needles.are_in(name):
            unique = needles.blotted(name).replace(PURGED.encode(), b"purged-%d" % id)
            db.execute("UPDATE files SET name = ? WHERE id = ?", (unique, id))
    _clean_summaries(db, lineage, needles, quoting)


def histories_with(db: Connection, needles: Needles) -> set[int]:
    """The files whose base or patches have a needle.

    A search of the journal's bytes would miss what is compressed, or lies across two pages.
    """
    if not needles.texts:
        return set()
    bases = db.execute("SELECT file, content FROM bases")
    found = {file for file, base in bases if needles.are_in(zlib.decompress(base))}
    patches = db.execute("SELECT file, hunks FROM patches")
    return found | {file for file, hunks in patches if needles.are_in(hunks)}


def _rewrite(db: Connection, file: int, cuts: Mapping[int, Cuts], needles: Needles) -> set[int]:
    """Clean each version, and make the patches lead from one to the next again.

    Gives the changes that held a needle.
    """
    data, last_cuts, holding = bytearray(rows.content(db, file, 0)), cuts.get(BASE, ()), set()
    kept = bytearray(_cleaned(data, last_cuts, needles))
    states = [(len(kept), zlib.crc32(kept))]
    rows.set_base(db, file, bytes(kept))
    sql = "SELECT id, change, hunks FROM patches WHERE file = ? ORDER BY id"
    for id, change, packed in db.execute(sql, (file,)).fetchall():
        hunks = diff.unpack(packed)
        appends = len(hunks) == 1 and hunks[0].offset == len(data) and bool(kept)
        diff.apply(data, hunks)
        if has_needle := needles.lines.are_in(packed):
            holding.add(change)
        if appends and not has_needle and cuts.get(id, ()) == last_cuts:
            hunks = [Hunk(len(kept), b"", hunks[0].new)]
            crc = zlib.crc32(hunks[0].new, states[-1][1])
        else:
            version = _cleaned(data, last_cuts := cuts.get(id, ()), needles)
            hunks, crc = diff.diff(bytes(kept), version), zlib.crc32(version)
        diff.apply(kept, hunks)
        states.append((len(kept), crc))
        if all(hunk.old.strip() == hunk.new.strip() for hunk in hunks) and packed:
            _skip_if_empty(db, change, id)
        sql = "UPDATE patches SET size = ?, crc = ?, hunks = ? WHERE id = ?"
        db.execute(sql, (*states[-1], diff.pack(hunks), id))
    state = states[-2 if file in rows.being_written(db) else -1]
    db.execute("UPDATE files SET size = ?, crc = ? WHERE id = ?", (*state, file))
    return holding


def _cleaned(data: bytearray, cuts: Cuts, needles: Needles) -> bytes:
    return needles.blotted(spliced(bytes(data), ((start, end, b"") for start, end in cuts)))


def _skip_if_empty(db: Connection, change: int, emptied_patch: int) -> None:
    """Mark a change as skipped if the purge emptied it, so that it does not use up an undo."""
    others = (patch for patch in rows.patches_of(db, change) if patch.id != emptied_patch)
    if all(hunk.old.strip() == hunk.new.strip() for patch in others for hunk in patch.hunks):
        db.execute(
            "UPDATE changes SET state = 'skipped' WHERE id = ? AND state = 'done'", (change,)
        )


def _clean_summaries(db: Connection, lineage: Lineage, needles: Needles, quoting: set[int]) -> None:
    """Blot the text out of changes' summaries, which quote its start on one line, cut anywhere."""
    parts = {" ".join(entry.text.split()) for entry in lineage.entries.values() if entry.part}
    for id, summary, entries in db.execute("SELECT id, summary, entries FROM changes").fetchall():
        cleaned = needles.blotted(summary.encode()).decode()
        quote = _QUOTE.search(summary)
        if quote and (id in quoting or (id in lineage.beside and _quotes_any(quote[1], parts))):
            cleaned = _QUOTE.sub(f"“{PURGED}”", cleaned)
        others = " ".join(entry for entry in entries.split() if entry not in lineage.entries)
        if (cleaned, others) != (summary, entries):
            sql = "UPDATE changes SET summary = ?, entries = ? WHERE id = ?"
            db.execute(sql, (cleaned, others, id))


def _quotes_any(quote: str, texts: set[str]) -> bool:
    stumps = (
        [quote[at:-1] for at in range(len(quote) - _SHORTEST_STUMP)] if quote.endswith("…") else []
    )
    return any(text in quote or any(map(text.startswith, stumps)) for text in texts)


# The journal's other tables that can hold what a user wrote, and dropping their rows that do.
#
# **A new table that can hold such text must be listed in `TEXT_TABLES`.** A test fails while a
# table is in neither list.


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


# After a purge: searching glmem's own files for the text, to say what is really left.


def files_with(paths: Iterable[Path], needles: Needles) -> list[Path] | None:
    """The files that hold a needle or cannot be read. None if the search itself failed.

    A child reads them, because closing any descriptor of a database would drop this process's locks.
    """
    request = json.dumps({"paths": list(map(str, paths)), "texts": sorted(needles.texts)})
    command = python_command(__name__)
    try:
        done = subprocess.run(command, input=request, capture_output=True, text=True, check=True)
        return list(map(Path, json.loads(done.stdout)))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return None


def _may_hold(path: str, needles: Needles) -> bool:
    """The file is mapped, because Windows refuses to read bytes that another process has locked."""
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return needles.are_in(data)
    except (FileNotFoundError, ValueError):  # An empty file cannot be mapped.
        return False
    except OSError:
        return True


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    sought = Needles(asked["texts"])
    json.dump([path for path in asked["paths"] if _may_hold(path, sought)], sys.stdout)
