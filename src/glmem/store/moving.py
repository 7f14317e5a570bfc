"""Which moves the person has to agree to, and which entries can be archived."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.model import Entry, Scope
from glmem.text.display import counted

ARCHIVE = "notes/archive.md"
ARCHIVED_MEANS = "no longer told at the start, still searchable, and recalled when it matches"


def is_private(entry: Entry) -> bool:
    return entry.scope is Scope.LOCAL and entry.file == names.PRIVATE


def exposure(entries: Sequence[Entry], scope: Scope, file: str) -> str:
    """A warning if the move takes entries out of global or private memory; else empty."""
    if scope is Scope.GLOBAL:
        return ""
    is_shared, said = file != names.PRIVATE, []
    if count := sum(entry.scope is Scope.GLOBAL for entry in entries):
        what = counted(count, "global entry", "global entries")
        said.append(f"{what} would become local, and no longer hold in other projects.")
    if is_shared and (count := sum(map(is_private, entries))):
        said.append(
            f"{counted(count, 'private entry', 'private entries')} would stop being private."
        )
    if said and is_shared:
        said.append(f"Whoever gets the project's store can read {file}.")
    return " ".join(said)


def why_not_archived(entry: Entry) -> str:
    """Why this entry cannot go to the archive; empty if it can."""
    if entry.scope is Scope.GLOBAL:
        return f"is global, and {ARCHIVE} belongs to this project alone"
    if is_private(entry):
        return f"is private, and {ARCHIVE} is not"
    if names.kind_of(entry.file) is FileKind.SLOT:
        return "is a slot, which is replaced or removed whole"
    return ""


def require_archivable(entries: Sequence[Entry]) -> None:
    if refused := [entry for entry in entries if why_not_archived(entry)]:
        others = len(refused) - 1
        more = f" {counted(others, 'other')} cannot be archived either." if others else ""
        raise RefusedError(
            f"Nothing was archived: {refused[0].id} {why_not_archived(refused[0])}. "
            f"Move or remove it instead.{more}"
        )
