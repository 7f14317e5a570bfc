"""Standard input, read with a limit so that an endless pipe cannot use up the memory."""

from __future__ import annotations

import sys

from glmem.store.errors import RefusedError

_MAX_STDIN_MB = 64
"""Generous, since a hook's input can hold a whole file or picture that a tool has read."""


def read_stdin(*, one_line: bool = False) -> bytes:
    """All of standard input, or its next line. Raises RefusedError if that is over the limit."""
    limit, stream = _MAX_STDIN_MB * 1024 * 1024, sys.stdin.buffer
    data = stream.readline(limit + 1) if one_line else stream.read(limit + 1)
    if len(data) > limit:
        raise RefusedError(f"Standard input is over the limit of {_MAX_STDIN_MB} MB.")
    return data
