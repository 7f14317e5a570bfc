"""Where the stores and glmem's own folders are. Nothing here creates a folder unless it says so."""

from __future__ import annotations

import functools
import os
import struct
import sys
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from glmem.store.format.names import STORE_FOLDER, logical

# Disks on which `Auth.md` and `auth.md` are one file: macOS, Windows, and its drives under WSL.


def spelled(folder: str | Path, name: str) -> str:
    """The name under which `folder` lists the file that `name` opens; `name` if it opens none."""
    return _as_listed(folder, name) if _has_other_spellings(folder, name) else name


def as_on_disk(path: Path) -> Path:
    """An absolute path, with each part spelled as its folder lists it."""
    place = path.anchor
    for part in path.parts[1:]:
        is_unsure = _has_other_spellings(place, part)
        place = os.path.join(place, _remembered(place, part) if is_unsure else part)
    return Path(place)


def _has_other_spellings(folder: str | Path, name: str) -> bool:
    """Whether `name` may be spelled otherwise on disk. On a case-sensitive disk that is rare."""
    probes = (name.swapcase(), name) if name.isascii() else (name,)
    return all(os.path.lexists(os.path.join(folder, probe)) for probe in probes)


def _as_listed(folder: str | Path, name: str) -> str:
    try:
        listed = os.listdir(folder)
    except OSError:
        return name
    if name in listed:
        return name
    return next((other for other in listed if folded_name(other) == folded_name(name)), name)


# The folders above a project keep their names, and under WSL each listing takes milliseconds.
_remembered = functools.lru_cache(maxsize=1024)(_as_listed)


def folded_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


# The user's folders, and finding a project's store through git's checkouts.


class Dirs(NamedTuple):
    """The folders that belong to one user. No dataclass, whose import would slow every command's hook."""

    global_store: Path
    config: Path
    data: Path
    cache: Path

    @classmethod
    def default(cls) -> Dirs:
        """The user's folders, moved by `GLMEM_GLOBAL_DIR` and `GLMEM_HOME` where they are set."""
        store = _from_env("GLMEM_GLOBAL_DIR") or Path.home() / ".pi" / "agent" / "pi-gl-mem"
        if home := _from_env("GLMEM_HOME"):
            return cls(store, home / "config", home / "data", home / "cache")
        from platformdirs import PlatformDirs

        dirs = PlatformDirs("glmem", appauthor=False)
        return cls(store, dirs.user_config_path, dirs.user_data_path, dirs.user_cache_path)

    @classmethod
    def under(cls, home: Path) -> Dirs:
        """A set of folders apart from the user's, as `GLMEM_HOME=home` and `HOME=home` give."""
        store = home / ".pi" / "agent" / "pi-gl-mem"
        return cls(store, home / "config", home / "data", home / "cache")


def _from_env(name: str) -> Path | None:
    value = os.environ.get(name)
    return expanded(value).absolute() if value else None


def make_private(folder: Path) -> Path:
    """Create one of glmem's own folders, readable by its owner alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (mode := folder.stat().st_mode) & 0o077:
        folder.chmod(mode & 0o700)
    return folder


def expanded(path: str | Path) -> Path:
    """With `~` filled in. Unlike `Path.expanduser`, an unknown user leaves the path as it is."""
    return Path(os.path.expanduser(path))


def resolved(path: Path) -> Path:
    """The canonical path: links followed, and each part in the letter case that it has on disk."""
    return as_on_disk(Path(os.path.realpath(path)))


def find_project(start: Path) -> Path | None:
    """The nearest folder at or above `start` that has a store, by way of git's other checkouts."""
    start, main = resolved(start), None
    for folder in (start, *start.parents):
        if os.path.isdir(folder / STORE_FOLDER):
            return folder
        for other in _other_homes(folder):
            main, inside = main or other, start.relative_to(folder)
            for place in (inside, *inside.parents):
                if os.path.isdir(other / place / STORE_FOLDER):
                    return other / place
    # A submodule without a store uses its superproject's, and so do its worktrees.
    return next(
        (f for f in (main.parents if main else ()) if os.path.isdir(f / STORE_FOLDER)), None
    )


def _other_homes(top: Path) -> Iterator[Path]:
    """The folders whose store the checkout at `top` uses if it has none, the likeliest first."""
    own, shared = git_folders(top)
    if main := main_checkout(top):
        yield main
    if shared.name == ".git" or (shared := resolved(shared)).name == ".git":
        return
    yield shared  # It stands in for the main checkout while that is unknown.
    if own != shared and main and not is_checkout(main):
        # A store that was made in one worktree of a bare clone serves the others.
        found = sorted(shared.glob("worktrees/*/gitdir"))
        yield from (resolved(file.parent / _first_line(file)).parent for file in found)


def top_of(folder: Path) -> Path | None:
    """The top of the git checkout that holds `folder`."""
    return next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)


class GitFolders(NamedTuple):
    own: Path
    shared: Path
    """The git folder that all worktrees share. It is `own`, except in a linked worktree."""


def git_folders(top: Path) -> GitFolders:
    """Where git keeps a checkout's data. Every prompt asks, so no `git rev-parse` is started."""
    link = _first_line(top / ".git")
    own = top / (link.removeprefix("gitdir:").strip() if link.startswith("gitdir:") else ".git")
    # A submodule also has a `.git` file, but no `commondir`. One that an archive brought could
    # name any repository, and so reach its store: a real one lies in that repository's `worktrees`.
    common = _first_line(own / "commondir")
    is_linked = common and resolved(own).parent == resolved(own / common) / "worktrees"
    return GitFolders(own, own / common if is_linked else own)


MAIN_CHECKOUT_FILE = "glmem-checkout"
"""In a git folder that lies apart from its main checkout: the way there, which git does not keep."""


def main_checkout(folder: Path) -> Path | None:
    """If `folder` is the top of a linked git worktree, the checkout that it belongs to.

    A bare clone has none. Its git folder stands in, or the folder whose `.git` file names that one.
    """
    own, shared = git_folders(folder)
    if own == shared:
        return None
    if (shared := resolved(shared)).name == ".git":
        return shared.parent
    return noted_checkout(shared) or shared


def noted_checkout(shared: Path) -> Path | None:
    """The folder whose `.git` file names this git folder, if it is the parent or has been noted."""
    places = (shared.parent, resolved(shared / _first_line(shared / MAIN_CHECKOUT_FILE)))
    return next((place for place in places if resolved(git_folders(place).own) == shared), None)


def is_checkout(main: Path) -> bool:
    """False for the folder that stands in for the main checkout of a bare clone."""
    return os.path.exists(git_folders(main).own / "index")


def in_main_checkout(path: Path) -> Path | None:
    """If `path` is in a linked worktree, the same place in the main checkout."""
    top = top_of(path)
    main = top and main_checkout(top)
    return main / path.relative_to(top) if top and main and not main_checkout(main) else None


def in_worktree_of(directory: Path, project: Path) -> Path:
    """The project's root as one who works in `directory` has it, which may be a linked worktree."""
    for folder in (directory, *directory.parents):
        if folder == project:
            break
        if (main := main_checkout(folder)) and project.is_relative_to(main):
            return folder / project.relative_to(main)
    return project


def worktree_name(folder: Path) -> str | None:
    """git's name for the linked worktree that holds `folder`: unique, and kept through a move."""
    if top := top_of(folder):
        own, shared = git_folders(top)
        if own != shared:
            return logical(resolved(own).name).lstrip(".") or None
    return None


def _first_line(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as file:
            return os.fsdecode(file.readline(4096)).replace("\0", "").strip()
    except (OSError, UnicodeError):  # On Windows, not all bytes spell a path.
        return ""


def shorten_home(path: Path) -> str:
    """A path as a person would type it. `~/code` works in PowerShell and Git Bash too."""
    home = resolved(Path.home())
    return ("~" / path.relative_to(home)).as_posix() if path.is_relative_to(home) else str(path)


# Telling a folder from a later one at the same path, without writing anything into it.

_AT_FDCWD = -100
_AT_SYMLINK_NOFOLLOW = 0x100
_STATX_BTIME = 0x800


def fingerprint(path: Path) -> str:
    """A text that stays the same while the folder or link lives, through a move too.

    The inode alone will not do: ext4 gives a deleted folder's inode to the next one made.
    Raises OSError.
    """
    status = os.lstat(path)
    if born := _birth_time(path, status):
        return f"{status.st_ino} {born}"
    # FAT and FUSE number their inodes anew at each mount. git writes `description` only once.
    if os.path.isfile(path / "description"):
        return f"{os.path.getmtime(path / 'description')} {path}"
    return f"{status.st_ino} {path}"


def has_birth_time(path: Path) -> bool:
    """Whether the file system keeps creation times. If not, a reused inode repeats a fingerprint."""
    return bool(_birth_time(path, os.lstat(path)))


def _birth_time(path: Path, status: os.stat_result) -> float:
    """The creation time; 0 on a file system that does not keep it."""
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", status.st_ctime if os.name == "nt" else 0)
    record = _statx()(os.fsencode(path))
    if not struct.unpack_from("=I", record)[0] & _STATX_BTIME:
        return 0
    seconds, nanoseconds = struct.unpack_from("=qI", record, 80)
    return int(seconds * 10**9 + nanoseconds)


@functools.cache
def _statx() -> Callable[[bytes], bytes]:
    """Linux's `statx`, which `os` lacks. Its record is all zeros if the call fails."""
    try:
        import ctypes

        call = ctypes.CDLL(None).statx
    except (ImportError, OSError, AttributeError):
        return lambda _: bytes(256)

    def statx(path: bytes) -> bytes:
        record = ctypes.create_string_buffer(256)
        call(_AT_FDCWD, path, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, record)
        return record.raw

    return statx
