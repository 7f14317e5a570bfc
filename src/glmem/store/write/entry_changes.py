"""Editing, deleting, moving and marking entries, as steps of a draft."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.format import editing
from glmem.store.format.document import Document
from glmem.store.format.names import FileKind
from glmem.store.format.parsing import Span
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.write.draft import Draft
from glmem.store.write.limits import slot_text
from glmem.text.display import counted, excerpt

Stores = Mapping[Scope, Store]
Attributes = Callable[[Entry], tuple[EntryType | None, bool]]


def describe(entries: Sequence[Entry]) -> str:
    return (
        f"“{excerpt(entries[0].text)}”"
        if len(entries) == 1
        else counted(len(entries), "entry", "entries")
    )


def edit(draft: Draft, store: Store, entry: Entry, text: str) -> Entry:
    document = draft.read(store, entry.file)
    span = document.locate([entry])[0]
    draft.spare_pinned([span.entry])
    if document.kind is FileKind.SLOT and len(text) > len(entry.text):
        text = slot_text(text)
    draft.put(store, entry.file, editing.replace_text(document.data, span, text))
    draft.summary = f"Edited “{excerpt(text)}” in {entry.scope} {entry.file}"
    edited = draft.read(store, entry.file).entry_at(span.start, part=span.entry.part) or span.entry
    draft.written.append(edited.id)
    return edited


def delete(draft: Draft, stores: Stores, entries: Sequence[Entry]) -> list[Entry]:
    draft.summary = f"Deleted {describe(entries)} from {_places(entries)}"
    return [
        removed
        for scope, store in stores.items()
        for removed in draft.remove(store, (entry for entry in entries if entry.scope is scope))
    ]


def move(
    draft: Draft, stores: Stores, entries: Sequence[Entry], target: Store, file: str
) -> list[Entry]:
    moving = [entry for entry in entries if (stores[entry.scope], entry.file) != (target, file)]
    if not moving:
        raise RefusedError(f"That is already in {target.scope} {file}.")
    blocks = [
        _own_block(draft, document, span, span.entry.type, span.entry.pinned)
        for _, document, spans in _located(draft, stores, moving)
        for span in spans
    ]
    delete(draft, stores, moving)
    draft.summary = f"Moved {describe(moving)} from {_places(moving)} to {target.scope} {file}"
    return draft.append(target, file, *blocks)


def mark(
    draft: Draft, stores: Stores, entries: Sequence[Entry], attributes: Attributes
) -> list[Entry]:
    """Set type and pin. Unstamped text has nowhere to keep them, so it moves below a stamp."""
    marked = []
    for store, document, spans in _located(draft, stores, entries):
        name = document.name
        if document.kind is FileKind.SLOT:
            raise RefusedError("A slot has no type or pin: it is always injected first.")
        wanted = {span: attributes(span.entry) for span in spans}
        changing = [s for s in spans if wanted[s] != (s.entry.type, s.entry.pinned)]
        draft.spare_pinned(span.entry for span in changing)
        if not changing:
            marked += [span.entry for span in spans]
            continue
        # Unstamped text lies above every stamp, so its offsets still hold after this.
        data = editing.set_attributes(
            document.data, {s: wanted[s] for s in changing if s.entry.time}
        )
        loose = dict.fromkeys(span for span in changing if not span.entry.time)
        marked += [
            span.entry._replace(type=type, pinned=pinned)
            for span, (type, pinned) in wanted.items()
            if span not in loose
        ]
        draft.put(store, name, editing.remove(data, list(loose)))
        marked += draft.append(
            store, name, *(_own_block(draft, document, s, *wanted[s]) for s in loose)
        )
    draft.written += [entry.id for entry in marked]
    return marked


def _located(
    draft: Draft, stores: Stores, entries: Sequence[Entry]
) -> Iterator[tuple[Store, Document, list[Span]]]:
    """Each file's spans in order, leaving out a part whose whole entry is among them."""
    by_file: defaultdict[tuple[Scope, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_file[entry.scope, entry.file].append(entry)
    for (scope, name), wanted in by_file.items():
        document = draft.read(stores[scope], name)
        spans = sorted(document.locate(wanted), key=lambda span: span.start)
        whole = {span.section for span in spans if not span.entry.part}
        yield (
            stores[scope],
            document,
            [s for s in spans if not (s.entry.part and s.section in whole)],
        )


def _own_block(
    draft: Draft, document: Document, span: Span, type: EntryType | None, pinned: bool
) -> bytes:
    entry, raw = span.entry, document.data[span.start : span.end]
    # A slot is not cut at stamps, so its text may hold what would be one anywhere else.
    text = entry.text if document.kind is FileKind.SLOT else raw
    tag = draft.actor.tag if entry.session is None else entry.session
    return editing.stamped(text, entry.time or draft.now, tag, type, pinned)


def _places(entries: Sequence[Entry]) -> str:
    places = {f"{entry.scope} {entry.file}" for entry in entries}
    return places.pop() if len(places) == 1 else counted(len(places), "file")
