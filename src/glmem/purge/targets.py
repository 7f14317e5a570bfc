"""What an id given to `glmem purge` stands for: an entry, or a credential that lies outside one."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from glmem.review.finders.hazards import leak_id, leaks
from glmem.safety.secrets import find_secrets
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format.stamps import checked
from glmem.store.journal import diffing, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.removed import earlier_entries
from glmem.store.journal.rows import Change
from glmem.store.lookup import by_prefix
from glmem.store.memory import Memory
from glmem.store.model import Entry

_SHORTEST = 4


@dataclass(frozen=True)
class Credential:
    text: str = field(repr=False)
    label: str

    @property
    def id(self) -> str:
        return leak_id(self.text)


def find_for_purge(memory: Memory, id: str) -> Entry | Credential:
    """The entry or credential with this id, even one that only the history still holds."""
    try:
        return memory.get(id)
    except NotFoundError:
        memory.history.observe()
        prefix = id.strip().lower()
        found: dict[str, Entry | Credential] = {
            **memory.database.read(partial(earlier_entries, memory.stores, prefix)),
            **{leak.id: Credential(leak.text, leak.label) for leak in leaks(memory)},
        }
        if prefix not in found:
            found |= memory.database.read(lambda db: {c.id: c for c in _in_history(memory, db)})
        advice = "See `glmem list`, `glmem review` or `glmem history`, or use `glmem purge --text`."
        return by_prefix(found, id, "entry or credential", advice)


def credentials_of(memory: Memory, change: Change) -> list[Credential]:
    """The credentials in the text that a change added or removed."""
    texts = (
        text
        for found in memory.history.differences(change)
        for text in (found.removed, found.added)
    )
    return list(dict.fromkeys(found for text in texts for found in _credentials(text)))


def credentials_in(text: str) -> Iterator[str]:
    return (credential.text for credential in _credentials(text))


def checked_text(text: str) -> str:
    """`text`, stripped. Raises RefusedError if it is too short to erase everywhere safely."""
    if len(text.strip().encode(errors="replace")) < _SHORTEST:
        raise RefusedError(
            f"Give at least {_SHORTEST} characters: fewer would be erased from other words too. "
            "Nothing was purged."
        )
    return checked(text).strip()


def _credentials(text: str) -> Iterator[Credential]:
    text = text.replace("\r\n", "\n")
    return (Credential(text[found.start : found.end], found.label) for found in find_secrets(text))


def _in_history(memory: Memory, db: Connection) -> Iterator[Credential]:
    here = f"file IN (SELECT id FROM files WHERE store IN {rows.store_ids(db, memory.stores)})"
    for (base,) in db.execute(f"SELECT content FROM bases WHERE {here}"):
        yield from _credentials(zlib.decompress(base).decode(errors="replace"))
    for (packed,) in db.execute(f"SELECT hunks FROM patches WHERE {here}"):
        for raw in (raw for hunk in diffing.unpack(packed) for raw in (hunk.old, hunk.new)):
            yield from _credentials(raw.decode(errors="replace"))
