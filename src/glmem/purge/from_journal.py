"""Removing an entry from the Markdown, and rewriting the journal as if it had never been there."""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from glmem.purge.earlier_texts import EarlierTexts, adds_entries_only, spellings_of
from glmem.store.errors import ConflictError, NotFoundError
from glmem.store.format import editing
from glmem.store.format.document import Document
from glmem.store.format.parsing import file_key
from glmem.store.history import PURGE
from glmem.store.journal import diffing, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.store.write.draft import Draft
from glmem.text.display import excerpt

# Inside other entries, anything shorter is more likely a coincidence than a quotation.
_SHORTEST_TEXT, _SHORTEST_LINE = 8, 24
_LONG_WORD = re.compile(r"[\w+/-]{12,}")


@dataclass(frozen=True)
class Purged:
    entry: Entry
    still_in: list[Path]
    """Files that have some of the same text in another entry, which was left alone."""
    log_emptied: bool
    """False if a reader kept SQLite from emptying its log, where old pages may then remain."""
    set_aside: list[Path]
    """Corrupt journals, which cannot be searched."""


def find_for_purge(memory: Memory, id: str) -> Entry:
    """The entry with this id, also if it has been deleted and only the journal still has it."""
    try:
        return memory.get(id)
    except NotFoundError:
        if removed := _last_version(memory, id.strip().lower()):
            return removed[0]
        raise


def _last_version(memory: Memory, id: str) -> tuple[Entry, bytes] | None:
    memory.history.observe()

    def find(db: Connection) -> tuple[Entry, bytes] | None:
        for store in memory.stores:
            sql = "SELECT id, name FROM files WHERE store = ?"
            for file, raw_name in db.execute(sql, (rows.find_store(db, store),)).fetchall():
                if file_key(store.scope, name := rows.name_text(raw_name)) != id[:2]:
                    continue
                sql = "SELECT id, hunks FROM patches WHERE file = ? ORDER BY id DESC"
                for patch, hunks in db.execute(sql, (file,)).fetchall():
                    if any(hunk.old for hunk in diffing.unpack(hunks)):
                        before = Document(store.scope, name, rows.content(db, file, patch))
                        if entry := before.find(id):
                            span = before.locate([entry])[0]
                            return entry, before.data[span.start : span.end]
        return None

    return memory.database.read(find)


def purge(memory: Memory, entry: Entry, also: Iterable[str] = ()) -> Purged:
    """Remove `entry` beyond recovery. `also` has pieces of it, such as a key, to erase anywhere."""
    store = memory.store(entry.scope)
    memory.history.observe()

    def plan(draft: Draft) -> tuple[float | None, bytes]:
        document = draft.read(store, entry.file)
        span = document.locate([entry])[0]
        draft.remove(store, [entry])
        draft.summary = f"Deleted an entry from {entry.scope} {entry.file}"
        return draft.time, document.data[span.start : span.end]

    try:
        # Until the journal is clean, this is a delete: cut short, it shows as one and can be undone.
        time, raw = memory.change("delete", plan, stores=[store])
    except ConflictError:
        if not (removed := _last_version(memory, entry.id)):
            raise
        time, raw = None, removed[1]
    secrets = {spelling for text in also if text for spelling in spellings_of(text)}

    def scrub(db: Connection) -> list[Path]:
        db.execute(
            "UPDATE changes SET action = ?, summary = ? WHERE time = ? AND action = 'delete'",
            (PURGE, f"Purged an entry from {entry.scope} {entry.file}", time),
        )
        return _Eraser(db, entry, EarlierTexts(entry.text, raw), secrets).run()

    still_in = memory.database.write(scrub)
    return Purged(entry, still_in, memory.database.compact(), memory.database.set_aside_copies())


@dataclass
class _Eraser:
    db: Connection
    entry: Entry
    earlier: EarlierTexts
    secrets: set[bytes]

    def run(self) -> list[Path]:
        known = 0
        while known < len(self.earlier.spellings):  # An earlier wording may lead to another file.
            known = len(self.earlier.spellings)
            for file, name, _ in self._files_with(self.earlier.needles):
                patches = [diffing.unpack(hunks) for _, _, hunks in self._patches(file)]
                self.earlier.follow(name, rows.content(self.db, file), patches)
        spellings = {raw for found in self.earlier.spellings.values() for raw in found}
        lines = {line.strip() for raw in spellings for line in raw.split(b"\n")}
        pieces = {raw for raw in spellings if len(raw) >= _SHORTEST_TEXT}
        pieces |= {line for line in lines if len(line) >= _SHORTEST_LINE}
        self._clean_summaries(pieces | self.secrets)
        self._clean_events(pieces | self.secrets)
        signs, still_in = self.earlier.needles | pieces | self.secrets, []
        for file, name, root in self._files_with(signs):
            now = rows.content(self.db, file)
            live = {
                span.entry.text for span in self.earlier.spans(name, now, self.earlier.spellings)
            }
            if root and (live or any(piece in now for piece in pieces | self.secrets)):
                still_in.append(Path(rows.name_text(root), name))
            # What lives on in another entry keeps its history, unless it is the very same text.
            texts = self.earlier.spellings.keys() - live | {self.entry.text}
            rest = editing.remove(now, self.earlier.spans(name, now, texts))
            quoted = {piece for piece in pieces if piece not in rest} | self.secrets
            ordered = sorted(quoted, key=len, reverse=True)
            self._rewrite(file, signs, partial(self._cleaned, name, texts, ordered))
        return still_in

    def _files_with(self, signs: set[bytes]) -> Iterator[tuple[int, str, bytes | None]]:
        sql = "SELECT f.id, f.name, s.path FROM files f JOIN stores s ON s.id = f.store"
        for file, name, root in self.db.execute(sql).fetchall():
            stored = [rows.content(self.db, file, 0), *(row[2] for row in self._patches(file))]
            if any(sign in blob for blob in stored for sign in signs):
                yield file, rows.name_text(name), root

    def _patches(self, file: int) -> list[tuple[int, int, bytes]]:
        sql = "SELECT id, change, hunks FROM patches WHERE file = ? ORDER BY id"
        return self.db.execute(sql, (file,)).fetchall()

    def _cleaned(self, name: str, texts: set[str], quoted: list[bytes], data: bytes) -> bytes:
        data = editing.remove(data, self.earlier.spans(name, data, texts))
        for piece in quoted:
            data = data.replace(piece, b"[purged]")
        return data

    def _rewrite(self, file: int, signs: set[bytes], clean: Callable[[bytes], bytes]) -> None:
        """Clean each version of a file, and make its patches lead from one to the next again."""
        db, data = self.db, bytearray(rows.content(self.db, file, 0))
        kept = bytearray(clean(bytes(data)))
        crc, is_pending = zlib.crc32(kept), file in rows.being_written(db)
        rows.set_base(db, file, bytes(kept))
        states = [(len(kept), crc)]
        for id, change, packed in self._patches(file):
            hunks = diffing.unpack(packed)
            appends = adds_entries_only(hunks) and hunks[0].offset == len(data)
            diffing.apply(data, hunks)
            if appends and not any(sign in packed for sign in signs):
                hunks, crc = [Hunk(len(kept), b"", hunks[0].new)], zlib.crc32(hunks[0].new, crc)
            else:
                version = clean(bytes(data))
                hunks, crc = diffing.diff(bytes(kept), version), zlib.crc32(version)
            diffing.apply(kept, hunks)
            states.append((len(kept), crc))
            sql = "UPDATE patches SET size = ?, crc = ?, hunks = ? WHERE id = ?"
            db.execute(sql, (*states[-1], diffing.pack(hunks), id))
            if packed and not hunks:
                db.execute(
                    "UPDATE changes SET state = 'skipped' WHERE id = :id AND state = 'done' AND"
                    " NOT EXISTS (SELECT 1 FROM patches WHERE change = :id AND length(hunks))",
                    {"id": change},
                )
        sql = "UPDATE files SET size = ?, crc = ? WHERE id = ?"
        db.execute(sql, (*states[-2 if is_pending else -1], file))

    def _clean_summaries(self, pieces: set[bytes]) -> None:
        """A summary quotes the start of a text, cut anywhere, so its patches are searched too."""
        quotes = [f"“{excerpt(text)}”" for text in self.earlier.spellings]
        quotes += [piece.decode(errors="replace") for piece in pieces]
        touched = {
            change
            for change, hunks in self.db.execute("SELECT change, hunks FROM patches")
            if any(piece in hunks for piece in pieces)
        }
        for id, summary in self.db.execute("SELECT id, summary FROM changes").fetchall():
            if id in touched or any(quote in summary for quote in quotes):
                sql = "UPDATE changes SET summary = ?, entries = '' WHERE id = ?"
                self.db.execute(sql, (re.sub("“.*”", "“[purged]”", summary, count=1), id))

    def _clean_events(self, pieces: set[bytes]) -> None:
        """A query or a refusal can hold any stretch of the text, so one long word is enough."""
        texts = [piece.decode(errors="replace") for piece in pieces]
        signs = {excerpt(text, 30).removesuffix("…").casefold() for text in texts}
        signs |= {word[:12].casefold() for text in texts for word in _LONG_WORD.findall(text)}
        found = self.db.execute("SELECT id, summary, entries FROM events").fetchall()
        for id, summary, entries in found:
            folded = summary.casefold()
            if self.entry.id in entries or any(sign in folded for sign in signs):
                self.db.execute("DELETE FROM events WHERE id = ?", (id,))
        self.db.execute("DELETE FROM recalls WHERE entry = ?", (self.entry.id,))
