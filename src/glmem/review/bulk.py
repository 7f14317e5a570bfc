"""Removing many entries at once: first a preview, then one step of history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from datetime import date, datetime

from glmem.review.choices import most_read
from glmem.review.finders.duplicates import copies_in
from glmem.review.finding import tokens_of
from glmem.store.errors import ConflictError, RefusedError
from glmem.store.format.names import FileKind, day_of, kind_of
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Scope
from glmem.store.write import entry_changes
from glmem.store.write.draft import Draft
from glmem.text.display import compact, counted
from glmem.text.wording import verbatim

Origins = Mapping[str, Actor]
"""What `History.origins` gives."""


@dataclass(frozen=True)
class Pruning:
    what: str
    """Follows `12 entries`, as in `from logs before 2026-06-01`."""
    entries: tuple[Entry, ...]
    spared: tuple[Entry, ...]
    """The entries that would go too, but are pinned."""
    kept: tuple[Entry, ...] = ()
    """The copies that stay, without which the duplicates may not go."""

    @property
    def tokens(self) -> int:
        return tokens_of(self.entries)

    @property
    def summary(self) -> str:
        line = f"{_count(self.entries)} {self.what} ({compact(self.tokens)} tokens)."
        spared = counted(len(self.spared), "pinned entry stays", "pinned entries stay")
        return f"{line} {spared}." if self.spared else line

    def apply(self, memory: Memory) -> list[Entry]:
        """Remove just what was previewed. Raises ConflictError if any of it has changed since."""
        if not self.entries:
            raise RefusedError(f"There are no entries {self.what} to remove.")
        scopes = {entry.scope for entry in (*self.entries, *self.kept)}
        stores = {scope: memory.store(scope) for scope in scopes}

        def plan(draft: Draft) -> list[Entry]:
            for (scope, name), kept in _by_file(self.kept).items():
                draft.read(stores[scope], name).locate(kept)
            removed = entry_changes.delete(draft, stores, self.entries)
            if any(entry.pinned for entry in removed):
                raise ConflictError("One of these entries was pinned meanwhile. Preview again.")
            for scope, name in _by_file(removed):
                if (
                    kind_of(name) is FileKind.DAILY
                    and not draft.read(stores[scope], name).data.strip()
                ):
                    draft.put(stores[scope], name, None)
            draft.summary = f"Pruned {_count(removed)} {self.what}"
            return removed

        return memory.change("delete", plan, stores=stores.values())


@dataclass(frozen=True)
class Session:
    tag: str
    entries: int
    tokens: int
    first: datetime | None
    last: datetime | None


def exact_duplicates(entries: Iterable[Entry], *, global_injected: bool = True) -> Pruning:
    """One copy of a text stays in each place. Without global memory injected, one in each store."""
    doomed: list[Entry] = []
    kept = []
    for same in copies_in(list(entries), verbatim):
        copies: defaultdict[bool, list[Entry]] = defaultdict(list)
        for entry in same:
            copies[global_injected or entry.scope is Scope.GLOBAL].append(entry)
        for group in copies.values():
            if len(group) > 1:
                kept.append(most_read(group))
                doomed += [entry for entry in group if entry is not kept[-1]]
    return _pruning("repeating another word for word", doomed, kept)


def logs_before(entries: Iterable[Entry], day: date) -> Pruning:
    old = [entry for entry in entries if (day_of(entry.file) or day) < day]
    return _pruning(f"from logs before {day}", old)


def written_by(entries: Iterable[Entry], tag: str, origins: Origins | None = None) -> Pruning:
    """The entries that one session wrote. `tag` is one that `sessions` gives for the same `origins`."""
    return _pruning(f"written by session {tag}", _by_session(entries, origins or {}).get(tag, []))


def _by_session(entries: Iterable[Entry], origins: Origins) -> dict[str, list[Entry]]:
    """Entries by session tag. pi sessions of one minute share a tag, and then go by their full ids."""
    full_ids: defaultdict[str, set[str]] = defaultdict(set)
    for actor in origins.values():
        if actor.is_agent and actor.session:
            full_ids[actor.tag].add(actor.session)
    written: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.session is not None:
            origin = origins.get(entry.id) if len(full_ids[entry.session]) > 1 else None
            written[(origin and origin.session) or entry.session].append(entry)
    return written


def sessions(entries: Iterable[Entry], origins: Origins | None = None) -> list[Session]:
    """Who wrote the stamped entries, the most recent first."""
    written = _by_session(entries, origins or {})
    for own in written.values():
        own.sort(key=lambda entry: entry.time or "")
    latest = sorted(written.items(), key=lambda item: item[1][-1].time or "", reverse=True)
    return [
        Session(tag, len(own), tokens_of(own), own[0].when, own[-1].when) for tag, own in latest
    ]


def _pruning(what: str, doomed: list[Entry], kept: Iterable[Entry] = ()) -> Pruning:
    loose = tuple(entry for entry in doomed if not entry.pinned)
    return Pruning(what, loose, tuple(entry for entry in doomed if entry.pinned), tuple(kept))


def _by_file(entries: Iterable[Entry]) -> dict[tuple[Scope, str], list[Entry]]:
    found: defaultdict[tuple[Scope, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        found[entry.scope, entry.file].append(entry)
    return found


def _count(entries: Sized) -> str:
    return counted(len(entries), "entry", "entries")
