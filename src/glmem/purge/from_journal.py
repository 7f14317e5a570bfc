"""Rewriting the journal's history as if an entry, or a string, had never been in it."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator, Mapping

from glmem.purge.cursor import BASE, Cuts, Lineage
from glmem.purge.needles import PURGED, Needles
from glmem.store.journal import diffing, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk

_QUOTE = re.compile("“(.*)”", re.DOTALL)
_SHORTEST_STUMP = 4


def clean_history(db: Connection, lineage: Lineage, needles: Needles) -> None:
    """Cut the entry out of every version that has it, and blot the needles out of all of them."""
    quoting = set(lineage.changes)
    for file in {*lineage.cuts, *files_holding(db, needles)}:
        quoting |= _rewrite(db, file, lineage.cuts.get(file, {}), needles)
    for id, name in db.execute("SELECT id, name FROM files").fetchall():
        if needles.are_in(name):
            db.execute("UPDATE files SET name = ? WHERE id = ?", (_unique(name, needles, id), id))
    _clean_summaries(db, lineage, needles, quoting)


def files_holding(db: Connection, needles: Needles) -> Iterator[int]:
    """The files of which some version may hold a needle."""
    if needles.texts:
        for file, base in db.execute("SELECT file, content FROM bases"):
            if needles.lines.are_in(zlib.decompress(base)):
                yield file
        for file, hunks in db.execute("SELECT file, hunks FROM patches"):
            if needles.lines.are_in(hunks):
                yield file


def _unique(name: bytes, needles: Needles, id: int) -> bytes:
    return needles.blotted(name).replace(PURGED.encode(), b"purged-%d" % id)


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
        hunks = diffing.unpack(packed)
        appends = len(hunks) == 1 and hunks[0].offset == len(data) and bool(kept)
        diffing.apply(data, hunks)
        if has_needle := needles.lines.are_in(packed):
            holding.add(change)
        if appends and not has_needle and cuts.get(id, ()) == last_cuts:
            hunks, crc = (
                [Hunk(len(kept), b"", hunks[0].new)],
                zlib.crc32(hunks[0].new, states[-1][1]),
            )
        else:
            version = _cleaned(data, last_cuts := cuts.get(id, ()), needles)
            hunks, crc = diffing.diff(bytes(kept), version), zlib.crc32(version)
        diffing.apply(kept, hunks)
        states.append((len(kept), crc))
        if all(hunk.old.strip() == hunk.new.strip() for hunk in hunks) and packed:
            _skip_if_empty(db, change, id)
        sql = "UPDATE patches SET size = ?, crc = ?, hunks = ? WHERE id = ?"
        db.execute(sql, (*states[-1], diffing.pack(hunks), id))
    state = states[-2 if file in rows.being_written(db) else -1]
    db.execute("UPDATE files SET size = ?, crc = ? WHERE id = ?", (*state, file))
    return holding


def _cleaned(data: bytearray, cuts: Cuts, needles: Needles) -> bytes:
    pieces, position = [], 0
    for start, end in cuts:
        pieces.append(data[position:start])
        position = max(position, end)
    return needles.blotted(b"".join([*pieces, data[position:]]))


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
