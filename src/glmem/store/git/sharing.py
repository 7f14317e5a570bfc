"""Preparing a store to be committed: MEMORY.md and the notes are shared, and the rest is not."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from glmem.safety.secrets import find_secrets
from glmem.store.disk import repository
from glmem.store.disk.foreign_files import read_bytes
from glmem.store.disk.locations import top_of
from glmem.store.errors import FileError
from glmem.store.format import names
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.store.git import driver_setup
from glmem.store.git.rule_files import add_rules

_IGNORED = (*(f"/{name}" for name in names.PERSONAL), ".glmem-*.tmp")
_MERGED = tuple(f"{files} {driver_setup.ATTRIBUTE}" for files in ("/*.md", "/notes/**", "/daily/*"))


class Credential(NamedTuple):
    path: Path
    line: int
    label: str
    unmistakable: bool


@dataclass(frozen=True)
class Sharing:
    root: Path
    """The store's folder, resolved."""

    def credentials(self) -> Iterator[Credential]:
        """The credentials in every file that a commit would hold, personal ones that git tracks included."""
        for path in (*self._shared_files(), *self.tracked_personal_files()):
            try:
                raw = b"" if os.path.islink(path) else read_bytes(path)
                text = decode(raw).content.decode(errors="replace")
            except BinaryFileError:
                continue
            for secret in find_secrets(text):
                line = text.count("\n", 0, secret.start) + 1
                yield Credential(path, line, secret.label, secret.unmistakable)

    def write_rules(self) -> list[str]:
        """Give the store its `.gitignore` and `.gitattributes`. Gives the names of those changed."""
        files = {
            ".gitignore": (names.SHARED_NOTE, _IGNORED),
            ".gitattributes": (
                "glmem merges by entries. Without it, git merges by lines.",
                _MERGED,
            ),
        }
        return [name for name, rules in files.items() if add_rules(self.root / name, *rules)]

    def tracked_personal_files(self) -> list[Path]:
        """An ignore rule does nothing for a file that git already tracks."""
        if not (top := top_of(self.root)):
            return []
        try:
            found = {
                top / tracked
                for name in names.PERSONAL
                for tracked in repository.tracked_names(top, self.root / name)
            }
        except FileError:
            return []
        return sorted(found)

    def blocking_rule(self) -> repository.IgnoreRule | None:
        """The ignore rule that keeps MEMORY.md out of git, as one for the whole store does."""
        top = top_of(self.root)
        return repository.ignoring_rule(top, self.root / names.MEMORY) if top else None

    def _shared_files(self) -> Iterator[Path]:
        for folder, folders, files in os.walk(self.root):
            skipped = (*names.PERSONAL, ".git") if Path(folder) == self.root else (".git",)
            folders[:] = sorted(name for name in folders if name not in skipped)
            yield from (Path(folder, name) for name in sorted(files) if name not in skipped)
