"""One store's folder: which files it has, and reading them."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path

from glmem.store.disk import repository
from glmem.store.disk.file_io import read_text, retried
from glmem.store.disk.locations import (
    in_main_checkout,
    is_checkout,
    main_checkout,
    resolved,
    spelled,
    top_of,
)
from glmem.store.disk.repository import tracked_names
from glmem.store.errors import FileError, RefusedError, file_error
from glmem.store.format import names
from glmem.store.format.document import Document, Signature
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.format.names import FileKind
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex

# Symbolic links that a repository brought, and that lead out of it.


def links_in(root: Path) -> Iterator[Path]:
    """The links that a store would follow: its own, and those to its files and folders."""
    if os.path.islink(root):
        yield root
    yield from _links_below(resolved(root), depth=0)


def _links_below(folder: Path, depth: int) -> Iterator[Path]:
    try:
        with os.scandir(folder) as children:
            found = sorted(c.name for c in children if not c.is_file(follow_symlinks=False))
    except OSError:
        return
    for name in found:
        if os.path.islink(path := folder / name):
            yield path
        is_ours = name.lower() in names.FOLDERS if depth == 0 else folder.name.lower() == "slots"
        if is_ours and depth < 2:
            yield from _links_below(path, depth + 1)


def real_place(link: Path) -> Path:
    """Where the link itself lies, whatever links led to its folder."""
    return resolved(link.parent) / link.name


def leaves_its_repository(link: Path) -> bool:
    """Whether git tracks the link, and it ends outside that checkout. True if git cannot say."""
    link = real_place(link)
    top = top_of(link.parent)
    if top is None or resolved(link).is_relative_to(top):
        return False
    try:
        return bool(tracked_names(top, link))
    except FileError:
        return True


# Which files in `notes/` are notes. pi-gl-mem saved a note under any name that the model chose.

_NOT_A_NOTE = regex(
    r"\.(glmem-|git|_|#|~|nfs|fuse_hidden|syncthing|goutputstream).*"
    r"|\.(ds_store|keep|directory)|thumbs\.db|desktop\.ini"
    r"|.*(~|\.(bak|sw[a-p]|swx|orig|icloud|png|jpe?g|gif|webp|pdf))",
    re.IGNORECASE | re.DOTALL,
)


def is_note(base: str) -> bool:
    """False for attachments, and for what editors, git and file managers leave about."""
    if base.endswith(".md"):
        return not base.startswith(("._", ".#"))
    return not _NOT_A_NOTE.fullmatch(base)


# Listing and reading a store.

MAX_FILE_BYTES = 64 * 1024 * 1024
_ORDER = {
    FileKind.MEMORY: 0,
    FileKind.SLOT: 1,
    FileKind.OTHER: 2,
    FileKind.DAILY: 3,
    FileKind.NOTE: 4,
}


signature_of: Callable[[os.stat_result], Signature] = attrgetter(
    "st_mtime_ns", "st_ctime_ns", "st_size", "st_ino"
)
"""Give it the result of `stat`, never of `fstat`: on Windows their `st_ctime` are different times."""


@dataclass
class Listing:
    files: dict[str, Signature] = field(default_factory=dict)
    """Every file, scratchpad and settings included, in no order."""
    problems: list[str] = field(default_factory=list)
    """Folders that could not be listed."""

    def entry_files(self) -> list[str]:
        found = filter(names.holds_entries, self.files)
        return sorted(found, key=lambda name: (_ORDER[names.kind_of(name)], name))


@dataclass(frozen=True)
class Store:
    scope: Scope
    root: Path
    """Resolved, because locks and history go by it."""
    bars: Callable[[Path], bool] = field(default=leaves_its_repository, compare=False, repr=False)
    """Tells whether a link must not be followed. By default, any that git brought and that leads out."""

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.root)

    @property
    def is_shared(self) -> bool:
        """Whether `glmem init --shared` has prepared it."""
        return self.scope is Scope.LOCAL and names.SHARED_NOTE in read_text(
            self.root / ".gitignore"
        )

    @property
    def is_in_git(self) -> bool:
        """Whether it is shared, or was committed as it stood."""
        top = top_of(self.root) if self.scope is Scope.LOCAL else None
        return self.is_shared or bool(top and repository.is_tracked(top, self.root))

    @cached_property
    def main_root(self) -> Path | None:
        """For a committed store in a linked worktree, the main checkout's copy of it.

        git gives a worktree only the shared files. The personal ones are those of that copy. In a
        bare clone it holds nothing else, and the first write makes it.
        """
        main = in_main_checkout(self.root)
        if not main or resolved(main) != main or not self.is_in_git:
            return None
        home = (top := top_of(self.root)) and main_checkout(top)
        return main if os.path.isdir(main) or (home and not is_checkout(home)) else None

    def root_of(self, name: str) -> Path:
        """The folder that holds this file or subfolder. What the store has itself is never hidden."""
        first = name.partition("/")[0]
        if self.main_root and first in names.PERSONAL and not os.path.lexists(self.root / first):
            return self.main_root
        return self.root

    def scan(self, *, folders: tuple[FileKind, ...] = names.FOLDERS) -> Listing:
        """List the root and these subfolders. Any of them may be missing."""
        listing = Listing()
        self._scan_folder("", listing)
        for name in (names.PRIVATE, names.SCRATCHPAD, names.SETTINGS) if self.main_root else ():
            if not self.barred_link(name) and (signature := self.signature(name)):
                listing.files[name] = signature
        for folder in folders if self.scope is Scope.LOCAL else ():
            self._scan_folder(f"{folder}/", listing)
        return listing

    def logs(self) -> list[str]:
        """The names of the daily logs, the latest first."""
        listing = Listing()
        self._scan_folder("daily/", listing)
        return sorted(listing.files, reverse=True)

    def _scan_folder(self, prefix: str, listing: Listing) -> None:
        folder = self.root_of(prefix) / prefix
        if self.barred_link(prefix):
            return
        try:
            with os.scandir(folder) as children:
                self._list(children, folder, prefix, listing)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError as error:
            listing.problems.append(str(file_error("list", folder, error)))

    def _list(
        self, children: Iterable[os.DirEntry[str]], folder: Path, prefix: str, listing: Listing
    ) -> None:
        # A linked folder could be anyone's, so only plain Markdown files count there.
        any_name = prefix == "notes/" and not os.path.islink(folder)
        files = listing.files
        for child in children:
            base = names.logical(child.name)
            if not prefix and names.fixed_spelling(base) not in (None, base):
                base = names.logical(self.listed_name(child.name))
            if child.is_symlink() and self._bars(folder / child.name):
                continue
            if prefix == "slots/" and _is_worktree_folder(child):
                self._scan_folder(f"{prefix}{base}/", listing)
                continue
            if self.scope is Scope.GLOBAL:
                wanted = base == names.MEMORY
            elif any_name:
                wanted = is_note(base)
            else:
                wanted = base[0] != "." and (
                    base.endswith(".md") or prefix + base == names.SETTINGS
                )
            if not wanted or (status := _status(child)) is None:
                continue
            if stat.S_ISDIR(status.st_mode) and not base.endswith((".md", ".json")):
                continue
            if base != child.name and os.path.lexists(folder / base):
                base = base if spelled(folder, base) == child.name else child.name
            files[prefix + base] = signature_of(status)

    def listed_name(self, name: str) -> str:
        """The name under which `scan` has the file that `name` opens. Letter case may differ."""
        if name in names.LONG_TERM or names.day_of(name):
            return name
        folder, slash, base = name.rpartition("/")
        place = self.root_of(name) / folder
        on_disk = spelled(place, base)
        if not slash and (fixed := names.fixed_spelling(base)) and spelled(place, fixed) == on_disk:
            return fixed
        return name if on_disk == base else folder + slash + names.logical(on_disk)

    def path(self, name: str) -> Path:
        """Where the file is, under whichever spelling of its name exists."""
        folder, slash, base = name.rpartition("/")
        if (
            (slash and folder not in names.FOLDERS and (names.worktree_of(name) or ".")[0] == ".")
            or base in ("", ".", "..")
            or (base[0] == "." and not (folder == FileKind.NOTE and is_note(base)))
            or "\0" in name
            or (os.name == "nt" and ("\\" in name or ":" in name))
        ):
            raise RefusedError(f"{name!r:.80} is not the name of a file inside the store.")
        exact = self.root_of(name) / name
        if os.path.lexists(exact):
            return exact
        try:
            siblings = os.listdir(exact.parent)
        except (OSError, UnicodeError):
            return exact
        return next((exact.parent / s for s in siblings if names.logical(s) == base), exact)

    def target(self, name: str) -> Path:
        """The file that reads and writes go to. Raises FileError for a link that is not followed."""
        path = self.path(name)
        self.require_unbarred(name.removesuffix(name.rpartition("/")[2]) + path.name)
        if os.path.islink(path):
            end = Path(os.path.realpath(path))
            suffix = path.suffix.lower()
            if (
                suffix not in (".md", ".json")
                or end.suffix.lower() != suffix
                or not os.path.isfile(end)
            ):
                raise FileError(
                    f"{path} is a link that does not end at a regular {suffix or '.md'} file, "
                    "so it is not followed."
                )
            return end
        is_plain = name.lower().endswith((".md", ".json")) and path.name[0] != "."
        if not is_plain and os.path.islink(path.parent):
            raise FileError(f"{path} is in a linked folder, where only .md files are read.")
        return path

    def barred_link(self, name: str = "") -> Path | None:
        """The link on the way to a file or folder that must not be followed, if there is one."""
        place = str(self.root_of(name))
        for part in ("", *filter(None, name.split("/"))):
            place = os.path.join(place, part) if part else place
            if os.path.islink(place) and self._bars(Path(place)):
                return Path(place)
        return None

    def require_unbarred(self, name: str = "") -> None:
        if link := self.barred_link(name):
            raise FileError(
                f"{link} is a link that came with the repository and leads out of the project, "
                "so it is not followed until the user runs `glmem trust`."
            )

    def _bars(self, link: Path) -> bool:
        return self.scope is Scope.LOCAL and self.bars(link)

    def signature(self, name: str) -> Signature | None:
        try:
            return signature_of(os.stat(self.path(name)))
        except (OSError, UnicodeError):
            return None

    def read_raw(self, name: str) -> tuple[bytes, Signature | None]:
        """The bytes on disk; none if the file is missing. Raises FileError."""
        path = self.target(name)
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        try:
            status = os.stat(path)  # First, so that a write during the reading shows as a change.
            if not stat.S_ISREG(status.st_mode):
                raise FileError(f"{path} is not a regular file, so it is skipped.")
            if status.st_size > MAX_FILE_BYTES:
                raise FileError(f"{path} is over the limit of 64 MB, so it is skipped. Split it.")
            with open(retried(lambda: os.open(path, flags)), "rb", buffering=0) as file:
                return file.read(), signature_of(status)
        except (FileNotFoundError, NotADirectoryError):
            return b"", None
        except OSError as error:
            raise file_error("read", path, error) from error
        except UnicodeError:
            raise FileError(f"Cannot use the name {name!a}: the locale is not UTF-8.") from None

    def read(self, name: str) -> Document:
        """The file as a document. One that cannot be read is empty and says why in `problem`."""
        try:
            return self.decode(name, *self.read_raw(name))
        except FileError as error:
            signature = self.signature(name) or (0, 0, 0, 0)
            return Document(
                self.scope, name, signature=signature, problem=str(error), readable=False
            )

    def decode(self, name: str, raw: bytes, signature: Signature | None) -> Document:
        try:
            content, encoding, warning = decode(raw)
        except BinaryFileError:
            raise FileError(f"{self.path(name)} is binary, not text, so it is skipped.") from None
        problem = f"{self.path(name)} {warning}." if warning else ""
        return Document(self.scope, name, content, encoding, signature, problem)

    def documents(self) -> Iterator[Document]:
        """Every file that holds entries, read one at a time."""
        return map(self.read, self.scan().entry_files())

    def entries(self) -> list[Entry]:
        return [entry for document in self.documents() for entry in document.entries]


def _is_worktree_folder(child: os.DirEntry[str]) -> bool:
    return child.name[0] != "." and child.is_dir(follow_symlinks=False)


def _status(child: os.DirEntry[str]) -> os.stat_result | None:
    for follow in (True, False):
        try:
            # On Windows a directory listing carries no inode, and its times can be stale.
            if os.name == "nt":
                return os.stat(child.path, follow_symlinks=follow)
            return child.stat(follow_symlinks=follow)
        except OSError:
            continue
    return None
