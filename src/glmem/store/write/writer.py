"""The one way that a store changes: lock, plan, journal the intent, write, journal the outcome."""

from __future__ import annotations

import contextlib
import stat
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from glmem.store.audience import require_unexposed
from glmem.store.disk import file_io
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.disk.locking import folders_locked, locked
from glmem.store.errors import BusyError, FileError, JournalError, RefusedError, file_error
from glmem.store.format.document import Signature
from glmem.store.format.names import BOOTSTRAP, PRIVATE, FileKind, kind_of, slot_key, worktree_of
from glmem.store.git import sharing
from glmem.store.journal import rows, upkeep
from glmem.store.journal.database import Connection, Database
from glmem.store.journal.diff import diff
from glmem.store.journal.rows import Change, Patch
from glmem.store.model import Actor
from glmem.store.write.draft import Draft, FileChange

# Putting a draft's files on disk, each by an append, a rename or an atomic replacement.


class OvertakenError(Exception):
    """A program that takes no lock changed a file after it was read. Nothing was written."""


class How(Enum):
    APPEND = auto()
    REPLACE = auto()
    RENAME = auto()
    REMOVE = auto()


class WriteStep(NamedTuple):
    how: How
    file: FileChange
    path: Path
    raw: bytes = b""
    source: FileChange | None = None


def plan_steps(files: list[FileChange]) -> list[WriteStep]:
    doomed = [file for file in files if file.data is None]
    steps = []
    for file in files:
        if file.data is None:
            continue
        path, old = file.store.target(file.name), file.before
        twins = (d for d in doomed if d.store == file.store and d.before.data == file.data)
        # A real rename, so that a link stays a link and an odd encoding stays as it is.
        if not old.exists and (source := next(twins, None)) and _same_folder(source, file):
            doomed.remove(source)
            steps.append(WriteStep(How.RENAME, file, path, source.raw_before, source))
            continue
        raw = file.raw()
        seam = file.data[max(0, len(old.data) - 1) : len(old.data) + 2]
        grows = old.exists and raw.startswith(file.raw_before) and (not old.data or b"\n" in seam)
        if not grows:
            file_io.require_writable(path.parent)
        steps.append(WriteStep(How.APPEND if grows else How.REPLACE, file, path, raw))
    if len({resolved(step.path) for step in steps}) < len(steps):
        raise RefusedError("Two of these files are links to the same one. Change one at a time.")
    return steps + [WriteStep(How.REMOVE, file, file.store.path(file.name)) for file in doomed]


def _same_folder(a: FileChange, b: FileChange) -> bool:
    return a.name.rpartition("/")[0] == b.name.rpartition("/")[0]


def carry_out(steps: list[WriteStep], reached: dict[FileChange, Signature | None]) -> None:
    """Do the steps in order, noting in `reached` each file that is done."""
    staged = [step for step in steps if step.how is How.REPLACE]
    step = steps[0]
    try:
        # All that can run out of space comes before anything that is hard to take back.
        for step in staged:
            file_io.stage(step.path, step.raw, step.file.mode)
        if len(steps) > 1 and any(map(_overtaken, steps)):
            raise OvertakenError
        for step in steps:
            if _overtaken(step):
                raise OvertakenError
            _do(step)
            reached[step.file] = _signature_if_size(step.file.store, step.file.name, len(step.raw))
            if step.source:
                reached[step.source] = None
    except OSError as error:
        raise FileError(f"{file_error('write', step.path, error)} {_outcome(reached)}") from error
    except OvertakenError:
        if reached:
            raise FileError(f"Another program changed {step.path}. {_outcome(reached)}") from None
        raise
    finally:
        for step in staged:
            file_io.unstage(step.path)


def _outcome(reached: dict[FileChange, Signature | None]) -> str:
    if reached:
        return "The change is made only in part, and nothing is lost; `glmem history` shows it."
    return "Nothing was changed."


def _overtaken(step: WriteStep) -> bool:
    if step.how is How.APPEND and step.raw.startswith((b"\n", b"\r\n"), len(step.file.raw_before)):
        return False  # It begins a line of its own, whatever the file holds by now.
    for file in filter(None, (step.file, step.source)):
        # The bytes, because times are coarse; then the signature, because reading takes a while.
        raw, signature = file.store.read_raw(file.name)
        if raw != file.raw_before or (signature is not None) != file.before.exists:
            return True
        if signature and file.store.signature(file.name) != signature:
            return True
    return False


def _do(step: WriteStep) -> None:
    if step.how is How.APPEND:
        file_io.append(step.path, step.raw[len(step.file.raw_before) :])
    elif step.how is How.REMOVE:
        file_io.remove(step.path)
    elif step.source:
        file_io.rename(step.source.store.path(step.source.name), step.path)
    else:
        file_io.swap_in(step.path, step.file.raw_before)


def _signature_if_size(store: Store, name: str, size: int) -> Signature | None:
    """The file's signature; None if someone else has written too, so the journal reads it again."""
    signature = store.signature(name)
    return signature if signature and signature[2] == size else None


# The protocol around those steps: locks, the journal, and what an agent may not write.

T = TypeVar("T")

_ATTEMPTS = 8
_PUTTING_BACK = ("undo", "redo", "restore")
"""The actions that bring text only to where it has been, so that it gains no readers."""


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

    @contextlib.contextmanager
    def _locked(self, stores: Iterable[Store]) -> Iterator[None]:
        """Hold the locks, having settled whatever a killed writer left in these stores."""
        held = set(stores)
        while True:
            with locked(held):
                left = upkeep.unfinished(self.database, held)
                needed = held | {s for change in left for s, _ in change.files if s.exists}
                if {store.root for store in needed} == {store.root for store in held}:
                    with contextlib.suppress(JournalError):  # `_record_intent` then refuses.
                        for change in left:
                            upkeep.settle(self.database, change)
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
            is_agreed = not self.actor.is_agent and (draft.may_expose or action in _PUTTING_BACK)
            if len(files) > 1 and not is_agreed:
                contents = {(f.store, f.name): (f.before.data, f.data or b"") for f in files}
                require_unexposed(contents, self.actor)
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
            self._prepare_git(file)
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
            store = rows.store_id(db, file.store, is_writing=True)
            last = upkeep.catch_up(db, file.store, store, file.before)
            data, mode = file.data or b"", _mode(file)
            encoding = None if file.data is None else file.encoding
            hunks = diff(file.before.data, data)
            patches.append(
                Patch(last.id, last.encoding, encoding, mode, len(data), zlib.crc32(data), hunks)
            )
        file_ids = [patch.file for patch in patches]
        if rows.being_written(db) & set(file_ids):
            raise JournalError(f"The journal {self.database.path} has a change it cannot settle.")
        origin = rows.store_id(db, self.origin) if self.origin else None
        return rows.insert_change(db, change, origin, patches), file_ids

    def _finish(self, id: int, written: dict[int, Signature | None]) -> None:
        # If this fails the change stays pending, and the next writer settles it.
        with contextlib.suppress(JournalError):
            if id:
                self.database.write(lambda db: rows.finish(db, id, written))

    def _require_allowed(self, store: Store, name: str) -> None:
        path = store.target(name)
        file_io.require_writable(path)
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

    def _prepare_git(self, file: FileChange) -> None:
        """A private file is ignored before it exists, and a clone has the driver before it can conflict."""
        store = file.store
        if file.name == PRIVATE:
            is_refused = self.actor.is_agent and _shrinkage(file) < 0
            sharing.keep_out_of_git(store.path(PRIVATE), _refuse if is_refused else self.warn)
        elif sharing.is_driver_wanted(store.root) and not sharing.is_driver_defined(store.root):
            with contextlib.suppress(FileError):  # git merges by lines, and the doctor says why.
                sharing.define_driver(store.root)


def _refuse(risk: str) -> None:
    raise RefusedError(f"Nothing was saved. Tell the user: {risk}")


def _shrinkage(file: FileChange) -> int:
    return len(file.before.data) - len(file.data or b"")


def _loses_text(file: FileChange) -> bool:
    return file.data is None or not file.data.startswith(file.before.data)


def _mode(file: FileChange) -> int | None:
    try:
        return stat.S_IMODE(file.store.path(file.name).stat().st_mode)
    except OSError:
        return file.mode
