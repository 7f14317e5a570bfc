"""Adding lines to git's ignore and attribute files, and keeping all that they hold."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from glmem.store.disk import atomic
from glmem.store.disk.foreign_files import read_bytes, read_text
from glmem.store.errors import FileError, file_error
from glmem.store.format.markdown import newline_of


def missing_rules(path: Path, rules: Sequence[str]) -> list[str]:
    present = set(map(str.rstrip, read_text(path).splitlines()))
    return [rule for rule in rules if rule not in present]


def add_rules(path: Path, comment: str, rules: Sequence[str]) -> bool:
    """Append the rules that the file lacks, below a comment. Gives whether it lacked any."""
    if os.path.islink(path):  # git does not read it, and it may lead anywhere.
        raise FileError(f"{path} is a link, so it is not changed. Put a plain file in its place.")
    if not (missing := missing_rules(path, rules)):
        return False
    old = read_bytes(path)
    gap = [""] if old and not old.endswith(b"\n") else []
    lines = [*gap, *missing_rules(path, [f"# {comment}"]), *missing, ""]
    try:
        atomic.append(path, newline_of(old).join(map(str.encode, lines)))
    except OSError as error:
        raise file_error("write", path, error) from error
    return True
