"""Work that must not hold up the screen."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from textual.message_pump import MessagePump

T = TypeVar("T")

JOBS: WeakSet[Job[Any]] = WeakSet()
"""Every job there is, for tests and screenshots to wait on."""


class Job(Generic[T]):
    """Runs work in a thread, one piece at a time, and hands each result to the UI's thread.

    Of requests made while it is busy only the last is served. Unlike Textual's thread workers,
    a job never delays quitting, so it must not be used for changes.
    """

    def __init__(
        self, owner: MessagePump, done: Callable[[T], object] | None = None, delay: float = 0
    ) -> None:
        self._owner, self._done, self._delay = owner, done, delay
        self._lock = threading.Lock()
        self._next: Callable[[], T] | None = None
        self._due = 0.0
        self.busy = False
        JOBS.add(self)

    def request(self, work: Callable[[], T]) -> None:
        with self._lock:
            self._next, self._due = work, time.monotonic() + self._delay
            if not self.busy:
                start_thread(threading.Thread(target=self._serve, name="glmem-job", daemon=True))
                self.busy = True

    def _serve(self) -> None:
        while True:
            with self._lock:
                work, wait = self._next, self._due - time.monotonic()
                if work is None:
                    self.busy = False
                    return
                self._next = work if wait > 0 else None
            if wait > 0:
                time.sleep(wait)
            else:
                self._run(work)

    def _run(self, work: Callable[[], T]) -> None:
        try:
            result = work()
        except Exception as error:
            report_from_thread(self._owner, error)
        else:
            if done := self._done:
                from_thread(self._owner, lambda: done(result))


def start_thread(thread: threading.Thread) -> None:
    try:
        thread.start()
    except RuntimeError as error:  # There is no room for its stack.
        raise MemoryError from error


def report_from_thread(owner: MessagePump, error: Exception) -> None:
    from_thread(owner, lambda: owner.app._handle_exception(error))


def from_thread(owner: MessagePump, callback: Callable[[], object]) -> None:
    """Run `callback` on the UI's thread, unless `owner` has gone meanwhile."""
    try:
        owner.call_later(callback)
    except RuntimeError:  # The event loop has closed.
        return
