"""Repairing a store after git: uncommitted text that it overwrote, and entries that a merge revived.

git takes no lock of ours, and overwrites an ignored file without asking. So this works afterwards,
from the journal. git is asked only once a file was changed outside glmem, or HEAD has moved.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from glmem.store.access import StoreAccess
from glmem.store.disk import file_io, repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import top_of
from glmem.store.errors import ConflictError, GlmemError
from glmem.store.format import editing, names
from glmem.store.format.document import Document
from glmem.store.format.marks import Marks, escape, stamp_line
from glmem.store.git import checkouts
from glmem.store.journal import rows, upkeep
from glmem.store.journal.connection import inode_of
from glmem.store.journal.database import Connection, Database
from glmem.store.journal.rows import Change, Patch
from glmem.store.model import Actor, Entry, Scope, Who
from glmem.store.settings import project as settings
from glmem.store.write.draft import Draft, describe_entries
from glmem.text.display import counted

REPAIR = "repair"
_GIT = Actor(Who.OUTSIDE, "git")
_CLOCK_SLACK = 2
"""git dates a move by the second in which its command began."""
_SETTLING_SECONDS = 5
"""git writes the reflog last, so an overwrite may lack its line there for this long."""
_TOGETHER_SECONDS = 5
_MOST_VERSIONS = 200
_MOST_EDITS = 50
_NOTICE_SECONDS = 7 * 86400


class _Overwrite(NamedTuple):
    """What another program did to one file."""

    change: int
    name: str
    patch: Patch
    before: bytes
    after: bytes


class _Past(NamedTuple):
    """What led up to an overwrite."""

    time: float
    """When the file was last changed before the overwrite."""
    versions: list[bytes]
    """The file before the overwrite, and before each of glmem's writes that came straight before."""
    written: set[str]
    """The ids of all the entries that glmem wrote to the file."""
    is_saved_over: bool
    """Whether glmem has written to the file since."""


@dataclass(frozen=True)
class GitRepair:
    memory: StoreAccess
    store: Store
    top: Path

    @classmethod
    def of(cls, memory: StoreAccess) -> GitRepair | None:
        """The repair of the local store, or of one that git has removed. None outside a checkout."""
        if not (top := top_of(memory.project or memory.directory)):
            return None
        store = memory.local or _vanished_store(memory, top)
        if not store or store.barred_link():
            return None
        return cls(memory, store, top_of(store.root) or top)

    def follow(self, *, tell: bool) -> None:
        """Mend what can be mended. With `tell`, warn of the rest, once in each interface."""
        if repository.is_writing(self.top):
            return
        _find_history(self.memory.database, self.store, self.top)
        upkeep.observe(self.memory.database, self.store)
        sql = "SELECT checked_change, checked_move, undecided FROM stores WHERE id = ?"
        found = self.memory.database.read(
            lambda db: db.execute(sql, (rows.find_store(db, self.store),)).fetchone()
        )
        checked, move, undecided = found or (0, None, None)
        again = [
            *(("c.id = ?", int(id)) for id in (undecided or "").split()),
            ("c.id > ?", checked),
        ]
        overwrites = self.memory.database.read(
            lambda db: [overwrite for which in again for overwrite in self._overwrites(*which, db)]
        )
        if overwrites:
            left = " ".join(str(o.change) for o in overwrites if not self._examine(o))
            self._note(undecided=left, checked_change=max(checked, overwrites[-1].change))
        if not repository.is_unfinished(self.top):
            self._follow_merges(move or "")
        if tell:
            self._tell()

    def _note(self, **columns: object) -> None:
        sql = f"UPDATE stores SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ?"
        self.memory.database.write(
            lambda db: db.execute(sql, (*columns.values(), rows.store_id(db, self.store)))
        )

    def _overwrites(self, condition: str, argument: object, db: Connection) -> list[_Overwrite]:
        sql = (
            "SELECT c.id, f.name FROM changes c CROSS JOIN patches p ON p.change = c.id"
            f" CROSS JOIN files f ON f.id = p.file WHERE {condition} AND c.action = 'outside'"
            " AND f.store = ? AND p.encoding_before NOT NULL ORDER BY c.id"
        )
        return [
            _Overwrite(id, rows.name_text(name), patch, *rows.around(db, patch))
            for id, name in db.execute(sql, (argument, rows.find_store(db, self.store))).fetchall()
            for patch in rows.patches_of(db, id)
        ]

    # Finding what git took

    def _examine(self, overwrite: _Overwrite) -> bool:
        """Put back or note what an overwrite took, if git made it. False if it is too early to say."""
        past = self.memory.database.read(partial(_past_of, overwrite.patch))
        is_deleted = overwrite.patch.encoding_after is None
        has_git_run = (last_run := repository.last_run(self.top)) >= past.time - _CLOCK_SLACK
        if not (is_deleted or has_git_run):
            return True
        git = _GitsVersions(self.top, self.store.path(overwrite.name), past.time - _CLOCK_SLACK)
        is_gits = is_deleted or git.has(overwrite.after)
        if names.is_personal(overwrite.name):
            # A branch takes its own files along. One that a pull removes was the person's too.
            is_branchs = git.has_switched and git.has(overwrite.before) and not past.versions[1:]
            if is_gits and not is_branchs and self._missing(overwrite):
                self._note_loss(overwrite)
            return True
        # Text of a store that was not shared until this move must not go into the team's file unasked.
        was_shared = self.store.is_shared and git.always_had(self.store.root / ".gitignore")
        is_shared = was_shared or git.has_branched_from(past.versions)
        if is_shared and repository.is_unfinished(self.top):
            return False
        if is_shared and any(map(git.has_only_stashed, self._lost_entries(overwrite))):
            if not past.is_saved_over or git.has_switched_since_stash:
                return past.time < time.time() - _NOTICE_SECONDS  # It may yet be popped or dropped.
            git.forget_stashes()  # git refuses to pop one over the newer save.
        if has_moved := is_shared and last_run >= past.time and git.has_overwritten:
            self._put_back(overwrite, past, git)
        if (is_gits or has_moved) and not all(map(git.holds, self._lost_entries(overwrite))):
            self._note_loss(overwrite)
        is_fresh = past.time <= last_run > time.time() - _SETTLING_SECONDS
        return has_moved or not (is_shared and is_fresh and past.versions[1:])

    def _lost_entries(self, overwrite: _Overwrite) -> list[Entry]:
        """The entries that the file had before the overwrite, and that no file has now."""
        name = overwrite.name
        here = {entry.id for entry in self.store.read(name).entries}
        lost = [
            e for e in Document(Scope.LOCAL, name, overwrite.before).entries if e.id not in here
        ]
        is_slot = names.kind_of(name) is names.FileKind.SLOT
        elsewhere = {(e.time, e.text) for e in self.store.entries()} if lost and not is_slot else ()
        return [entry for entry in lost if (entry.time, entry.text) not in elsewhere]

    def _missing(self, overwrite: _Overwrite) -> bool:
        if names.holds_entries(overwrite.name):
            return bool(self._lost_entries(overwrite))
        now = self.store.read(overwrite.name).data
        if overwrite.name == names.SETTINGS:
            return overwrite.before != (now or settings.DEFAULT)
        return not set(overwrite.before.split()) <= set(now.split())

    def _put_back(self, overwrite: _Overwrite, past: _Past, git: _GitsVersions) -> None:
        """Make again those of glmem's writes that came after the last version which git had."""
        from glmem.store.journal.merge import merge

        store, name = self.store, overwrite.name
        base = next(filter(git.has, past.versions), past.versions[-1])

        def plan(draft: Draft) -> bool:
            draft.summary = f"Put back what git overwrote in local {name}"
            now = draft.read(store, name).data
            with contextlib.suppress(ConflictError):  # The entries then stand side by side.
                if (merged := merge(base, now, overwrite.before, name)) != now:
                    draft.put(store, name, merged)
            here = {entry.id for entry in draft.read(store, name).entries}
            for entry in self._lost_entries(overwrite):
                if entry.id in past.written and entry.id not in here and not git.holds(entry):
                    stamp = (entry.time or draft.now, entry.session or draft.actor.tag)
                    draft.append(
                        store, name, editing.stamped(entry.placed_text, *stamp, Marks.of(entry))
                    )
            return draft.read(store, name).data != now

        has_written = past.written or past.versions[1:]
        if has_written and replace(self.memory.writer, actor=_GIT).change(REPAIR, [store], plan):
            self.memory.warn(
                f"git overwrote changes to {name} that it never had. They are back, uncommitted."
            )

    def _note_loss(self, overwrite: _Overwrite) -> None:
        sql = "UPDATE changes SET told_to = coalesce(told_to, '') WHERE id = ?"
        self.memory.database.write(lambda db: db.execute(sql, (overwrite.change,)))

    # Telling the person, and bringing it back

    def _tell(self) -> None:
        database, interface = self.memory.database, f" {self.memory.actor.interface} "
        since = time.time() - _NOTICE_SECONDS
        untold = f"c.told_to NOT NULL AND NOT instr(c.told_to, ?) AND c.time > {since}"
        if not (found := database.read(partial(self._overwrites, untold, interface))):
            return
        if losses := list(filter(self._missing, found)):
            files = list(dict.fromkeys(loss.name for loss in losses))
            files.sort(key=lambda name: name not in names.LONG_TERM)
            more = f" and {counted(len(files) - 3, 'more file')}" if files[3:] else ""
            is_tracked = repository.is_tracked(self.top, self.store.root / files[0])
            also = (
                f" git tracks {files[0]} now, so the text could be committed."
                if is_tracked and self.store.signature(files[0])
                else ""
            )
            self.memory.warn(
                f"git or another program removed or replaced {', '.join(files[:3])}{more} in "
                f"{self.store.root}. `glmem restore {losses[0].change}` brings the text back, "
                f"beside what is there now.{also}"
            )
        sql = "UPDATE changes SET told_to = told_to || ? WHERE id = ?"
        database.write(lambda db: db.executemany(sql, [(interface, o.change) for o in found]))

    def bring_back(self, id: int) -> Change | None:
        """If this change is a loss to git, add its text again, and that of the losses with and after it."""
        if not 0 < id < 1 << 62:
            return None
        database, store = self.memory.database, self.store
        noted = database.read(lambda db: rows.changes_where(db, "id = ? AND told_to NOT NULL", id))
        since = noted[0].time - _TOGETHER_SECONDS if noted else None
        found = database.read(
            partial(self._overwrites, "c.told_to NOT NULL AND c.time >= ?", since)
        )
        if id not in (overwrite.change for overwrite in found):
            return None
        losses = list(filter(self._missing, found))
        if not os.path.lexists(store.root / ".gitignore"):
            self._make_folder()

        def plan(draft: Draft) -> None:
            files = counted(len({loss.name for loss in losses}), "file")
            draft.summary = f"Brought back the text of {files}, from before change {id}"
            for loss in losses:
                data = _beside(draft.read(store, loss.name), loss.before)
                draft.put(store, loss.name, data, encoding=loss.patch.encoding_before or "")

        self.memory.change("restore", plan, stores=[store])
        return noted[0]

    def _make_folder(self) -> None:
        """Make the store again, with its `.gitignore`. A sparse checkout's shared files stay away."""
        from glmem.store.creation import init_project

        root = self.store.root
        if not repository.is_tracked(self.top, root):
            init_project(root.parent, self.memory.dirs)
            return
        name = f":{(root / '.gitignore').relative_to(self.top).as_posix()}"
        file_io.make_folder(root)
        ids = repository.blob_ids(self.top, [name]).values()
        for raw in repository.blobs(self.top, ids).values():
            file_io.append(root / ".gitignore", raw)

    # Entries that one side of a merge deleted, and the other moved

    def _follow_merges(self, checked: str) -> None:
        """git merges each file by itself, so the moved copy is there, and is now removed."""
        stamp, _, last_move = checked.partition(" ")
        if (version := str(checkouts.last_merged(self.top))) == stamp:
            return
        store = self.store
        moves = repository.head_moves(self.top) if store.is_in_git else []
        lines = [f"{move.new} {move.seconds} {move.action}" for move in moves]
        count = lines.index(last_move) if last_move in lines else len(lines)
        # The latest again, since a squash and a stash's pop add no line.
        revived = checkouts.revived_entries(self.top, store, moves, count or 1, self._edits)

        def plan(draft: Draft) -> None:
            removed = draft.remove(store, revived, headings=True)
            draft.written += [entry.id for entry in removed]
            draft.summary = f"Removed {describe_entries(revived)}, which a merge had revived"

        if revived:
            sql = f"action = '{REPAIR}' AND state = 'reverted'"
            undone = self.memory.database.read(lambda db: rows.changes_where(db, sql))
            revived = [e for e in revived if not any(e.id in change.entries for change in undone)]
        if revived:
            replace(self.memory.writer, actor=_GIT).change(REPAIR, [store], plan)
            files = ", ".join(sorted({entry.file for entry in revived}))
            self.memory.warn(
                f"One side of a merge moved {describe_entries(revived)}, which the other had "
                f"deleted or corrected. The old text is now removed from {files}: commit that."
            )
        self._note(checked_move=" ".join([version, *map(rows.storable, lines[:1])]))

    def _edits(self, start: float, end: float) -> list[checkouts.Edit]:
        """What glmem deleted, corrected or moved in the shared files between two times."""

        def versions(db: Connection, change: Change) -> Iterator[tuple[Document, Document]]:
            patches = rows.patches_of(db, change.id)
            for (store, name), patch in zip(change.files, patches, strict=True):
                if store.root == self.store.root and not names.is_personal(name):
                    before, after = rows.around(db, patch)
                    yield Document(Scope.LOCAL, name, before), Document(Scope.LOCAL, name, after)

        def read(db: Connection) -> list[checkouts.Edit]:
            which = "time BETWEEN ? AND ? AND state = 'done' AND action NOT IN (?, ?, ?)"
            found = rows.changes_where(
                db, which, start, end, "add", "outside", REPAIR, limit=_MOST_EDITS
            )
            pairs = (list(versions(db, change)) for change in found)
            return [[[old for old, _ in files], [new for _, new in files]] for files in pairs]

        return self.memory.database.read(read)


def _find_history(database: Database, store: Store, top: Path) -> bool:
    """Whether the journal knows this store, even if git has made its project's folder anew.

    A sparse checkout does that, and so does `submodule deinit`.
    """
    if database.read(lambda db: rows.find_store(db, store)):
        return True
    if store.root.parent == top and os.path.isdir(top / ".git"):
        return False
    sql = (
        "SELECT s.id FROM stores s JOIN changes c ON c.origin = s.id"
        " WHERE s.path = ? AND c.time > ? LIMIT 1"
    )
    # A change from before the repository was made belongs to another project at this path.
    since = (os.fsencode(store.root), repository.created(top))
    if found := database.read(lambda db: db.execute(sql, since).fetchone()):
        values = (str(inode_of(store.root.parent)), *found)
        database.write(lambda db: db.execute("UPDATE stores SET inode = ? WHERE id = ?", values))
    return bool(found)


def _vanished_store(memory: StoreAccess, top: Path) -> Store | None:
    """A store that was at or above the working directory, or that a sparse checkout has left out."""
    sql = "SELECT path FROM stores WHERE scope = 'local' AND path NOT NULL ORDER BY path DESC"
    for (path,) in memory.database.read(lambda db: db.execute(sql).fetchall()):
        root = Path(os.fsdecode(path))
        if os.path.lexists(root) or not root.is_relative_to(top):
            continue
        is_near = memory.directory.is_relative_to(root.parent) or repository.is_tracked(top, root)
        if is_near and _find_history(memory.database, store := Store(Scope.LOCAL, root), top):
            return store
    return None


def _past_of(patch: Patch, db: Connection) -> _Past:
    sql = (
        "SELECT p.id, c.time, c.action, c.entries FROM patches p JOIN changes c ON c.id = p.change"
        " WHERE p.file = ? ORDER BY p.id DESC"
    )
    found = db.execute(sql, (patch.file,)).fetchall()
    earlier, versions = [row for row in found if row[0] < patch.id], list[bytes]()
    going_back = zip(found, rows.versions_back(db, patch.file), strict=True)
    for (id, _, action, _), (before, _) in going_back:
        if id < patch.id and (action == "outside" or len(versions) > _MOST_VERSIONS):
            break
        if id <= patch.id:
            versions.append(bytes(before))
    written = {id for *_, ids in earlier for id in ids.split()}
    is_saved_over = any(id > patch.id and action != "outside" for id, _, action, _ in found)
    return _Past(earlier[0][1] if earlier else 0, versions, written, is_saved_over)


def _beside(now: Document, lost: bytes) -> bytes:
    """A file with its lost text again. A slot and the settings hold one text, and git has the other."""
    from glmem.store.journal.merge import Conflict, three_way

    if not now.data.strip() or now.kind in (names.FileKind.SLOT, names.FileKind.SETTINGS):
        return lost
    pieces = three_way(b"", now.data, lost, now.name)
    return b"".join(p.ours + b"\n\n" + p.theirs if isinstance(p, Conflict) else p for p in pieces)


class _GitsVersions:
    """One file as git has had it since some time: in HEAD's commits, the index and the stashes."""

    def __init__(self, top: Path, path: Path, since: float) -> None:
        self._top, self._name = top, ""
        self._commits, self._stashes = list[str](), list[str]()
        self._moves = [move for move in repository.head_moves(top) if move.seconds >= int(since)]
        if path.is_relative_to(top):  # A worktree's personal files are elsewhere.
            self._name = path.relative_to(top).as_posix()
            moved = (commit for move in self._moves for commit in (move.old, move.new))
            self._commits = ["", "HEAD", *moved]
            # A stash's third parent has the untracked files.
            self._stashes = [c + part for c in repository.stashes(top) for part in ("", "^3")]

    def forget_stashes(self) -> None:
        self._stashes = []

    @cached_property
    def _ids(self) -> dict[str, str | None]:
        commits = (*self._commits, *self._stashes)
        ids = repository.blob_ids(self._top, (f"{commit}:{self._name}" for commit in commits))
        return {commit: ids.get(f"{commit}:{self._name}") for commit in commits}

    @cached_property
    def _blobs(self) -> dict[str, str]:
        raws = repository.blobs(self._top, filter(None, self._ids.values())).items()
        return {id: checkouts.blob_document(self._name, raw).text.strip() for id, raw in raws}

    def _texts(self, *commits: str) -> set[str]:
        return {self._blobs[id] for commit in commits if (id := self._ids[commit])}

    def has(self, data: bytes) -> bool:
        text = Document(Scope.LOCAL, self._name, data).text.strip()
        return text in self._texts(*self._commits, *self._stashes)

    def has_branched_from(self, versions: list[bytes]) -> bool:
        """Whether the file was git's before, and not an ignored one that a branch replaced."""
        return any(self.has(version) for version in versions if version.strip())

    def always_had(self, path: Path) -> bool:
        name = path.relative_to(self._top).as_posix()
        wanted = {f"{move.old}:{name}" for move in self._moves}
        return len(repository.blob_ids(self._top, wanted)) == len(wanted)

    def holds(self, entry: Entry) -> bool:
        return self._is_in(entry, *self._commits, *self._stashes)

    def has_only_stashed(self, entry: Entry) -> bool:
        return self._is_in(entry, *self._stashes) and not self._is_in(entry, *self._commits)

    def _is_in(self, entry: Entry, *commits: str) -> bool:
        stamp = stamp_line(entry.time, entry.session or "").decode() if entry.time else ""
        lines = (stamp, *escape(entry.text).split("\n"))
        return any(all(line in text for line in lines) for text in self._texts(*commits))

    @property
    def has_switched(self) -> bool:
        return any(move.action.startswith("checkout:") for move in self._moves)

    @property
    def has_switched_since_stash(self) -> bool:
        actions = (move.action for move in reversed(self._moves))
        since = dropwhile(lambda action: not action.startswith("reset:"), actions)
        return any(action.startswith("checkout:") for action in since)

    @property
    def has_overwritten(self) -> bool:
        """Whether a move of HEAD wrote the file. A stash and an aborted merge show as resets."""
        if len(self._moves) == repository.MOST_MOVES:  # An earlier commit may have the text.
            return False
        return any(
            move.action.startswith("reset:")
            or "(abort)" in move.action
            or self._ids.get(move.old) != self._ids.get(move.new)
            for move in self._moves
            if not move.is_commit
        )


def follow_git(memory: StoreAccess, *, tell: bool) -> None:
    """Run the repair. It never fails: what could not be done is tried again at the next call."""
    with contextlib.suppress(GlmemError):
        if memory.notes_trust and (repair := GitRepair.of(memory)):
            repair.follow(tell=tell)
