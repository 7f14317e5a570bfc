"""Threads and processes that never delay this program's end, and do not outlast it."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from weakref import WeakSet

from glmem.store.errors import GlmemError, cause
from glmem.text.display import excerpt

T = TypeVar("T")

_UNWINDING_SECONDS = 3
_lock = threading.Lock()
_ending = threading.Event()
_threads: WeakSet[threading.Thread] = WeakSet()
_processes: WeakSet[subprocess.Popen[bytes]] = WeakSet()


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Run in a daemon thread. Python would wait for an executor's thread before it ends."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    with _unless_ending():
        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        _threads.add(thread)
    return future


def outcome(future: Future[T]) -> T:
    """Wait for the result, waking now and then: Python handles a signal only when this thread runs."""
    while not wait([future], 0.2).done:
        pass
    return future.result()


def spawn(start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    with _unless_ending():
        process = start()
        _processes.add(process)
    return process


def kill(process: subprocess.Popen[bytes]) -> None:
    """Kill a process, with its children if it leads a process group."""
    if sys.platform != "win32" and process.poll() is None:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


@contextlib.contextmanager
def _unless_ending() -> Iterator[None]:
    with _lock:
        if _ending.is_set():
            raise GlmemError("glmem is ending.")
        yield


@atexit.register
def _end() -> None:
    """Kill all processes at exit. Each thread then fails at once, and removes its folders."""
    with _lock:
        _ending.set()
    for process in list(_processes):
        kill(process)
    for thread in list(_threads):
        thread.join(_UNWINDING_SECONDS)


# A child process that is spoken to in lines of JSON.

Json = dict[str, Any]
PATIENCE_SECONDS = 60


class ChildError(GlmemError):
    """The process did not start, ended early, or did not answer."""


class Piped:
    def __init__(
        self, command: Sequence[str], cwd: Path, env: Mapping[str, str], *, group: bool = False
    ) -> None:
        """With `group`, its children are killed with it, but the terminal's signals pass it by."""
        pipe, self._name = subprocess.PIPE, Path(command[0]).name
        try:
            self.process = spawn(
                lambda: subprocess.Popen(
                    command,
                    cwd=cwd,
                    env=env,
                    stdin=pipe,
                    stdout=pipe,
                    stderr=pipe,
                    start_new_session=group,
                )
            )
        except OSError as error:
            raise ChildError(f"{command[0]} cannot be run: {cause(error)}") from error
        self.events: list[Json] = []
        """Every message that has been read so far."""
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._complaints: deque[bytes] = deque(maxlen=20)
        self._errors = _drain(self.process.stderr, self._complaints.append)
        _drain(self.process.stdout, self._lines.put)

    def send(self, message: Json) -> None:
        assert self.process.stdin
        # If the process is gone, the next read says why.
        with contextlib.suppress(OSError):
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def line(self, deadline: float | None = None) -> bytes:
        seconds = PATIENCE_SECONDS if deadline is None else max(0, deadline - time.monotonic())
        try:
            if line := self._lines.get(timeout=seconds):
                return line
        except queue.Empty:
            raise ChildError(f"{self._name} gave no answer in {PATIENCE_SECONDS} s") from None
        raise self._ended()

    def finish(self) -> None:
        """Close its input and wait for it to end well."""
        assert self.process.stdin
        self.process.stdin.close()
        try:
            if self.process.wait(PATIENCE_SECONDS):
                raise self._ended()
        except subprocess.TimeoutExpired:
            kill(self.process)
            raise ChildError(f"{self._name} did not finish in {PATIENCE_SECONDS} s") from None

    def _ended(self) -> ChildError:
        self._stop(2)
        self._errors.join(2)
        said = [line.decode(errors="replace").strip() for line in list(self._complaints)]
        telling = [line for line in said if "Error" in line] or list(filter(None, said))
        reason = f": {excerpt(telling[-1], 300)}" if telling else ""
        return ChildError(f"{self._name} ended with status {self.process.returncode}{reason}")

    def wait_for(self, key: str, value: object) -> Json:
        """The next message in which `key` has this value."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                message = json.loads(self.line(deadline))
            except ValueError:
                continue
            if isinstance(message, dict):
                self.events.append(message)
                if message.get(key) == value:
                    return message

    def close(self) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        self._stop(10)

    def _stop(self, seconds: float) -> None:
        try:
            self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            kill(self.process)
            self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _drain(stream: IO[bytes] | None, take: Callable[[bytes], None]) -> threading.Thread:
    """Pass on each line, and then an empty one for the end."""

    def read() -> None:
        assert stream
        with stream:
            for line in stream:
                take(line)
        take(b"")

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread
