"""Finding the files in which git has left conflict markers, cheaply enough to ask at every prompt."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from glmem.store.disk import repository
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import top_of
from glmem.store.errors import FileError, RefusedError
from glmem.store.format.document import Document, Signature


class MergeFinder:
    """Remembers what it has read, so that only a changed file or index is read again."""

    def __init__(self) -> None:
        self._files: dict[tuple[Path, str], tuple[Signature, bool]] = {}
        self._unmerged: dict[Path, tuple[str, list[str]]] = {}

    def find(self, store: Store, suspects: Iterable[str]) -> list[str]:
        """The files with conflict markers, among `suspects` and the files that git lists as unmerged."""
        names = sorted({*suspects, *self._unmerged_in(store.root)})
        return [name for name in names if self._has_markers(store, name)]

    def note(self, store: Store, document: Document) -> None:
        if document.signature:
            self._files[store.root, document.name] = (document.signature, document.has_conflict)

    def _has_markers(self, store: Store, name: str) -> bool:
        try:
            signature = store.signature(name)
        except RefusedError:  # No file of memory, such as `.gitignore`.
            return False
        known = self._files.get((store.root, name))
        if signature and (not known or known[0] != signature):
            known = self._files[store.root, name] = (signature, store.read(name).has_conflict)
        return bool(signature and known and known[1])

    def _unmerged_in(self, root: Path) -> list[str]:
        if not (top := top_of(root)):
            return []
        version, known = repository.index_version(top), self._unmerged.get(root)
        if not known or known[0] != version:
            sides: Counter[str] = Counter()  # The index lists such a file once for each side.
            with contextlib.suppress(FileError):
                sides.update(repository.tracked_names(top, root))
            unmerged = [top / name for name, count in sides.items() if count > 1]
            found = [Path(os.path.relpath(path, root)).as_posix() for path in unmerged]
            known = self._unmerged[root] = (version, found)
        return known[1]
