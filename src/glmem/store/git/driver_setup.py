"""Telling a clone about glmem's merge driver.

A repository can only name a driver, in `.gitattributes`. What the name runs is in each clone's own
configuration, and where that is missing git merges by lines, as it would without the name.
"""

from __future__ import annotations

from pathlib import Path

from glmem.store.disk.detached import python_command
from glmem.store.disk.foreign_files import read_text
from glmem.store.disk.locations import top_of
from glmem.store.disk.repository import ask_checkout
from glmem.store.errors import FileError

ATTRIBUTE = "merge=glmem"
# The driver's exit statuses. With any other, the file is as it was and git's own merge takes over.
MERGED = 0
CONFLICTED = 3

_MODULE = "glmem.store.git.merge_driver"


def command() -> str:
    """The line that git gives to `sh`. It needs no PATH, and outlives glmem's removal."""
    import shlex

    python, *arguments = python_command(_MODULE)
    driver = shlex.join([Path(python).as_posix(), *arguments]).replace("%", "%%")
    return (
        f"{driver} %O %A %B %L %P 2>/dev/null; "
        f"case $? in {MERGED}) exit 0;; {CONFLICTED}) exit 1;; esac; "
        "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B || exit 1"
    )


def is_wanted(root: Path) -> bool:
    """Whether this store is in a repository, and asks for the driver."""
    return ATTRIBUTE in read_text(root / ".gitattributes") and top_of(root) is not None


def is_defined(root: Path) -> bool:
    """Whether git knows the driver, from any of its configuration files. False if git cannot say."""
    try:
        return bool(_configured_command(root))
    except FileError:
        return False


def lost_interpreter(root: Path) -> str | None:
    """The Python that the driver's command names, if it is gone."""
    import shlex

    line = _configured_command(root)
    try:
        python = shlex.split(line)[0].replace("%%", "%") if _MODULE in line else None
    except ValueError:
        return None
    return python if python and not Path(python).exists() else None


def define(root: Path) -> None:
    """Set the driver in the clone that holds `root`, unless the user has set one of their own."""
    line = _configured_command(root)
    if line != command() and (not line or _MODULE in line):
        _git_config(root, "--local", "merge.glmem.driver", command())
        _git_config(root, "--local", "merge.glmem.name", "glmem: merge memory by entries")


def _configured_command(root: Path) -> str:
    return "".join(_git_config(root, "--get", "merge.glmem.driver"))


def _git_config(root: Path, *arguments: str) -> list[str]:
    top = top_of(root)
    return ask_checkout(top, "config", "-z", *arguments) if top else []
