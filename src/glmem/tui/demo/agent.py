"""A scripted stand-in for pi. It has the real tools and automatic recall, under the name `simulated`."""

from __future__ import annotations

import json
import time
from itertools import chain, cycle

from glmem.agent.pi.configuration import agent_folder
from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context import updates
from glmem.context.feed import Feed
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who, iso_time
from glmem.store.presence import Presence
from glmem.tui.demo import content

ACTOR = Actor(Who.AGENT, "simulated", "019f0a17-5d3e-7c40-9b21-6a8e4f0c2d97")


class SimulatedAgent:
    def __init__(self, memory: Memory) -> None:
        memory = memory.acting_as(ACTOR)
        self._session = Session(memory)
        self._presence = Presence(memory.dirs, ACTOR, memory.store(Scope.LOCAL).root)
        routine = (
            ("Carry on.", ("write_local_memory", {"target": "daily", "content": work.format(area)}))
            for work, area in zip(cycle(content.LOG_WORK), cycle(content.LOG_AREAS))
        )
        self._turns = chain(content.TURNS, routine)
        self._transcript = agent_folder() / "sessions" / "demo" / f"demo_{ACTOR.session}.jsonl"
        self._transcript.parent.mkdir(parents=True)
        self._transcribe(type="session", id=ACTOR.session, cwd=str(memory.project))
        self._feed = Feed(memory, env={}, recall=lambda: self._session.recall)
        self._send(self._feed.deliver())

    def take_turn(self) -> None:
        prompt, (name, arguments) = next(self._turns)
        tool_call = {"type": "toolCall", "name": name, "arguments": arguments}
        self._transcribe(type="message", message={"role": "user", "content": prompt})
        self._transcribe(type="message", message={"role": "assistant", "content": [tool_call]})
        session, feed = self._session, self._feed
        session.recall.sync()
        feed.catch_up(session.written, session.removed)
        self._send(feed.deliver(prompt))
        if path := content.OPENED.get(prompt):
            self._send(feed.after_tool("read", [path]))
        call(session, name, arguments)

    def _send(self, sent: list[updates.Update]) -> None:
        for update in sent:
            updates.record(self._session.memory, update)

    def close(self) -> None:
        self._presence.close()
        self._session.close()

    def _transcribe(self, **fields: object) -> None:
        """As pi does, so that an entry's preview can show the prompt that led to it."""
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": iso_time(time.time()), **fields}) + "\n")
