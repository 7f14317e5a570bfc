"""Processes: the one command line for a child Python, a detached start, and standard input."""

from __future__ import annotations

import sys
from pathlib import Path

from glmem.store.disk.locations import Dirs
from glmem.store.errors import RefusedError

# Starting glmem's modules as child processes: the one command line, and a detached start.


def python_command(module: str, *arguments: str) -> list[str]:
    """The command that runs one of glmem's modules with this installation's Python.

    -P and -E keep the project's files, and its PYTHONPATH, from shadowing glmem's imports. -I would
    also hide the user's site-packages, where `pip install --user` puts glmem.
    """
    return [sys.executable, "-P", "-E", "-X", "utf8", "-m", module, *arguments]


def module_command(module: str, directory: Path, dirs: Dirs, *arguments: str) -> list[str]:
    """`python_command` with these arguments, then the directory, then the four folders of `dirs`."""
    return python_command(module, *arguments, *map(str, (directory, *dirs)))


def start_detached(command: list[str]) -> None:
    """Start a process that outlives this one, and never holds it up. Raises OSError."""
    import subprocess

    child = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
    child.returncode = 0  # Nobody will wait for it, and Popen warns unless it seems to be over.


# Standard input, read with a limit so that an endless pipe cannot use up the memory.

_MAX_STDIN_MB = 64
"""Generous, since a hook's input can hold a whole file or picture that a tool has read."""


def read_stdin(*, one_line: bool = False) -> bytes:
    """All of standard input, or its next line. Raises RefusedError if that is over the limit."""
    limit, stream = _MAX_STDIN_MB * 1024 * 1024, sys.stdin.buffer
    data = stream.readline(limit + 1) if one_line else stream.read(limit + 1)
    if len(data) > limit:
        raise RefusedError(f"Standard input is over the limit of {_MAX_STDIN_MB} MB.")
    return data
