"""Keeps the hooks, the MCP server and the person's shell on one journal and one config.

A client may be started by a desktop or an editor, without the shell's variables. So those that move
glmem's folders are written into its commands, and count wherever the client passes none on.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

_FOLDERS = ("GLMEM_HOME", "GLMEM_GLOBAL_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
FORWARDED = (*_FOLDERS, "GLMEM_INJECT_GLOBAL", "GLMEM_INJECT_LOCAL", "GLMEM_DISABLED", "HF_HOME")
"""The variables that the MCP server needs, for a client that passes on only those that are listed."""


def defaults() -> list[str]:
    """`NAME=VALUE` for each folder that is moved in this process."""
    moved = ((name, os.environ.get(name)) for name in _FOLDERS)
    return [f"{name}={os.path.abspath(os.path.expanduser(path))}" for name, path in moved if path]


def apply(assignments: Iterable[str]) -> None:
    for name, _, value in (assignment.partition("=") for assignment in assignments):
        if name and not os.environ.get(name):
            os.environ[name] = value


def is_disabled() -> bool:
    """Whether `GLMEM_DISABLED` is on, as it is for a model call that glmem makes through a client."""
    return os.environ.get("GLMEM_DISABLED", "").lower() in ("1", "true", "yes", "on")
