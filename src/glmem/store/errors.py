"""Failures that a person or a model can act on. Each message is one line and names its cause."""

from __future__ import annotations

import errno
from pathlib import Path

OUT_OF_MEMORY = "Out of memory. Close other programs, or split the largest memory file."


class GlmemError(Exception):
    """The base of every expected failure."""


class NoStoreError(GlmemError):
    """The project has no `.pi-gl-mem` folder."""


class NotFoundError(GlmemError):
    """No such entry, item, file or change."""


class ConflictError(GlmemError):
    """Someone else changed the same text first."""


class BusyError(ConflictError):
    """Another program keeps changing the file. The same request may work in a moment."""


class RefusedError(GlmemError):
    """The request breaks a rule or a limit. Nothing was changed."""


class UnknownScopeError(RefusedError, ValueError):
    """The scope is neither `global` nor `local`."""


class FileError(GlmemError):
    """A file cannot be read, written or locked."""


class JournalError(GlmemError):
    """The journal cannot be used."""


_CAUSES = {
    errno.ENOSPC: "the disk is full; free some space",
    errno.EDQUOT: "the disk quota is used up; free some space",
    errno.EROFS: "the file system is read-only",
    errno.EACCES: "permission denied",
    errno.ELOOP: "it is a symbolic link that cannot be followed",
}


def cause(error: OSError) -> str:
    return _CAUSES.get(error.errno or 0) or (error.strerror or str(error)).lower()


def file_error(verb: str, path: Path, error: OSError) -> FileError:
    return FileError(f"Cannot {verb} {path}: {cause(error)}.")
