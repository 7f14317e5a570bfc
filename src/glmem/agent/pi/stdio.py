"""The child's side of the pipe: one JSON message a line, and an exit as soon as pi is gone."""

from __future__ import annotations

import contextlib
import json
import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, NoReturn

MAX_LINE_BYTES = 8 * 1024 * 1024
"""Room for the largest write, even if JSON escapes every character of it."""
_GRACE_SECONDS = 3

Handler = Callable[[object], Mapping[str, object]]


def serve(handle: Handler, close: Callable[[], None]) -> NoReturn:
    """Answer each line of stdin. The work has its own thread, so the end of input is seen even if it hangs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches pi too, which decides.
    # Whatever a library prints must not land among the replies.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def work() -> None:
        try:
            while (line := lines.get()) is not None:
                reply = json.dumps(answer(handle, line)).encode()
                with contextlib.suppress(OSError):
                    replies.write(reply + b"\n")
                    replies.flush()
        except Exception as error:
            # Staying alive would look like a hang. The extension shows this line and starts anew.
            print(repr(error), file=sys.stderr, flush=True)
            os._exit(1)

    worker = threading.Thread(target=work)
    worker.start()
    for line in read_lines(sys.stdin.buffer):
        lines.put(line)
    lines.put(None)
    deadline = time.monotonic() + _GRACE_SECONDS
    worker.join(_GRACE_SECONDS)
    close()
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
    os._exit(0)  # Indexing may still be under way, and is safe to cut short.


def read_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """The lines that are not blank. One that is too long is cut a byte past the limit."""
    while line := stream.readline(MAX_LINE_BYTES + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_LINE_BYTES)
        if not line.isspace():
            yield line


def answer(handle: Handler, line: bytes) -> Mapping[str, object]:
    if len(line) > MAX_LINE_BYTES:
        return {"error": "The message is too long: one write takes at most 1 MB. Split it."}
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {"error": "The line is not JSON. Send one object a line."}
    return handle(message)
