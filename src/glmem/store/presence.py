"""Which agents are attached now. Each holds a lock on a small file, which dies with its process."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from glmem.store.disk.locations import Dirs, make_private
from glmem.store.disk.locking import try_lock
from glmem.store.model import Actor, Who

IDLE_SECONDS = 60
"""How long an agent that calls over HTTP shows as attached after its last request."""
_GRACE_SECONDS = 60


@dataclass(frozen=True)
class Agent:
    actor: Actor
    store: Path | None
    """The root of its local store."""
    pid: int
    since: datetime
    env: Mapping[str, str] = field(default_factory=dict, hash=False)
    """Its own `GLMEM_INJECT_*` values. `Memory.settings(env)` gives the flags that it really has."""


def agents_folder(dirs: Dirs) -> Path:
    return dirs.data / "agents"


class Presence:
    """Shows an agent as attached until `close`. It does nothing if the data folder is unusable."""

    def __init__(
        self, dirs: Dirs, actor: Actor, store: Path | None, env: Mapping[str, str] | None = None
    ) -> None:
        self._path = agents_folder(dirs) / f"{os.getpid()}-{os.urandom(4).hex()}.json"
        self._descriptor: int | None = None
        record = [
            actor.interface,
            actor.session,
            store and str(store),
            os.getpid(),
            time.time(),
            dict(env or {}),
        ]
        with contextlib.suppress(OSError):
            make_private(dirs.data)
            make_private(self._path.parent)
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            # Readers leave an empty file alone. Windows locks the first byte, hence the newline.
            if try_lock(self._descriptor):
                os.write(self._descriptor, b"\n" + json.dumps(record).encode())

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
            with contextlib.suppress(OSError):
                self._path.unlink()


def attached(dirs: Dirs) -> list[Agent]:
    """The agents of all projects, oldest first. Files of those that have died are cleared away."""
    found = []
    with contextlib.suppress(OSError):
        for path in agents_folder(dirs).iterdir():
            with contextlib.suppress(OSError, ValueError, TypeError):
                if agent := _read(path):
                    found.append(agent)
    return sorted(found, key=lambda agent: agent.since)


def _read(path: Path) -> Agent | None:
    with path.open("r+b") as file:
        file.seek(1)
        record = file.read(65536)
        if not record and time.time() - path.stat().st_mtime < _GRACE_SECONDS:
            return None
        file.seek(0)
        is_dead = try_lock(file.fileno())
    if is_dead:
        path.unlink()
        return None
    interface, session, store, pid, since, env = json.loads(record)
    actor = Actor(Who.AGENT, interface, session)
    return Agent(
        actor, Path(store) if store else None, pid, datetime.fromtimestamp(since, UTC), dict(env)
    )
