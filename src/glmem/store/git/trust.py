"""Whether a project's store is the person's own, or came with a repository.

A verdict is recorded twice: for the store's folder, so that it holds before there is a repository
and after the files are untracked, and for its place in the repository, so that it holds in every
worktree and after a checkout has made the folder anew. Neither goes by path, so a verdict moves
with its project, and a clone that is put in its place has none.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import folder, repository
from glmem.store.disk.file_io import json_object
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import (
    fingerprint,
    git_folders,
    has_birth_time,
    in_main_checkout,
    make_private,
    resolved,
    top_of,
)
from glmem.store.disk.locking import identity
from glmem.store.errors import FileError, JournalError, RefusedError, file_error
from glmem.store.format.names import LOCK, STORE_FOLDER
from glmem.store.journal.database import Database
from glmem.store.model import Actor, Scope
from glmem.text.display import counted

# The trust record of one store or repository: a small JSON file in the user's data folder.


class TrustVerdict(StrEnum):
    OWN = "own"
    FOREIGN = "foreign"
    """git tracked it when glmem first saw it."""
    REVOKED = "revoked"


@dataclass(frozen=True)
class TrustRecord:
    verdict: TrustVerdict
    links: dict[str, str] = field(default_factory=dict)
    """The links that share the verdict, each with its end: followed if `OWN`, else barred."""
    told: dict[str, str] = field(default_factory=dict)
    """The last notice that each interface showed."""
    index: str = ""
    """The version of git's index when it was last asked."""
    tracked: bool = False
    """Whether that version tracked the store."""


def record_path(data: Path, key: str) -> Path:
    return data / "trust" / f"{hashlib.sha256(os.fsencode(key)).hexdigest()[:32]}.json"


def load(path: Path) -> TrustRecord | None:
    """None if there is none, or if it is damaged: the store is then judged anew."""
    found = json_object(path)
    try:
        return TrustRecord(
            TrustVerdict(found["verdict"]),
            dict(found["links"]),
            dict(found["told"]),
            str(found["index"]),
            found["tracked"] is True,
        )
    except (KeyError, TypeError, ValueError):
        return None


def save(path: Path, record: TrustRecord) -> None:
    """Raises OSError. It takes no lock, so each writer stages under a name of its own."""
    make_private(path.parent.parent)
    staged = make_private(path.parent) / f"{os.urandom(8).hex()}.tmp"
    try:
        staged.touch(mode=0o600)
        staged.write_text(json.dumps(asdict(record)))
        os.replace(staged, path)
    finally:
        staged.unlink(missing_ok=True)


# Whether a project's store is the person's own, or came with a repository.


class _Standing(NamedTuple):
    """A store's trust record as it holds now, and the files in which a change to it is saved."""

    record: TrustRecord
    paths: tuple[Path, ...]


class Trust(NamedTuple):
    """Whether the store in `project` is trusted. Nothing is cached between calls."""

    project: Path
    database: Database
    saves_records: bool = True
    """False to save no trust record, as for the doctor. The first record saved fixes the verdict."""

    @property
    def folder(self) -> Path:
        return self.project / STORE_FOLDER

    @property
    def is_trusted(self) -> bool:
        return self._standing().record.verdict is TrustVerdict.OWN

    def store(self) -> Store:
        """The store, following only the links that it may."""
        self._standing()  # The first verdict stays, so it is recorded before any write.
        is_barred = os.path.islink(self.folder) and self.bars(self.folder)
        return Store(Scope.LOCAL, self.folder if is_barred else resolved(self.folder), self.bars)

    def bars(self, link: Path) -> bool:
        """Whether this link must not be followed."""
        standing = self._standing()
        record, name, end = standing.record, self._name(link), resolved(link)
        is_own = record.verdict is TrustVerdict.OWN
        if record.links.get(name) == str(end):
            return not is_own
        top = top_of(self.project)
        if top and _is_checking_out(top):  # The index does not yet say whose link this is.
            return not end.is_relative_to(top)
        if record.tracked:
            is_barred = folder.leaves_its_repository(link)
        else:  # Taking a stranger's files out of git changes nothing.
            is_barred = not (is_own or end.is_relative_to(top or self.project))
        # Recorded, so that committing one's own link or untracking a stranger's leaves it as it is.
        if is_barred != is_own:
            self._save(standing, replace(record, links=record.links | {name: str(end)}))
        return is_barred

    def barred_links(self) -> list[Path]:
        return self._barred_links(self._standing().record)

    def _barred_links(self, record: TrustRecord) -> list[Path]:
        if record.verdict is TrustVerdict.OWN and not record.tracked:
            return []
        barred: list[Path] = []
        for link in folder.links_in(self.folder):
            if not any(map(link.is_relative_to, barred)) and self.bars(link):
                barred.append(link)
                if link == self.folder:
                    break
        return barred

    @property
    def notice(self) -> str:
        """What the person should be told about this store; empty if all is well."""
        return self._notice(self._standing().record)

    def _notice(self, record: TrustRecord) -> str:
        count = len(self._barred_links(record))
        if record.verdict is not TrustVerdict.OWN:
            also = ", and its links out of the project are not followed" if count else ""
            return (
                f"This project's memory came with the repository, so it is given to the model as "
                f"notes, not as your instructions{also}: read it, then run `glmem trust`."
            )
        if count:
            return (
                f"git brought {counted(count, 'new or changed link')} out of the project into "
                "its memory, which glmem does not follow: see `glmem doctor`, then run `glmem trust`."
            )
        return ""

    def take_notice(self, interface: str) -> str:
        """The notice, unless `interface` (`pi`, `tui`) has already shown it for this store."""
        record = self._standing().record
        notice = self._notice(record)
        if record.told.get(interface, "") == notice:
            return ""
        standing = self._standing()  # Again, since judging the links may have added to the record.
        self._save(
            standing, replace(standing.record, told=standing.record.told | {interface: notice})
        )
        return notice

    def grant(self, actor: Actor) -> list[Path]:
        """Make the store the person's own, with the links that it has now. Gives those that were barred."""
        barred = self.barred_links()
        self._decide(actor, TrustVerdict.OWN, self._present_links())
        return barred

    def revoke(self, actor: Actor) -> None:
        self._decide(actor, TrustVerdict.REVOKED, {})

    def _decide(self, actor: Actor, verdict: TrustVerdict, accepted: dict[str, str]) -> None:
        if actor.is_agent:
            raise RefusedError("Only the user can trust a store, or revoke that. Ask them.")
        standing = self._standing()
        record = replace(standing.record, verdict=verdict, links=accepted, told={})
        try:
            for path in standing.paths or self._record_paths()[:1]:
                save(path, record)
        except OSError as error:
            raise file_error("note the trust in", self.database.path.parent, error) from error

    # Finding the record

    def _record_paths(self) -> tuple[Path, ...]:
        """The folder's record and, inside a checkout, the repository's. Raises OSError."""
        keys = [fingerprint(self.folder)]
        if top := top_of(self.project):
            with contextlib.suppress(OSError):  # A `.git` file that points nowhere.
                git_folder = fingerprint(resolved(git_folders(top).shared))
                keys.append(f"{git_folder}\0{self.project.relative_to(top).as_posix()}")
                if not has_birth_time(self.folder):  # A later clone may get the same inode.
                    keys[0] += f"\0{git_folder}"
        return tuple(record_path(self.database.path.parent, key) for key in keys)

    def _standing(self) -> _Standing:
        try:
            paths = self._record_paths()
        except OSError:
            return _Standing(TrustRecord(TrustVerdict.OWN), ())  # The store is gone.
        top, here = top_of(self.project), load(paths[0])
        index = repository.index_version(top) if top else ""
        try:
            tracked = here.tracked if here and here.index == index else self._is_tracked(top)
        except FileError:  # git is missing, or its index is damaged.
            return _Standing(here or TrustRecord(TrustVerdict.FOREIGN, tracked=True), ())
        shared = load(paths[1]) if paths[1:] else None
        if tracked:
            record = self._of_tracked(here, shared, paths)
        elif here:
            record, paths = here, paths[:1]
        elif top and (_is_checking_out(top) or (shared and shared.verdict is not TrustVerdict.OWN)):
            # Not recorded, since the repository's files may be about to arrive in this folder.
            return _Standing(TrustRecord(TrustVerdict.OWN), ())
        else:
            record, paths = TrustRecord(TrustVerdict.OWN, self._present_links()), paths[:1]
        record = replace(record, index=index, tracked=tracked)
        if record != here:
            self._save(_Standing(record, paths[:1]), record)
        if tracked and (shared is None or shared.verdict is not record.verdict):
            self._save(_Standing(record, paths[1:]), record)
        return _Standing(record, paths)

    def _of_tracked(
        self, here: TrustRecord | None, shared: TrustRecord | None, paths: tuple[Path, ...]
    ) -> TrustRecord:
        if shared and (shared.verdict is not TrustVerdict.FOREIGN or here is None):
            return shared
        if here:
            return here
        if paths[1:] and (main := in_main_checkout(self.project)):
            # glmem may not have run in the main checkout since its store was committed.
            there = self._replace(project=main)._standing()
            if there.paths[1:] == paths[1:]:
                return there.record
        if self._was_changed_before_trust():
            return TrustRecord(TrustVerdict.OWN, self._present_links())
        return TrustRecord(TrustVerdict.FOREIGN)

    def _was_changed_before_trust(self) -> bool:
        """Whether the person changed this store with a glmem that knew nothing of trust."""
        root = resolved(self.folder)
        if not (mark := identity(root)):
            return False
        sql = "SELECT path FROM changed_before_trust WHERE identity = ?"
        try:
            found = self.database.read(lambda db: db.execute(sql, (mark,)).fetchall())
        except JournalError:
            return False
        # A store that was moved took its lock file along. One that git brought proves nothing.
        top = top_of(root)
        was_carried = not (top and repository.is_tracked(top, root / LOCK))
        is_linked = os.path.islink(self.folder) and folder.leaves_its_repository(self.folder)
        return not is_linked and any(was_carried or path == bytes(root) for (path,) in found)

    def _is_tracked(self, top: Path | None) -> bool:
        places = {self.folder, resolved(self.folder)}
        inside = [place for place in places if top and place.is_relative_to(top)]
        return top is not None and any(repository.tracked_names(top, p) for p in inside)

    def _save(self, standing: _Standing, record: TrustRecord) -> None:
        """Save the record. If the data folder cannot be written, each call judges the store anew."""
        with contextlib.suppress(OSError):
            for path in standing.paths if self.saves_records else ():
                save(path, record)

    def _present_links(self) -> dict[str, str]:
        return {self._name(link): str(resolved(link)) for link in folder.links_in(self.folder)}

    def _name(self, link: Path) -> str:
        place = folder.real_place(link)
        return str(place.relative_to(self.project) if place.is_relative_to(self.project) else place)


def _is_checking_out(top: Path) -> bool:
    """git writes the files first, and the index last."""
    return os.path.exists(git_folders(top).own / "index.lock")
