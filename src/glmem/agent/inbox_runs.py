"""Starting `learn` and `tidy` from an agent's process. Each runs in one of its own, so none waits."""

from __future__ import annotations

import contextlib

from glmem.store.disk.detached import module_command, start_detached
from glmem.store.errors import RefusedError
from glmem.store.memory import Memory

_PLANNING_SECONDS = 20


def learn_if_wanted(memory: Memory) -> None:
    if memory.config.auto_learn and memory.local:
        with contextlib.suppress(OSError):
            start_detached(_command(memory, "auto", "learn"))


def describe(memory: Memory, name: str) -> tuple[str, bool]:
    """What a run would send, and whether that is anything."""
    import json
    import subprocess

    try:
        done = subprocess.run(
            _command(memory, "describe", name),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLANNING_SECONDS,
        )
        summary, has_calls = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        raise RefusedError(f"The run could not be planned here. Run `glmem {name}`.") from None
    return summary, has_calls


def start(memory: Memory, name: str) -> None:
    start_detached(_command(memory, "run", name))


def _command(memory: Memory, mode: str, name: str) -> list[str]:
    return module_command("glmem.inbox.background", memory.directory, memory.dirs, mode, name)
