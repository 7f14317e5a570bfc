"""One problem in memory, with what the person can do about it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import blake2b
from typing import Any

from glmem.store.format.checklist import Item
from glmem.store.format.document import Document
from glmem.store.model import Entry, Scope
from glmem.text.tokens import estimate_tokens


class Kind(StrEnum):
    """Worst first."""

    SECRET = "secret"
    INJECTION = "injection"
    DAMAGE = "damage"
    CONFLICT = "conflict"
    DUPLICATE = "duplicate"
    STALE = "stale"
    BLOAT = "bloat"


class Choice(StrEnum):
    KEEP = "keep"
    MERGE = "merge"
    EDIT = "edit"
    DELETE = "delete"
    CLEAR_DONE = "clear_done"
    DISMISS = "dismiss"


@dataclass(frozen=True)
class Budget:
    """What the context made of the memory."""

    tokens: int = 0
    """0 is unlimited."""
    injected: Sequence[Entry] = ()
    left_out: Sequence[Entry] = ()
    """Those that did not fit."""


@dataclass(frozen=True)
class Leak:
    """One credential in a file, as `glmem purge` needs it."""

    id: str
    text: str = field(repr=False)
    label: str
    scope: Scope
    file: str = field(repr=False)
    where: str
    """Such as `an entry`, `a task` or `the file's name`."""


@dataclass(frozen=True)
class Finding:
    kind: Kind
    reason: str
    """One line, which never quotes a credential."""
    entries: tuple[Entry, ...]
    tokens: int
    """What settling it would save."""
    key: str
    """The same from run to run while the entries are, and free of their text."""
    scope: Scope
    """Where a dismissal is kept: global only if no part of the finding is local."""
    choices: tuple[Choice, ...]
    file: str = ""
    """The file, where the finding is not about entries."""
    tasks: tuple[Item, ...] = ()
    leaks: tuple[Leak, ...] = ()

    def to_json(self) -> dict[str, Any]:
        entries = [entry.to_json() for entry in self.entries]
        purge = [leak.id for leak in self.leaks]
        return {"kind": self.kind, "reason": self.reason, "entries": entries, "purge": purge}


def tokens_of(texts: Iterable[Entry | Item]) -> int:
    return sum(estimate_tokens(holder.text) for holder in texts)


def key_of(kind: Kind, facts: Iterable[object]) -> str:
    identity = "\n".join(sorted(map(str, facts))).encode(errors="replace")
    return f"{kind}:{blake2b(identity, digest_size=8).hexdigest()}"


def about_entries(kind: Kind, reason: str, *entries: Entry) -> Finding:
    """A finding about one entry, or about several of which one is enough."""
    ordered = tuple(sorted(entries, key=lambda entry: entry.time or ""))
    several = len(ordered) > 1
    choices = (Choice.KEEP, Choice.MERGE) if several else (Choice.EDIT,)
    return Finding(
        kind,
        reason,
        ordered,
        tokens_of(ordered[:-1] if several else ordered),
        key_of(kind, (entry.id for entry in ordered)),
        Scope.GLOBAL if all(entry.scope is Scope.GLOBAL for entry in ordered) else Scope.LOCAL,
        (*choices, Choice.DELETE, Choice.DISMISS),
    )


def about_file(kind: Kind, reason: str, document: Document, identity: object) -> Finding:
    """A finding that only editing the file can settle. It is new again once `identity` changes."""
    key = key_of(kind, [document.name, identity])
    choices = (Choice.EDIT, Choice.DISMISS)
    return Finding(kind, reason, (), 0, key, document.scope, choices, document.name)
