"""The files in which a conversation's state waits for the next process: a hook, or a resumed pi.

Those of the clients with hooks hold ids and never text. pi's hold what it was told, which has to be
sent again byte for byte, so a purge deletes them: see `context.feed.note_purge`.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import file_lock
from glmem.store.errors import GlmemError

Json = dict[str, Any]

KEPT_DAYS = 30
"""How long a state file is kept after its last use. A later resume is given a new snapshot."""
MOST_KEPT = 500
"""For each client. A script can begin thousands of conversations in a day."""


class StateFile:
    """One conversation's state. It is named by a hash, since `id` is whatever the client sent."""

    def __init__(self, dirs: Dirs, client: str, id: str) -> None:
        digest = hashlib.blake2b(id.encode(errors="surrogatepass"), digest_size=16).hexdigest()
        self.path, self._dirs = _folder(dirs, client) / f"{digest}.json", dirs
        self._file: IO[bytes] | None = None

    def read(self) -> Json:
        """The state, or nothing if there is none. It creates no file."""
        if os.path.exists(self.path):
            with contextlib.suppress(GlmemError, OSError), self._opened() as file:
                return _parsed(file.read())
        return {}

    @contextlib.contextmanager
    def locked(self) -> Iterator[Json]:
        """The state, locked since hooks run side by side. It is saved unless the block raises."""
        for folder in (self._dirs.data, self.path.parent.parent, self.path.parent):
            make_private(folder)
        with self._opened() as self._file:
            yield (state := _parsed(self._file.read()))
            data = self.reserve(state)
            self._file.seek(0)
            self._file.write(data)
            self._file.truncate(len(data))

    def reserve(self, state: Json) -> bytes:
        """Within `locked`: grow the file to fit `state`, so that a full disk leaves the old one whole."""
        assert self._file
        data = json.dumps(state).encode()
        while (missing := len(data) - self._file.seek(0, os.SEEK_END)) > 0:
            self._file.write(b" " * missing)
        return data

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with (
            file_lock(self.path, mode=0o600) as descriptor,
            open(descriptor, "r+b", buffering=0, closefd=False) as file,
        ):
            yield file


def _parsed(data: bytes) -> Json:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError, RecursionError):  # New, or its writer was killed.
        return {}


def clean_up(dirs: Dirs, client: str, days: float = KEPT_DAYS) -> None:
    """Delete old state files. It goes by age, because a conversation that has ended can be resumed."""
    oldest, found = time.time() - days * 86_400, []
    for path in _folder(dirs, client).glob("*"):
        with contextlib.suppress(OSError):
            found.append((path.stat().st_mtime, path))
    for place, (used, path) in enumerate(sorted(found, reverse=True)):
        if used <= oldest or place >= MOST_KEPT:
            with contextlib.suppress(OSError):
                path.unlink()


def _folder(dirs: Dirs, client: str) -> Path:
    return dirs.data / "conversations" / client
