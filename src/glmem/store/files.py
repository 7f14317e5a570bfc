"""Changes to whole files: notes, slots, and what comes back from an external editor."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from glmem.store.access import StoreAccess
from glmem.store.disk.folder import Store
from glmem.store.errors import ConflictError, GlmemError, NotFoundError, RefusedError
from glmem.store.format import editing, names
from glmem.store.format.document import Document
from glmem.store.format.layout import Block
from glmem.store.format.markdown import front_matter_end, newline_of
from glmem.store.format.marks import Marks, checked, escape
from glmem.store.format.names import FileKind
from glmem.store.format.overwrite import Wording, marks_by_wording, pieces_of, wording_of
from glmem.store.format.parsing import Section
from glmem.store.journal.merge import merge
from glmem.store.model import Entry, Scope
from glmem.store.write.draft import Draft, require_entry_file, slot_text
from glmem.text.display import counted, excerpt


@dataclass(frozen=True)
class Files:
    memory: StoreAccess

    def note(self, title: str) -> str:
        """The file that a note's title means: one that exists, with or without `.md`, or a new one."""
        given = "notes/" + names.logical(title.strip().removeprefix("notes/"))
        store = self.memory.store(Scope.LOCAL)
        existing = store.scan(folders=(FileKind.NOTE,)).files
        for name in map(store.listed_name, (given, f"{given}.md", given.removesuffix(".md"))):
            if name in existing:
                return name
        return names.note_name(title)

    def similar_notes(self, name: str) -> list[str]:
        """The other notes whose names differ from this one only in case, spaces or dashes."""
        existing = self.memory.store(Scope.LOCAL).scan(folders=(FileKind.NOTE,)).files
        notes = (other for other in existing if names.kind_of(other) is FileKind.NOTE)
        return sorted(n for n in notes if n != name and names.note_key(n) == names.note_key(name))

    def slot(self, title: str) -> str:
        """The file that a slot's name means in this worktree, however either is spelled."""
        self.memory.store(Scope.LOCAL)
        same = [
            name for name in self.memory.slots() if names.slot_key(name) == names.slot_key(title)
        ]
        return same[-1] if same else names.slot_name(title)

    def slot_to_write(self, title: str) -> str:
        """The file to write for a slot. What an agent writes in a linked worktree holds only there."""
        name = self.slot(title)
        if self.memory.actor.is_agent and names.worktree_of(name) != self.memory.worktree:
            return f"slots/{self.memory.worktree}/{name.removeprefix('slots/')}"
        return name

    def write_slot(self, title: str, text: str) -> Entry:
        """Replace a slot."""
        store = self.memory.store(Scope.LOCAL)
        name, body = self.slot_to_write(title), slot_text(text)
        return self.memory.change("slot", lambda d: put_slot(d, store, name, body), stores=[store])

    def create_note(self, title: str) -> str:
        store, name = self.memory.store(Scope.LOCAL), self.note(title)

        def plan(draft: Draft) -> str:
            if draft.read(store, name).exists:
                raise RefusedError(f"{name} already exists. Choose another name.")
            draft.summary = f"Created {name}"
            draft.put(store, name, b"")
            return name

        return self.memory.change("create", plan, stores=[store])

    def rename(self, name: str, title: str) -> str:
        """Give a note or a slot another name."""
        store, kind = self.memory.store(Scope.LOCAL), names.kind_of(name)
        if kind not in (FileKind.NOTE, FileKind.SLOT):
            raise RefusedError(f"Only notes and slots can be renamed, not {name}.")
        if kind is FileKind.NOTE:
            new = names.note_name(title)
        elif worktree := names.worktree_of(name):
            new = names.slot_name(title, worktree)
        else:
            new = self.slot(title)
        if new != name and store.listed_name(new) == name:
            return self._change_case(name, title)

        def plan(draft: Draft) -> str:
            document = _existing(draft.read(store, name))
            if new != name:
                if draft.read(store, new).exists:
                    raise RefusedError(f"{new} already exists. Choose another name.")
                draft.summary = f"Renamed {name} to {new}"
                draft.put(store, new, document.data, encoding=document.encoding)
                draft.put(store, name, None)
            return new

        return self.memory.change("rename", plan, stores=[store])

    def _change_case(self, name: str, title: str) -> str:
        """Rename by way of a third name, since this disk takes the old and the new for one file."""
        between = self.rename(name, f"renaming-{os.urandom(4).hex()}")
        try:
            return self.rename(between, title)
        except GlmemError:
            self.rename(between, name)
            raise

    def delete(self, seen: Sequence[Document]) -> None:
        """Delete whole files, unless one has changed since it was `seen`."""

        def plan(draft: Draft) -> None:
            what = seen[0].name if len(seen) == 1 else counted(len(seen), "file")
            draft.summary = f"Deleted {what}"
            for document in seen:
                store = self.memory.store(document.scope)
                now = _existing(draft.read(store, document.name))
                if now.data != document.data:
                    raise ConflictError(
                        f"{now.name} has just changed. Look at it again, then retry."
                    )
                draft.spare_pinned(now.entries)
                draft.put(store, document.name, None)

        self.memory.change("delete", plan, stores=[self.memory.store(d.scope) for d in seen])

    def save(self, opened: Document, edited: bytes) -> None:
        """Apply what a person made of a file in an editor, keeping what others wrote meanwhile."""
        store = self.memory.store(opened.scope)

        def plan(draft: Draft) -> None:
            place = f"{opened.scope} {opened.name}"
            draft.summary = f"Edited {place}"
            now = draft.read(store, opened.name).data
            draft.put(store, opened.name, merge(opened.data, edited, now, place))

        if edited != opened.data:
            self.memory.change("edit", plan, stores=[store])

    def overwrite(
        self,
        scope: Scope,
        name: str,
        text: str,
        keep: Callable[[Entry], bool] = lambda _: False,
        folder: str = "",
    ) -> tuple[list[Entry], list[Entry]]:
        """Replace a file with a text. Gives the entries of that text, and those that were kept.

        Pinned entries are always kept, and so are those for which `keep` is true, each with its
        headings, its lead-in and the rest of its procedure.
        """
        store, body = self.memory.store(scope), checked(text)
        require_entry_file(store, name)

        def plan(draft: Draft) -> tuple[list[Entry], list[Entry]]:
            draft.summary = f"Overwrote {scope} {name} with “{excerpt(body)}”"
            document = draft.read(store, name)
            kept = kept_by_overwrite(document, keep)
            staying = {entry.id for entry in kept}
            going = [entry for entry in document.entries if entry.id not in staying]
            return put_overwrite(draft, store, name, going, body, draft.actor.tag, folder), kept

        return self.memory.change("overwrite", plan, stores=[store])


def put_overwrite(
    draft: Draft,
    store: Store,
    name: str,
    going: Sequence[Entry],
    text: str,
    tag: str,
    folder: str = "",
) -> list[Entry]:
    """Put `text` in place of these entries of a file, and give its entries.

    One that it repeats word for word keeps its stamp, marks and comments. The others get `folder`,
    unless they replace text from elsewhere, which they may only reword.
    """
    old, gone = draft.read(store, name), {entry.id for entry in going}
    data = text.encode()
    head, given = old.data[: front_matter_end(old.data)], data[: front_matter_end(data)]
    head = head if head.split() == given.split() else b""
    pieces = pieces_of(data[len(given) :].decode() if head else text, old)
    spans = old.locate(old.entries)
    in_place = {span.section for span in spans if span.entry.id not in gone}
    # Unstamped text would join the entry above it, so it stays on top.
    repeated = {p for p in pieces if isinstance(p, Section) and (p in in_place or not p.time)}
    staying = [span.entry for span in spans if span.section in repeated]
    if not (in_place or repeated):
        draft.put(store, name, head)
    else:
        leaving = (s.entry for s in spans if s.entry.id in gone and s.section not in repeated)
        draft.remove(store, leaving, headings=True)
    known = marks_by_wording(going)
    marks = Marks(folder=folder if all(entry.folder == folder for entry in going) else "")
    blocks = [
        _with_marks(old, editing.stamped(piece, draft.now, tag, marks), known)
        if isinstance(piece, str)
        else old.data[piece.start : piece.end].rstrip().replace(b"\r\n", b"\n")
        for piece in pieces
        if piece not in repeated
    ]
    added = draft.append(store, name, *blocks)
    if not (in_place or repeated or head):  # An empty file has no line ends for an append to go by.
        draft.put(store, name, b"\n\n".join(blocks).replace(b"\n", newline_of(old.data)))
    return [*added, *staying]


def _with_marks(old: Document, block: bytes, known: Mapping[Wording, Marks]) -> bytes:
    """`block`, with the marks of each entry that one of its parts repeats in another place."""
    if not known:
        return block
    new = Document(old.scope, old.name, block)
    parts = [part for entry in new.entries for part in new.parts(entry) or [entry]]
    found = ((span, known.get(wording_of(span.entry.text))) for span in new.locate(parts))
    return editing.set_marks(block, {span: marks for span, marks in found if marks})


def put_slot(draft: Draft, store: Store, name: str, body: str) -> Entry:
    newline = newline_of(draft.read(store, name).data)
    draft.put(store, name, (escape(body) + "\n").encode().replace(b"\n", newline))
    draft.summary = f"Set the slot {names.slot_key(name)} to “{excerpt(body)}”"
    entry = draft.read(store, name).entries[0]
    draft.written.append(entry.id)
    return entry


def kept_by_overwrite(document: Document, keep: Callable[[Entry], bool]) -> list[Entry]:
    """What is pinned or to `keep`, with the lead-ins and the steps that it means nothing without."""
    entries = [entry for entry in document.entries if entry.pinned or keep(entry)]
    if not any(entry.part for entry in entries):
        return entries
    spans, ids = document.locate(document.entries), {entry.id for entry in entries}
    needed: set[Block] = set()
    for entry, _, _, _, block, layout in spans:
        if block and layout and entry.id in ids and block not in needed:
            steps = [layout.blocks[index] for index in block.procedure or (block.index,)]
            needed.update(layout.with_places(steps))
    return [span.entry for span in spans if span.entry.id in ids or span.block in needed]


def _existing(document: Document) -> Document:
    if not document.exists:
        raise NotFoundError(f"There is no {document.name} in {document.scope} memory.")
    return document
