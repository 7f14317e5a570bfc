"""One hook call: what it means for its conversation, and what the client is to add."""

from __future__ import annotations

import contextlib
import json
import os
import time
import zlib
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from glmem.agent.hooks import conversation
from glmem.agent.hooks.client import Client, Event, Json, Moment
from glmem.agent.hooks.conversation import Conversation
from glmem.store.disk.foreign_files import text_at
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Actor, Who
from glmem.text.display import printable

if TYPE_CHECKING:
    from glmem.context.feed import Feed
    from glmem.context.updates import Update
    from glmem.recall.searching import Recall

_NO_LIMIT = 1_000_000
_SIBLING_SECONDS = 60
"""The handlers of one event start together. One that comes later than this belongs to another."""


def answer(client: Client, raw: bytes, part: int, out: TextIO) -> None:
    """Answer one hook's JSON input; bad input gets no reply. `part` numbers an event's handlers from 0."""
    try:
        given = json.loads(raw.decode(errors="replace"))
    except (ValueError, RecursionError):
        return
    id, cwd = text_at(given, "agent_id") or text_at(given, "session_id"), text_at(given, "cwd")
    directory = os.environ.get(client.project_variable) or cwd or "."
    if not (id and os.path.isdir(directory) and (event := client.read(given))):
        return
    with Memory(directory, actor=Actor(Who.AGENT, client.name, id[:200])) as memory:
        if memory.local or memory.config.global_everywhere:
            _Call(client, memory, id, given, part).run(event, out)


class _Call:
    """One run of a hook, in a conversation that has memory."""

    def __init__(self, client: Client, memory: Memory, id: str, given: Json, part: int) -> None:
        self._client, self._memory, self._given, self._part = client, memory, given, part
        self._conversation = Conversation(memory.dirs, client, memory.project, id)
        self._name = given["hook_event_name"]
        self._parts = next((hook.parts for hook in client.hooks if hook.event == self._name), 1)
        self._sent: list[Update] = []
        self._problems: list[str] = []

    def run(self, event: Event, out: TextIO) -> None:
        inherited = self._state_of(event.parent) if event.parent else {}
        with contextlib.ExitStack() as locked:
            try:
                state = locked.enter_context(self._conversation.state())
            except (GlmemError, OSError):
                if event.moment is not Moment.START:
                    raise
                state = {}  # The snapshot needs none.
            if not state:
                state.update(inherited)
                conversation.clean_up(self._memory.dirs, self._client)
            digest = self._join_siblings(state)
            if digest is None:
                self._print(out, self._text(event, state), state)
        if digest:
            self._print(out, self._later_part(digest), {})
        if self._sent:
            from glmem.context.updates import record

            for update in self._sent:
                record(self._memory, update)
        if "_recall" in vars(self) or (self._sent and self._memory.config.auto_recall):
            self._recall.index_detached()

    def _text(self, event: Event, state: Json) -> str:
        moment, client = event.moment, self._client
        if moment in (Moment.SUBAGENT_BEGINS, Moment.SUBAGENT_ENDS):
            step = 1 if moment is Moment.SUBAGENT_BEGINS else -1
            state["subagents"] = max(0, state.get("subagents", 0) + step)
            return ""
        if moment is Moment.PROMPT:
            state.pop("subagents", None)
        elif state.get("subagents"):
            return ""  # There is no telling whose call this is.
        if moment is Moment.MEMORY_CALL:
            self._conversation.announce(client, self._memory.project, event.call)
            return ""
        notes = state.setdefault("transcript", {})
        if (client.has_forgotten and client.has_forgotten(self._given, notes)) or (
            moment is Moment.START
        ):
            state.clear()
            state["transcript"] = notes
        if "feed" not in state:
            return self._begin(event, state)
        if moment is Moment.RESUME or not (moment is Moment.PROMPT or event.files or event.error):
            return ""
        feed = self._feed(state["feed"], self._lone_room)
        feed.saw(state.get("read", ()))
        if moment is Moment.PROMPT:
            feed.catch_up(set(state.pop("written", ())), set(state.pop("removed", ())))
            self._sent = feed.deliver(event.prompt)
        else:
            self._sent = feed.after_tool("", event.files, event.error)
        return self._keep(feed, state)

    def _begin(self, event: Event, state: Json) -> str:
        """The snapshot, or as much of it as is this handler's."""
        if self._parts == 1:
            feed = self._feed(None, self._lone_room)
            self._sent = feed.deliver(event.prompt)
            return self._keep(feed, state)
        feed, parts = self._snapshot()
        self._sent = feed.deliver()
        self._keep(feed, state)
        waiting = [part for part in range(self._parts) if part != self._part]
        state["siblings"] = [time.time(), waiting, len(parts), _digest(feed.text)]
        return parts[self._part] if self._part < len(parts) else ""

    def _join_siblings(self, state: Json) -> str | None:
        """If another handler of this event came first: its snapshot's digest, or "" if none of it is left."""
        if self._parts == 1 or "siblings" not in state:
            return None
        began, waiting, count, digest = state["siblings"]
        if self._part not in waiting or time.time() - began > _SIBLING_SECONDS:
            return None
        waiting.remove(self._part)
        return str(digest) if self._part < count else ""

    def _later_part(self, digest: str) -> str:
        """This handler's part of a sibling's snapshot. It is built again, so that no text is kept on disk."""
        feed, parts = self._snapshot()
        if _digest(feed.text) != digest:
            # Memory changed in that moment, so it is not known what the parts add up to.
            with self._conversation.state() as state:
                state.pop("feed", None)
                state.pop("shown", None)
        return parts[self._part] if self._part < len(parts) else ""

    def _snapshot(self) -> tuple[Feed, list[str]]:
        from glmem.agent.hooks.splitting import split

        each = self._client.room or _NO_LIMIT
        room = each * self._parts
        while True:
            feed = self._feed(None, room)
            if len(parts := split(feed.text, each)) <= self._parts:
                return feed, parts
            room = room * 9 // 10

    def _feed(self, saved: Json | None, snapshot_room: int | None) -> Feed:
        from glmem.context.feed import AppendOnly, Feed

        return Feed(
            self._memory,
            recall=lambda: self._recall,
            state=saved,
            append_only=AppendOnly(snapshot_room, self._client.room or _NO_LIMIT),
        )

    @property
    def _lone_room(self) -> int | None:
        """The characters for a snapshot that one handler must print, beside what its prompt recalls."""
        return self._client.room and self._client.room * 2 // 3

    def _keep(self, feed: Feed, state: Json) -> str:
        """Put the feed into `state`, and give the text to print."""
        state["feed"], state["shown"] = feed.state(), sorted(feed.whole_ids)
        self._problems = feed.problems
        if not feed.injection.is_trusted and (trust := self._memory.trust):
            self._problems = [*filter(None, [trust.take_notice(self._client.name)]), *feed.problems]
        return "\n\n".join(update.text for update in self._sent)

    def _print(self, out: TextIO, text: str, state: Json) -> None:
        """Print the reply. It comes before the state is saved, so that only what was sent counts as shown."""
        reply: Json = {}
        if text:
            reply["hookSpecificOutput"] = {"hookEventName": self._name, "additionalContext": text}
        if state:
            problems = {_digest(p): p for p in (*self._problems, *self._memory.take_warnings())}
            warned = state.setdefault("warned", [])
            if new := [digest for digest in problems if digest not in warned]:
                reply["systemMessage"] = "\n".join(printable(f"glmem: {problems[d]}") for d in new)
                warned += new
        if reply:
            # Half of a surrogate pair would make the whole reply unreadable to some clients.
            out.write(json.dumps(reply, ensure_ascii=False).encode(errors="replace").decode())
            out.flush()

    def _state_of(self, id: str) -> Json:
        other = Conversation(self._memory.dirs, self._client, self._memory.project, id)
        with other.state() as state:
            return state

    @cached_property
    def _recall(self) -> Recall:
        from glmem.recall.searching import Recall

        return Recall(self._memory)


def _digest(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"
