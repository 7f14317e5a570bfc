"""A whole purge, of an entry or of a string, with an account of what is left."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from glmem.context.feed import note_purge
from glmem.purge import scrub
from glmem.purge.lineage import Lineage, spellings_of, trace
from glmem.purge.scrub import Fingerprint, Needles, Traces
from glmem.review.hazards import leak_id, leaks
from glmem.safety.secrets import MASK, find_secrets, mask
from glmem.store.access import UNFINISHED_PURGE
from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs, make_private, shorten_home
from glmem.store.disk.locking import file_lock
from glmem.store.errors import (
    BusyError,
    ConflictError,
    GlmemError,
    JournalError,
    NotFoundError,
    RefusedError,
    file_error,
)
from glmem.store.format.markdown import comparable
from glmem.store.format.marks import checked
from glmem.store.history import PURGE, earlier_entries
from glmem.store.journal import diff, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.rows import Change
from glmem.store.journal.upkeep import observe
from glmem.store.memory import Memory, by_prefix
from glmem.store.model import Actor, Entry
from glmem.store.write.draft import Draft
from glmem.text.display import counted
from glmem.transcripts.conversations import Conversations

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
                lambda db: {c.id: c for c in _credentials_in_history(memory, db)}
            )
        advice = "See `glmem list`, `glmem review` or `glmem history`, or use `glmem purge --text`."
        return by_prefix(found, id, "entry or credential", advice)


def credentials_of(memory: Memory, change: Change) -> list[FoundCredential]:
    """The credentials in the text that a change added or removed."""
    differences = memory.history.differences(change)
    texts = (text for found in differences for text in (found.removed, found.added))
    return list(dict.fromkeys(found for text in texts for found in _credentials(text)))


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


def credentials_in(*texts: str) -> list[str]:
    return [found.text for text in texts for found in _credentials(text)]


def _credentials_in_history(memory: Memory, db: Connection) -> Iterator[FoundCredential]:
    here = f"file IN (SELECT id FROM files WHERE store IN {rows.store_ids(db, memory.stores)})"
    for (base,) in db.execute(f"SELECT content FROM bases WHERE {here}"):
        yield from _credentials(zlib.decompress(base).decode(errors="replace"))
    for (packed,) in db.execute(f"SELECT hunks FROM patches WHERE {here}"):
        for raw in (raw for hunk in diff.unpack(packed) for raw in (hunk.old, hunk.new)):
            yield from _credentials(raw.decode(errors="replace"))


# Purging, and the report.

_SHORTEST_TEXT = 8
"""Bytes. A shorter entry is not searched for afterwards, since other files have it by coincidence."""
_SHORTEST_LINE = 50
"""Bytes. A shorter line below an entry's first, such as an import, is in many messages."""
_CODE = re.compile(r"[\w+/-]{12,}", re.ASCII)
_SHORTEST_KEY_LINE = 24
_DELETED = "Deleted an entry from"
_TOOK_OUT = "Took a text out of"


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


def purge(memory: Memory, entry: Entry) -> Purged:
    """Remove an entry and its earlier wordings beyond recovery, and their credentials from all history."""
    with _noted(memory, {"entry": entry.id}) as began:
        return _purge_entry(memory, entry, began)


def purge_text(memory: Memory, text: str) -> Purged:
    """Put `[purged]` in place of a string in every known store and in all history."""
    text = checked_text(text)
    spellings = {raw for one in _needles_for([text]).texts for raw in spellings_of(one)}
    with _noted(memory, {"texts": list(map(Fingerprint.of, spellings))}) as began:
        return _purge_texts(memory, [text], began)


def _purge_entry(memory: Memory, entry: Entry, began: float) -> Purged:
    store, place = memory.store(entry.scope), f"{entry.scope} {entry.file}"
    memory.history.observe()
    credentials = _with_key_lines(credentials_in(entry.text)).texts
    _skip_messages(memory, credentials, [entry.text])

    def plan(draft: Draft) -> None:
        draft.remove(store, [entry])
        draft.summary = f"{_DELETED} {place}"

    try:
        # Until the journal is clean this is a delete, from which the next start gets the text.
        memory.change("delete", plan, stores=[store])
    except ConflictError:
        if not memory.history.removed({entry.id}):
            raise

    def scrub_journal(db: Connection) -> tuple[Needles, bool]:
        _relabel(db, began, _DELETED, f"Purged an entry from {place}")
        stored, texts, ids = {entry.text}, {entry.text}, {entry.id}
        for holder in (store, *twins):
            lineage = trace(db, rows.find_store(db, holder), entry)
            stored |= {passage.decode(errors="replace") for passage in lineage.passages}
            secrets = _with_key_lines(credentials_in(*stored))
            texts |= {earlier.text for earlier in lineage.entries.values()}
            ids |= lineage.entries.keys()
            scrub.clean_history(db, lineage, secrets)
        scrub.clean_tables(db, Traces(secrets.texts, texts, ids))
        telling = (text for text in texts if len(text.encode(errors="replace")) >= _SHORTEST_TEXT)
        needles = Needles([*secrets.texts, *telling])
        scrub.clean_copies(memory.dirs, needles)  # Once this commits, nothing knows the text.
        return needles, bool(secrets.texts)

    # The worktrees of a shared store have one copy of each personal file, and a history each.
    root = store.root_of(entry.file)
    twins = [s for s in scrub.all_stores(memory) if s != store and s.root_of(entry.file) == root]
    for twin in twins:
        observe(memory.database, twin)
    needles, has_credential = memory.database.write(scrub_journal)
    if earlier := needles.texts - credentials - {entry.text}:
        _skip_messages(memory, (), earlier)
    return _finish(memory, needles, Purged(f"Purged {entry.id} from {place}.", has_credential))


def _purge_texts(memory: Memory, texts: list[str], began: float) -> Purged:
    needles, changed, troubles = _needles_for(texts), 0, []
    _skip_messages(memory, needles.texts, ())

    def plan(store: Store, name: str, draft: Draft) -> None:
        scrub.blot_out(draft, store, name, needles)
        draft.summary = f"{_TOOK_OUT} {store.scope} {name}"

    memory.history.observe()
    for store in scrub.all_stores(memory):
        # One file at a time, so that one that cannot be changed does not stop the others.
        for name in scrub.holding(store, needles):
            try:
                memory.change("edit", partial(plan, store, name), stores=[store])
                changed += 1
            except GlmemError as error:
                troubles.append(str(error))

    def scrub_journal(db: Connection) -> None:
        _relabel(db, began, _TOOK_OUT, "Purged a text")
        scrub.clean_history(db, Lineage(), needles)
        scrub.clean_tables(db, Traces(needles.texts, (), set()))

    scrub.clean_copies(memory.dirs, needles)
    memory.database.write(scrub_journal)
    headline = f"Purged the text from {counted(changed, 'file')} and from all history."
    has_credential = any(map(find_secrets, texts))
    return _finish(memory, needles, Purged(headline, has_credential, troubles=troubles))


def _skip_messages(memory: Memory, strings: Iterable[str], entries: Collection[str]) -> None:
    """Keep each message of past conversations that has one of these out of search and `learn`.

    That cannot be undone and reaches every project, so a part of a word or a path is not enough.
    """
    passages = [*strings, *(passage for text in entries for passage in _telling_passages(text))]
    if needles := set(filter(None, map(comparable, passages))):
        conversations = Conversations(memory.dirs, memory.project)
        marks = conversations.marks_of(lambda t: any(map(comparable(t).__contains__, needles)))
        conversations.exclusions.skip(marks)


def _telling_passages(text: str) -> list[str]:
    """The passages of an entry by which the message that it came from is known.

    One that was made of a message is cut, masked and followed by its source. An agent's is in
    other words, but keeps an account number or the like.
    """
    pieces = (piece.strip(" .!。") for piece in re.split(f"[\n…]|{MASK}", text))
    first, *later = [*filter(None, pieces)] or [""]
    passages = [first] if len(first.encode(errors="replace")) >= _SHORTEST_TEXT else []
    passages += [piece for piece in later if len(piece.encode(errors="replace")) >= _SHORTEST_LINE]
    return passages + [code for code in _CODE.findall(text) if re.search(r"\d", code)]


def files_with_text(memory: Memory, text: str) -> list[Path]:
    """The Markdown files that `purge_text` would change."""
    return _files_holding(memory, _needles_for([text]))


def _needles_for(texts: list[str]) -> Needles:
    return _with_key_lines([*texts, *credentials_in(*texts)])


def _files_holding(memory: Memory, needles: Needles) -> list[Path]:
    stores = scrub.all_stores(memory)
    return [store.path(name) for store in stores for name in scrub.holding(store, needles)]


def _with_key_lines(texts: Iterable[str]) -> Needles:
    """A private key is also known by each of its lines, however they are indented or joined."""
    found = set(texts)
    lines = (line.strip() for text in found for line in text.split("\n"))
    return Needles([*found, *(x for x in lines if len(x) >= _SHORTEST_KEY_LINE and " " not in x)])


def _relabel(db: Connection, began: float, opening: str, summary: str) -> None:
    """Relabel as purges the changes that this purge has made, which are known by their summaries."""
    db.execute(
        "UPDATE changes SET action = ?, summary = ? WHERE time >= ? AND instr(summary, ?) = 1",
        (PURGE, rows.storable(summary), began, opening),
    )


def _finish(memory: Memory, needles: Needles, purged: Purged) -> Purged:
    """Clean the indexes, compact the journal, and search for what is left. Only the search needs the text."""
    dirs, database = memory.dirs, memory.database
    _note(dirs, {})
    note_purge(dirs)
    for path in scrub.purge_indexes(dirs):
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
    sql = "SELECT path, name FROM files f JOIN stores s ON s.id = f.store WHERE f.id = ?"
    for file in scrub.histories_with(db, needles):
        for root, name in db.execute(sql, (file,)):
            yield Path(os.fsdecode(root or b"a moved project"), rows.name_text(name))


# Finishing a purge that was killed. Its note names the text by an entry's id or by fingerprints,
# and only for as long as the journal has the text itself.


@contextlib.contextmanager
def _noted(memory: Memory, target: dict[str, Any]) -> Iterator[float]:
    """Note what is about to be purged, and give the time. Purges take turns."""
    with _purge_lock(memory.dirs):
        for line in _resume(memory.dirs):
            memory.warn(line)
        began, directory = time.time(), str(memory.project or memory.directory)
        who = {"directory": directory, "interface": memory.actor.interface}
        _note(memory.dirs, target | who | {"began": began})
        with _until_done(memory.dirs):
            yield began


def _purge_lock(dirs: Dirs) -> contextlib.AbstractContextManager[int]:
    return file_lock(make_private(dirs.data) / f"{UNFINISHED_PURGE}.lock", mode=0o600)


def _note(dirs: Dirs, note: dict[str, Any]) -> None:
    try:
        file_io.replace(dirs.data / UNFINISHED_PURGE, json.dumps(note).encode(), 0o600)
    except OSError as error:
        raise file_error("write", dirs.data / UNFINISHED_PURGE, error) from error


@contextlib.contextmanager
def _until_done(dirs: Dirs) -> Iterator[None]:
    """Remove the note at the end, or after a failure that trying again would not mend."""
    try:
        yield
    except (BusyError, JournalError):
        raise
    except Exception:
        (dirs.data / UNFINISHED_PURGE).unlink(missing_ok=True)
        raise
    (dirs.data / UNFINISHED_PURGE).unlink(missing_ok=True)


def _resume(dirs: Dirs) -> list[str]:
    """Finish the noted purge, if any, and give what to tell the person. Call it under the lock."""
    if not (path := dirs.data / UNFINISHED_PURGE).exists():
        return []
    try:
        with _until_done(dirs):
            note = json.loads(path.read_bytes())
            actor = Actor(interface=note.get("interface", "cli"))
            with Memory(note.get("directory", dirs.data), actor=actor, dirs=dirs) as memory:
                purged = _purge_noted(memory, note)
    except (GlmemError, OSError, ValueError) as error:
        return [mask(f"A purge was cut short, and could not be finished: {error}")]
    return [
        "A purge that was cut short is now finished.",
        *([] if purged.is_complete else purged.lines()[1:]),
    ]


def _purge_noted(memory: Memory, note: dict[str, Any]) -> Purged:
    memory.history.observe()  # It settles a write that the kill left half done.
    if "entry" in note:
        with contextlib.suppress(NotFoundError):  # Then the journal is clean already.
            if isinstance(entry := find_for_purge(memory, note["entry"]), Entry):
                return _purge_entry(memory, entry, note["began"])
    sought, found = {Fingerprint(*given) for given in note.get("texts", ())}, []
    for data in scrub.stored_bytes(memory) if sought else ():
        for fingerprint in list(sought):
            if raw := fingerprint.find(data):
                found.append(raw.decode(errors="replace").replace("\r\n", "\n"))
                sought.remove(fingerprint)
    if found:
        return _purge_texts(memory, found, note["began"])
    return _finish(memory, Needles([]), Purged("", has_credential=False))


if __name__ == "__main__":
    folders = Dirs(*map(Path, sys.argv[2:]))
    with _purge_lock(folders):
        sys.stdout.buffer.write("\n".join(_resume(folders)).encode(errors="replace"))
