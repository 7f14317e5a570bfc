"""What git tracks, read from its index.

git itself is not asked, because a repository's configuration can make it run commands.
"""

from __future__ import annotations

import mmap
import os
import re
import struct
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.locations import git_folders
from glmem.text.patterns import regex

_SHA256 = regex(r"^[ \t]*+objectformat[ \t]*+=[ \t]*+sha256", re.IGNORECASE | re.MULTILINE)
_PIECE = 1 << 20


class UnreadableIndexError(Exception):
    """The index is damaged, or in a format that is newer than version 4."""


def index_version(top: Path) -> str:
    """A text that changes whenever the index does."""
    try:
        status = os.stat(git_folders(top).own / "index")
    except OSError:
        return "none"
    return f"{status.st_mtime_ns} {status.st_ctime_ns} {status.st_size} {status.st_ino}"


def tracked_names(top: Path, path: Path) -> Iterator[str]:
    """The index's entries at or below `path`, in any letter case.

    Raises UnreadableIndexError.
    """
    own, shared = git_folders(top)
    wanted = b"".join(_folded(os.fsencode(part)) + b"/" for part in path.relative_to(top).parts)
    # Names are sorted by their bytes, and no spelling of an ASCII name sorts after lower case.
    last = wanted + b"\xff" if wanted.isascii() else b"\xff"
    id_size = 32 if _SHA256.search(read_text(shared / "config")) else 20
    for index in filter(os.path.isfile, [own / "index", *own.glob("sharedindex.*")]):
        try:
            with (
                index.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                for name in _names(data, id_size) if _may_hold(data, wanted) else ():
                    if name > last:
                        break
                    if (_folded(name) + b"/").startswith(wanted):
                        yield os.fsdecode(name)
        except (OSError, ValueError, IndexError, struct.error) as error:
            raise UnreadableIndexError(index) from error


def is_tracked(top: Path, path: Path) -> bool:
    """Whether the index has this file, or any file in this folder. A damaged one has nothing."""
    try:
        return any(tracked_names(top, path))
    except UnreadableIndexError:
        return False


def _folded(name: bytes) -> bytes:
    """On macOS and Windows, a checkout of `.PI-GL-MEM` opens as `.pi-gl-mem`."""
    if name.isascii():
        return name.lower()
    return os.fsencode(unicodedata.normalize("NFC", os.fsdecode(name)).casefold())


def _may_hold(index: mmap.mmap, wanted: bytes) -> bool:
    """Searching the bytes is ten times quicker than reading up to a name that sorts late."""
    has_whole_names = index[:8] in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")
    if wanted.startswith(b".") or not (wanted.isascii() and has_whole_names):
        return True
    pieces = (index[at : at + _PIECE + len(wanted)] for at in range(0, len(index), _PIECE))
    return any(wanted[:-1] in piece.lower() for piece in pieces)


def _names(index: mmap.mmap, id_size: int) -> Iterator[bytes]:
    magic, version, count = struct.unpack(">4sII", index[:12])
    if magic != b"DIRC" or version > 4:
        raise ValueError("unknown format")
    at, name = 12, b""
    for _ in range(count):
        flags = at + 40 + id_size
        start = flags + (4 if index[flags] & 0x40 else 2)
        if version < 4:
            end = index.find(b"\0", start)
            name, at = index[start:end], at + (end - at) // 8 * 8 + 8
        else:  # Each name says how much to drop from the end of the one before.
            dropped = index[start] & 0x7F
            while index[start] & 0x80 and dropped <= len(name):
                start += 1
                dropped = (dropped + 1) << 7 | index[start] & 0x7F
            end = index.find(b"\0", start + 1)
            name, at = name[: len(name) - dropped] + index[start + 1 : end], end + 1
        if end < 0:
            raise ValueError("cut short")
        yield name
