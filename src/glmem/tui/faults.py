"""Unexpected errors: each is shown and logged, and the UI goes on."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from textual.message import Message
from textual.message_pump import MessagePump

from glmem.safety.secrets import mask
from glmem.store.disk.locations import Dirs, make_private, shorten_home
from glmem.store.errors import OUT_OF_MEMORY, GlmemError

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
