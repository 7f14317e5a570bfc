"""A scripted stand-in for pi. Its calls go through the real tools, under the name `simulated`."""

from __future__ import annotations

import json
import time
from itertools import chain, cycle

from glmem.agent.pi.configuration import agent_folder
from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context.snapshot import build_context
from glmem.store.activity import EventKind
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
        context = build_context(memory)
        memory.activity.record(
            EventKind.INJECTION, f"Injected {context.cost_summary}", context.entries
        )

    def take_turn(self) -> None:
        prompt, (name, arguments) = next(self._turns)
        tool_call = {"type": "toolCall", "name": name, "arguments": arguments}
        self._transcribe(type="message", message={"role": "user", "content": prompt})
        self._transcribe(type="message", message={"role": "assistant", "content": [tool_call]})
        call(self._session, name, arguments)

    def close(self) -> None:
        self._presence.close()
        self._session.close()

    def _transcribe(self, **fields: object) -> None:
        """As pi does, so that an entry's preview can show the prompt that led to it."""
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": iso_time(time.time()), **fields}) + "\n")
