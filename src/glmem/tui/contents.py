"""Both stores as the UI last read them, and the reader that keeps that up to date."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from operator import attrgetter

from glmem.store.disk.folder import Listing, Store
from glmem.store.format import checklist, names
from glmem.store.format.document import Document
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.settings.project import Settings
from glmem.tui.entries.rows import has_pins


def groups_of(name: str) -> tuple[str, str]:
    """The keys of a file's folder and, for a log, of its month."""
    folder, slash, _ = name.partition("/")
    month = f"{name[:13]}/" if names.day_of(name) else "daily/(undated)/"
    return folder + slash if slash else "", month


class File:
    """A document with all that the trees and the filter ask of it, worked out once."""

    def __init__(self, document: Document) -> None:
        self.document, self.entries, self.name = document, document.entries, document.name
        self.folder, self.month = groups_of(self.name)

    @cached_property
    def folded(self) -> Sequence[str]:
        """The text that a filter searches, for each entry."""
        from glmem.query.matching import searched_text

        return [searched_text(entry) for entry in self.entries]

    @cached_property
    def has_pins(self) -> bool:
        return has_pins(self.entries)

    @cached_property
    def title_headings(self) -> int | None:
        """How many headings all of its parts share, such as its title; None if none has any."""
        found = set(map(attrgetter("headings"), self.entries)) - {()}
        if not found:
            return None
        levels = zip(*found, strict=False)
        return sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, levels))

    @cached_property
    def latest(self) -> Entry | None:
        return max(self.entries, key=lambda entry: entry.time or "", default=None)


@dataclass(frozen=True, eq=False)
class Contents:
    version: int = 0
    """Counts the scans that found a change; 0 before the first."""
    files: Mapping[Scope, Mapping[str, File]] = field(default_factory=dict)
    """The files that hold entries. Without a local store there is no local key."""
    scratchpad: Document | None = None
    settings: Settings = field(default_factory=Settings)
    problems: Sequence[str] = ()
    arrivals: Mapping[str, Entry] = field(default_factory=dict)
    """The entries that were written since the contents before, by id."""
    listings: dict[Store, Listing] = field(default_factory=dict)
    new_tasks: Set[Hashable] = frozenset()
    """Likewise the keys of scratchpad items that were added or ticked."""

    is_own: bool = False
    """Whether it was taken right after a change of the person's, which is then no news to them."""

    @property
    def has_local(self) -> bool:
        return Scope.LOCAL in self.files

    @property
    def all_files(self) -> list[File]:
        return [file for files in self.files.values() for file in files.values()]

    @property
    def documents(self) -> list[Document]:
        return [file.document for file in self.all_files]

    @cached_property
    def counts(self) -> Counter[Scope]:
        """The entries in each store."""
        found = self.files.items()
        return Counter(
            {scope: sum(len(f.entries) for f in files.values()) for scope, files in found}
        )

    def entries(self) -> Iterator[Entry]:
        return (entry for file in self.all_files for entry in file.entries)

    def find(self, ids: Iterable[str]) -> dict[str, Entry]:
        """Those of the entries that are still there."""
        wanted = set(ids)
        keys = {id[:2] for id in wanted}  # An id begins with its file's key.
        files = (f for f in self.all_files if f.entries and f.entries[0].id[:2] in keys)
        return {entry.id: entry for file in files for entry in file.entries if entry.id in wanted}

    def file(self, scope: Scope, name: str) -> File | None:
        return self.files.get(scope, {}).get(name)


class ContentsReader:
    """Reads again only the files whose signature has changed. Any thread may call it."""

    def __init__(self, memory: Memory) -> None:
        self.lock = threading.RLock()
        self._memory = memory
        self.last = Contents()

    def read_memory_files(self) -> Contents:
        """Only each store's MEMORY.md, so that the first frame does not wait for all the logs."""
        files = {s.scope: {names.MEMORY: File(s.read(names.MEMORY))} for s in self._stores()}
        self.last = Contents(0, files, settings=self._memory.settings(env={}))
        return self.last

    def rescan(self, *, own: bool = False) -> Contents:
        """The stores as they stand; the same object if nothing changed."""
        with self.lock:
            last = self.last
            listings = {store: store.scan() for store in self._stores()}
            if last.version and listings == last.listings:
                return last
            arrivals: dict[str, Entry] | None = {} if last.version else None
            files = {
                store.scope: self._files(store, listing, arrivals)
                for store, listing in listings.items()
            }
            local = self._memory.local if Scope.LOCAL in files else None
            pad = local.read(names.SCRATCHPAD) if local else None
            settings = self._memory.settings(env={})
            problems = [settings.problem, pad.problem if pad else ""]
            problems += [problem for listing in listings.values() for problem in listing.problems]
            problems += [
                file.document.problem for found in files.values() for file in found.values()
            ]
            self.last = Contents(
                last.version + 1,
                files,
                pad,
                settings,
                [*filter(None, problems)],
                arrivals or {},
                listings,
                set() if arrivals is None else _new_tasks(last.scratchpad, pad),
                own,
            )
            return self.last

    def _stores(self) -> list[Store]:
        return [s for s in self._memory.stores if s.scope is Scope.GLOBAL or s.exists]

    def _files(
        self, store: Store, listing: Listing, arrivals: dict[str, Entry] | None
    ) -> dict[str, File]:
        known = self.last.files.get(store.scope, {})
        files = {}
        for name in dict.fromkeys([names.MEMORY, *listing.entry_files()]):
            old, signature = known.get(name), listing.files.get(name)
            is_same = old and old.document.signature == signature
            files[name] = old if old and is_same else _reread(store.read(name), old, arrivals)
        return files


def _reread(document: Document, old: File | None, arrivals: dict[str, Entry] | None) -> File:
    """Parse a changed file, and add its new entries to `arrivals`."""
    if arrivals is not None:
        ids = {entry.id for entry in old.entries} if old else set()
        arrivals.update((entry.id, entry) for entry in document.entries if entry.id not in ids)
    return File(document)


def _new_tasks(before: Document | None, now: Document | None) -> set[Hashable]:
    if now is None or (before and before.data == now.data):
        return set()
    known = {(item.key, item.done) for item in checklist.items(before.data if before else b"")}
    return {item.key for item in checklist.items(now.data) if (item.key, item.done) not in known}
