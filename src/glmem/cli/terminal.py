"""What is needed before any command is parsed: a line of complaint, and the way into the UI."""

from __future__ import annotations

import gc
import io
import os
import sys

from glmem.store.errors import RefusedError
from glmem.text.display import printable


def complain(message: str) -> None:
    print("glmem:", printable(" ".join(message.splitlines())), file=sys.stderr)


def is_typed_input() -> bool:
    """Whether standard input is a terminal. On Windows `isatty` says that of NUL too."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform != "win32" or os.environ.get("PYTHONLEGACYWINDOWSSTDIO"):
        return True
    # Python reads a real console through a class of its own.
    return not isinstance(getattr(sys.stdin.buffer, "raw", None), io.FileIO)


def require_terminal() -> None:
    """Textual reads the input and draws on the error stream."""
    if not (is_typed_input() and sys.stderr.isatty()):
        raise RefusedError(
            "The UI needs a terminal. For scripts, see `glmem list` and `glmem --help`."
        )


def open_ui() -> int:
    """Gives the exit status."""
    require_terminal()
    gc.disable()  # Starting makes little garbage. The UI turns it on again once it has loaded.
    from glmem.store.memory import Memory
    from glmem.store.model import Actor
    from glmem.tui.app import GlmemApp

    with Memory(actor=Actor(interface="tui")) as memory:
        app = GlmemApp(memory)
        app.run()
    return app.return_code or 0
