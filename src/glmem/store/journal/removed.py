"""Finding, by id, entries that only the journal still has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

from glmem.store.disk.folder import Store
from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind, kind_of
from glmem.store.format.stamps import STAMP
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk
from glmem.store.model import Entry


def removed_entries(stores: Sequence[Store], ids: Set[str], db: Connection) -> dict[str, Entry]:
    """By id, these entries as they read before they were last removed. Their `line` means nothing."""
    found: dict[str, Entry] = {}
    for key in {id[:2] for id in ids}:
        for now, passages in _files(db, stores, key):
            wanted = {id for id in ids if id[:2] == key} - found.keys()
            wanted -= now.find_all(wanted).keys()
            for passage in passages if wanted else ():
                found |= passage.find_all(wanted)
                if not (wanted := wanted - found.keys()):
                    break
    return found


def earlier_entries(stores: Sequence[Store], prefix: str, db: Connection) -> dict[str, Entry]:
    """By id, the entries and parts with this prefix in any section that a change touched."""
    return {
        entry.id: entry
        for _, passages in _files(db, stores, prefix[:2])
        for passage in passages
        for entry in (*passage.entries, *passage.find_all({prefix}).values())
        if entry.id.startswith(prefix)
    }


def _files(
    db: Connection, stores: Sequence[Store], key: str
) -> Iterator[tuple[Document, Iterator[Document]]]:
    """Each file whose ids begin with `key`, and what its patches touched, newest first."""

    def passages(store: Store, name: str, file: int) -> Iterator[Document]:
        for before, hunks in rows.versions_back(db, file):
            if passage := b"".join(_changed_sections(name, before, hunks)):
                yield Document(store.scope, name, passage)

    for store in stores:
        sql = "SELECT id, name FROM files WHERE store = ?"
        for file, raw_name in db.execute(sql, (rows.find_store(db, store),)).fetchall():
            if parsing.file_key(store.scope, name := rows.name_text(raw_name)) == key:
                now = Document(store.scope, name, rows.content(db, file))
                yield now, passages(store, name, file)


def adds_entries_only(hunks: Sequence[Hunk]) -> bool:
    """Whether a patch only inserts stamped entries, and so cannot have altered an older one."""
    return len(hunks) == 1 and not hunks[0].old and bool(STAMP.match(hunks[0].new.lstrip()))


def _changed_sections(name: str, before: bytearray, hunks: Sequence[Hunk]) -> Iterator[bytes]:
    """The sections that a patch touched, as they read before it."""
    if adds_entries_only(hunks):
        return
    data, position = bytes(before), 0
    if kind_of(name) is FileKind.SLOT:
        yield data
        return
    for offset, old, _ in hunks if data else ():
        last = min(offset + len(old), len(data) - 1)
        first, end = parsing.section_at(data, min(offset, last)), parsing.section_at(data, last).end
        if last >= position:
            yield data[max(first.start, position) : end]
            position = end
