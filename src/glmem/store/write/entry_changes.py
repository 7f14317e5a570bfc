"""Editing, deleting, moving and marking entries, as steps of a draft."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from glmem.store.disk.folder import Store
from glmem.store.errors import RefusedError
from glmem.store.format import editing
from glmem.store.format.document import Document
from glmem.store.format.marks import Marks
from glmem.store.format.names import FileKind
from glmem.store.format.parsing import Span
from glmem.store.model import Entry, Scope
from glmem.store.write.draft import Draft
from glmem.store.write.limits import slot_text
from glmem.text.display import counted, excerpt

Stores = Mapping[Scope, Store]
Marking = Callable[[Marks], Marks]


def describe(entries: Sequence[Entry]) -> str:
    return (
        f"“{excerpt(entries[0].text)}”"
        if len(entries) == 1
        else counted(len(entries), "entry", "entries")
    )


def edit(draft: Draft, store: Store, entry: Entry, text: str) -> Entry:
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


def delete(draft: Draft, stores: Stores, entries: Sequence[Entry]) -> list[Entry]:
    draft.summary = f"Deleted {describe(entries)} from {_places(entries)}"
    return [
        removed
        for scope, store in stores.items()
        for removed in draft.remove(store, (entry for entry in entries if entry.scope is scope))
    ]


def left_bare(store: Store, entries: Iterable[Entry]) -> list[Entry]:
    """The items that would lose their lead-in, and so their meaning, if these were deleted."""
    by_file: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.part and entry.scope is store.scope:
            by_file[entry.file].append(entry)
    bare: list[Entry] = []
    for name, doomed in by_file.items():
        document = store.read(name)
        spans = document.locate(doomed)
        starts = {span.start for span in spans}
        bare += (span.entry for span in document.with_lists(spans) if span.start not in starts)
    return bare


def move(
    draft: Draft, stores: Stores, entries: Sequence[Entry], target: Store, file: str
) -> list[Entry]:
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
    draft.summary = f"Moved {describe(moving)} from {_places(moving)} to {target.scope} {file}"
    return draft.append(target, file, *blocks)


def mark(draft: Draft, stores: Stores, entries: Sequence[Entry], change: Marking) -> list[Entry]:
    """Set type, pin or cues. Every entry stays where it stands."""
    marked = []
    for store, document, spans in _located(draft, stores, entries):
        if document.kind is FileKind.SLOT:
            raise RefusedError("A slot has no type, pin or cues: it is always injected.")
        wanted = {span: change(Marks.of(span.entry)) for span in spans}
        changing = {span: new for span, new in wanted.items() if new != Marks.of(span.entry)}
        draft.spare_pinned(span.entry for span in changing)
        draft.put(store, document.name, editing.set_marks(document.data, changing))
        marked += [
            span.entry._replace(type=marks.type, pinned=marks.pinned, cues=marks.cues)
            for span, marks in wanted.items()
        ]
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
    time, tag = entry.time or draft.now, draft.actor.tag if entry.session is None else entry.session
    if entry.part:
        return editing.stamped_parts(spans, time, tag)
    # A slot is not cut at stamps, so its text may hold what would be one anywhere else.
    is_slot = document.kind is FileKind.SLOT
    text = entry.text if is_slot else document.data[spans[0].start : spans[0].end]
    return editing.stamped(text, time, tag, entry.type, entry.pinned, entry.cues)


def _places(entries: Sequence[Entry]) -> str:
    places = {f"{entry.scope} {entry.file}" for entry in entries}
    return places.pop() if len(places) == 1 else counted(len(places), "file")
