"""Finding, reading and changing the two stores: what `Memory` and each of its parts build on."""

from __future__ import annotations

import contextlib
import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from glmem.store.disk.folder import Store, signature_of
from glmem.store.disk.locations import Dirs, find_project, in_worktree_of, resolved, worktree_name
from glmem.store.disk.locking import file_lock
from glmem.store.disk.processes import module_command
from glmem.store.errors import FileError, NoStoreError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.git.checkouts import files_with_markers, note_main_checkout
from glmem.store.git.trust import Authority, Trust
from glmem.store.journal.database import Database
from glmem.store.model import Actor, Scope
from glmem.store.settings import project as settings
from glmem.store.settings.project import Settings
from glmem.store.settings.user import Config, config_path, load_config
from glmem.store.write.draft import Draft

if TYPE_CHECKING:
    from glmem.store.write.writer import Writer

T = TypeVar("T")
_LIBRARY_USER = Actor()
UNFINISHED_PURGE = "unfinished-purge"
"""A file in the data folder that is there from the start of a purge to its end."""


class StoreAccess:
    """The stores that apply in `directory`, with their settings and journal. Threads may share one."""

    notes_trust = True
    """Whether finding a store saves its trust record. The doctor turns this off, to leave no trace."""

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
        if os.path.exists(self.dirs.data / UNFINISHED_PURGE):
            self._finish_purge()

    def _finish_purge(self) -> None:
        """Finish a purge that was killed. A child does it, and so outlasts a hook's time limit."""
        import subprocess

        # While the lock is held, the purge is still running.
        with contextlib.suppress(FileError, OSError):
            with file_lock(self.dirs.data / f"{UNFINISHED_PURGE}.lock", wait=0, mode=0o600):
                command = module_command("glmem.purge.purge", self.directory, self.dirs)
            done = subprocess.run(command, input=b"", capture_output=True)
            for line in done.stdout.decode(errors="replace").splitlines():
                self.warn(line)

    def acting_as(self, actor: Actor) -> Self:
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
        if self._found is None and self.notes_trust:
            note_main_checkout(self.directory)
        if self._found is None and (project := find_project(self.directory)):
            self._found = (project, self.trust_of(project).store())
        elif self._found and os.path.islink(self._found[1].root):  # It may be trusted by now.
            self._found = (self._found[0], self.trust_of(self._found[0]).store())
        return self._found[1] if self._found else None

    @property
    def project_here(self) -> Path | None:
        """The project's root in the worktree that `directory` is in."""
        return in_worktree_of(self.directory, project) if (project := self.project) else None

    def folder_of(self, directory: Path | None = None) -> str:
        """A directory, by default the working one, as an entry's `folder`. Empty for the root."""
        directory, project = directory or self.directory, self.project
        if not (project and directory.is_relative_to(root := in_worktree_of(directory, project))):
            return ""
        return names.logical("/".join(directory.relative_to(root).parts))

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

    # Git

    @property
    def trust(self) -> Trust | None:
        """The trust in the local store, if there is one."""
        return self.trust_of(project) if (project := self.project) else None

    def trust_of(self, project: Path) -> Trust:
        return Trust(project, self.database, self.notes_trust)

    @property
    def is_trusted(self) -> bool:
        """False while the local store is one that came with a repository."""
        return trust.is_trusted if (trust := self.trust) else True

    @property
    def authority(self) -> Authority:
        """How much of the local store speaks for the person."""
        return trust.authority if (trust := self.trust) else Authority.FULL

    @property
    def worktree(self) -> str | None:
        """The name of the linked git worktree that `directory` is in."""
        return worktree_name(self.directory)

    def slots(self) -> list[str]:
        """The files of the slots that hold in this worktree."""
        return names.slots_in(self._slot_files(), self.worktree)

    def slots_elsewhere(self) -> set[str]:
        """The files of other worktrees' slots, and of those that this one has replaced."""
        files = self._slot_files()
        return files.difference(names.slots_in(files, self.worktree))

    def _slot_files(self) -> set[str]:
        files = local.scan(folders=(names.FileKind.SLOT,)).files if (local := self.local) else ()
        return {name for name in files if names.kind_of(name) is names.FileKind.SLOT}

    def open_merges(self, *, everywhere: bool = False) -> list[tuple[Scope, str]]:
        """The files that hold git's conflict markers.

        Notes and earlier logs are read only while git lists them as unmerged. `everywhere` reads
        them all, and so also finds markers that were committed.
        """
        found = []
        for store in self.stores:
            suspects = list(store.scan(folders=names.FOLDERS if everywhere else ()).files)
            if store.scope is Scope.LOCAL:
                suspects.append(self.daily())
            found += [(store.scope, name) for name in files_with_markers(store, suspects)]
        return found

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
        if self._raises_budget(found.budget) and not self.is_trusted:
            found = replace(found, budget=None)
        return settings.with_overrides(found, env)

    def _raises_budget(self, budget: int | None) -> bool:
        """A budget of 0 is unlimited."""
        return (
            budget is not None and self.config.budget != 0 and not 0 < budget <= self.config.budget
        )

    # Reading

    def read(self, scope: Scope | str, name: str = names.MEMORY) -> Document:
        """One file; empty if it is missing. Raises FileError if it cannot be read."""
        store = self.store(scope)
        document = store.read(store.listed_name(name))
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

    # Changing

    @property
    def writer(self) -> Writer:
        from glmem.store.write.writer import Writer

        return Writer(self.database, self.actor, self.local, self.warn, self.worktree)

    def change(
        self, action: str, plan: Callable[[Draft], T], *, stores: Iterable[Store] | None = None
    ) -> T:
        """Make any change to `stores` (by default, both) as one step of history."""
        result = self.writer.change(action, self.stores if stores is None else stores, plan)
        if not self.actor.is_agent:
            _ = self.authority  # A new bootstrap text is noted as theirs before git can have it.
        return result
