"""What a conversation was shown, kept between hook calls in a small file of ids and never of text."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from glmem.agent.hooks.client import Client, Json
from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import file_lock

KEPT_DAYS = 30
"""How long a state file is kept after its last use. A later resume is given the snapshot again."""


class Conversation:
    def __init__(self, dirs: Dirs, client: Client, project: Path | None, id: str) -> None:
        self.id, self._dirs = id, dirs
        self.path = _file(dirs, client, project, id, ".json")

    @contextlib.contextmanager
    def state(self) -> Iterator[Json]:
        """The state, locked since hooks run side by side. It is saved unless the block raises."""
        make_private(self._dirs.data)
        make_private(self.path.parent.parent)
        make_private(self.path.parent)
        with (
            file_lock(self.path, mode=0o600) as descriptor,
            open(descriptor, "r+b", closefd=False) as file,
        ):
            try:
                state = dict(json.loads(file.read()))
            except (ValueError, TypeError, RecursionError):  # New, or its writer was killed.
                state = {}
            yield state
            file.seek(0)
            file.write(json.dumps(state).encode())
            file.truncate()

    def announce(self, client: Client, project: Path | None, call: str) -> None:
        """Tell the MCP server that the call which it is about to get is this conversation's."""
        _file(self._dirs, client, project, call, ".call").write_text(json.dumps(self.id))


def announcer_of(dirs: Dirs, client: Client, project: Path | None, call: str) -> str:
    """The id of the conversation that announced a call, if one did."""
    path = _file(dirs, client, project, call, ".call")
    try:
        id = json.loads(path.read_bytes())
        path.unlink()
    except (OSError, ValueError):
        return ""
    return str(id)


def clean_up(dirs: Dirs, client: Client, days: float = KEPT_DAYS) -> None:
    """Delete old state files. It goes by age, because a conversation that has ended can be resumed."""
    oldest = time.time() - days * 86_400
    with contextlib.suppress(OSError), os.scandir(_folder(dirs, client)) as files:
        for file in files:
            with contextlib.suppress(OSError):
                if file.stat().st_mtime <= oldest:
                    os.unlink(file)


def _folder(dirs: Dirs, client: Client) -> Path:
    return dirs.data / "conversations" / client.name


def _file(dirs: Dirs, client: Client, project: Path | None, name: str, suffix: str) -> Path:
    """A state file's path. It is named by a hash, since `name` is whatever the client sent."""
    key = f"{project}\0{name}".encode(errors="surrogatepass")
    return _folder(dirs, client) / (hashlib.blake2b(key, digest_size=16).hexdigest() + suffix)
