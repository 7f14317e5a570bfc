"""The Python side of one pi conversation: the reply to each of the extension's messages."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from importlib import import_module
from itertools import islice
from typing import IO, Annotated, Any, Literal, NoReturn

import msgspec

from glmem import __version__
from glmem.agent import catalogue
from glmem.agent.session import Session
from glmem.agent.state import Json, StateFile, clean_up
from glmem.context.feed import Feed
from glmem.context.holds import CommandRules
from glmem.context.injection import InjectionSettings
from glmem.context.render import HELD_TOO, Update, record
from glmem.context.snapshot import build_context
from glmem.search.work import FinishedCall, work_of
from glmem.store.errors import GlmemError, JournalError
from glmem.store.format import names
from glmem.store.journal.database import open_proposals
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Scope, Who
from glmem.store.settings.project import FLAG_VARIABLES
from glmem.store.settings.user import config_path
from glmem.text.display import compact, printable
from glmem.transcripts.prompts import typed_words


class InboxCount:
    """The number of waiting proposals, for every turn's footer. It is cached until the files change."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._counted_at: object = None
        self._count = 0

    def current(self) -> int:
        try:
            revision = open_proposals(self._memory.database)
        except JournalError:
            return 0
        if not revision:
            return 0
        files = [store.signature(name) for store in self._memory.stores for name in names.LONG_TERM]
        if self._counted_at != (revision, files):
            self._counted_at = (revision, files)
            from glmem.store.proposals import Proposals

            with contextlib.suppress(JournalError):
                self._count = len(Proposals(self._memory).waiting())
        return self._count


# The messages that pi's extension sends.

PROTOCOL = 2
"""The version of the messages and their replies. connection.js has the same number."""

_Name = Annotated[str, msgspec.Meta(max_length=200)]


class ToolSource(msgspec.Struct, rename="camel"):
    """Where pi says that a tool came from."""

    path: str
    source: str = ""
    origin: str = ""
    scope: str = ""
    base_dir: str = ""


class SessionPast(msgspec.Struct, rename="camel"):
    """What pi's session holds of the conversation so far."""

    marks: set[str] = set()
    """Those of the requests that were answered, on this branch and since the last compaction."""
    session: _Name = ""
    """The session that made the last of them. In a fork, that is its parent at first."""
    is_saved: bool = False
    """Whether pi keeps the session, so that it can be resumed."""


class BridgeMessage(msgspec.Struct):
    op: Literal[
        "hello", "look", "prompt", "hold", "result", "call", "command", "status", "ping", "bye"
    ]
    client: _Name = ""
    """Tells apart the sessions that share a server. Every extension sends one."""
    protocol: int = 0
    """With `hello`: the extension's `PROTOCOL`."""
    session: _Name | None = None
    env: dict[str, str] = {}
    trusted: bool = True
    """Whether pi trusts the project."""
    tools: list[str] | None = None
    """The names of all the tools that the model is offered."""
    original: ToolSource | None = None
    """Where another extension's memory tools came from."""
    mark: _Name = ""
    """Names the next request to the model."""
    past: SessionPast | None = None
    renew: bool = False
    """Whether the conversation has lost its past, as in compaction."""
    text: str = ""
    """The prompt, a shell line, a tool's output, or what follows a slash command."""
    failed: bool = False
    said: str = ""
    """With a result: the words of the reply that made the call, if they were not sent yet."""
    call: str = ""
    """The id of the tool call whose result this is about."""
    name: str = ""
    arguments: Any = None
    turn: int | None = None
    """The same for all the calls of one reply."""
    nested: bool = False
    """Whether a script made the call, so that the model does not get its result."""


# One conversation.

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
        self._file: StateFile | None = None
        self._inbox = InboxCount(session.memory)
        self._rules: CommandRules | None = None
        self._turn: int | None = None
        self._to_forget: list[Entry] = []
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
            if self._feed and not message.past:
                self._feed.go_to(message.mark)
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
            case "hold":
                return self._hold(message)
            case "result":
                return self._after_tool(message)
            case "look" | "prompt":
                feed = self._current_feed(message)
                return self._send(
                    feed, feed.deliver(typed_words(message.text)) if message.op == "prompt" else []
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
        if not tools:  # No prompt will follow, and git may have removed the whole store.
            memory.follow_git(tell=True)
            warnings = list(map(printable, memory.take_warnings()))
        if rival:
            from glmem.agent.pi.install import Original

            # A local package's source is relative to pi's settings, not to where the user is.
            source = printable(rival.base_dir if rival.source.startswith(".") else rival.source)
            place, is_package = printable(rival.path), rival.origin == "package"
            original = Original.package(place, source, in_project=rival.scope == "project")
            warnings += [(original if is_package else Original.file(place)).warning]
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
            threading.Thread(target=self._save).start()
        return {"text": result.text, "failed": result.error}

    def _command(self, message: BridgeMessage) -> Json:
        from glmem.agent.pi import commands

        def status() -> str:
            self._apply_flags()
            return self._status()

        person = self._memory.acting_as(Actor(Who.PERSON, "pi"))
        feed = partial(self._current_feed, message)
        conversation = commands.CommandTarget(
            person, self._chosen, feed, status, self._session, self._to_forget
        )
        text = commands.run(conversation, message.name, message.text)
        return {"text": printable(text), "env": self._chosen, "status": status()}

    def _hold(self, message: BridgeMessage) -> Json:
        """`held` is the call's result if it must wait. That is stored, so the entries go as an update."""
        if not (feed := self._feed) or (self._rules and self._rules.gate.lets_pass(message.text)):
            return {}
        rules = self._rules = CommandRules.read(self._memory)
        reply = f"{message.client} {message.turn}" if message.turn else ""
        is_held, sent = feed.hold(message.call, message.text, rules, reply)
        self._session.unread.update(entry.id for update in sent for entry in update.entries)
        return self._send(feed, sent) | {"held": HELD_TOO} if is_held else {}

    def _after_tool(self, message: BridgeMessage) -> Json:
        """An empty reply if there is nothing to add, which is the usual case."""
        call = FinishedCall(message.arguments, message.text, message.failed)
        feed, work = self._feed, work_of(message.said, [call], str(self._memory.directory))
        if not (feed and (sent := feed.after_tool(message.call, work))):
            return {}
        # The model has yet to read them, so an overwrite in the same reply must keep them.
        self._session.unread.update(entry.id for update in sent for entry in update.entries)
        return self._send(feed, sent)

    def _current_feed(self, message: BridgeMessage) -> Feed:
        session, past = self._session, message.past
        self._memory.follow_git(tell=True)
        # Set aside meanwhile, so that after a failure the next message starts from the files.
        feed, self._feed = self._feed, None
        saved: Json = {}
        is_new = feed is None
        if feed is None:
            if past and past.session and not message.renew:
                saved = StateFile(self._memory.dirs, "pi", past.session).read()
            if past and past.is_saved and message.session:
                self._file = StateFile(self._memory.dirs, "pi", message.session)
            feed = Feed(
                self._memory,
                session.env,
                recall=lambda: session.recall,
                has_tools=self._has_tools,
                state=saved.get("feed"),
                mark=message.mark,
            )
        written = session.written.union(saved.get("written", ()))
        removed = session.removed.union(saved.get("removed", ()))
        # Forgotten once accounted for: the person may bring an entry back and delete it again.
        session.written.clear()
        session.removed.clear()
        dropped = feed.marks - past.marks - {message.mark} if past else set()
        if feed.mark in dropped:  # The model no longer knows what it changed.
            written, removed = set(), set()
        feed.has_tools = self._has_tools
        feed.go_to(message.mark, dropped)
        if message.renew and not is_new:
            feed.renew()
        elif saved or not is_new:
            feed.catch_up(written, removed)
        if message.renew or dropped or saved:
            # The model may overwrite only what it still has.
            session.shown.clear()
            session.shown_before = feed.whole_ids | feed.seen_ids if feed.is_delivered else set()
        self._feed = feed
        return feed

    def _save(self) -> None:
        """Keep what was sent, for a resume. Without it, that costs the cache and nothing else."""
        with self._lock, contextlib.suppress(GlmemError, OSError):
            feed, session = self._feed, self._session
            if not (feed and self._file and feed.is_delivered) or feed.may_hold_purged_text:
                return
            with self._file.locked() as state:
                is_first = not state
                state["feed"] = feed.state()
                state["written"], state["removed"] = list(session.written), list(session.removed)
            if feed.may_hold_purged_text:  # The purge came at this very moment.
                self._file.path.unlink()
            if is_first:
                clean_up(self._memory.dirs, "pi")

    def _state(self, feed: Feed) -> Json:
        memory, warnings = self._memory, list(feed.problems)
        if memory.local and not self._is_trusted:
            warnings.append(_NOT_TRUSTED)
        elif trust := memory.trust:
            warnings.append(trust.take_notice("pi"))
        return {
            "system": feed.text,
            "updates": [
                {"mark": feed.mark_of(u), "text": u.text, "call": u.call} for u in feed.updates
            ],
            "hidden": None if feed.injection.injects(Scope.GLOBAL) else _PI_MEM_MARK,
            "status": self._status(feed.injection),
            "warnings": [printable(w) for w in (*warnings, *memory.take_warnings()) if w],
        }

    def _send(self, feed: Feed, updates: list[Update]) -> Json:
        """The reply that carries `updates`. They are kept and journalled in a thread, so as not to delay it."""
        pause = 0 if self._presence else _START_SECONDS

        def record_all() -> None:
            self._closed.wait(pause)
            self._save()
            for update in updates:
                record(self._memory, update)

        self._session.saw(entry for update in updates for entry in update.whole_entries)
        state = self._state(feed) | {"lines": [update.line for update in updates if update.line]}
        if updates or self._file:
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
        self._rules = CommandRules.read(self._memory)  # Nor the first command this.
        self._session.start_chores()


# The child's side of the pipe: one JSON message a line, and an exit as soon as pi is gone.

MAX_LINE_BYTES = 8 * 1024 * 1024
"""Room for the largest write, even if JSON escapes every character of it."""
_GRACE_SECONDS = 3

Handler = Callable[[object], Mapping[str, object]]


def serve(handle: Handler, close: Callable[[], None]) -> NoReturn:
    """Answer each line of stdin. The work has its own thread, so the end of input is seen even if it hangs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches pi too, which decides.
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def work() -> None:
        try:
            while (line := lines.get()) is not None:
                reply = json.dumps(answer(handle, line)).encode()
                with contextlib.suppress(OSError):
                    replies.write(reply + b"\n")
                    replies.flush()
        except Exception as error:
            # Staying alive would look like a hang. The extension shows this line and starts anew.
            print(repr(error), file=sys.stderr, flush=True)
            os._exit(1)

    worker = threading.Thread(target=work)
    worker.start()
    for line in read_lines(sys.stdin.buffer):
        lines.put(line)
    lines.put(None)
    deadline = time.monotonic() + _GRACE_SECONDS
    worker.join(_GRACE_SECONDS)
    close()
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
    os._exit(0)  # Indexing may still be under way, and is safe to cut short.


def read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines that are not blank. One that is too long is cut a byte past the limit."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES)
        if not line.isspace():
            yield line


def answer(handle: Handler, line: bytes) -> Mapping[str, object]:
    if len(line) > MAX_LINE_BYTES:
        return {"error": "The message is too long: one write takes at most 1 MB. Split it."}
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {"error": "The line is not JSON. Send one object a line."}
    return handle(message)


# Several conversations in one process.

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
