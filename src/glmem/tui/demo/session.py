"""Running the demo apart from everything of the user's."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
import time
from collections.abc import Iterator
from itertools import chain, cycle
from pathlib import Path

from glmem.agent.pi.install import agent_folder
from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context import render
from glmem.context.feed import Feed
from glmem.search.work import Work
from glmem.store.disk.locations import resolved
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who, iso_time
from glmem.store.presence import Presence
from glmem.tui.app import GlmemApp
from glmem.tui.demo import content
from glmem.tui.demo.content import build

# A scripted stand-in for pi. It has the real tools and automatic recall, under the name
# `simulated`.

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
            self._send(feed.after_tool("read", Work(paths=[path])))
        call(session, name, arguments)

    def _send(self, sent: list[render.Update]) -> None:
        for update in sent:
            render.record(self._session.memory, update)

    def close(self) -> None:
        self._presence.close()
        self._session.close()

    def _transcribe(self, **fields: object) -> None:
        """As pi does, so that an entry's preview can show the prompt that led to it."""
        with self._transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": iso_time(time.time()), **fields}) + "\n")


# Running the demo apart from everything of the user's.

LABEL = "DEMO"
_TURN_SECONDS = 5.0
_POINTING_HOME = ("GLMEM_", "PI_", "CLAUDE_", "CODEX_")


@contextlib.contextmanager
def staged() -> Iterator[tuple[Memory, SimulatedAgent]]:
    """The demo's stores in a temporary home folder, which is this process's home meanwhile."""
    environment = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="glmem-demo-", ignore_cleanup_errors=True) as folder:
        home = resolved(Path(folder))
        try:
            for name in environment:
                if name.startswith(_POINTING_HOME):
                    del os.environ[name]
            os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "GLMEM_HOME"), str(home)))
            with build(home) as memory, contextlib.closing(SimulatedAgent(memory)) as agent:
                yield memory, agent
        finally:
            os.environ.clear()
            os.environ.update(environment)


def run_demo() -> int:
    stop = threading.Event()
    with staged() as (memory, agent):

        def work() -> None:
            while not stop.wait(_TURN_SECONDS):
                agent.take_turn()

        worker = threading.Thread(target=work, name="glmem-demo", daemon=True)
        app = GlmemApp(memory, LABEL)
        worker.start()
        try:
            app.run()
        finally:
            stop.set()
            worker.join()
    return app.return_code or 0
