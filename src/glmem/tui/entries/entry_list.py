"""Lists of entries: their marks, and the keys that all of them share."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from textual.message import Message
from textual.screen import Screen

from glmem.safety.secrets import mask
from glmem.store.audience import ARCHIVE, ARCHIVED_MEANS, exposure, why_not_archived
from glmem.store.errors import ConflictError, GlmemError
from glmem.store.format import names
from glmem.store.format.marks import NO_MARKS, Marks
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.write.draft import describe_entries
from glmem.text.display import counted
from glmem.tui.entries.questions import Mover, ask_to_purge
from glmem.tui.entries.rows import FLAGS, has_pins, listing, pin_piece, place_pieces, text_pieces
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import plain
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Editor
from glmem.tui.widgets.row_list import Line, Piece, RowList
from glmem.tui.workspace import Workspace, edit_copy

T = TypeVar("T")


class EntryList(RowList[T]):
    BINDINGS = [
        bind_main("e", "do('edit')", "edit", "Edit the entry in place"),
        bind_main(
            "d,delete", "do('delete')", "delete", "Delete the entry, the marked ones, or the file"
        ),
        bind_main(
            "A",
            "do('archive')",
            "archive",
            "Archive: not told at the start, but still searched and recalled",
        ),
        bind_main(
            "M", "do('promote')", "move", "Move to MEMORY.md, a note, or another store or project"
        ),
        bind_main("space", "mark", "mark", "Mark the entry, or all in a file or folder"),
        bind("V", "mark_range", "range", "Mark from here to where you move; again to stop"),
        bind("p", "do('pin')", "pin", "Pin or unpin: told first, and safe from agents"),
        bind(
            "plus,equals_sign",
            "do('promote_told')",
            "promote",
            "Promote: always tell it, and first",
        ),
        bind("minus", "do('demote_told')", "demote", "Demote: unpin it, and leave it to recall"),
        bind("t", "do('set_type')", "type", "Change the type"),
        bind(
            "c", "do('set_cues')", "cues", "Edit the cues: the tasks and symptoms that call it up"
        ),
        bind("C", "do('set_before')", "commands", "Edit the shell commands that it holds once"),
        bind("y", "do('copy')", "copy", "Copy the text"),
        bind("m", "do('move')", "other store", "Move between local and global memory"),
        bind("asterisk", "mark_all", "mark all", "Mark all that this pane holds or matches"),
        bind("E", "do('edit_outside')", "editor", "Edit the entry or file in $VISUAL or $EDITOR"),
        bind("X", "do('purge')", "purge", "Purge the entry beyond recovery"),
        bind("escape", "back", "", "Clear the marks, or else what is marked as new"),
    ]

    @dataclass
    class Marked(Message):
        """The marks have changed."""

    def __init__(
        self,
        workspace: Workspace,
        paint: Callable[[T], Line],
        identify: Callable[[T], Hashable],
        *,
        id: str | None = None,
    ) -> None:
        super().__init__(paint, identify, id=id)
        self.workspace = workspace
        self.marked: dict[str, Entry] = {}
        self.peers: Sequence[EntryList[Any]] = [self]
        """The lists whose marks one key acts on."""
        self.spared: set[str] = set()
        """The entries whose marks the person took off one by one."""
        self._anchor: int | None = None
        self._marked_before: set[str] = set()

    def entry_of(self, row: T) -> Entry | None:
        raise NotImplementedError

    def entries_under(self, row: T) -> Sequence[Entry]:
        """What marking this row marks."""
        return [entry] if (entry := self.entry_of(row)) else []

    def entries_in_range(self, row: T) -> Sequence[Entry]:
        """What a range that runs across this row marks."""
        return self.entries_under(row)

    def all_entries(self) -> Sequence[Entry]:
        raise NotImplementedError

    def reveal(self, entry: Entry) -> bool:
        """Put the cursor on an entry. False if it is not there."""
        raise NotImplementedError

    @property
    def entry(self) -> Entry | None:
        return None if (row := self.current) is None else self.entry_of(row)

    @property
    def is_ranging(self) -> bool:
        return self._anchor is not None

    @property
    def marks_label(self) -> str:
        if self.is_ranging:
            return f"{len(self.marked):,} marked (V ends the range)"
        return f"{len(self.marked):,} marked" if self.marked else ""

    def sign(self, entry: Entry, whole: Entry | None = None) -> Piece:
        if entry.id in self.marked:
            return ("✓ ", "accent")
        if finding := self.workspace.flags.get(entry.id):
            return (f"{FLAGS[finding.kind].sign} ", FLAGS[finding.kind].role)
        if (injection := self.workspace.injection) is None:
            return ("· ", "muted")
        return ("● ", "good") if (whole or entry).id in injection.context.ids else ("○ ", "muted")

    def flag(self, entry: Entry) -> list[Piece]:
        """The word for an entry that needs a decision."""
        finding = self.workspace.flags.get(entry.id)
        return [(f"{FLAGS[finding.kind].word} ", FLAGS[finding.kind].role)] if finding else []

    def shows_every_mark(self) -> bool:
        visible = map(self.entry_of, self.in_view)
        return self.marked.keys() <= {entry.id for entry in visible if entry}

    def show(self, rows: Sequence[T]) -> None:
        anchor = None if self._anchor is None or not self.rows else self.rows[self._anchor]
        super().show(rows)
        self._anchor = None if anchor is None else self.index_of(anchor)

    def go_to(self, index: int | None) -> None:
        before = self.cursor
        super().go_to(index)
        if self._anchor is not None:
            self._stretch(self._anchor, before)

    def _stretch(self, anchor: int, before: int) -> None:
        """Only the rows that the cursor has just crossed can have entered or left the range."""
        first, last = sorted((anchor, self.cursor))
        for index in range(min(before, self.cursor), max(before, self.cursor) + 1):
            for entry in self.entries_in_range(self.rows[index]):
                if first <= index <= last:
                    self.marked[entry.id] = entry
                elif entry.id not in self._marked_before:
                    self.marked.pop(entry.id, None)
        self.marks_changed()

    def marks_changed(self) -> None:
        self.refresh()
        self.post_message(self.Marked())

    def set_marks(self, entries: Sequence[Entry]) -> None:
        self._anchor, self.marked = None, {entry.id: entry for entry in entries}
        self.marks_changed()

    def _toggle_marks(self, entries: Sequence[Entry]) -> None:
        self._anchor = None
        if all(entry.id in self.marked for entry in entries):
            for entry in entries:
                self.marked.pop(entry.id, None)
        else:
            self.marked.update((entry.id, entry) for entry in entries)
        self.marks_changed()

    async def action_mark(self) -> None:
        if self.is_ranging:
            await self.action_mark_range()
        elif (row := self.current) is not None:
            if (entry := self.entry) and entry.id in self.marked:
                self.spared.add(entry.id)
            self._toggle_marks(self.entries_under(row))
            self.go_to(self.cursor + bool(self.entry))

    async def action_mark_all(self) -> None:
        self._toggle_marks(self.all_entries())

    async def action_mark_range(self) -> None:
        if self.is_ranging or not self.rows:
            self._anchor = None
            self.marks_changed()
        else:
            self._anchor, self._marked_before = self.cursor, set(self.marked)
            self._stretch(self.cursor, self.cursor)

    def action_back(self) -> None:
        if self.is_ranging:
            self.set_marks([e for e in self.marked.values() if e.id in self._marked_before])
            return
        if not any(peer.marked for peer in self.peers):
            self.workspace.fresh.clear()
            self.app.clear_notifications()
        for peer in self.peers:
            peer.set_marks(())

    def commands(self) -> EntryCommands:
        return EntryCommands(self)

    async def action_do(self, command: str) -> None:
        try:
            await getattr(self.commands(), command)()
        except GlmemError as error:
            self.workspace.say(str(error), failed=True)


class FlatEntries(EntryList[Entry]):
    """Entries from anywhere, one to a row, each with a remark at its right."""

    def __init__(self, workspace: Workspace, remark: Callable[[Entry], Sequence[Piece]]) -> None:
        super().__init__(workspace, self._line, attrgetter("id"))
        self._remark = remark
        self._has_pins = False

    def entry_of(self, row: Entry) -> Entry:
        return row

    def all_entries(self) -> Sequence[Entry]:
        return self.rows

    def reveal(self, entry: Entry) -> bool:
        self.go_to(index := self.index_of(entry))
        return index is not None

    def show(self, rows: Sequence[Entry]) -> None:
        """A mark goes with its row, so that no key acts on what is not listed."""
        self._has_pins = has_pins(rows)
        if self.marked:
            self.marked = {entry.id: entry for entry in rows if entry.id in self.marked}
        super().show(rows)
        self.marks_changed()

    def drop_vanished(self) -> None:
        """Remove the rows of deleted entries now, so that a quick next key meets the next entry."""
        found = self.workspace.contents.find(entry.id for entry in self.rows)
        self.show([found[entry.id] for entry in self.rows if entry.id in found])

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double and self.screen.is_modal:
            self.app.call_later(self.action_do, "edit")

    def _line(self, entry: Entry) -> Line:
        left = [self.sign(entry), pin_piece(entry, self._has_pins)]
        left += place_pieces(entry, self._width // 2)
        left += text_pieces(entry, self._width, None, reveal=self.workspace.reveal)
        return Line(left, [*self.flag(entry), *self._remark(entry)], 2)


# What the keys of a list of entries do to the stores.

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
        self, work: Callable[[Memory], list[Entry]], done: str | Callable[[list[Entry]], str] = ""
    ) -> None:
        if await self.workspace.attempt(work, done) is not None:
            self._unmark()

    async def open(self, dialog: Screen[None] | None) -> None:
        if dialog:
            await self.app.push_screen(dialog)

    def adder(
        self, scope: Scope, file: str, like: Entry | None = None
    ) -> Callable[[str], Awaitable[None]]:
        type, pinned, cues, before, folder, _ = Marks.of(like) if like else NO_MARKS
        file = names.MEMORY if names.kind_of(file) is FileKind.SLOT else file

        def work(memory: Memory, text: str) -> Entry:
            return memory.add(
                text, scope, file, type=type, pinned=pinned, cues=cues, before=before, folder=folder
            )

        async def add(text: str) -> None:
            self.list.reveal(await self.workspace.change(lambda memory: work(memory, text)))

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
            edited, copy = edit_copy(self.app, entry.text.encode() + b"\n")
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
            self.workspace.say(f"Not archived: {describe_entries(staying[:1])} {why}. M moves it.")
            return
        done = f"Archived {describe_entries(going)}: {ARCHIVED_MEANS}. {UNDO_HINT}"
        if staying:
            left = counted(len(staying), "entry stays", "entries stay")
            done += f" {left} marked: what is global, private or a slot is not archived."
        store_of = self.workspace.memory.store
        warning = exposure(store_of, going, store_of(Scope.LOCAL), ARCHIVE)

        async def archive() -> None:
            attempt = self.workspace.attempt
            if await attempt(lambda m: m.archive(*going, expose=bool(warning)), done) is not None:
                self._unmark(but=staying)

        if warning:
            body = plain(warning, "$text-warning")
            await self.open(
                Confirm(f"Archive {describe_entries(going)}?", body, "archive", archive)
            )
        else:
            await archive()

    async def promote_told(self) -> None:
        from glmem.query.archiving import promote

        if entries := self._selection():
            await self._on_selection(
                lambda memory: promote(memory, entries),
                lambda done: f"Promoted {describe_entries(done)}: pinned, told first. {UNDO_HINT}",
            )

    async def demote_told(self) -> None:
        from glmem.query.archiving import demote

        def told(done: list[Entry]) -> str:
            now = ARCHIVED_MEANS if any(e.file == ARCHIVE for e in done) else "no longer pinned"
            return f"Demoted {describe_entries(done)}: {now}. {UNDO_HINT}"

        if entries := self._selection():
            await self._on_selection(lambda memory: demote(memory, entries), told)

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
                lambda m: m.pin(*entries, pinned=on),
                lambda done: f"{verb} {describe_entries(done)}.",
            )

    async def set_type(self) -> None:
        if not (entries := self._selection()):
            return

        async def apply(type: EntryType | None) -> None:
            await self._on_selection(lambda memory: memory.set_type(*entries, type=type))

        types: list[EntryType | None] = [*EntryType, None]
        options = [(str(type or "no type"), type) for type in types]
        start = types.index(entries[0].type) if entries[0].type else 0
        await self.open(Choose(f"Type of {describe_entries(entries)}", options, apply, start))

    async def set_cues(self) -> None:
        if not (entry := self.list.entry):
            return self.workspace.say("Move to an entry first.")

        async def save(text: str) -> None:
            await self.workspace.change(lambda memory: memory.set_cues(entry, cues=text))

        hint = "tasks and symptoms that it bears on, with commas: release, 배포, ship it"
        return await self.open(
            Ask(f"Cues of {describe_entries([entry])}", save, ", ".join(entry.cues), hint)
        )

    async def set_before(self) -> None:
        if not (entry := self.list.entry):
            return self.workspace.say("Move to an entry first.")

        async def save(text: str) -> None:
            await self.workspace.change(lambda memory: memory.set_before(entry, before=text))

        title = f"Give {describe_entries([entry])} before"
        hint = "the first words of commands, with commas: npm publish, git push --force"
        return await self.open(Ask(title, save, ", ".join(entry.before), hint))

    async def copy(self) -> None:
        """What the screen would show: a credential stays masked until it is revealed."""
        if not (entries := self._selection()):
            return
        text = "\n\n".join(entry.placed_text for entry in entries)
        shown = text if self.workspace.reveal else mask(text)
        self.app.copy_to_clipboard(shown)
        masked = "" if shown == text else ", with credentials masked (v reveals them)"
        self.workspace.say(f"Copied {describe_entries(entries)}{masked}.")

    async def purge(self) -> None:
        if entry := self.list.entry:
            await ask_to_purge(self.app, self.workspace, entry)
        else:
            self.workspace.say("Move to the entry to purge first.")


def _all_of(removed: list[Entry]) -> str:
    """Text typed at the end of a file joins the last entry, so a removal says how much it took."""
    lines = removed[0].text.count("\n") + 1
    if len(removed) == 1 and lines > 1:
        return f"{describe_entries(removed)} (all {lines:,} lines)"
    return describe_entries(removed)
