"""What the keys of a list of entries do to the stores."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from textual.screen import Screen

from glmem.safety.secrets import mask
from glmem.store.errors import ConflictError, GlmemError
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.moving import ARCHIVED_MEANS, why_not_archived
from glmem.store.write.entry_changes import describe
from glmem.text.display import counted
from glmem.tui import external
from glmem.tui.entries.destinations import Mover
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.entries.listing import listing
from glmem.tui.entries.purge_dialog import ask_to_purge
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm
from glmem.tui.widgets.editor import Editor

_EDIT_IN_PLACE_UP_TO = 50_000


class EntryCommands:
    def __init__(self, entries: EntryList[Any]) -> None:
        self.list, self.workspace, self.app = entries, entries.workspace, entries.app

    @property
    def marked(self) -> list[Entry]:
        return [entry for peer in self.list.peers for entry in peer.marked.values()]

    def _selection(self) -> list[Entry]:
        """The marked entries, or else the one under the cursor. Says so if there is none."""
        if found := self.marked or ([self.list.entry] if self.list.entry else []):
            return found
        self.workspace.say("Move to an entry first, or mark some with space.")
        return []

    def _unmark(self, but: Sequence[Entry] = ()) -> None:
        for peer in self.list.peers:
            peer.set_marks([entry for entry in but if entry.id in peer.marked])

    async def _on_selection(
        self, work: Callable[[Memory], list[Entry]], done: Callable[[list[Entry]], str]
    ) -> None:
        if await self.workspace.attempt(work, done) is not None:
            self._unmark()

    async def open(self, dialog: Screen[None] | None) -> None:
        if dialog:
            await self.app.push_screen(dialog)

    def adder(
        self, scope: Scope, file: str, like: Entry | None = None
    ) -> Callable[[str], Awaitable[None]]:
        type, pinned, cues = (like.type, like.pinned, like.cues) if like else (None, False, ())
        file = names.MEMORY if names.kind_of(file) is FileKind.SLOT else file

        async def add(text: str) -> None:
            self.list.reveal(
                await self.workspace.change(
                    lambda m: m.add(text, scope, file, type=type, pinned=pinned, cues=cues)
                )
            )

        return add

    async def _save(self, entry: Entry, text: str) -> None:
        self.list.reveal(await self.workspace.change(lambda memory: memory.edit(entry, text)))

    async def edit(self) -> None:
        if not (entry := self.list.entry):
            self.workspace.say("Move to an entry to edit it, or press E to edit a whole file.")
        elif len(entry.text) > _EDIT_IN_PLACE_UP_TO:
            self.workspace.say("This entry is too long to edit here. Press E for your editor.")
        else:
            await self._open_editor(entry, entry.text)

    async def _open_editor(self, entry: Entry, text: str, problem: str = "") -> None:
        editor = Editor(
            f"Edit {entry.place}",
            text,
            lambda text: self._save(entry, text),
            rescue=self.adder(entry.scope, entry.file, entry),
            problem=problem,
        )
        await self.open(editor)

    async def edit_outside(self) -> None:
        if not (entry := self.list.entry):
            return self.workspace.say("Move to an entry or a file first.")
        copy: Path | None = None
        try:
            edited, copy = external.edit_copy(self.app, entry.text.encode() + b"\n")
            await self._save(entry, text := edited.decode(errors="replace"))
        except GlmemError as error:
            if copy is None:
                return self.workspace.say(str(error), failed=True)
            if not isinstance(error, ConflictError) or len(text) > _EDIT_IN_PLACE_UP_TO:
                return self.workspace.say(f"{error} Your text is kept in {copy}.", failed=True)
            await self._open_editor(entry, text.rstrip(), f"{error} Your text is kept here.")
        return copy.unlink()

    async def delete(self) -> None:
        if not (doomed := self._selection()):
            return None

        async def delete() -> None:
            await self._on_selection(
                lambda memory: memory.delete(*doomed),
                lambda gone: f"Deleted {_all_of(gone)}. {UNDO_HINT}",
            )

        if all(peer.shows_every_mark() for peer in self.list.peers):
            return await delete()
        size = counted(len(doomed), "marked entry", "marked entries")
        unseen = "Not all are" if doomed[1:] else "It is not"
        body = listing(doomed, self.app.size.width)
        return await self.open(
            Confirm(f"Delete {size}? {unseen} on the screen.", body, "delete", delete)
        )

    async def archive(self) -> None:
        """Those that cannot be archived stay where they are, and stay marked."""
        if not (entries := self._selection()):
            return
        staying = [entry for entry in entries if why_not_archived(entry)]
        going = [entry for entry in entries if not why_not_archived(entry)]
        if not going:
            why = why_not_archived(staying[0])
            self.workspace.say(f"Not archived: {describe(staying[:1])} {why}. M moves it.")
            return
        done = f"Archived {describe(going)}: {ARCHIVED_MEANS}. {UNDO_HINT}"
        if staying:
            left = counted(len(staying), "entry stays", "entries stay")
            done += f" {left} marked: what is global, private or a slot is not archived."
        if await self.workspace.attempt(lambda memory: memory.archive(*going), done) is not None:
            self._unmark(but=staying)

    def _mover(self, entries: list[Entry]) -> Mover:
        return Mover(self.workspace, entries, self.app.size.width, self._unmark)

    async def move(self) -> None:
        if entries := self._selection():
            scopes, here = {entry.scope for entry in entries}, self.list.entry or entries[-1]
            scope = (scopes.pop() if len(scopes) == 1 else here.scope).other
            await self.open(await self._mover(entries).to(scope, names.MEMORY))

    async def promote(self) -> None:
        if entries := self._selection():
            await self.open(self._mover(entries).choice())

    async def pin(self) -> None:
        if entries := self._selection():
            on = not all(entry.pinned for entry in entries)
            verb = "Pinned" if on else "Unpinned"
            await self._on_selection(
                lambda m: m.pin(*entries, pinned=on), lambda done: f"{verb} {describe(done)}."
            )

    async def set_type(self) -> None:
        if not (entries := self._selection()):
            return

        async def apply(type: EntryType | None) -> None:
            await self._on_selection(
                lambda memory: memory.set_type(*entries, type=type), lambda _: ""
            )

        types: list[EntryType | None] = [*EntryType, None]
        options = [(str(type or "no type"), type) for type in types]
        start = types.index(entries[0].type) if entries[0].type else 0
        await self.open(Choose(f"Type of {describe(entries)}", options, apply, start))

    async def set_cues(self) -> None:
        if not (entry := self.list.entry):
            return self.workspace.say("Move to an entry first.")

        async def save(text: str) -> None:
            await self.workspace.change(lambda memory: memory.set_cues(entry, cues=text))

        hint = "tasks and symptoms that it bears on, with commas: release, 배포, ship it"
        return await self.open(
            Ask(f"Cues of {describe([entry])}", save, ", ".join(entry.cues), hint)
        )

    async def copy(self) -> None:
        """What the screen would show: a credential stays masked until it is revealed."""
        if not (entries := self._selection()):
            return
        text = "\n\n".join(entry.placed_text for entry in entries)
        shown = text if self.workspace.reveal else mask(text)
        self.app.copy_to_clipboard(shown)
        masked = "" if shown == text else ", with credentials masked (v reveals them)"
        self.workspace.say(f"Copied {describe(entries)}{masked}.")

    async def purge(self) -> None:
        if entry := self.list.entry:
            await ask_to_purge(self.app, self.workspace, entry)
        else:
            self.workspace.say("Move to the entry to purge first.")


def _all_of(removed: list[Entry]) -> str:
    """Text typed at the end of a file joins the last entry, so a removal says how much it took."""
    lines = removed[0].text.count("\n") + 1
    if len(removed) == 1 and lines > 1:
        return f"{describe(removed)} (all {lines:,} lines)"
    return describe(removed)
