"""The clients of one HTTP server. They may vanish without a word, so they are kept by the clock."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from glmem.agent.session import Session
from glmem.store.presence import IDLE_SECONDS, Presence

_MAX_CLIENTS = 256


@dataclass
class _Client:
    session: Session
    presence: Presence | None = None
    requests: int = 0
    last_seen: float = 0

    def detach(self) -> None:
        if self.presence:
            self.presence.close()
            self.presence = None


class Clients:
    """Each caller's session; those without an id share one. Only the event loop's thread may use it."""

    def __init__(self, host: Session) -> None:
        self._host = host
        self._clients: dict[tuple[str, str | None], _Client] = {}

    def session(self, interface: str, id: str | None) -> Session:
        return self._client(interface, id).session

    def _client(self, interface: str, id: str | None) -> _Client:
        known = self._clients.pop((interface, id), None)
        client = self._clients[interface, id] = known or _Client(self._host.guest(interface, id))
        if len(self._clients) > _MAX_CLIENTS:
            # A client that comes back after this has only to read again before it overwrites.
            self.leave(*next(iter(self._clients)))
        return client

    @contextmanager
    def visit(self, interface: str, id: str | None = None) -> Iterator[Session]:
        """Show the client as attached for one request, and for a while after it."""
        client = self._client(interface, id)
        client.presence = client.presence or client.session.presence()
        client.requests += 1
        try:
            yield client.session
        finally:
            client.requests -= 1
            client.last_seen = time.monotonic()

    def leave(self, interface: str, id: str | None) -> None:
        if client := self._clients.pop((interface, id), None):
            client.detach()

    def detach_idle(self, seconds: float = IDLE_SECONDS) -> None:
        for client in self._clients.values():
            if not client.requests and time.monotonic() - client.last_seen >= seconds:
                client.detach()

    def close(self) -> None:
        for key in list(self._clients):
            self.leave(*key)
