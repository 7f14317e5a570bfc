"""Another tool's memory, read and put into glmem's format, but not yet written anywhere."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from glmem.store.disk.folder import Store
from glmem.store.disk.locations import resolved
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.model import Scope

_MAX_STEM = 45  # Characters, so that the name fits a note's limit in any script.


@dataclass(frozen=True)
class Text:
    """A source file's content: valid UTF-8 with LF line ends."""

    path: Path
    data: bytes
    modified: float


@dataclass(frozen=True)
class Incoming:
    """What one source file brings to one file of a store."""

    path: Path
    scope: Scope
    name: str
    data: bytes
    rewritten: frozenset[bytes] = frozenset()
    """The times of stamps that tell when a whole text was last saved, and so may change."""


class _AnyFolder(Store):
    """Reads with a store's care for links, sizes and encodings, but also names such as `.cursorrules`."""

    def path(self, name: str) -> Path:
        return self.root / name


@dataclass
class Source:
    tool: str
    folder: Path
    files: list[Incoming] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What the person should know before saying yes, such as a file that was skipped."""

    def texts(self, folder: Path, *, notes: bool = False) -> Iterator[tuple[str, Text]]:
        """The readable files in a folder, by name. With `notes`, as a store lists its notes."""
        store = Store(Scope.LOCAL, folder)
        listing = store.scan(folders=(names.FileKind.NOTE,) if notes else ())
        self.remarks += listing.problems
        for name in sorted(listing.files):
            if name == names.SETTINGS or name.startswith("notes/") != notes:
                continue
            if text := self._read(store, name):
                yield name.removeprefix("notes/"), text

    def text(self, file: Path) -> Text | None:
        """One file of any name. If it cannot be read, the remarks say why."""
        return self._read(_AnyFolder(Scope.LOCAL, resolved(file.parent)), file.name)

    def _read(self, store: Store, name: str) -> Text | None:
        document = store.read(name)
        if document.problem:
            self.remarks.append(document.problem)
        if not (document.readable and document.signature):
            return None
        return Text(store.path(name), document.text.encode(), document.signature[0] / 1e9)

    def nested_texts(self, folder: Path) -> Iterator[tuple[str, Text]]:
        """The Markdown files in all of a folder's subfolders, by relative path."""
        for parent, children, _ in os.walk(folder):
            children[:] = sorted(child for child in children if not child.startswith("."))
            if (place := Path(parent)) != folder:
                for name, text in self.texts(place):
                    yield names.logical(f"{place.relative_to(folder).as_posix()}/{name}"), text


def note_for(name: str) -> str:
    """The note that a source file becomes. A name that some system would refuse is made plain."""
    try:
        return names.note_name(name)
    except RefusedError:
        stem = re.sub(r"[^\w-]", "-", name.removesuffix(".md"))[:_MAX_STEM]
    try:
        return names.note_name(stem)
    except RefusedError:
        return names.note_name(f"note-{stem}")
