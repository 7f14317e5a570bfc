"""Running the demo apart from everything of the user's."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
import threading
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, cycle
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from glmem.agent.pi.install import agent_folder
from glmem.agent.registry import call
from glmem.agent.session import Session
from glmem.context import render
from glmem.context.feed import Feed
from glmem.context.holds import CommandRules
from glmem.search.work import Work
from glmem.store.disk.locations import resolved
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who
from glmem.store.presence import Presence
from glmem.tui.app import GlmemApp
from glmem.tui.demo import content

# A scripted stand-in for pi. It has the real tools, recall and holds, under the name `simulated`.

ACTOR = Actor(Who.AGENT, "simulated", "019f0a17-5d3e-7c40-9b21-6a8e4f0c2d97")


class _Transcript:
    """A conversation's file, written as pi does, so that the UI finds its prompts."""

    def __init__(self, id: str, memory: Memory, days_ago: int = 0) -> None:
        self._path = agent_folder() / "sessions" / "demo" / f"demo_{id}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._age = timedelta(days_ago)
        self._append(type="session", id=id, cwd=str(memory.project))

    def add(self, role: str, content: object) -> None:
        self._append(type="message", message={"role": role, "content": content})

    def _append(self, **fields: object) -> None:
        when = datetime.now(UTC) - self._age
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"timestamp": when.isoformat(), **fields}) + "\n")
        os.utime(self._path, (when.timestamp(),) * 2)


def _write_past_conversations(memory: Memory) -> None:
    for days_ago, texts in content.PAST_CONVERSATIONS.items():
        transcript = _Transcript(str(uuid5(NAMESPACE_URL, texts[0])), memory, days_ago)
        for role, text in zip(cycle(("user", "assistant")), texts):
            transcript.add(role, text)


class SimulatedAgent:
    def __init__(self, memory: Memory) -> None:
        memory = memory.acting_as(ACTOR)
        self._session = Session(memory)
        self._presence = Presence(memory.dirs, ACTOR, memory.store(Scope.LOCAL).root)
        routine = (
            content.logging_turn("Carry on.", work.format(area))
            for work, area in zip(cycle(content.LOG_WORK), cycle(content.LOG_AREAS))
        )
        self._turns = chain(content.TURNS, routine)
        _write_past_conversations(memory)
        self._transcript = _Transcript(str(ACTOR.session), memory)
        self._feed = Feed(memory, env={}, recall=lambda: self._session.recall)
        self._send(self._feed.deliver())

    def take_turn(self) -> None:
        turn, session, feed = next(self._turns), self._session, self._feed
        self._transcript.add("user", turn.prompt)
        session.recall.sync()
        feed.catch_up(session.written, session.removed)
        self._send(feed.deliver(turn.prompt))
        if turn.says:
            self._transcript.add("assistant", turn.says)
        if turn.says or turn.reads:
            self._send(feed.after_tool("read", Work(turn.says, paths=turn.reads.split())))
        if turn.runs:  # Nothing is run: the hold is all that there is to show.
            self._send(feed.hold("bash", turn.runs, CommandRules.read(session.memory), "")[1])
        if turn.tool:
            arguments = dict(turn.arguments)
            tool_call = {"type": "toolCall", "name": turn.tool, "arguments": arguments}
            self._transcript.add("assistant", [tool_call])
            call(session, turn.tool, arguments)

    def _send(self, sent: list[render.Update]) -> None:
        for update in sent:
            render.record(self._session.memory, update)

    def close(self) -> None:
        self._presence.close()
        self._session.close()


# The temporary home, and the app in it.

LABEL = "DEMO"
_TURN_SECONDS = 5.0
_POINTING_HOME = ("GLMEM_", "PI_", "CLAUDE_", "CODEX_", "GEMINI_")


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
            with content.build(home) as memory, contextlib.closing(SimulatedAgent(memory)) as agent:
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
