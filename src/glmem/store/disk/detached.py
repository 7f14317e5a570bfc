"""Starting one of glmem's modules as a process that outlives this one, and never holds it up."""

from __future__ import annotations

import sys
from dataclasses import astuple
from pathlib import Path

from glmem.store.disk.locations import Dirs


def module_command(module: str, directory: Path, dirs: Dirs, *arguments: str) -> list[str]:
    """Its arguments are these, then the directory, then the four folders of `dirs`."""
    # With -P, a `glmem` folder in the working directory is not imported in place of ours.
    return [sys.executable, "-P", "-m", module, *arguments, *map(str, (directory, *astuple(dirs)))]


def start_detached(command: list[str]) -> None:
    """Raises OSError."""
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
