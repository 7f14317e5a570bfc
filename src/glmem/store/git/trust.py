"""Whether a project's store is the person's own, or came with a repository or an archive.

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
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from glmem.store.disk import folder, repository
from glmem.store.disk.file_io import json_object, read_bytes, retried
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
from glmem.store.format.names import BOOTSTRAP, LOCK, STORE_FOLDER
from glmem.store.journal.database import Database
from glmem.store.model import Actor, Scope
from glmem.text.display import counted

# The trust record of one store or repository: a small JSON file in the user's data folder.


class TrustVerdict(StrEnum):
    OWN = "own"
    FOREIGN = "foreign"
    """When glmem first saw it, git tracked it, or it had a bootstrap slot or a link that leads out."""
    REVOKED = "revoked"


class Authority(StrEnum):
    """How much of a store speaks for the person."""

    FULL = "on"
    ALL_BUT_BOOTSTRAP = "unapproved bootstrap"
    NONE = "untrusted"

    def covers(self, file: str = "") -> bool:
        if self is Authority.ALL_BUT_BOOTSTRAP:
            return file.casefold() != BOOTSTRAP
        return self is Authority.FULL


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
    bootstraps: dict[str, bool] | None = field(default_factory=dict)
    """By digest, whether each text of the bootstrap slot is the person's.

    None if the store was trusted before glmem kept these, which approved the text that it had.
    """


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
            None if found.get("bootstraps") is None else dict(found["bootstraps"]),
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
        retried(lambda: os.replace(staged, path))
    finally:
        staged.unlink(missing_ok=True)


def _record_paths(project: Path, data: Path) -> tuple[Path, ...]:
    """The folder's record and, inside a checkout, the repository's. Raises OSError."""
    keys = [fingerprint(project / STORE_FOLDER)]
    if top := top_of(project):
        with contextlib.suppress(OSError):  # A `.git` file that points nowhere.
            git_folder = fingerprint(resolved(git_folders(top).shared))
            keys.append(f"{git_folder}\0{project.relative_to(top).as_posix()}")
            if not has_birth_time(project / STORE_FOLDER):  # A later clone may get the same inode.
                keys[0] += f"\0{git_folder}"
    return tuple(record_path(data, key) for key in keys)


def note_created(project: Path, data: Path) -> None:
    """Record that glmem has just made this store, unless the repository has one for that place."""
    top = top_of(project)
    with contextlib.suppress(OSError):
        here, *shared = _record_paths(project, data)
        is_tracked = top and repository.is_tracked(top, project / STORE_FOLDER)
        if not (is_tracked or any(map(load, shared))):
            save(here, TrustRecord(TrustVerdict.OWN))


# Whose text the bootstrap slot holds.

_KEPT_DIGESTS = 50


def _digest(raw: bytes) -> str:
    return hashlib.sha256(raw.replace(b"\r\n", b"\n").strip()).hexdigest()[:32]


def _is_typed_here(slot: Path, approved: Mapping[str, bool]) -> bool:
    """Whether the slot's text was written in this checkout, and not brought by git. Raises FileError."""
    for path in {folder.real_place(slot), resolved(slot)}:
        if not (top := top_of(path.parent)):
            continue
        name, moves = path.relative_to(top).as_posix(), repository.head_moves(top)
        commits = ("", *(commit for move in moves for commit in (move.old, move.new)))
        ids = repository.blob_ids(top, (f"{commit}:{name}" for commit in commits))
        at = {commit: ids.get(f"{commit}:{name}") for commit in commits}
        staged = at.pop("")
        last = next((move for move in moves if at[move.new] != at.get(move.old)), None)
        is_own_commit = (
            last
            and last.is_commit
            and at[last.new] == staged
            and staged not in _others_versions(top, name, moves, last)
        )
        if repository.tracked_names(top, path):
            # An edit counts only on top of the person's own text, since git's filters edit too.
            text = repository.blobs(top, [staged])[staged] if staged else None
            if text is None or not approved.get(_digest(text), is_own_commit):
                return False
            if _digest(text) == _digest(read_bytes(path)):
                continue
        if not os.path.islink(path) and _git_has(top, read_bytes(path)):
            return False
    return True


def _others_versions(
    top: Path, name: str, moves: list[repository.HeadMove], commit: repository.HeadMove
) -> set[str]:
    """A file's blobs on the other lines of commits, from which a squash may have taken its text."""
    tips = ("--all", "--reflog", "--ignore-missing", "FETCH_HEAD")
    unmerged = (*tips, *([f"^{commit.old}"] if commit.old else []), "--", f":(literal){name}")
    found = set(repository.words(top, "rev-list", *unmerged))
    found -= {move.new for move in moves[: moves.index(commit) + 1] if move.is_commit}
    return set(repository.blob_ids(top, (f"{id}:{name}" for id in found)).values())


def _git_has(top: Path, raw: bytes) -> bool:
    """Whether the repository holds this text, as after `git restore --source`, which stages nothing."""
    command, forms = ("hash-object", "--no-filters", "--stdin"), {raw, raw.replace(b"\r\n", b"\n")}
    ids = [repository.run_in(top, *command, given=form).decode().strip() for form in forms]
    return bool(repository.blob_ids(top, ids))


# Judging a store and its links, and the person's own verdict.


_CHANGED_BEFORE_TRUST = "SELECT path FROM changed_before_trust WHERE identity = ?"
_CHANGED_IN_FORMAT_1 = """
    SELECT path FROM stores WHERE identity = ?
    AND id IN (SELECT origin FROM changes WHERE who = 'person' AND NOT checks_format)"""
"""The releases that wrote that format of the journal trusted every store that git did not track."""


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

    @property
    def authority(self) -> Authority:
        record, paths = self._standing()
        if record.verdict is not TrustVerdict.OWN:
            return Authority.NONE
        known, present = record.bootstraps, self._bootstraps()
        if known is None:
            return Authority.FULL
        if new := present.keys() - known.keys():
            top = top_of(self.project)
            try:
                judged = {digest: _is_typed_here(present[digest], known) for digest in new}
            except FileError:  # git is missing, or its index is damaged.
                return Authority.ALL_BUT_BOOTSTRAP
            known = dict([*known.items()][-_KEPT_DIGESTS:]) | judged
            if not (top and _is_checking_out(top)):
                self._save(paths, replace(record, bootstraps=known))
        is_approved = all(map(known.get, present))
        return Authority.FULL if is_approved else Authority.ALL_BUT_BOOTSTRAP

    def _bootstraps(self) -> dict[str, Path]:
        """By digest, the bootstrap slot's files: in any letter case, and unless they are blank."""
        slots = Store(Scope.LOCAL, resolved(self.folder)).root_of(BOOTSTRAP) / "slots"
        try:
            found = [slots / n for n in os.listdir(slots) if f"slots/{n}".casefold() == BOOTSTRAP]
        except OSError:
            return {}
        return {_digest(raw): path for path in found if (raw := read_bytes(path)).strip()}

    def store(self) -> Store:
        """The store, following only the links that it may."""
        self._standing()  # The first verdict stays, so it is recorded before any write.
        is_barred = os.path.islink(self.folder) and self.bars(self.folder)
        return Store(Scope.LOCAL, self.folder if is_barred else resolved(self.folder), self.bars)

    def bars(self, link: Path) -> bool:
        """Whether this link must not be followed."""
        record, paths = self._standing()
        name, end = self._name(link), resolved(link)
        is_own = record.verdict is TrustVerdict.OWN
        if record.links.get(name) == str(end):
            return not is_own
        top = top_of(self.project)
        if top and _is_checking_out(top):  # The index does not yet say whose link this is.
            return not end.is_relative_to(top)
        if is_own:
            is_barred = record.tracked and folder.leaves_its_repository(link)
        else:  # Tracked or not: an archive can hold a repository, and untracked links beside it.
            is_barred = not end.is_relative_to(top if top and record.tracked else self.project)
        # Recorded, so that committing one's own link or untracking a stranger's leaves it as it is.
        if is_barred != is_own:
            self._save(paths, replace(record, links=record.links | {name: str(end)}))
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
        if self.authority is Authority.ALL_BUT_BOOTSTRAP:
            also = f", and {counted(count, 'link')} out of the project" if count else ""
            return (
                f"git brought a new text for {BOOTSTRAP}{also}. The model is not given it as "
                "your instructions: read it, then run `glmem trust`."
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
        record, paths = self._standing()  # Again, since judging the links may have added to it.
        self._save(paths, replace(record, told=record.told | {interface: notice}))
        return notice

    def grant(self, actor: Actor) -> list[Path]:
        """Make the store the person's own, as it is now. Gives the links that were barred."""
        barred = self.barred_links()
        self._decide(actor, TrustVerdict.OWN, self._present_links())
        return barred

    def revoke(self, actor: Actor) -> None:
        self._decide(actor, TrustVerdict.REVOKED, {})

    def _decide(self, actor: Actor, verdict: TrustVerdict, accepted: dict[str, str]) -> None:
        if actor.is_agent:
            raise RefusedError("Only the user can trust a store, or revoke that. Ask them.")
        record, paths = self._standing()
        record = replace(record, verdict=verdict, links=accepted, told={})
        approved = (record.bootstraps or {}) | dict.fromkeys(self._bootstraps(), True)
        record = replace(record, bootstraps=approved if verdict is TrustVerdict.OWN else {})
        try:
            for path in paths or _record_paths(self.project, self.database.path.parent)[:1]:
                save(path, record)
        except OSError as error:
            raise file_error("note the trust in", self.database.path.parent, error) from error

    # Finding the record

    def _standing(self) -> _Standing:
        try:
            paths = _record_paths(self.project, self.database.path.parent)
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
            return _Standing(replace(self._of_untracked(), links={}), ())
        else:
            record, paths = self._of_untracked(), paths[:1]
        if record.bootstraps is None:
            # A slot that has come into git since the record was made may be anyone's.
            is_as_trusted = record.tracked or not tracked or not record.index
            approved = dict.fromkeys(self._bootstraps() if is_as_trusted else (), True)
            record = replace(record, bootstraps=approved)
        record = replace(record, index=index, tracked=tracked)
        if record != here:
            self._save(paths[:1], record)
        says = (record.verdict, record.bootstraps)
        if tracked and not (shared and (shared.verdict, shared.bootstraps) == says):
            self._save(paths[1:], record)
        return _Standing(record, paths)

    def _of_untracked(self) -> TrustRecord:
        """The first record of an untracked store: trusted, unless it has a bootstrap slot or a link out."""
        links = self._present_links()
        leads_out = not all(Path(end).is_relative_to(self.project) for end in links.values())
        if (leads_out or self._bootstraps()) and not self._is_from_before(_CHANGED_IN_FORMAT_1):
            return TrustRecord(TrustVerdict.FOREIGN)
        return TrustRecord(TrustVerdict.OWN, links, bootstraps=None)

    def _of_tracked(
        self, here: TrustRecord | None, shared: TrustRecord | None, paths: tuple[Path, ...]
    ) -> TrustRecord:
        if shared and (shared.verdict is not TrustVerdict.FOREIGN or here is None):
            if here and here.bootstraps and shared.verdict is TrustVerdict.OWN:
                return replace(shared, bootstraps=here.bootstraps | (shared.bootstraps or {}))
            return shared
        if here:
            return here
        if paths[1:] and (main := in_main_checkout(self.project)):
            # glmem may not have run in the main checkout since its store was committed.
            there = self._replace(project=main)._standing()
            if there.paths[1:] == paths[1:]:
                return there.record
        if self._is_from_before(_CHANGED_BEFORE_TRUST):
            return TrustRecord(TrustVerdict.OWN, self._present_links(), bootstraps=None)
        return TrustRecord(TrustVerdict.FOREIGN)

    def _is_from_before(self, sql: str) -> bool:
        """Whether the person changed this store with an earlier glmem, which trusted it."""
        root = resolved(self.folder)
        if not (mark := identity(root)):
            return False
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

    def _save(self, paths: tuple[Path, ...], record: TrustRecord) -> None:
        """Save the record. If the data folder cannot be written, each call judges the store anew."""
        with contextlib.suppress(OSError):
            for path in paths if self.saves_records else ():
                save(path, record)

    def _present_links(self) -> dict[str, str]:
        return {self._name(link): str(resolved(link)) for link in folder.links_in(self.folder)}

    def _name(self, link: Path) -> str:
        place = folder.real_place(link)
        return str(place.relative_to(self.project) if place.is_relative_to(self.project) else place)


def _is_checking_out(top: Path) -> bool:
    """git writes the files first, and the index last."""
    return os.path.exists(git_folders(top).own / "index.lock")
