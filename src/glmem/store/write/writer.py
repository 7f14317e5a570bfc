"""The one way that a store changes: lock, plan, journal the intent, write, journal the outcome."""

from __future__ import annotations

import contextlib
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TypeVar

from glmem.store.disk import atomic
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.disk.locking import folders_locked, locked
from glmem.store.errors import BusyError, FileError, JournalError, RefusedError
from glmem.store.format.document import Document, Signature
from glmem.store.format.names import BOOTSTRAP, PRIVATE, FileKind, kind_of, slot_key, worktree_of
from glmem.store.git import driver_setup, private_file
from glmem.store.journal import observing, recovery, rows
from glmem.store.journal.database import Connection, Database
from glmem.store.journal.diffing import diff
from glmem.store.journal.rows import Change, Patch
from glmem.store.model import Actor, Entry, iso_time
from glmem.store.write.draft import Draft, FileChange
from glmem.store.write.steps import OvertakenError, carry_out, plan_steps

T = TypeVar("T")

_ATTEMPTS = 8


@dataclass(frozen=True)
class Writer:
    database: Database
    actor: Actor
    origin: Store | None
    """The project from which the change is made."""
    warn: Callable[[str], None]
    worktree: str | None = None
    """The linked git worktree from which the change is made."""

    def change(
        self,
        action: str,
        stores: Iterable[Store],
        plan: Callable[[Draft], T],
        *,
        harmless: bool = False,
        reverts: int | None = None,
    ) -> T:
        """Run `plan` under the stores' locks and commit its draft as one step of history.

        `plan` runs again if an editor gets in between. A change that removes text is refused
        while the journal is unusable, unless it is `harmless`, as ticking a box is.
        """
        with self._locked(stores):
            return self._change(action, plan, harmless, reverts)

    def append(
        self, store: Store, name: str, summary: str, make: Callable[[str], bytes]
    ) -> list[Entry]:
        """Add the entry that `make(time)` gives. The file is appended to, not rewritten."""

        def plan(draft: Draft) -> list[Entry]:
            draft.summary = summary
            block = _distinct_block(draft.read(store, name), make, draft.time)
            return draft.append(store, name, block)

        with self._locked([store]):
            name = store.listed_name(name)
            return self._change("add", plan, harmless=True, reverts=None)

    @contextlib.contextmanager
    def _locked(self, stores: Iterable[Store]) -> Iterator[None]:
        """Hold the locks, having settled whatever a killed writer left in these stores."""
        held = set(stores)
        while True:
            with locked(held):
                left = recovery.unfinished(self.database, held)
                needed = held | {s for change in left for s, _ in change.files if s.exists}
                if {store.root for store in needed} == {store.root for store in held}:
                    with contextlib.suppress(JournalError):  # `_insert` then refuses.
                        for change in left:
                            recovery.settle(self.database, change)
                    yield
                    return
            held = needed

    def _change(
        self, action: str, plan: Callable[[Draft], T], harmless: bool, reverts: int | None
    ) -> T:
        for attempt in range(_ATTEMPTS):
            draft = Draft(self.actor)
            result = plan(draft)
            # What gains text goes first, so that a move cut short leaves two copies and never none.
            files = sorted((f for f in draft.files.values() if f.differs), key=_shrinkage)
            change = Change(action, draft.summary, self.actor, draft.time, draft.written, reverts)
            try:
                if files:
                    self._commit(change, files, harmless)
            except OvertakenError:
                time.sleep(0.005 * attempt)
            else:
                return result
        path = files[0].store.path(files[0].name)
        raise BusyError(f"Another program keeps changing {path}. Nothing was changed; retry.")

    def _commit(self, change: Change, files: list[FileChange], harmless: bool) -> None:
        for file in files:
            self._require_allowed(file.store, file.name)
        for file in files:
            self._prepare_git(file.store, file.name)
        steps = plan_steps(files)
        id, file_ids = 0, list[int]()
        try:
            id, file_ids = self.database.write(partial(self._record_intent, change, files))
        except JournalError as error:
            if not harmless and any(map(_loses_text, files)):
                raise JournalError(
                    f"{error} Nothing was changed, since it could not be undone."
                ) from None
            self.warn(f"{error} Changes are saved, but cannot be undone.")
        reached: dict[FileChange, Signature | None] = {}
        try:
            with folders_locked(step.path for step in steps):
                carry_out(steps, reached)
        finally:
            pairs = zip(file_ids, files, strict=False)
            self._finish(id, {number: reached[file] for number, file in pairs if file in reached})

    def _record_intent(
        self, change: Change, files: list[FileChange], db: Connection
    ) -> tuple[int, list[int]]:
        patches = []
        for file in files:
            last = observing.catch_up(db, file.store, rows.store_id(db, file.store), file.before)
            data = file.data or b""
            encoding = None if file.data is None else file.encoding
            hunks = diff(file.before.data, data)
            patches.append(
                Patch(
                    last.id,
                    last.encoding,
                    encoding,
                    _mode(file),
                    len(data),
                    zlib.crc32(data),
                    hunks,
                )
            )
        return self._insert(db, change, patches), [patch.file for patch in patches]

    def _insert(self, db: Connection, change: Change, patches: list[Patch]) -> int:
        if rows.being_written(db) & {patch.file for patch in patches}:
            raise JournalError(f"The journal {self.database.path} has a change it cannot settle.")
        origin = rows.store_id(db, self.origin) if self.origin else None
        return rows.insert_change(db, change, origin, patches)

    def _finish(self, id: int, written: dict[int, Signature | None]) -> None:
        # If this fails the change stays pending, and the next writer settles it.
        with contextlib.suppress(JournalError):
            if id:
                self.database.write(lambda db: rows.finish(db, id, written))

    def _require_allowed(self, store: Store, name: str) -> None:
        path = store.target(name)
        atomic.require_writable(path)
        if not self.actor.is_agent:
            return
        slot = (self.origin or store).path(BOOTSTRAP)
        by_name = kind_of(name) is FileKind.SLOT and slot_key(name) == slot_key(BOOTSTRAP)
        by_link = resolved(path) == resolved(slot) or (
            path.exists() and slot.exists() and path.samefile(slot)
        )
        if by_name or by_link:
            raise RefusedError(
                "The bootstrap slot holds the user's standing instructions, and only they can "
                "change it. Use another slot, or ask them."
            )
        if kind_of(name) is FileKind.SLOT and worktree_of(name) != self.worktree:
            raise RefusedError(
                f"The slot {slot_key(name)} belongs to another checkout of this project. "
                "Write it with memory_slot to replace it in this one."
            )

    def _prepare_git(self, store: Store, name: str) -> None:
        """A private file is ignored before it exists, and a clone has the driver before it can conflict."""
        if name == PRIVATE:
            private_file.keep_out_of_git(store.path(name), self.warn)
        elif driver_setup.is_wanted(store.root) and not driver_setup.is_defined(store.root):
            with contextlib.suppress(FileError):  # git merges by lines, and the doctor says why.
                driver_setup.define(store.root)


def _distinct_block(document: Document, make: Callable[[str], bytes], now: float) -> bytes:
    """`make(time)`, stamped a second later for as long as the file has that very entry.

    A twin would take over the id of the entry that is there.
    """
    for later in count():
        block = make(iso_time(now + later))
        taken = {entry.id for entry in document.containing(block.partition(b"\n")[0])}
        if not any(e.id in taken for e in Document(document.scope, document.name, block).entries):
            break
    return block


def _shrinkage(file: FileChange) -> int:
    return len(file.before.data) - len(file.data or b"")


def _loses_text(file: FileChange) -> bool:
    return file.data is None or not file.data.startswith(file.before.data)


def _mode(file: FileChange) -> int | None:
    try:
        return stat.S_IMODE(file.store.path(file.name).stat().st_mode)
    except OSError:
        return file.mode
