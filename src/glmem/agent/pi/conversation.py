"""The Python side of one pi conversation: the reply to each of the extension's messages."""

from __future__ import annotations

import threading
import time
from contextlib import closing
from importlib import import_module
from itertools import islice
from typing import Any

from glmem import __version__
from glmem.agent import catalogue
from glmem.agent.pi.inbox_count import InboxCount
from glmem.agent.pi.messages import BridgeMessage, ToolSource
from glmem.agent.session import Session
from glmem.context.feed import Feed
from glmem.context.injection import InjectionSettings
from glmem.context.snapshot import build_context
from glmem.context.updates import Update, record
from glmem.store.format import names
from glmem.store.model import Actor, Scope, Who
from glmem.store.settings.project import FLAG_VARIABLES
from glmem.store.settings.user import config_path
from glmem.text.display import compact, printable

Json = dict[str, Any]

_PI_MEM_MARK = "<pi-mem-injected>"
_START_SECONDS = 0.15
"""Background work waits this long after the first reply, so that pi has the CPU while it starts."""
_CHORES_SECONDS = 1.5
"""How long after the first message the slow chores begin: outside edits, the index, `auto_learn`."""
_NOT_TRUSTED = "pi does not trust this project, so none of its memory is injected."


class Bridge:
    """Answers the messages of one pi session, one at a time."""

    def __init__(self, session: Session, lease: float | None) -> None:
        self._lease = lease
        self._session, self._memory = session, session.memory
        self._chosen = dict(session.env)
        """The flags that the person chose for this conversation. pi's distrust overrides local's."""
        self._is_trusted = self._has_tools = True
        self._feed: Feed | None = None
        self._inbox = InboxCount(session.memory)
        self._turn: int | None = None
        self._presence: threading.Thread | None = None
        self._closed, self._flags_changed = threading.Event(), threading.Event()
        self._lock = threading.Lock()
        self.last_used = time.monotonic()

    def handle(self, message: BridgeMessage) -> Json:
        with self._lock:
            self.last_used = time.monotonic()
            self._is_trusted = message.trusted
            if message.tools is not None:
                self._has_tools = not catalogue.definitions().keys().isdisjoint(message.tools)
            self._chosen |= {n: v for n, v in message.env.items() if n in self._chosen}
            self._apply_flags()
            reply = self._answer(message)
            if message.op != "hello":
                self._stay_present()
            return reply

    def close(self) -> None:
        self._closed.set()
        self._flags_changed.set()

    def _answer(self, message: BridgeMessage) -> Json:
        match message.op:
            case "hello":
                return self._hello(message.original)
            case "call":
                return self._call(message)
            case "command":
                return self._command(message)
            case "status":
                return {"status": self._status()}
            case "result":
                return self._after_tool(message)
            case "look" | "prompt":
                feed = self._current_feed(renew=message.renew)
                return self._send(
                    feed, feed.deliver(message.text) if message.op == "prompt" else []
                )
        return {}

    def _apply_flags(self) -> None:
        distrust = {} if self._is_trusted else {FLAG_VARIABLES[Scope.LOCAL]: "off"}
        if (env := self._chosen | distrust) != self._session.env:
            self._session.env.update(env)  # In place: the feed reads the same dictionary.
            self._flags_changed.set()

    def _hello(self, rival: ToolSource | None) -> Json:
        memory = self._memory
        tools = [catalogue.definitions()[name] for name in catalogue.offered_names(memory)]
        warnings = []
        if rival:
            from glmem.agent.pi.configuration import Original

            # A local package's source is relative to pi's settings, not to where the user is.
            source = printable(rival.base_dir if rival.source.startswith(".") else rival.source)
            place, is_package = printable(rival.path), rival.origin == "package"
            original = Original.package(place, source, in_project=rival.scope == "project")
            warnings = [(original if is_package else Original.file(place)).warning]
        watch = [config_path(memory.dirs)]
        watch += [memory.local.root / names.SETTINGS] if memory.local else []
        return {
            "version": __version__,
            "active": bool(tools),
            "tools": tools,
            "warnings": warnings,
            "watch": list(map(str, watch)),
        }

    def _call(self, message: BridgeMessage) -> Json:
        """Run a tool. What it reads may be overwritten only in a later reply, and never if a script read it."""
        from glmem.agent import registry

        session, known = self._session, len(self._session.shown)
        if message.turn is None or message.turn != self._turn:
            session.unread.clear()
        self._turn = message.turn
        result = registry.call(session, message.name, message.arguments)
        learnt = list(islice(reversed(session.shown), len(session.shown) - known))
        read = [id for id in learnt if id not in session.written]
        session.unread.update(read)
        for id in read if message.nested else ():
            del session.shown[id]
        if self._feed:
            self._feed.saw(() if message.nested else learnt)
            self._feed.note_finished_tasks()
        return {"text": result.text, "failed": result.error}

    def _command(self, message: BridgeMessage) -> Json:
        from glmem.agent.pi import commands

        def status() -> str:
            self._apply_flags()
            return self._status()

        person = self._memory.acting_as(Actor(Who.PERSON, "pi"))
        conversation = commands.Conversation(person, self._chosen, self._current_feed, status)
        text = commands.run(conversation, message.name, message.text)
        return {"text": printable(text), "env": self._chosen, "status": status()}

    def _after_tool(self, message: BridgeMessage) -> Json:
        """An empty reply if there is nothing to add, which is the usual case."""
        feed = self._feed
        if not (feed and (sent := feed.after_tool(message.call, message.paths, message.text))):
            return {}
        # The model has yet to read them, so an overwrite in the same reply must keep them.
        self._session.unread.update(entry.id for update in sent for entry in update.entries)
        return self._send(feed, sent)

    def _current_feed(self, *, renew: bool = False) -> Feed:
        session = self._session
        written, removed = set(session.written), set(session.removed)
        # Forgotten once accounted for: the person may bring an entry back and delete it again.
        session.written -= written
        session.removed -= removed
        if renew:
            session.shown.clear()  # The model no longer has what it read, so must not overwrite it.
        # Set aside meanwhile, so that after a failure the next message starts from the files.
        feed, self._feed = self._feed, None
        if feed is None:
            feed = Feed(
                self._memory, session.env, recall=lambda: session.recall, has_tools=self._has_tools
            )
        else:
            feed.has_tools = self._has_tools
            if renew:
                feed.renew()
            else:
                feed.catch_up(written, removed)
        self._feed = feed
        return feed

    def _state(self, feed: Feed) -> Json:
        memory, warnings = self._memory, list(feed.problems)
        if memory.local and not self._is_trusted:
            warnings.append(_NOT_TRUSTED)
        elif trust := memory.trust:
            warnings.append(trust.take_notice("pi"))
        return {
            "system": feed.text,
            "updates": [{"id": u.id, "text": u.text, "call": u.call} for u in feed.updates],
            "hidden": None if feed.injection.injects(Scope.GLOBAL) else _PI_MEM_MARK,
            "status": self._status(feed.injection),
            "warnings": [printable(w) for w in (*warnings, *memory.take_warnings()) if w],
        }

    def _send(self, feed: Feed, updates: list[Update]) -> Json:
        """The reply that carries `updates`. They are journalled in a thread, so as not to delay it."""
        pause = 0 if self._presence else _START_SECONDS

        def record_all() -> None:
            self._closed.wait(pause)
            for update in updates:
                record(self._memory, update)

        self._session.saw(entry for update in updates for entry in update.whole_entries)
        state = self._state(feed)
        if updates:
            threading.Thread(target=record_all).start()
        return state

    def _status(self, injection: InjectionSettings | None = None) -> str:
        """pi's footer. It shows a toggle at once, but leaves the feed as it is until the next prompt."""
        memory, feed = self._memory, self._feed
        injection = injection or InjectionSettings.of(memory, self._session.env)
        told = (
            feed
            if feed and feed.is_worded_for(injection)
            else build_context(memory, injection=injection)
        )
        scopes = list(Scope) if injection.in_project else [Scope.GLOBAL]
        parts = [
            ", ".join(f"{scope} {'on' if injection.injects(scope) else 'off'}" for scope in scopes),
            f"{compact(told.tokens)} tokens",
            f"{feed.recalled:,} recalled" if feed and feed.recalled else "",
            f"{told.long_term_left_out:,} left out" if told.long_term_left_out else "",
            f"{waiting:,} in the inbox" if (waiting := self._inbox.current()) else "",
            "a merge is open" if memory.open_merges() else "",
        ]
        return "memory: " + " · ".join(filter(None, parts))

    def _stay_present(self) -> None:
        if self._presence and self._presence.is_alive():
            return
        if self._memory.local or self._memory.config.global_everywhere:
            if not self._presence:
                threading.Thread(target=self._do_chores, daemon=True).start()
            self._presence = threading.Thread(target=self._show_presence)
            self._presence.start()

    def _show_presence(self) -> None:
        """Show this pi as attached. It waits a moment first, because its imports would slow pi's start."""
        self._closed.wait(_START_SECONDS)
        while not self._closed.is_set():
            self._flags_changed.clear()
            with closing(self._session.presence()):
                while not (
                    self._closed.is_set()
                    or self._flags_changed.wait(self._lease and self._lease / 4)
                ):
                    if self._lease and time.monotonic() - self.last_used > self._lease:
                        return

    def _do_chores(self) -> None:
        if self._closed.wait(_CHORES_SECONDS):
            return
        import_module("glmem.agent.registry")  # So that the first tool call need not.
        self._session.start_chores()
