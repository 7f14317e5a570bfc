"""The entry points, which turn every expected failure into one line."""

from __future__ import annotations

import gc
import io
import os
import sys

from glmem.cli.terminal import complain, open_ui
from glmem.store.errors import OUT_OF_MEMORY, GlmemError, cause


def main(arguments: list[str] | None = None) -> None:
    # Memory is UTF-8 whatever the locale, and Windows gives pipes a legacy code page.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    sys.stdin = sys.stdin or open(os.devnull, encoding="utf-8")  # noqa: SIM115
    if arguments is None:
        arguments = [_as_utf8(argument) for argument in sys.argv[1:]]
    try:
        # Loading typer and the commands would add a fifth to the wait for the UI's first frame.
        if not arguments and "_GLMEM_COMPLETE" not in os.environ:
            sys.exit(open_ui())
        if arguments == ["bridge"]:  # For the extension that `pi install` fetched, not for people.
            from glmem.agent import bridge

            bridge.main()
        # Modules live until the end, so looking for garbage among them only delays start and exit.
        gc.disable()
        from glmem.cli.app import run

        gc.freeze()
        gc.enable()
        sys.exit(run(arguments))
    except GlmemError as error:
        complain(str(error))
        sys.exit(1)
    except MemoryError:
        complain(OUT_OF_MEMORY)
        sys.exit(1)
    except OSError as error:
        complain(f"{error.filename or 'A file operation failed'}: {cause(error)}.")
        sys.exit(1)


def _as_utf8(argument: str) -> str:
    """In an ASCII locale Python cannot decode arguments. Paths it must keep as they are."""
    if argument.isascii() or os.path.exists(argument):
        return argument
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def init_main() -> None:
    """`pi-gl-mem-init`, the name that pi-gl-mem gave to `glmem init`."""
    main(["init", *sys.argv[1:]])
