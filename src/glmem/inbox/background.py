"""A run with nobody watching: for `auto_learn`, and for pi's `/memory`. `agent.inbox_runs` starts it."""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

from glmem.agent.hooks.client import is_disabled_by_variable
from glmem.inbox.learn import plan_learning
from glmem.inbox.runs import AUTOMATIC_CALLS_A_DAY, Progress, only_run, run
from glmem.inbox.tidy import plan_tidying
from glmem.store.activity import EventKind
from glmem.store.disk.locations import Dirs
from glmem.store.errors import BusyError, GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Actor

PLANNERS = {"learn": plan_learning, "tidy": plan_tidying}
IDLE_SECONDS = 30 * 60


def learn_unasked(memory: Memory) -> None:
    left = AUTOMATIC_CALLS_A_DAY - Progress(memory).automatic_calls_today()
    if memory.config.auto_learn and left > 0 and not is_disabled_by_variable():
        plan = plan_learning(memory, left, idle_for=IDLE_SECONDS)
        if plan.calls:
            run(memory, plan, automatic=True)


def _description(memory: Memory, name: str) -> tuple[str, bool]:
    try:
        plan = PLANNERS[name](memory)
        if plan.calls:
            plan.command.arguments()
            with only_run(memory):
                pass
    except GlmemError as error:
        return str(error), False
    return plan.summary, bool(plan.calls)


def _main(mode: str, name: str, directory: str, *folders: str) -> None:
    actor = Actor(interface="auto_learn" if mode == "auto" else "pi")
    with Memory(directory, actor=actor, dirs=Dirs(*map(Path, folders))) as memory:
        if mode == "describe":
            print(json.dumps(_description(memory, name)))
            return
        if hasattr(os, "nice"):
            os.nice(10)
        # Ending by exit lets the model's command be killed too.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        try:
            memory.history.observe()
            learn_unasked(memory) if mode == "auto" else run(memory, PLANNERS[name](memory))
        except GlmemError as error:
            if not (mode == "auto" and isinstance(error, BusyError)):
                memory.activity.record(EventKind.ERROR, f"{name} did not run: {error}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
