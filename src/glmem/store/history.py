"""Everyone's changes: listing them, undo and redo, reverting one, and earlier versions of a file."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import partial

from glmem.store.access import StoreAccess
from glmem.store.disk.folder import Store
from glmem.store.errors import (
    BusyError,
    ConflictError,
    FileError,
    JournalError,
    NotFoundError,
    RefusedError,
)
from glmem.store.format import jsonc, parsing
from glmem.store.format.document import Document
from glmem.store.format.markdown import comparable
from glmem.store.format.marks import STAMP
from glmem.store.format.names import SETTINGS, FileKind, kind_of
from glmem.store.git_repair import GitRepair, follow_git
from glmem.store.journal import rows, upkeep
from glmem.store.journal.database import Connection
from glmem.store.journal.diff import Hunk
from glmem.store.journal.merge import merge
from glmem.store.journal.rows import Change, Patch, State
from glmem.store.model import Actor, Entry, Scope, iso_time
from glmem.store.settings import project as settings
from glmem.store.write.draft import Draft

# Finding, by id, entries that only the journal still has.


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


# Listing and reverting changes.

UNDO, REDO, PURGE = "undo", "redo", "purge"
_Versions = list[tuple[Store, str, Patch, bytes, bytes]]


@dataclass(frozen=True)
class Difference:
    """One place that a change altered."""

    scope: Scope
    file: str
    removed: str
    added: str


@dataclass(frozen=True)
class History:
    memory: StoreAccess

    def observe(self) -> None:
        """Record changes made outside glmem, settle interrupted ones, and drop expired history."""
        memory = self.memory
        try:
            upkeep.settle_if_abandoned(memory.database, memory.stores)
            follow_git(memory, tell=not memory.actor.is_agent)
            for store in memory.stores:
                upkeep.observe(memory.database, store)
            if not memory.config.problems:  # The default retention could be shorter than meant.
                upkeep.expire(memory.database, memory.config.retention_days)
        except JournalError as error:
            memory.warn(f"{error} History is not being kept.")

    def changes(self, limit: int | None = None) -> list[Change]:
        """The changes to this project and to global memory, newest first."""
        return self._where("state != 'pending'", limit=-1 if limit is None else limit)

    def get(self, id: int) -> Change:
        if 0 < id < 1 << 62 and (found := self._where("id = ? AND state != 'pending'", id)):
            return found[0]
        raise NotFoundError(
            f"No change {id} in this project or in global memory. See `glmem history`."
        )

    def differences(self, change: Change) -> list[Difference]:
        patches = self.memory.database.read(lambda db: rows.patches_of(db, change.id))
        return [
            Difference(store.scope, name, _shown(hunk.old), _shown(hunk.new))
            for (store, name), patch in zip(change.files, patches, strict=False)
            for hunk in patch.hunks
        ]

    def undoable(self) -> Change | None:
        """The change that `undo` would take back."""
        return self._next("who = 'person' AND action NOT IN (?, ?, ?)", UNDO, REDO, PURGE)

    def undo(self) -> Change:
        """Take back the person's latest change, and give it. An agent's is never touched."""
        if not (change := self.undoable()):
            raise NotFoundError("Nothing of yours to undo here. `glmem history` shows all changes.")
        return self._step(change, UNDO, f"Undid: {change.summary}")

    def redo(self) -> Change:
        """Make again what was last undone, and give it."""
        is_fresh = "who = 'person' AND action NOT IN (?, ?)"
        fresh = self._where(is_fresh, UNDO, REDO, limit=1, own=True)
        undo = self._next("action = ? AND id > ?", UNDO, fresh[0].id if fresh else 0)
        original = self._where("id = ?", undo.reverts) if undo else []
        if not undo or not original:
            raise NotFoundError("Nothing to redo.")
        self._step(undo, REDO, f"Redid: {original[0].summary}")
        return original[0]

    def revert(self, id: int) -> Change:
        """Take back anyone's change, keeping all that was written since."""
        if (repair := GitRepair.of(self.memory)) and (loss := repair.bring_back(id)):
            return loss
        change = self._restorable(id)
        if change.state is State.REVERTED:
            raise RefusedError(f"Change {id} is already reverted.")
        try:
            self._revert(change, "restore", f"Reverted change {id}: {change.summary}")
        except ConflictError as error:
            raise ConflictError(
                f"Cannot revert change {id}: {error} Revert the later change first, or put the "
                f"whole file back with `glmem restore {id} --file`."
            ) from None
        return change

    def restore_files(self, id: int) -> Change:
        """Put each file that a change touched back as it was just before. This too can be undone."""
        change = self._restorable(id)

        def plan(draft: Draft) -> None:
            draft.summary = (
                f"Restored {', '.join(n for _, n in change.files[:3])} to before change {id}"
            )
            for store, name, patch, before, _ in self._versions(change):
                data = before if patch.encoding_before else None
                draft.put(store, name, data, encoding=patch.encoding_before or "", mode=patch.mode)

        self.memory.change("restore", plan, stores=self._stores(change))
        return change

    def _restorable(self, id: int) -> Change:
        if (change := self.get(id)).action == PURGE:
            raise RefusedError(f"Change {id} is a purge, whose text is gone for good.")
        return change

    def origins(self, entries: Iterable[Entry]) -> dict[str, Actor]:
        """Who wrote these entries, with full session id and interface, where the journal knows."""
        stamped = [entry for entry in entries if entry.when]
        times = [when.timestamp() for entry in stamped if (when := entry.when)]
        sql = (
            "SELECT time, who, interface, session, entries FROM changes"
            " WHERE time >= ? AND time < ? AND entries != '' ORDER BY id"
        )
        span = (min(times, default=0), max(times, default=0) + 1)
        by_stamp = defaultdict[tuple[str | None, str | None], list[tuple[Actor, str]]](list)

        def find(db: Connection) -> list[tuple[float, Actor, str]]:
            found = db.execute(sql, span)
            return [(at, rows.stored_actor(*actor), ids) for at, *actor, ids in found]

        for at, actor, ids in self.memory.database.read(find):
            by_stamp[iso_time(at), actor.tag].append((actor, ids))
        found = {}
        for entry in stamped:
            candidates = by_stamp.get((entry.time, entry.session), [])
            # An edited or moved entry has a new id, but still the stamp of whoever wrote it.
            actors = {a for a, ids in candidates if entry.id in ids} or {a for a, _ in candidates}
            if len(actors) == 1:
                found[entry.id] = actors.pop()
        return found

    def last_write(self, slot: Entry) -> Change | None:
        """The change that gave a slot its text, if glmem made it. A slot has no stamp to say so."""
        found = self._where("action = 'slot' AND instr(entries, ?)", slot.id, limit=1)
        return found[0] if found else None

    def edited_by_person(self) -> set[str]:
        """The ids of the entries that a person reworded. Their stamps still name the first writer."""
        edits = self._where("who = 'person' AND action = 'edit' AND state != 'pending'")
        return {id for change in edits for id in change.entries}

    def removals(self, text: str) -> list[Change]:
        """The changes that took out a line which holds `text`, ignoring case. Newest first."""
        needle = comparable(text)

        def count(passages: Sequence[str]) -> int:
            return sum(comparable(passage).count(needle) for passage in passages)

        return [
            change
            for change in self._where("state != 'pending' AND action NOT IN ('add', ?)", PURGE)
            if (found := self.differences(change))
            and count([d.removed for d in found]) > count([d.added for d in found])
        ]

    def removed(self, ids: Set[str]) -> dict[str, Entry]:
        """Those of these entries that were deleted or edited, as they last read in the journal."""
        self.observe()
        return self.memory.database.read(partial(removed_entries, self.memory.stores, ids))

    def _where(
        self, condition: str, *arguments: object, limit: int = -1, own: bool = False
    ) -> list[Change]:
        """The changes that meet an SQL condition, and were made from this project or to its stores.

        With `own`, one made from another project is left out if it also wrote to other stores.
        """

        def find(db: Connection) -> list[Change]:
            ids = rows.store_ids(db, self.memory.stores)
            here = f"origin IN {rows.store_ids(db, self.memory.stores[-1:])}"
            if not self.memory.local:
                here += " OR origin IS NULL AND who = 'person'"
            here += f" OR {rows.touching(ids)}"
            if own:
                here += f" AND NOT {rows.touching(ids, other=True)}"
            return rows.changes_where(db, f"{condition} AND ({here})", *arguments, limit=limit)

        for store in self.memory.stores:
            upkeep.follow_move(self.memory.database, store)
        return self.memory.database.read(find)

    def _next(self, condition: str, *arguments: object) -> Change | None:
        """The newest matching change that is not reverted. A skipped one counts if its conflict is gone."""
        condition += f" AND {rows.AFTER_FRESH_START}"
        done = self._where(f"{condition} AND state = 'done'", *arguments, limit=1, own=True)
        refused = f"{condition} AND state = 'skipped' AND id > ?"
        for change in self._where(refused, *arguments, done[0].id if done else 0, own=True):
            if all(d.removed.strip() == d.added.strip() for d in self.differences(change)):
                continue  # A purge has emptied it.
            with contextlib.suppress(ConflictError, FileError, RefusedError):
                self._plan_revert(change, Draft(self.memory.actor))
                return change
        return done[0] if done else None

    def _step(self, change: Change, action: str, summary: str) -> Change:
        try:
            self._revert(change, action, summary)
        except BusyError:
            raise
        except ConflictError as error:
            sql = "UPDATE changes SET state = 'skipped' WHERE id = ? AND state = 'done'"
            self.memory.database.write(lambda db: db.execute(sql, (change.id,)))
            raise ConflictError(
                f"Cannot {action} “{change.summary}”: {error} Nothing was changed; "
                f"while that is so, the next {action} steps over it."
            ) from None
        return change

    def _revert(self, change: Change, action: str, summary: str) -> None:
        def plan(draft: Draft) -> None:
            draft.summary = summary
            if self.get(change.id).state is State.REVERTED:
                raise ConflictError("It has just been reverted elsewhere.")
            self._plan_revert(change, draft)

        self.memory.writer.change(action, self._stores(change), plan, reverts=change.id)

    def _plan_revert(self, change: Change, draft: Draft) -> None:
        versions = self._versions(change)
        # Undoing an edit or a move needs the new text still there, or it would revive a deleted entry.
        is_exchange = any(hunk.old.strip() for version in versions for hunk in version[2].hunks)
        for store, name, patch, before, after in versions:
            now, place = draft.read(store, name), f"{store.scope} {name}"
            if name == SETTINGS and now.data != after and now.exists:
                data = _revert_keys(before, after, now.data, store)
            elif now.kind is FileKind.SLOT and now.data.strip() and not after.strip():
                raise ConflictError(f"{place} has been written again since.")
            else:
                data = merge(after, before, now.data, place, strict=is_exchange)
            is_gone = not data.strip() and patch.encoding_before is None
            encoding = patch.encoding_before or ""
            draft.put(store, name, None if is_gone else data, encoding=encoding, mode=patch.mode)
        if not any(file.differs for file in draft.files.values()):
            raise ConflictError("It has already been taken back some other way.")

    def _stores(self, change: Change) -> list[Store]:
        """The store of each of its files. Raises ConflictError if one is no longer where it was."""

        def check(db: Connection) -> list[Store]:
            sql = "SELECT store FROM patches p JOIN files f ON f.id = p.file WHERE change = ? ORDER BY p.id"
            ours, found = {store: store for store in self.memory.stores}, []
            for (store, _), (id,) in zip(change.files, db.execute(sql, (change.id,)), strict=False):
                if not (store in ours or store.exists) or rows.find_store(db, store) != id:
                    raise ConflictError("A project that it changed was moved or deleted.")
                found.append(ours.get(store, store))
            return found

        return self.memory.database.read(check)

    def _versions(self, change: Change) -> _Versions:
        stores = self._stores(change)

        def load(db: Connection) -> _Versions:
            files = zip(stores, change.files, rows.patches_of(db, change.id), strict=False)
            return [
                (store, name, patch, *rows.around(db, patch)) for store, (_, name), patch in files
            ]

        if not (versions := self.memory.database.read(load)):
            raise JournalError(
                f"The journal no longer has change {change.id}. Nothing was changed."
            )
        return versions


def _revert_keys(before: bytes, after: bytes, now: bytes, store: Store) -> bytes:
    """Revert a change to the settings file by key, not by line, since they all fit on one line."""
    with contextlib.suppress(jsonc.JsonError):
        old, new = settings.values(before or settings.DEFAULT), settings.values(after)
        changed = {
            key: old.get(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)
        }
        if changed:
            return settings.updated(now, changed, store.path(SETTINGS))
    return merge(after, before, now, SETTINGS)


def _shown(raw: bytes) -> str:
    return raw.decode(errors="replace").replace("\r\n", "\n").strip("\n")
