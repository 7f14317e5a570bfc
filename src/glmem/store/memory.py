"""`Memory`: one project's local store together with the user's global one."""

from __future__ import annotations

import copy
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from glmem.store import editing, entry_changes, names, settings
from glmem.store.activity import Activity
from glmem.store.config import Config, config_path, load_config
from glmem.store.database import Database
from glmem.store.dismissals import Dismissals
from glmem.store.display import excerpt
from glmem.store.document import Document
from glmem.store.draft import Draft
from glmem.store.errors import FileError, NoStoreError, NotFoundError, RefusedError
from glmem.store.files import Files, require_entry_file
from glmem.store.folder import Store, signature_of
from glmem.store.history import History
from glmem.store.locations import Dirs, find_project, resolved
from glmem.store.model import Actor, Entry, EntryType, Scope
from glmem.store.parsing import file_key
from glmem.store.scratchpad import Scratchpad
from glmem.store.settings import Settings
from glmem.store.stamps import checked
from glmem.store.writer import Writer

T = TypeVar("T")
_LIBRARY_USER = Actor()


class Memory:
    """Reads and changes the memory that applies in `directory`. Threads may share one.

    Every change is locked, journalled and on disk when its method returns. Failures are
    `GlmemError`s, whose message says what to do.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str] | None = None,
        *,
        actor: Actor = _LIBRARY_USER,
        dirs: Dirs | None = None,
    ) -> None:
        try:
            self.directory = resolved(Path(directory or "."))
        except FileNotFoundError:
            raise FileError("The working directory no longer exists. Change to another.") from None
        self.actor = actor
        self.dirs = dirs or Dirs.default()
        self.global_store = Store(Scope.GLOBAL, resolved(self.dirs.global_store))
        self._warnings: dict[str, None] = {}
        self.database = Database(self.dirs.data, self.warn)
        self._found: tuple[Path, Store] | None = None
        self._config: tuple[object, Config] | None = None

    def acting_as(self, actor: Actor) -> Memory:
        """The same memory and journal connection, with changes recorded as someone else's."""
        other = copy.copy(self)
        other.actor = actor
        return other

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Where things are

    @property
    def project(self) -> Path | None:
        """The folder that holds the local store."""
        return self._found[0] if self.local and self._found else None

    @property
    def local(self) -> Store | None:
        """The local store. Once found it stays the same, so a write never strays into a parent's."""
        if self._found is None and (project := find_project(self.directory)):
            self._found = (project, Store(Scope.LOCAL, resolved(project / names.STORE_FOLDER)))
        return self._found[1] if self._found else None

    @property
    def stores(self) -> list[Store]:
        """The global store, then the local one if there is one."""
        return [self.global_store, local] if (local := self.local) else [self.global_store]

    def store(self, scope: Scope | str) -> Store:
        if Scope(scope) is Scope.GLOBAL:
            return self.global_store
        if local := self.local:
            return local
        raise NoStoreError(
            f"No {names.STORE_FOLDER}/ in {self.directory} or above. Run `glmem init` in the project."
        )

    def daily(self) -> str:
        """The name of today's log."""
        return names.daily_name(self.config.today())

    # The parts that have a module of their own

    @property
    def scratchpad(self) -> Scratchpad:
        return Scratchpad(self)

    @property
    def files(self) -> Files:
        return Files(self)

    @property
    def history(self) -> History:
        return History(self)

    @property
    def activity(self) -> Activity:
        return Activity(self)

    @property
    def dismissals(self) -> Dismissals:
        return Dismissals(self)

    @property
    def writer(self) -> Writer:
        return Writer(self.database, self.actor, self.local, self.warn)

    # Warnings: trouble that did not stop the work

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    def take_warnings(self) -> list[str]:
        taken = list(self._warnings)
        for message in taken:
            self._warnings.pop(message, None)
        return taken

    # Settings

    @property
    def config(self) -> Config:
        """The user's settings, read again whenever their file has changed."""
        try:
            signature = signature_of(config_path(self.dirs).stat())
        except OSError:
            signature = None
        if self._config is None or self._config[0] != signature:
            self._config = (signature, load_config(self.dirs))
            for problem in self._config[1].problems:
                self.warn(problem)
        return self._config[1]

    def settings(self, env: Mapping[str, str] = os.environ) -> Settings:
        """The project's flags and budget, after the `GLMEM_INJECT_*` overrides in `env`."""
        local = self.local
        found = (
            settings.read(local.read(names.SETTINGS), local.path(names.SETTINGS))
            if local
            else Settings()
        )
        return settings.with_overrides(found, env)

    def set_injection(self, flags: Mapping[Scope, bool]) -> None:
        self.set_project_settings(
            {settings.FLAG_KEYS[Scope(scope)]: on for scope, on in flags.items()}
        )

    def set_project_settings(self, values: Mapping[str, int | None]) -> None:
        """Write keys of `pi_gl_settings.json`; None removes one."""
        store = self.store(Scope.LOCAL)

        def plan(draft: Draft) -> None:
            words = {"True": "on", "False": "off", "None": "the default"}
            draft.summary = "Set " + ", ".join(
                f"{k} to {words.get(str(v), v)}" for k, v in values.items()
            )
            draft.set_settings(store, values)

        self.writer.change("settings", [store], plan, harmless=True)

    # Reading

    def read(self, scope: Scope | str, name: str = names.MEMORY) -> Document:
        """One file; empty if it is missing. Raises FileError if it cannot be read."""
        document = self.store(scope).read(name)
        if not document.readable:
            raise FileError(document.problem)
        if document.problem:
            self.warn(document.problem)
        return document

    def documents(self, scope: Scope | str | None = None) -> Iterator[Document]:
        """Every file that holds entries. One that cannot be read is empty, and adds a warning."""
        for store in [self.store(scope)] if scope else self.stores:
            listing = store.scan()
            for problem in listing.problems:
                self.warn(problem)
            for document in map(store.read, listing.entry_files()):
                if document.problem:
                    self.warn(document.problem)
                yield document

    def entries(self, scope: Scope | str | None = None) -> list[Entry]:
        return [entry for document in self.documents(scope) for entry in document.entries]

    def get(self, id: str) -> Entry:
        return self._get_all([id])[id]

    def _get_all(self, ids: Sequence[str]) -> dict[str, Entry]:
        """Entries by id as it was given, reading each file that could hold one only once."""
        missing: defaultdict[str, set[str]] = defaultdict(set)
        for id in map(_plain_id, ids):
            missing[id[:2]].add(id)
        found: dict[str, Entry] = {}
        for store in self.stores if ids else ():
            for name in store.scan().entry_files():
                if wanted := missing.get(file_key(store.scope, name)):
                    here = store.read(name).find_all(wanted)
                    wanted.difference_update(here)
                    found |= here
        for id in ids:
            if _plain_id(id) not in found:
                raise NotFoundError(
                    f"No entry has the id {id!r:.40}. It may have been edited or removed."
                )
        return {id: found[_plain_id(id)] for id in ids}

    # Changing

    def change(
        self, action: str, plan: Callable[[Draft], T], *, stores: Iterable[Store] | None = None
    ) -> T:
        """Make any change to `stores` (by default, both) as one step of history."""
        return self.writer.change(action, self.stores if stores is None else stores, plan)

    def add(
        self,
        text: str,
        scope: Scope | str = Scope.LOCAL,
        file: str = names.MEMORY,
        *,
        type: EntryType | str | None = None,
        pinned: bool = False,
    ) -> Entry:
        """Append an entry. A text of over 2,000 characters becomes several; this gives the first."""
        store, body = self.store(scope), checked(text)
        require_entry_file(store, file)
        kind, tag = EntryType.parse(type) if type else None, self.actor.tag
        summary = f"Added “{excerpt(body)}” to {store.scope} {file}"
        return self.writer.append(
            store, file, summary, lambda now: editing.stamped(body, now, tag, kind, pinned)
        )[0]

    def edit(self, entry: Entry | str, text: str) -> Entry:
        """Replace an entry's text. Raises ConflictError if that entry changed since it was read."""
        (found,), body = self._resolve([entry]), checked(text)
        store = self.store(found.scope)
        return self.change(
            "edit", lambda draft: entry_changes.edit(draft, store, found, body), stores=[store]
        )

    def delete(self, *entries: Entry | str) -> list[Entry]:
        """Remove entries as one step, and give all that was removed."""
        found = self._resolve(entries)
        stores = self._stores_of(found)
        return self.change(
            "delete",
            lambda draft: entry_changes.delete(draft, stores, found),
            stores=stores.values(),
        )

    def move(
        self, *entries: Entry | str, scope: Scope | str, file: str = names.MEMORY
    ) -> list[Entry]:
        """Move entries, with their stamps, to the end of a file. Gives them as they are there."""
        found, target = self._resolve(entries), self.store(scope)
        stores = self._stores_of(found) | {target.scope: target}
        require_entry_file(target, file)
        return self.change(
            "move",
            lambda draft: entry_changes.move(draft, stores, found, target, file),
            stores=stores.values(),
        )

    def pin(self, *entries: Entry | str, pinned: bool = True) -> list[Entry]:
        return self._mark(
            "Pinned {}" if pinned else "Unpinned {}", entries, lambda e: (e.type, pinned)
        )

    def set_type(self, *entries: Entry | str, type: EntryType | str | None) -> list[Entry]:
        kind = EntryType.parse(type) if type else None
        return self._mark(
            f"Set the type of {{}} to {kind or 'none'}", entries, lambda e: (kind, e.pinned)
        )

    def _mark(
        self, summary: str, entries: Sequence[Entry | str], marks: entry_changes.Marks
    ) -> list[Entry]:
        found = self._resolve(entries)
        stores = self._stores_of(found)

        def plan(draft: Draft) -> list[Entry]:
            draft.summary = summary.format(entry_changes.describe(found))
            return entry_changes.mark(draft, stores, found, marks)

        return self.change("mark", plan, stores=stores.values())

    def _resolve(self, entries: Sequence[Entry | str]) -> list[Entry]:
        by_id = self._get_all([entry for entry in entries if isinstance(entry, str)])
        found = [by_id[entry] if isinstance(entry, str) else entry for entry in entries]
        if not found:
            raise RefusedError("Name at least one entry.")
        return list({entry.id: entry for entry in found}.values())

    def _stores_of(self, entries: Iterable[Entry]) -> dict[Scope, Store]:
        return {scope: self.store(scope) for scope in {entry.scope for entry in entries}}


def _plain_id(id: str) -> str:
    return id.strip().lower()
