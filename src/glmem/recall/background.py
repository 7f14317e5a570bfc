"""Work that goes on between searches, in a thread that ends when there is none left."""

from __future__ import annotations

import atexit
import threading
import time
from collections.abc import Callable

from glmem.recall.index.indexes import BREATH_SECONDS

_STOP_SECONDS = 2.0


class Background:
    """A thread for work between searches, which ends when there is none left."""

    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        """`step` does a little of the work, and gives False if there was none."""
        self._name, self._step = name, step
        self._guard = threading.Lock()
        self._thread: threading.Thread | None = None
        self._asked_again = self._stopped = False
        self.started = 0.0

    def start(self) -> None:
        with self._guard:
            self._asked_again = True
            if self._thread is None and not self._stopped:
                self._thread = threading.Thread(target=self._run, name=self._name, daemon=True)
                self.started = time.monotonic()
                # A thread that is inside native code can crash the interpreter's shutdown.
                atexit.register(self.stop)
                self._thread.start()

    def wait(self, seconds: float) -> None:
        with self._guard:  # Another thread may have made it, and not yet started it.
            thread = self._thread
        if thread:
            thread.join(seconds)

    def stop(self) -> None:
        self._stopped = True
        self.wait(_STOP_SECONDS)

    def _run(self) -> None:
        try:
            while not self._stopped:
                self._asked_again = False
                if self._step():
                    time.sleep(BREATH_SECONDS)
                    continue
                with self._guard:
                    if not self._asked_again:
                        self._finish()
                        return
        finally:
            with self._guard:
                if self._thread is threading.current_thread():
                    self._finish()

    def _finish(self) -> None:
        self._thread = None
        atexit.unregister(self.stop)
