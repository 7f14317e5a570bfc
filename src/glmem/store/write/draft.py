"""A change in the making: the new content of each file, worked out while the stores are locked."""

from __future__ import annotations

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import count, zip_longest

from glmem.store.disk.folder import MAX_FILE_BYTES, Store
from glmem.store.errors import FileError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.document import Document, saved_at
from glmem.store.format.encoding import encode, encoding_label
from glmem.store.format.marks import Marks, as_correction, checked, correction_key, replaced_keys
from glmem.store.format.names import SETTINGS, FileKind
from glmem.store.format.parsing import Span
from glmem.store.model import Actor, Entry, Scope, iso_time
from glmem.store.settings import project as settings
from glmem.text.display import counted, excerpt

_MOST_CORRECTED = 3
"""A change that removes up to this many entries and then adds one is a correction of them."""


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
            if not self.could_be_in(self.encoding):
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

    def could_be_in(self, encoding: str) -> bool:
        """Whether this encoding gives the very bytes that the file had."""
        try:
            return not self.raw_before or encode(self.before.data, encoding) == self.raw_before
        except UnicodeError:
            return False


def _is_merged(store: Store, name: str) -> bool:
    """Whether git merges this file with teammates' versions."""
    return not names.is_personal(name) and store.is_shared


def _by_file(entries: Iterable[Entry]) -> dict[tuple[Scope, str], list[Entry]]:
    found: defaultdict[tuple[Scope, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        found[entry.scope, entry.file].append(entry)
    return found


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
        self.may_expose = False
        """Whether the person has agreed to text going to a file that more people can read."""
        self._removed: list[list[bytes]] = []
        """For each shared entry that it removed: its key, and those of what it had corrected."""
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
        if encoding and file.could_be_in(encoding):
            file.encoding = encoding

    def append(self, store: Store, name: str, *blocks: bytes) -> list[Entry]:
        """Add whole entries, as `editing.stamped` makes them, to the end of a file."""
        if not blocks:
            return []
        name = store.listed_name(name)
        if (
            len(blocks) == 1
            and 0 < len(self._removed) <= _MOST_CORRECTED
            and _is_merged(store, name)
        ):
            keys = [key for keys in zip_longest(*self._removed) for key in keys if key]
            blocks = (as_correction(blocks[0], keys),)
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
        removed = []
        for (_, name), doomed in _by_file({e.id: e for e in entries}.values()).items():
            document = self.read(store, name)
            spans = document.locate(doomed)
            removed += [span.entry for span in spans]
            for span in spans if _is_merged(store, name) else ():
                header = document.data[span.section.start : span.section.body]
                self._removed.append([correction_key(span.entry.text), *replaced_keys(header)])
            self.spare_pinned(span.entry for span in document.with_lists(spans))
            is_slot = document.kind is FileKind.SLOT
            rest = None if is_slot else editing.remove(document.data, spans, headings=headings)
            self.put(store, name, rest)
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


# Which files take entries, and how much a slot holds.

MAX_SLOT_CHARACTERS = 2000


def slot_text(text: str) -> str:
    text = checked(text.lstrip("\ufeff"))
    if len(text) > MAX_SLOT_CHARACTERS:
        raise RefusedError(
            f"A slot holds at most {MAX_SLOT_CHARACTERS:,} characters, and this has {len(text):,}. Shorten it."
        )
    return text


def require_entry_file(store: Store, name: str) -> None:
    if store.scope is Scope.GLOBAL and name != names.MEMORY:
        raise RefusedError(f"Global memory is one file, {names.MEMORY}; it has no {name}.")
    kind = names.kind_of(name)
    is_markdown = name.endswith(".md") or kind is FileKind.NOTE
    if not is_markdown or not names.holds_entries(name) or kind is FileKind.SLOT:
        raise RefusedError(f"Entries go into {names.MEMORY}, a daily log or a note, not {name}.")


# Adding, editing, deleting, moving and marking entries, as steps of a draft.

Stores = Mapping[Scope, Store]
Marking = Callable[[Marks], Marks]


def describe_entries(entries: Sequence[Entry]) -> str:
    return (
        f"“{excerpt(entries[0].text)}”"
        if len(entries) == 1
        else counted(len(entries), "entry", "entries")
    )


def add_entry(draft: Draft, store: Store, name: str, text: str, marks: Marks) -> Entry:
    """Append a text, stamped a second later for as long as the file has that very entry.

    A twin would take over the id of the entry that is there.
    """
    document = draft.read(store, name)
    for later in count():
        block = editing.stamped(text, iso_time(draft.time + later), draft.actor.tag, marks)
        taken = {entry.id for entry in document.containing(block.partition(b"\n")[0])}
        if not any(entry.id in taken for entry in entries_in(store, document.name, block)):
            break
    return draft.append(store, name, block)[0]


def edit_entry(draft: Draft, store: Store, entry: Entry, text: str) -> Entry:
    document = draft.read(store, entry.file)
    span = document.locate([entry])[0]
    draft.spare_pinned(led.entry for led in document.with_lists([span]))
    if document.kind is FileKind.SLOT and len(text) > len(entry.text):
        text = slot_text(text)
    draft.put(store, entry.file, editing.replace_text(document.data, span, text))
    draft.summary = f"Edited “{excerpt(text)}” in {entry.scope} {entry.file}"
    edited = draft.read(store, entry.file).entry_at(span.start, part=span.entry.part) or span.entry
    draft.written.append(edited.id)
    return edited


def delete_entries(draft: Draft, stores: Stores, entries: Sequence[Entry]) -> list[Entry]:
    draft.summary = f"Deleted {describe_entries(entries)} from {_places(entries)}"
    return [
        removed
        for scope, store in stores.items()
        for removed in draft.remove(store, (entry for entry in entries if entry.scope is scope))
    ]


def left_bare(store: Store, entries: Iterable[Entry]) -> list[Entry]:
    """The items that would lose their lead-in, and so their meaning, if these were deleted."""
    parts = (entry for entry in entries if entry.part and entry.scope is store.scope)
    bare: list[Entry] = []
    for (_, name), doomed in _by_file(parts).items():
        document = store.read(name)
        spans = document.locate(doomed)
        starts = {span.start for span in spans}
        bare += (span.entry for span in document.with_lists(spans) if span.start not in starts)
    return bare


def move_entries(
    draft: Draft,
    stores: Stores,
    entries: Sequence[Entry],
    target: Store,
    file: str,
    *,
    expose: bool = False,
) -> list[Entry]:
    draft.may_expose |= expose
    moving = [entry for entry in entries if (stores[entry.scope], entry.file) != (target, file)]
    if not moving:
        raise RefusedError(f"That is already in {target.scope} {file}.")
    blocks: list[bytes] = []
    for store, document, located in _located(draft, stores, moving):
        # A list means something else without the line that leads into it, so it comes too.
        spans = document.with_lists(located)
        draft.spare_pinned(span.entry for span in spans)
        blocks += (_own_block(draft, document, group) for group in _staying_together(spans))
        is_slot = document.kind is FileKind.SLOT
        draft.put(store, document.name, None if is_slot else editing.remove(document.data, spans))
    draft.summary = (
        f"Moved {describe_entries(moving)} from {_places(moving)} to {target.scope} {file}"
    )
    return draft.append(target, file, *blocks)


def mark_entries(
    draft: Draft, stores: Stores, entries: Sequence[Entry], change: Marking
) -> list[Entry]:
    """Change the entries' marks. Every entry stays where it stands."""
    marked = []
    for store, document, spans in _located(draft, stores, entries):
        if document.kind is FileKind.SLOT:
            raise RefusedError("A slot has no type, pin, cues or commands: it is always injected.")
        wanted = {span: change(Marks.of(span.entry)) for span in spans}
        changing = {span: new for span, new in wanted.items() if new != Marks.of(span.entry)}
        draft.spare_pinned(span.entry for span in changing)
        draft.put(store, document.name, editing.set_marks(document.data, changing))
        marked += [marks.set_on(span.entry) for span, marks in wanted.items()]
    draft.written += [entry.id for entry in marked]
    return marked


def _located(
    draft: Draft, stores: Stores, entries: Sequence[Entry]
) -> Iterator[tuple[Store, Document, list[Span]]]:
    """Each file's spans in order, leaving out a part whose whole entry is among them."""
    for (scope, name), wanted in _by_file(entries).items():
        document = draft.read(stores[scope], name)
        spans = sorted(document.locate(wanted), key=lambda span: span.start)
        whole = {span.section for span in spans if not span.entry.part}
        spans = [span for span in spans if not (span.entry.part and span.section in whole)]
        yield stores[scope], document, spans


def _staying_together(spans: Sequence[Span]) -> list[list[Span]]:
    """The groups that each become one entry when moved. Parts under a heading or lead-in stay together."""
    groups: defaultdict[object, list[Span]] = defaultdict(list)
    for span in spans:
        block = span.block
        has_place = block and (block.headings or block.lead_in or block.title or block.procedure)
        groups[span.section if has_place else span.start].append(span)
    return list(groups.values())


def _own_block(draft: Draft, document: Document, spans: Sequence[Span]) -> bytes:
    entry = spans[0].entry
    time = entry.time or min(_time_of_unstamped(entry, document) or draft.now, draft.now)
    tag = draft.actor.tag if entry.session is None else entry.session
    if entry.part:
        return editing.stamped_parts(spans, time, tag)
    # A slot is not cut at stamps, so its text may hold what would be one anywhere else.
    is_slot = document.kind is FileKind.SLOT
    text = entry.text if is_slot else document.data[spans[0].start : spans[0].end]
    return editing.stamped(text, time, tag, Marks.of(entry))


def _time_of_unstamped(entry: Entry, document: Document) -> str | None:
    """A stamp that keeps an entry's place in time, lest a move make it newer than its correction.

    It is the day of its heading or log, or else just before the stamps that it stood above.
    """
    with contextlib.suppress(ValueError, OverflowError):
        if day := saved_at(entry):
            return iso_time(
                datetime.fromisoformat(day.replace("-00", "-01") + "T12:00Z").timestamp()
            )
        return iso_time(min(e.when for e in document.entries if e.when).timestamp() - 1)
    return None


def _places(entries: Sequence[Entry]) -> str:
    places = {f"{entry.scope} {entry.file}" for entry in entries}
    return places.pop() if len(places) == 1 else counted(len(places), "file")
