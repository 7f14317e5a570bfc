"""Threads and processes that never delay this program's end, and do not outlast it."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar
from weakref import WeakSet

from glmem.store.errors import GlmemError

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
