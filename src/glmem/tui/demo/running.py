"""Running the demo apart from everything of the user's."""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.locations import resolved
from glmem.store.memory import Memory
from glmem.tui.app import GlmemApp
from glmem.tui.demo.agent import SimulatedAgent
from glmem.tui.demo.stores import build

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
