"""Taking a string out of the Markdown, and out of the copies that were kept of unsaved text."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from glmem.purge.needles import PURGED, Needles
from glmem.store.disk import atomic
from glmem.store.disk.folder import Store
from glmem.store.disk.locations import Dirs
from glmem.store.format.encoding import BinaryFileError, decode, encode
from glmem.store.format.names import SETTINGS, STORE_FOLDER
from glmem.store.journal.known_stores import known_stores
from glmem.store.memory import Memory
from glmem.store.write.draft import Draft


def all_stores(memory: Memory) -> list[Store]:
    """This project's store and the global one, and then every other that the journal knows."""
    others = [
        memory.trust_of(store.root.parent).store() if store.root.name == STORE_FOLDER else store
        for store in (known.store for known in known_stores(memory.database))
    ]
    return [store for store in dict.fromkeys([*memory.stores, *others]) if store.exists]


def holding(store: Store, needles: Needles) -> list[str]:
    """The store's files that have a needle in their text or name."""
    names = [name for name in store.scan().files if name != SETTINGS] if needles.texts else []
    return [
        name
        for name in sorted(names)
        if needles.are_in(os.fsencode(name))
        or needles.blotted(data := store.read(name).data) != data
    ]


def blot_out(draft: Draft, store: Store, name: str, needles: Needles) -> None:
    """Put `[purged]` for the needles in a file, and rename it if its name has one."""
    document = draft.read(store, name)
    folder, slash, stem = name.removesuffix(".md").rpartition("/")
    if needles.are_in(os.fsencode(stem)):
        draft.put(store, name, None)
        stem = os.fsdecode(needles.blotted(os.fsencode(stem))).replace(PURGED, "purged")
        while draft.read(store, name := f"{folder}{slash}{stem}.md").exists:
            stem += "-2"
    draft.put(store, name, needles.blotted(document.data), encoding=document.encoding)


def unsaved_copies(dirs: Dirs) -> Iterator[Path]:
    """What an external editor failed to save, and what was being typed when the UI was killed."""
    for path in (*Path(tempfile.gettempdir()).glob("glmem-*.md"), *dirs.data.glob("*.md")):
        with contextlib.suppress(OSError):
            is_ours = not hasattr(os, "getuid") or path.lstat().st_uid == os.getuid()
            if is_ours and path.is_file() and not path.is_symlink():
                yield path


def clean_copies(dirs: Dirs, needles: Needles) -> None:
    """Blot the needles out of the copies of unsaved text. The purge's last search names any failure.

    The rest of each copy stays, since it may be the only one.
    """
    for path in unsaved_copies(dirs):
        with contextlib.suppress(OSError, BinaryFileError, UnicodeError):
            found = decode(path.read_bytes())
            if (cleaned := needles.blotted(found.content)) != found.content:
                atomic.replace(path, encode(cleaned, found.encoding))
