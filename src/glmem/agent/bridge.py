"""Answers pi's extension, one JSON message at a time. Run as a module, it does so on stdio."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec

from glmem import __version__
from glmem.agent import registry
from glmem.agent.pi.configuration import Original
from glmem.agent.session import Session
from glmem.context.feed import Feed
from glmem.context.snapshot import InjectionSettings
from glmem.store.activity import EventKind
from glmem.store.errors import GlmemError
from glmem.store.model import Scope
from glmem.store.presence import IDLE_SECONDS
from glmem.store.settings.project import FLAG_VARIABLES
from glmem.text.display import compact, counted, printable

Json = dict[str, Any]
_Name = Annotated[str, msgspec.Meta(max_length=200)]
_PI_MEM_MARK = "<pi-mem-injected>"
_ATTEND_SECONDS = 0.15
_SETTLE_SECONDS = 1.5
_MAX_SESSIONS = 64
_FORGET_SECONDS = 12 * 3600


class _Source(msgspec.Struct, rename="camel"):
    """Where pi says that a tool came from."""

    path: str
    source: str = ""
    origin: str = ""
    scope: str = ""
    base_dir: str = ""


class Message(msgspec.Struct):
    op: Literal["hello", "look", "prompt", "call", "ping", "bye"]
    client: _Name = ""
    """Tells apart the sessions that share a server."""
    session: _Name | None = None
    env: dict[str, str] = {}
    original: _Source | None = None
    renew: bool = False
    name: str = ""
    arguments: Any = {}
    turn: int | None = None
    """The same for all the calls of one reply."""


class Bridge:
    """One pi session."""

    def __init__(self, session: Session, env: Mapping[str, str], lease: float | None) -> None:
        self._lease = lease
        self._session, self._memory = session, session.memory
        self._env = {n: env.get(n, os.environ.get(n, "")) for n in FLAG_VARIABLES.values()}
        self._feed: Feed | None = None
        self._turn: int | None = None
        self._attendant: threading.Thread | None = None
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self.last_used = time.monotonic()

    def handle(self, message: Message) -> Json:
        with self._lock:
            self.last_used = time.monotonic()
            if message.op == "hello":
                return self._hello(message.original)
            reply: Json = {}
            if message.op == "call":
                reply = self._call(message)
            elif message.op != "ping":
                reply = self._injection(renew=message.renew, deliver=message.op == "prompt")
            is_attending = self._attendant and self._attendant.is_alive()
            if not is_attending and InjectionSettings.of(self._memory, self._env).active:
                if not self._attendant:
                    threading.Thread(target=self._do_chores, daemon=True).start()
                self._attendant = threading.Thread(target=self._attend)
                self._attendant.start()
            return reply

    def close(self) -> None:
        self._closed.set()

    def _hello(self, rival: _Source | None) -> Json:
        tools = [tool.to_json() for tool in registry.offered(self._memory)]
        warnings = []
        if rival:
            # A local package's source is relative to pi's settings, not to where the user is.
            source = rival.base_dir if rival.source.startswith(".") else rival.source
            place, source = printable(rival.path), printable(source)
            original = Original.package(place, source, in_project=rival.scope == "project")
            warnings = [(original if rival.origin == "package" else Original.file(place)).warning]
        return {"version": __version__, "active": bool(tools), "tools": tools, "warnings": warnings}

    def _call(self, message: Message) -> Json:
        """A read does not count for an overwrite that the model asked for in the same breath."""
        session, known = self._session, len(self._session.shown)
        if message.turn is None or message.turn != self._turn:
            session.unread.clear()
        self._turn = message.turn
        self._make_room()
        result = registry.call(session, message.name, message.arguments)
        learnt = islice(reversed(session.shown), len(session.shown) - known)
        session.unread.update(id for id in learnt if id not in session.written)
        return {"text": result.text, "failed": result.error}

    def _injection(self, *, renew: bool, deliver: bool) -> Json:
        session = self._session
        written, removed = set(session.written), set(session.removed)
        # Forgotten once accounted for: the person may bring an entry back and delete it again.
        session.written -= written
        session.removed -= removed
        # Set aside meanwhile, so that after a failure the next message starts from the files.
        feed, self._feed = self._feed, None
        if feed is None:
            feed = Feed(self._memory, self._env)
        elif renew:
            feed.renew()
        else:
            feed.catch_up(written, removed)
        self._feed = feed
        if deliver:
            self._deliver(feed)
        warnings = [*feed.problems, *self._memory.take_warnings()]
        return {
            "system": feed.text,
            "updates": [{"id": update.id, "text": update.text} for update in feed.updates],
            "hidden": None if feed.injection.injects(Scope.GLOBAL) else _PI_MEM_MARK,
            "status": _status(feed),
            "warnings": [printable(warning) for warning in warnings],
        }

    def _deliver(self, feed: Feed) -> None:
        is_snapshot, entries = not feed.is_delivered, feed.deliver()
        self._session.saw(entries)
        if feed.injection.active and (is_snapshot or entries):
            what = f"{'Injected' if is_snapshot else 'Sent an update of'} "
            what += f"{counted(len(entries), 'entry', 'entries')} ({feed.tokens:,} tokens in all)"
            # A busy journal must not hold up the prompt.
            event = (EventKind.INJECTION, what, entries)
            threading.Thread(target=self._memory.activity.record, args=event).start()

    def _make_room(self) -> None:
        if self._feed:
            self._feed.pack()

    def _attend(self) -> None:
        """In a thread and a moment later, because even its imports would show in pi's start."""
        if self._closed.wait(_ATTEND_SECONDS):
            return
        with closing(self._session.presence()):
            while not self._closed.wait(self._lease and self._lease / 4):
                if self._lease and time.monotonic() - self.last_used > self._lease:
                    return

    def _do_chores(self) -> None:
        if self._closed.wait(_SETTLE_SECONDS):
            return
        with self._lock:
            self._make_room()
        self._session.start_chores()


def _status(feed: Feed) -> str:
    scopes = list(Scope) if feed.injection.in_project else [Scope.GLOBAL]
    flags = ", ".join(
        f"{scope} {'on' if feed.injection.injects(scope) else 'off'}" for scope in scopes
    )
    left_out = f" · {feed.long_term_left_out:,} left out" if feed.long_term_left_out else ""
    return f"memory: {flags} · {compact(feed.tokens)} tokens{left_out}"


class Bridges:
    """Every pi session that one process serves. Threads may share it."""

    def __init__(self, host: Session, lease: float | None = IDLE_SECONDS) -> None:
        """A pi shows as attached for `lease` seconds after a message; with None, until `close`."""
        self._host, self._lease = host, lease
        self._bridges: dict[str, Bridge] = {}
        self._lock = threading.Lock()

    def handle(self, raw: object) -> Json:
        """The reply to one decoded message; it has `error` if the message could not be served."""
        try:
            message = msgspec.convert(raw, Message)
        except (msgspec.ValidationError, UnicodeError) as error:
            reply = {"error": f"Not a bridge message: {error!s:.200}. Run `glmem install` again."}
        else:
            reply = self._serve(message)
        id = raw.get("id") if isinstance(raw, dict) else None
        return {"id": id, **reply} if isinstance(id, int | str) else reply

    def close(self) -> None:
        with self._lock:
            while self._bridges:
                self._bridges.popitem()[1].close()

    def _serve(self, message: Message) -> Json:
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
                bridge = Bridge(self._host.guest("pi", message.session), message.env, self._lease)
            self._bridges[message.client] = bridge
        try:
            return bridge.handle(message)
        except (GlmemError, OSError) as error:
            return {"error": printable(str(error))}


if __name__ == "__main__":
    from glmem.agent.pi.stdio import serve

    _bridges = Bridges(Session.open(None, "pi"), lease=None)
    serve(_bridges.handle, _bridges.close)
