"""A whole purge, of an entry or of a string, with an account of what is left."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from glmem.context.feed import LAST_PURGE
from glmem.purge import scrub
from glmem.purge.lineage import Lineage, trace
from glmem.purge.scrub import Needles, Traces, clean_history, clean_tables, purge_indexes
from glmem.review.hazards import leak_id, leaks
from glmem.safety.secrets import find_secrets, mask
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import shorten_home
from glmem.store.errors import ConflictError, GlmemError, NotFoundError, RefusedError
from glmem.store.format.marks import checked
from glmem.store.history import PURGE, earlier_entries
from glmem.store.journal import diff, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.rows import Change
from glmem.store.journal.upkeep import observe
from glmem.store.memory import Memory, by_prefix
from glmem.store.model import Entry
from glmem.store.write.draft import Draft
from glmem.text.display import counted

# What an id given to `glmem purge` stands for: an entry, or a credential that lies outside one.

_SHORTEST = 4


@dataclass(frozen=True)
class FoundCredential:
    text: str = field(repr=False)
    label: str

    @property
    def id(self) -> str:
        return leak_id(self.text)


def find_for_purge(memory: Memory, id: str) -> Entry | FoundCredential:
    """The entry or credential with this id, even one that only the history still holds."""
    try:
        return memory.get(id)
    except NotFoundError:
        memory.history.observe()
        prefix = id.strip().lower()
        found: dict[str, Entry | FoundCredential] = {
            **memory.database.read(partial(earlier_entries, memory.stores, prefix)),
            **{leak.id: FoundCredential(leak.text, leak.label) for leak in leaks(memory)},
        }
        if prefix not in found:
            found |= memory.database.read(
                lambda db: {c.id: c for c in _target_in_history(memory, db)}
            )
        advice = "See `glmem list`, `glmem review` or `glmem history`, or use `glmem purge --text`."
        return by_prefix(found, id, "entry or credential", advice)


def credentials_of(memory: Memory, change: Change) -> list[FoundCredential]:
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


def _credentials(text: str) -> Iterator[FoundCredential]:
    text = text.replace("\r\n", "\n")
    return (
        FoundCredential(text[found.start : found.end], found.label) for found in find_secrets(text)
    )


def _target_in_history(memory: Memory, db: Connection) -> Iterator[FoundCredential]:
    here = f"file IN (SELECT id FROM files WHERE store IN {rows.store_ids(db, memory.stores)})"
    for (base,) in db.execute(f"SELECT content FROM bases WHERE {here}"):
        yield from _credentials(zlib.decompress(base).decode(errors="replace"))
    for (packed,) in db.execute(f"SELECT hunks FROM patches WHERE {here}"):
        for raw in (raw for hunk in diff.unpack(packed) for raw in (hunk.old, hunk.new)):
            yield from _credentials(raw.decode(errors="replace"))


# A whole purge, of an entry or of a string, with an account of what is left.

_SHORTEST_TEXT = 8
"""Bytes. A shorter entry is not searched for afterwards, since other files have it by coincidence."""
_SHORTEST_KEY_LINE = 24


@dataclass
class Purged:
    headline: str
    has_credential: bool
    still_in: list[Path] = field(default_factory=list)
    """Markdown files that have the text in another entry, or could not be changed."""
    in_history: list[Path] = field(default_factory=list)
    """Other Markdown files, whose history has the text in another entry."""
    own_files: list[Path] = field(default_factory=list)
    """glmem's files in which the search found the bytes."""
    troubles: list[str] = field(default_factory=list)

    @property
    def is_complete(self) -> bool:
        return not (self.still_in or self.in_history or self.own_files or self.troubles)

    def lines(self) -> list[str]:
        """The sentences to show the person."""
        found = [
            *(f"Some of the same text is still in {shorten_home(p)}." for p in self.still_in),
            *(
                f"Another entry in the history of {shorten_home(p)} has it."
                for p in self.in_history
            ),
            *(f"Its bytes are still in {shorten_home(path)}." for path in self.own_files),
        ]
        if found:
            found.append("`glmem purge --text` erases a string from every entry and all history.")
        elif not self.troubles:
            found.append("A search of the stores and of glmem's own files finds no trace of it.")
        beyond = (
            "glmem cannot reach git history, agents' transcripts, backups, synced copies, "
            "or what a model was already sent."
        )
        advice = f"{beyond} Revoke the credential." if self.has_credential else beyond
        return [mask(line) for line in (self.headline, *self.troubles, *found, advice)]


def erase(memory: Memory, entry: Entry) -> list[str]:
    return purge(memory, entry).lines()


def purge(memory: Memory, entry: Entry) -> Purged:
    """Remove an entry and its earlier wordings beyond recovery, and their credentials from all history."""
    store = memory.store(entry.scope)
    memory.history.observe()

    def plan(draft: Draft) -> Draft:
        draft.remove(store, [entry])
        draft.summary = f"Deleted an entry from {entry.scope} {entry.file}"
        return draft

    try:
        # Until the journal is clean, this is a delete: cut short, it shows as one and can be undone.
        drafts = [memory.change("delete", plan, stores=[store])]
    except ConflictError:
        if not memory.history.removed({entry.id}):
            raise
        drafts = []

    def scrub_journal(db: Connection) -> tuple[Needles, set[str]]:
        _relabel(db, drafts, f"Purged an entry from {entry.scope} {entry.file}")
        stored, texts, ids = {entry.text}, {entry.text}, {entry.id}
        for holder in (store, *twins):
            lineage = trace(db, rows.find_store(db, holder), entry)
            stored |= {passage.decode(errors="replace") for passage in lineage.passages}
            secrets = _with_key_lines(
                text for passage in stored for text in credentials_in(passage)
            )
            texts |= {earlier.text for earlier in lineage.entries.values()}
            ids |= lineage.entries.keys()
            clean_history(db, lineage, secrets)
        clean_tables(db, Traces(secrets.texts, texts, ids))
        return secrets, texts

    # The worktrees of a shared store have one copy of each personal file, and a history each.
    place = store.root_of(entry.file)
    twins = [s for s in scrub.all_stores(memory) if s != store and s.root_of(entry.file) == place]
    for twin in twins:
        observe(memory.database, twin)
    secrets, texts = memory.database.write(scrub_journal)
    purged = Purged(f"Purged {entry.id} from {entry.scope} {entry.file}.", bool(secrets.texts))
    telling = (text for text in texts if len(text.encode(errors="replace")) >= _SHORTEST_TEXT)
    return _finish(memory, Needles([*secrets.texts, *telling]), purged)


def purge_text(memory: Memory, text: str) -> Purged:
    """Put `[purged]` in place of a string in every known store and in all history."""
    secrets = list(credentials_in(text := checked_text(text)))
    needles, drafts, troubles = _with_key_lines([text, *secrets]), [], []

    def plan(store: Store, name: str, draft: Draft) -> Draft:
        scrub.blot_out(draft, store, name, needles)
        draft.summary = f"Took a text out of {store.scope} {name}"
        return draft

    memory.history.observe()
    for store in scrub.all_stores(memory):
        # One file at a time, so that one that cannot be changed does not stop the others.
        for name in scrub.holding(store, needles):
            try:
                drafts.append(memory.change("edit", partial(plan, store, name), stores=[store]))
            except GlmemError as error:
                troubles.append(str(error))

    def scrub_journal(db: Connection) -> None:
        _relabel(db, drafts, "Purged a text")
        clean_history(db, Lineage(), needles)
        clean_tables(db, Traces(needles.texts, (), set()))

    memory.database.write(scrub_journal)
    headline = f"Purged the text from {counted(len(drafts), 'file')} and from all history."
    return _finish(memory, needles, Purged(headline, bool(secrets), troubles=troubles))


def files_with_text(memory: Memory, text: str) -> list[Path]:
    """The Markdown files that `purge_text` would change."""
    return _files_holding(memory, _with_key_lines([text, *credentials_in(text)]))


def _files_holding(memory: Memory, needles: Needles) -> list[Path]:
    stores = scrub.all_stores(memory)
    return [store.path(name) for store in stores for name in scrub.holding(store, needles)]


def _with_key_lines(texts: Iterable[str]) -> Needles:
    """A private key is also known by each of its lines, however they are indented or joined."""
    found = set(texts)
    lines = (line.strip() for text in found for line in text.split("\n"))
    return Needles([*found, *(x for x in lines if len(x) >= _SHORTEST_KEY_LINE and " " not in x)])


def _relabel(db: Connection, drafts: Iterable[Draft], summary: str) -> None:
    """Relabel as purges the changes that these drafts were journalled as."""
    db.executemany(
        "UPDATE changes SET action = ?, summary = ?"
        " WHERE id = (SELECT max(id) FROM changes WHERE time = ? AND summary = ?)",
        [(PURGE, rows.storable(summary), d.time, rows.storable(d.summary)) for d in drafts],
    )


def _finish(memory: Memory, needles: Needles, purged: Purged) -> Purged:
    """Clean the indexes and unsaved copies, compact the journal, and search for what is left."""
    dirs, database = memory.dirs, memory.database
    with contextlib.suppress(OSError):  # Running conversations then take a new snapshot.
        (dirs.data / LAST_PURGE).write_bytes(os.urandom(8).hex().encode())
    scrub.clean_copies(dirs, needles)
    for path in purge_indexes(dirs):
        purged.troubles.append(f"{path} could not be cleaned and may hold the text. Delete it.")
    try:
        if not database.compact():
            purged.troubles.append(
                "Another process is reading the journal, so its log may hold the text until every "
                "glmem has quit."
            )
    except GlmemError as error:
        purged.troubles.append(f"{error} Its unused pages may hold the text.")
    for path in database.set_aside_copies():
        purged.troubles.append(f"{path} is a damaged journal, which may hold the text. Delete it.")

    purged.still_in = _files_holding(memory, needles)
    in_history = database.read(lambda db: set(_in_history(db, needles)))
    purged.in_history = sorted(in_history - {*purged.still_in})
    own = [path for folder in {dirs.config, dirs.data, dirs.cache} for path in folder.rglob("*")]
    own += [path for store in scrub.all_stores(memory) for path in store.root.rglob(".glmem-*.tmp")]
    paths = {path for path in (*own, *scrub.unsaved_copies(dirs)) if path.is_file()}
    if (found := scrub.files_with(sorted(paths), needles)) is None:
        purged.troubles.append("glmem's own files could not be searched for what is left.")
    purged.own_files = found or []
    return purged


def _in_history(db: Connection, needles: Needles) -> Iterator[Path]:
    """The files whose history has a needle.

    A search of the journal's bytes would miss what is compressed, or lies across two pages.
    """
    files = {
        file
        for file, base in db.execute("SELECT file, content FROM bases")
        if needles.are_in(zlib.decompress(base))
    }
    files |= {
        file
        for file, hunks in db.execute("SELECT file, hunks FROM patches")
        if needles.are_in(hunks)
    }
    sql = "SELECT path, name FROM files f JOIN stores s ON s.id = f.store WHERE f.id = ?"
    for file in files:
        for root, name in db.execute(sql, (file,)):
            yield Path(os.fsdecode(root or b"a moved project"), rows.name_text(name))
