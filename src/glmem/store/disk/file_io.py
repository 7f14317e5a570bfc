"""File I/O: durable and atomic writes, and careful reads of other programs' files."""

from __future__ import annotations

import contextlib
import json
import os
import stat
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from glmem.store.errors import FileError

# Writes that are on disk when they return, and that leave a file whole when they fail.

T = TypeVar("T")

_BINARY = getattr(os, "O_BINARY", 0)


def retried(operation: Callable[[], T]) -> T:
    """Run a file operation, and again for a moment if Windows refuses it.

    Windows renames and deletes no file that a program has open, a virus scanner included, and opens
    none that is being replaced.
    """
    for pause in (0.01, 0.05, 0.2, 0.5) if os.name == "nt" else ():
        with contextlib.suppress(PermissionError):
            return operation()
        time.sleep(pause)
    return operation()


def require_writable(path: Path) -> None:
    """Honour a read-only file or folder, which a rename, or root, would simply get past."""
    existing = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not (os.access(existing, os.W_OK) and existing.stat().st_mode & 0o222):
        raise FileError(f"{existing} is read-only, so nothing was written. Make it writable.")


def append(path: Path, raw: bytes) -> None:
    is_new = not path.exists()
    make_folder(path.parent)
    descriptor = retried(
        lambda: os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | _BINARY, 0o666)
    )
    try:
        size = os.fstat(descriptor).st_size
        try:
            _write(descriptor, raw)
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, size)
                if is_new:
                    path.unlink()
            raise
    finally:
        os.close(descriptor)
    if is_new:
        sync_folder(path.parent)


def staging_path(path: Path) -> Path:
    """Always the same for one file, so that recovery finds what a killed writer left."""
    return path.with_name(f".glmem-{zlib.crc32(os.fsencode(path.name)):08x}.tmp")


def stage(path: Path, raw: bytes, mode: int | None = None) -> None:
    """Write the next version of `path` beside it, with its mode and owner."""
    make_folder(path.parent)
    staged = staging_path(path)
    staged.unlink(missing_ok=True)
    status = path.stat() if path.exists() else None
    mode = stat.S_IMODE(status.st_mode) if status else mode
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY
    descriptor = os.open(staged, flags, 0o666 if mode is None else 0o600)
    try:
        # Some file systems, such as a Windows drive under WSL, have neither owners nor modes.
        with contextlib.suppress(OSError):
            if status and sys.platform != "win32":
                os.fchown(descriptor, status.st_uid, status.st_gid)
        with contextlib.suppress(OSError):
            if mode is not None:
                staged.chmod(mode)
        _write(descriptor, raw)
    finally:
        os.close(descriptor)


def unstage(path: Path) -> None:
    with contextlib.suppress(OSError):
        staging_path(path).unlink()


def rename(source: Path, path: Path) -> None:
    retried(lambda: os.replace(source, path))
    sync_folder(path.parent)


def swap_in(path: Path, old: bytes) -> None:
    """Put the staged file in place of `path`, which was seen to hold `old` a moment ago.

    A program that takes no lock can still append in that moment, to the file that is going.
    What it adds is carried over, except on Windows, where an open file cannot be replaced.
    """
    if os.name == "nt" or not path.exists():
        return rename(staging_path(path), path)
    with path.open("rb") as going:
        rename(staging_path(path), path)
        with contextlib.suppress(OSError):
            if os.fstat(going.fileno()).st_size > len(old) and going.read(len(old)) == old:
                append(path, going.read())
    return None


def replace(path: Path, raw: bytes, mode: int | None = None) -> None:
    try:
        stage(path, raw, mode)
        rename(staging_path(path), path)
    finally:
        unstage(path)


def remove(path: Path) -> None:
    retried(path.unlink)
    sync_folder(path.parent)


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    # Windows and some network file systems cannot sync a folder.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)


def _write(descriptor: int, raw: bytes) -> None:
    rest = memoryview(raw)
    while rest:
        rest = rest[os.write(descriptor, rest) :]
    _sync(descriptor)


def _sync(descriptor: int) -> None:
    """On macOS, fsync hands the bytes to the drive, which may keep them in its cache."""
    if sys.platform == "darwin":
        import fcntl

        with contextlib.suppress(OSError):  # Network and FAT volumes have only the plain one.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


# Reading other programs' files, any of which may be missing, huge or no file at all.

_MAX_BYTES = 256 * 1024 * 1024


def read_bytes(path: Path) -> bytes:
    """The file's bytes; empty unless it is a readable, regular file under 256 MB."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size < _MAX_BYTES else b""
    except (OSError, ValueError):
        return b""


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def json_object(path: Path) -> dict[str, Any]:
    """The object in a JSON file; an empty one if the file holds anything else."""
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def dig(value: object, *path: str | int) -> Any:
    """What lies at `path` in another program's data; None if that has some other shape."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: object, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: object, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []
