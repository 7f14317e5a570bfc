"""Putting a draft's files on disk, each by an append, a rename or an atomic replacement."""

from __future__ import annotations

from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import atomic
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.errors import FileError, RefusedError, file_error
from glmem.store.format.document import Signature
from glmem.store.write.draft import FileChange


class OvertakenError(Exception):
    """A program that takes no lock changed a file after it was read. Nothing was written."""


class How(Enum):
    APPEND = auto()
    REPLACE = auto()
    RENAME = auto()
    REMOVE = auto()


class Step(NamedTuple):
    how: How
    file: FileChange
    path: Path
    raw: bytes = b""
    source: FileChange | None = None


def plan_steps(files: list[FileChange]) -> list[Step]:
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
            steps.append(Step(How.RENAME, file, path, source.raw_before, source))
            continue
        raw = file.raw()
        seam = file.data[max(0, len(old.data) - 1) : len(old.data) + 2]
        grows = old.exists and raw.startswith(file.raw_before) and (not old.data or b"\n" in seam)
        if not grows:
            atomic.require_writable(path.parent)
        steps.append(Step(How.APPEND if grows else How.REPLACE, file, path, raw))
    if len({resolved(step.path) for step in steps}) < len(steps):
        raise RefusedError("Two of these files are links to the same one. Change one at a time.")
    return steps + [Step(How.REMOVE, file, file.store.path(file.name)) for file in doomed]


def _same_folder(a: FileChange, b: FileChange) -> bool:
    return a.name.rpartition("/")[0] == b.name.rpartition("/")[0]


def carry_out(steps: list[Step], reached: dict[FileChange, Signature | None]) -> None:
    """Do the steps in order, noting in `reached` each file that is done."""
    staged = [step for step in steps if step.how is How.REPLACE]
    step = steps[0]
    try:
        # All that can run out of space comes before anything that is hard to take back.
        for step in staged:
            atomic.stage(step.path, step.raw, step.file.mode)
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
            atomic.unstage(step.path)


def _outcome(reached: dict[FileChange, Signature | None]) -> str:
    if reached:
        return "The change is made only in part, and nothing is lost; `glmem history` shows it."
    return "Nothing was changed."


def _overtaken(step: Step) -> bool:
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


def _do(step: Step) -> None:
    if step.how is How.APPEND:
        atomic.append(step.path, step.raw[len(step.file.raw_before) :])
    elif step.how is How.REMOVE:
        atomic.remove(step.path)
    elif step.source:
        atomic.rename(step.source.store.path(step.source.name), step.path)
    else:
        atomic.swap_in(step.path, step.file.raw_before)


def _signature_if_size(store: Store, name: str, size: int) -> Signature | None:
    """The file's signature; None if someone else has written too, so the journal reads it again."""
    signature = store.signature(name)
    return signature if signature and signature[2] == size else None
