"""Hands each message of pi's extension to the conversation that it belongs to."""

from __future__ import annotations

import threading
import time

import msgspec

from glmem.agent.pi.conversation import Bridge, Json
from glmem.agent.pi.messages import PROTOCOL, BridgeMessage
from glmem.agent.session import Session
from glmem.store.errors import GlmemError
from glmem.text.display import printable

_MAX_SESSIONS = 64
_FORGET_SECONDS = 12 * 3600
_OUT_OF_DATE = (
    "pi's extension is from another version of glmem. Run `glmem install` again, or `pi update` if "
    "pi installed it, and restart pi"
)


class Bridges:
    """Every pi session that one process serves. Threads may share it."""

    def __init__(self, host: Session, lease: float | None = None) -> None:
        """A pi shows as attached for `lease` seconds after a message; with None, until `close`."""
        self._host, self._lease = host, lease
        self._bridges: dict[str, Bridge] = {}
        self._lock = threading.Lock()

    def handle(self, raw: object) -> Json:
        """The reply to one decoded message; it has `error` if the message could not be served."""
        try:
            message = msgspec.convert(raw, BridgeMessage)
        except (msgspec.ValidationError, UnicodeError) as error:
            reply = {"error": f"Not a bridge message: {error}. Run `glmem install` again."}
        else:
            reply = self._serve(message)
        id = raw.get("id") if isinstance(raw, dict) else None
        return {"id": id, **reply} if isinstance(id, int | str) else reply

    def close(self) -> None:
        with self._lock:
            while self._bridges:
                self._bridges.popitem()[1].close()

    def _serve(self, message: BridgeMessage) -> Json:
        if message.op == "hello" and message.client and message.protocol != PROTOCOL:
            return {"error": _OUT_OF_DATE}
        with self._lock:
            bridge = self._bridges.pop(message.client, None)
            if message.op == "bye":
                if bridge:
                    bridge.close()
                return {}
            # A pi that was killed says no goodbye. One that is dropped here starts afresh.
            for client, oldest in list(self._bridges.items()):
                is_idle = time.monotonic() - oldest.last_used > _FORGET_SECONDS
                if is_idle or len(self._bridges) >= _MAX_SESSIONS:
                    self._bridges.pop(client).close()
            if bridge is None:
                bridge = Bridge(self._host.guest("pi", message.session), self._lease)
            self._bridges[message.client] = bridge
        try:
            return bridge.handle(message)
        except (GlmemError, OSError) as error:
            return {"error": printable(str(error))}
