"""A change in the making: the new content of each file, worked out while the stores are locked."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from glmem.store.disk.folder import MAX_FILE_BYTES, Store
from glmem.store.errors import FileError, RefusedError
from glmem.store.format import editing
from glmem.store.format.document import Document
from glmem.store.format.encoding import encode, encoding_label
from glmem.store.format.names import SETTINGS, FileKind
from glmem.store.model import Actor, Entry, iso_time
from glmem.store.settings import project as settings


@dataclass(eq=False)
class FileChange:
    store: Store
    before: Document
    raw_before: bytes
    data: bytes | None
    """The new content; None if the file is not to exist."""
    encoding: str
    mode: int | None = None
    """For a file that is made again."""

    @property
    def name(self) -> str:
        return self.before.name

    @property
    def differs(self) -> bool:
        return self.data != (self.before.data if self.before.exists else None)

    def raw(self) -> bytes:
        """The bytes to write. Refuses if the file's encoding would lose anything."""
        path, label = self.store.path(self.name), encoding_label(self.encoding)
        try:
            if self.raw_before and encode(self.before.data, self.encoding) != self.raw_before:
                raise UnicodeError
            raw = encode(self.data or b"", self.encoding)
        except UnicodeError:
            raise RefusedError(
                f"{path} is in {label}, which cannot hold this change without loss. "
                "Convert the file to UTF-8, then retry."
            ) from None
        if len(raw) > MAX_FILE_BYTES:
            raise RefusedError(f"{path} would pass the limit of 64 MB. Prune it first.")
        return raw


def _could_be(file: FileChange, encoding: str) -> bool:
    try:
        return not file.raw_before or encode(file.before.data, encoding) == file.raw_before
    except UnicodeError:
        return False


def entries_in(store: Store, name: str, block: bytes) -> Sequence[Entry]:
    return Document(store.scope, name, block).entries


class Draft:
    """Reads see the draft's own earlier writes. Nothing reaches the disk until it is committed."""

    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.time = time.time()
        self.summary = ""
        """One line for the history, such as `Deleted 3 entries from local MEMORY.md`."""
        self.written: list[str] = []
        """The ids of the entries that it wrote."""
        self.files: dict[tuple[Store, str], FileChange] = {}

    @property
    def now(self) -> str:
        return iso_time(self.time)

    def _file(self, store: Store, name: str) -> FileChange:
        name = name if (store, name) in self.files else store.listed_name(name)
        if (store, name) not in self.files:
            try:
                raw, signature = store.read_raw(name)
                document = store.decode(name, raw, signature)
            except FileError as error:
                raise FileError(f"{error} Nothing was changed.") from None
            data = document.data if document.exists else None
            self.files[store, name] = FileChange(store, document, raw, data, document.encoding)
        return self.files[store, name]

    def read(self, store: Store, name: str) -> Document:
        """The file as the draft has it so far. Raises FileError if it cannot be read."""
        file = self._file(store, name)
        if not file.differs:
            return file.before
        signature = None if file.data is None else file.before.signature or (0, 0, 0, 0)
        return replace(file.before, data=file.data or b"", signature=signature)

    def put(
        self,
        store: Store,
        name: str,
        data: bytes | None,
        *,
        encoding: str = "",
        mode: int | None = None,
    ) -> None:
        """Set a file's content, or delete it with None.

        `mode` is for a new file, and `encoding` for one whose bytes do not tell their own.
        """
        file = self._file(store, name)
        file.data = data
        if not file.before.exists:
            file.mode = mode
        if encoding and _could_be(file, encoding):
            file.encoding = encoding

    def append(self, store: Store, name: str, *blocks: bytes) -> list[Entry]:
        """Add whole entries, as `editing.stamped` makes them, to the end of a file."""
        if not blocks:
            return []
        name = store.listed_name(name)
        data, block = self.read(store, name).data, b"\n\n".join(blocks)
        grown = data + editing.addition(data, block)
        self.put(store, name, grown)
        above = grown.count(b"\n") - block.count(b"\n")
        entries = entries_in(store, name, block)
        added = [entry._replace(line=entry.line + above) for entry in entries]
        self.written += [entry.id for entry in added]
        return added

    def remove(
        self, store: Store, entries: Iterable[Entry], *, headings: bool = False
    ) -> list[Entry]:
        """Take entries out of a store, and give them as they stood. Raises ConflictError.

        With `headings`, those that this leaves empty go too.
        """
        by_file: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in {entry.id: entry for entry in entries}.values():
            by_file[entry.file].append(entry)
        removed = []
        for name, doomed in by_file.items():
            document = self.read(store, name)
            spans = document.locate(doomed)
            removed += [span.entry for span in spans]
            self.spare_pinned(span.entry for span in document.with_lists(spans))
            is_slot = document.kind is FileKind.SLOT
            self.put(
                store,
                name,
                None if is_slot else editing.remove(document.data, spans, headings=headings),
            )
        return removed

    def set_settings(self, store: Store, values: Mapping[str, int | None]) -> None:
        data = settings.updated(self.read(store, SETTINGS).data, values, store.path(SETTINGS))
        self.put(store, SETTINGS, data)

    def spare_pinned(self, entries: Iterable[Entry]) -> None:
        """Refuse if an agent is about to alter a pinned entry."""
        if self.actor.is_agent and (pinned := next((e for e in entries if e.pinned), None)):
            raise RefusedError(
                f"Entry {pinned.id} is pinned, so only the user can change or remove it. Ask them."
            )
