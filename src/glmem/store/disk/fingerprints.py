"""Telling a folder from a later one at the same path, without writing anything into it."""

from __future__ import annotations

import functools
import os
import struct
import sys
from collections.abc import Callable
from pathlib import Path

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
