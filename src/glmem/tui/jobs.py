"""Jobs that must not hold up the screen, and their faults, which are shown and logged while the UI goes on."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakSet

from textual.message import Message
from textual.message_pump import MessagePump

from glmem.safety.secrets import mask
from glmem.store.disk.locations import Dirs, make_private, shorten_home
from glmem.store.errors import OUT_OF_MEMORY, GlmemError

T = TypeVar("T")

JOBS: WeakSet[Job[Any]] = WeakSet()
"""Every job there is, for tests and screenshots to wait on."""
_CANCEL_SECONDS = 2


class Job(Generic[T]):
    """Runs work in a thread, one piece at a time, and hands each result to the UI's thread.

    Of requests made while it is busy only the last is served. Unlike Textual's thread workers,
    a job may be cut off when the UI quits, so it must not be used for changes.
    """

    def __init__(
        self, owner: MessagePump, done: Callable[[T], object] | None = None, delay: float = 0
    ) -> None:
        self._owner, self._done, self._delay = owner, done, delay
        self._lock = threading.Lock()
        self._next: Callable[[], T] | None = None
        self._due = 0.0
        self._idle = threading.Event()
        self._idle.set()
        JOBS.add(self)

    @property
    def busy(self) -> bool:
        return not self._idle.is_set()

    def request(self, work: Callable[[], T]) -> None:
        with self._lock:
            self._next, self._due = work, time.monotonic() + self._delay
            if not self.busy:
                start_thread(threading.Thread(target=self._serve, name="glmem-job", daemon=True))
                self._idle.clear()

    def cancel(self) -> None:
        """Drop the work that waits, and give what runs a moment, before closing what it uses."""
        with self._lock:
            self._next = None
        self._idle.wait(_CANCEL_SECONDS)

    def _serve(self) -> None:
        while True:
            with self._lock:
                work, wait = self._next, self._due - time.monotonic()
                if work is None:
                    self._idle.set()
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


# Unexpected errors: each is shown and logged, and the UI goes on.

_QUIET_SECONDS = 10
_LOG_BYTES = 200_000


class Guarded(MessagePump):
    """Outlives an error in one of its handlers, after which Textual would remove the widget."""

    async def _dispatch_message(self, message: Message) -> None:
        with reported(self):
            await super()._dispatch_message(message)


@contextlib.contextmanager
def reported(source: MessagePump) -> Iterator[None]:
    """An error in the block goes to the app's `FaultLog`, and no further."""
    try:
        yield
    except Exception as error:
        source.app._handle_exception(error)


def log_path(dirs: Dirs) -> Path:
    return dirs.data / "ui-errors.log"


class FaultLog:
    def __init__(self, dirs: Dirs) -> None:
        self._path = log_path(dirs)
        self.seen: dict[str, float] = {}
        """When each traceback was last shown."""

    def record(self, error: Exception) -> str:
        """What to tell the person; nothing if they were just told, as when every frame fails."""
        if isinstance(error, GlmemError):
            return str(error)
        if isinstance(error, MemoryError):
            return OUT_OF_MEMORY if self._is_news(OUT_OF_MEMORY) else ""
        import traceback

        # The log outlives a purge, so it has no message: that may quote an entry.
        place = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
        is_first = place not in self.seen
        if not self._is_news(place):
            return ""
        is_logged = not is_first or self._write(place)
        where = f" The details are in {shorten_home(self._path)}." if is_logged else ""
        words = [type(error).__name__, mask(str(error)[:1000])[:200]]
        return f"Internal error: {': '.join(filter(None, words)).rstrip('.')}.{where}"

    def _is_news(self, place: str) -> bool:
        now = time.monotonic()
        if place in self.seen and now - self.seen[place] < _QUIET_SECONDS:
            return False
        self.seen[place] = now
        return True

    def _write(self, trace: str) -> bool:
        try:
            make_private(self._path.parent)
            is_full = self._path.exists() and self._path.stat().st_size > _LOG_BYTES
            with self._path.open("w" if is_full else "a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')}\n{trace}\n\n")
        except OSError:
            return False
        return True
