"""Processes: commands that a person wrote, glmem's own children, and standard input."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from glmem.store.disk.locations import Dirs
from glmem.store.errors import RefusedError

# Commands that a person wrote, such as `$EDITOR`. No shell reads them.

_QUOTED_OR_LITERAL = r"""(?s)"([^"]*)"|(?<!\w)'([^']*)'|([\\'])"""


def split_command(line: str) -> list[str]:
    """A command's words, as a POSIX shell would split them. Raises ValueError for an open quote.

    On Windows a backslash is plain text, and so is an apostrophe inside a word: paths have both.
    """
    import shlex

    if sys.platform == "win32":
        line = re.sub(
            _QUOTED_OR_LITERAL, lambda found: shlex.quote("".join(found.groups(""))), line
        )
    return shlex.split(line)


def find_program(name: str) -> str | None:
    """The full path of a program, or None.

    A relative result counts as none. It is a file in the project, which may be a stranger's, and
    which Windows and a `.` on PATH put first.
    """
    import shutil

    found = shutil.which(name)
    return found if found and os.path.isabs(found) else None


# Starting glmem's modules as child processes: the one command line, and a detached start.

NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0
"""CREATE_NO_WINDOW: a hidden console of its own. With none at all, each of its children opens a window."""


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
        creationflags=NO_WINDOW,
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
