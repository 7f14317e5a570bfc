"""Finding, by id, entries that only the journal still has."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set

from glmem.store.disk.folder import Store
from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind, kind_of
from glmem.store.format.stamps import STAMP
from glmem.store.journal import rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk
from glmem.store.model import Entry


def removed_entries(stores: Iterable[Store], ids: Set[str], db: Connection) -> dict[str, Entry]:
    """Each as it read just before the last change that took it out. Their `line` means nothing."""
    found: dict[str, Entry] = {}
    for store in stores:
        sql = "SELECT id, name FROM files WHERE store = ?"
        for file, raw_name in db.execute(sql, (rows.find_store(db, store),)).fetchall():
            name = rows.name_text(raw_name)
            wanted = {id for id in ids if id[:2] == parsing.file_key(store.scope, name)}
            if wanted:
                now = Document(store.scope, name, rows.content(db, file))
                wanted -= now.find_all(wanted).keys()
            for before, hunks in rows.versions_back(db, file) if wanted else ():
                if passage := b"".join(_changed_sections(name, before, hunks)):
                    found |= Document(store.scope, name, passage).find_all(wanted)
                    if not (wanted := wanted - found.keys()):
                        break
    return found


def _changed_sections(name: str, before: bytearray, hunks: Sequence[Hunk]) -> Iterator[bytes]:
    """The sections that a patch touched, so that a large file is not parsed for each patch."""
    if len(hunks) == 1 and not hunks[0].old and STAMP.match(hunks[0].new.lstrip()):
        return
    data, position = bytes(before), 0
    if kind_of(name) is FileKind.SLOT:
        yield data
        return
    for offset, old, _ in hunks if data else ():
        last = min(offset + len(old), len(data) - 1)
        if last >= position:
            start = parsing.section_at(data, min(offset, last)).start
            end = parsing.section_at(data, last).end
            yield data[max(start, position) : end]
            position = end
