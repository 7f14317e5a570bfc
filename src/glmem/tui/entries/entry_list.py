"""Lists of entries: their marks, and the keys that all of them share."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

from textual.message import Message

from glmem.store.errors import GlmemError
from glmem.store.model import Entry
from glmem.tui.entries.entry_rows import Columns, place_pieces, text_pieces
from glmem.tui.keys import bind
from glmem.tui.widgets.row_list import Line, Piece, RowList
from glmem.tui.workspace import Workspace

if TYPE_CHECKING:
    from glmem.tui.entries.entry_commands import EntryCommands

T = TypeVar("T")


class EntryList(RowList[T]):
    BINDINGS = [
        bind("e", "do('edit')", "edit", "Edit the entry in place", show=True),
        bind(
            "d,delete",
            "do('delete')",
            "delete",
            "Delete the entry, the marked ones, or the file",
            show=True,
        ),
        bind(
            "A",
            "do('archive')",
            "archive",
            "Archive: not told at the start, but still searched and recalled",
            show=True,
        ),
        bind(
            "M",
            "do('promote')",
            "move",
            "Move to MEMORY.md, a note, or another store or project",
            show=True,
        ),
        bind("space", "mark", "mark", "Mark the entry, or all in a file or folder", show=True),
        bind("V", "mark_range", "range", "Mark from here to where you move; again to stop"),
        bind("p", "do('pin')", "pin", "Pin or unpin: injected first, and safe from agents"),
        bind("t", "do('set_type')", "type", "Change the type"),
        bind(
            "c", "do('set_cues')", "cues", "Edit the cues: the tasks and symptoms that call it up"
        ),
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
        if (injection := self.workspace.injection) is None:
            return ("· ", "muted")
        return ("● ", "good") if (whole or entry).id in injection.context.ids else ("○ ", "muted")

    def shows_every_mark(self) -> bool:
        top = self.scroll_offset.y
        visible = map(self.entry_of, self.rows[top : top + self.size.height])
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
        from glmem.tui.entries.entry_commands import EntryCommands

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
        self._columns = Columns()

    def entry_of(self, row: Entry) -> Entry:
        return row

    def all_entries(self) -> Sequence[Entry]:
        return self.rows

    def reveal(self, entry: Entry) -> bool:
        self.go_to(index := self.index_of(entry))
        return index is not None

    def show(self, rows: Sequence[Entry]) -> None:
        """A mark goes with its row, so that no key acts on what is not listed."""
        self._columns = Columns.of(rows)
        if self.marked:
            self.marked = {entry.id: entry for entry in rows if entry.id in self.marked}
        super().show(rows)
        self.marks_changed()

    def drop_vanished(self) -> None:
        """At once, so that a quick next key meets the next entry before the list is made anew."""
        found = self.workspace.contents.find(entry.id for entry in self.rows)
        self.show([found[entry.id] for entry in self.rows if entry.id in found])

    def _line(self, entry: Entry) -> Line:
        left = [self.sign(entry), *self._columns.pieces(entry, self._width // 2)]
        left += place_pieces(entry, self._width // 2)
        left += text_pieces(entry, self._width, None, reveal=self.workspace.reveal)
        return Line(left, self._remark(entry))
