"""One store as a tree: what it shows, in which order, and what is folded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

from glmem.store.format import names
from glmem.store.model import Entry, Scope
from glmem.text.display import counted
from glmem.tui.contents import File
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.entries.entry_rows import Columns, Spans, row_text
from glmem.tui.keys import bind, bind_move
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.memory.tree_lines import branch_line, entry_line
from glmem.tui.tabs.memory.tree_rows import HEAD, Arrange, Folds, Node, Outline, Shown, ancestors
from glmem.tui.widgets.row_list import Line, RowList
from glmem.tui.workspace import Workspace

if TYPE_CHECKING:
    from glmem.query.language import Query
    from glmem.query.ordering import Order
    from glmem.tui.entries.entry_commands import EntryCommands

_EMPTY = {
    Scope.GLOBAL: ("No global memory yet.", "Press a to add some."),
    Scope.LOCAL: ("No memory for this project yet.", "Press a to add some, or ask pi to remember."),
}
_NO_STORE = ("This folder has no memory of its own.", "Press enter to create .pi-gl-mem/ here.")
_NO_MATCH = ("Nothing here matches.", "Press esc to see everything.")
GAP_FROM = 60
"""A long-term file of this many entries opens with its middle folded away."""


class StorePane(EntryList[Node]):
    BINDINGS = [
        bind("a", "do('add')", "add", "Add an entry to this file", show=True),
        bind("N", "do('new_file')", "new", "Create a note, a slot or a private entry"),
        bind("r", "do('rename')", "", "Rename the note or slot"),
        bind_move("right,l", "open", "Open a folder, a file, or an entry into its parts"),
        bind_move("left,h", "close", "Close it, or go to its parent"),
        bind_move("enter", "fold", "Open or close"),
    ]

    def __init__(self, workspace: Workspace, scope: Scope) -> None:
        super().__init__(workspace, self._line, lambda node: node.key, id=scope.value)
        self.scope = scope
        self.outline = Outline()
        self.shown: Shown = {}
        self.filter: Query | None = None
        self.hits: Sequence[Entry] | None = None
        """The results of a ranked search, which stand in for the tree."""
        self.hit_columns = Columns()
        self.spans: Spans | None = None
        self.order: Order | None = None
        self.fresh_files: set[str] = set()
        self._folds, self._filter_folds = Folds(), Folds(everything_open=True)
        self._question = ""
        self._has_opened = False

    @property
    def folds(self) -> Folds:
        return self._filter_folds if self.filter else self._folds

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filter) or self.hits is not None

    def narrow(self, filter: Query | None) -> None:
        """Show what passes a filter. Without one, the tree comes back with its own folds."""
        was, self.filter, self.hits = self.entry, filter or None, None
        self.spans = filter.spans if filter else None
        self._filter_folds, self._question = Folds(everything_open=True), ""
        if filter:
            self._start_over()
        if was and not filter:
            self.reveal(was)
        else:
            self.rebuild()

    def show_hits(self, question: str, hits: Sequence[Entry], spans: Spans) -> None:
        if question != self._question:
            self._start_over()
        self._question, self.filter, self.hits, self.spans = question, None, hits, spans
        self.hit_columns = Columns.of(hits)
        self.rebuild()

    def set_order(self, order: Order | None) -> None:
        """The cursor goes to the top of its file, since what comes first is what was asked for."""
        self.order, file = order, self.current.file if self.current else None
        self._anchor = None
        self.rebuild()
        index = self.outline.find(file.name) if file else None
        self.go_to(0 if index is None else index)
        self.go_to(self.cursor + bool(self.current and self.current.is_open))

    def _start_over(self) -> None:
        self.rows, self.cursor = (), 0
        self.scroll_to(y=0, animate=False, immediate=True)

    def forget_vanished(self) -> None:
        """Drop the marks of entries that are gone, so that no key acts on what is not there."""
        contents, fresh = self.workspace.contents, self.workspace.fresh
        for held in (self.marked, self.folds.split, fresh):
            by_file: defaultdict[str, set[str]] = defaultdict(set)
            for entry in held.values():
                if entry.scope is self.scope and not (
                    entry.part and held is self.marked and self.folds.split
                ):
                    by_file[entry.file].add(entry.id)
            for name, ids in by_file.items():
                file = contents.file(self.scope, name)
                for id in ids - {entry.id for entry in (file.entries if file else ())}:
                    del held[id]

    def rebuild(self) -> None:
        files = self.workspace.contents.files.get(self.scope, {})
        self._fold_long_files(files)
        self.outline = self._laid_out_from(files)
        # Others' changes must not push the entry under the cursor into a gap.
        if (was := self.entry) and self._folds.newest and self._bring_out(was, gaps_only=True):
            self.outline = self._laid_out_from(files)
        self.empty = (
            _NO_STORE if not files else _NO_MATCH if self.is_narrowed else _EMPTY[self.scope]
        )
        had_rows = bool(self.rows)
        self.show(self.outline)
        if not had_rows:
            self.go_to(next((i for i, node in enumerate(self.outline[:4]) if node.entry), 0))
        self.retitle()

    def _laid_out_from(self, files: Mapping[str, File]) -> Outline:
        arrange = self._arrangement()
        if self.hits is not None:
            return Outline.flat(files, arrange(self.hits) if arrange else self.hits)
        if self.filter:
            from glmem.query.matching import Matcher

            self.shown = Matcher[File]().match(self.filter, files.values(), self.workspace.facts)
        else:
            self.shown = {name: file.entries for name, file in files.items()}
        if len(files) == 1 and not any(f.entries or f.document.problem for f in files.values()):
            return Outline()
        return Outline.of(files, self.shown, self.folds, arrange)

    def _arrangement(self) -> Arrange | None:
        if (order := self.order) is None:
            return None
        from glmem.query.ordering import ordered

        recalls = self.workspace.facts.recalls
        return lambda entries: ordered(entries, order, recalls)

    def _fold_long_files(self, files: Mapping[str, File]) -> None:
        """On opening, so that the newest entries and what follows the file are in sight."""
        newest = self._folds.newest
        long = [f for name in names.LONG_TERM if (f := files.get(name))]
        if not self._has_opened:
            self._has_opened = True
            newest.update((f.name, set()) for f in long if len(f.entries) >= GAP_FROM)
        others = len({file.folder or file.name for file in files.values()}) if newest else 0
        # Before the first frame the pane has no height to fill.
        for file in long if self.workspace.is_started else ():
            if file.name in newest and self._folds.gap_end(file) == len(file.entries):
                room, count = self.size.height - others - 1 - _rows(file.entries[:HEAD]), HEAD
                while count < len(file.entries) and _rows(file.entries[-count - 1 :]) <= room:
                    count += 1
                newest[file.name] = {entry.id for entry in file.entries[-count:]}

    def _bring_out(self, entry: Entry, *, gaps_only: bool = False) -> bool:
        """Open what hides an entry inside its file. False if nothing does."""
        node = self.outline.hiding(entry)
        if node and node.is_gap:
            self.folds.newest[entry.file].add(entry.id)
        elif node and not gaps_only:
            self.folds.toggled[node.key] = True
        return bool(node)

    def retitle(self) -> None:
        workspace = self.workspace
        parts = [self.scope.title()]
        if self.scope is Scope.LOCAL and (project := workspace.memory.project):
            parts.append(one_line(project.name, 40))
        if self.scope in workspace.contents.files:
            noun = ("match", "matches") if self.is_narrowed else ("entry", "entries")
            parts.append(counted(self.outline.total, *noun) if workspace.is_started else "…")
        parts += [self.marks_label, self.order.label if self.order else ""]
        self.border_title = plain(" · ".join(filter(None, parts)))
        news = [entry for entry in workspace.fresh.values() if entry.scope is self.scope]
        self.fresh_files = {entry.file for entry in news}
        # What is new may be far below the fold, so the border tells it too.
        notice = f"{len(news):,} new (n): {row_text(news[-1].text, 200)}" if news else ""
        self.border_subtitle = plain(notice) if news else None

    def marks_changed(self) -> None:
        self.retitle()
        super().marks_changed()

    def index_of(self, row: Node) -> int | None:
        if (current := self.current) and current.key == row.key:
            return self.cursor
        return self.outline.find(row.key, row.entry.file if row.entry else "")

    def reveal(self, entry: Entry) -> bool:
        """Put the cursor on an entry, opening what holds it. False if it is not there."""
        self.folds.toggled.update(dict.fromkeys(ancestors(entry.file), True))
        self.rebuild()
        while self._bring_out(entry):
            self.rebuild()
        index = self.outline.find(entry.id, entry.file)
        self.go_to(index)
        return index is not None

    def reveal_file(self, name: str) -> None:
        self.folds.toggled.update(dict.fromkeys(ancestors(name), True))
        self.rebuild()
        self.go_to(self.outline.find(name))

    def entry_of(self, row: Node) -> Entry | None:
        return row.entry

    def entries_under(self, row: Node) -> Sequence[Entry]:
        """A row's entry, or all that are shown under its heading or in its file or group."""
        if row.entry or row.stretch:
            return [row.entry] if row.entry else row.stretch
        return [entry for file in row.files for entry in self.shown.get(file.name, ())]

    def entries_in_range(self, row: Node) -> Sequence[Entry]:
        """A range takes in what is folded away inside a file, but no file that is closed."""
        if row.entry:
            return [row.entry]
        return () if row.is_open else row.stretch

    def all_entries(self) -> Sequence[Entry]:
        if self.hits is not None:
            return self.hits
        return [entry for shown in self.shown.values() for entry in shown]

    def commands(self) -> EntryCommands:
        from glmem.tui.tabs.memory.tree_commands import TreeCommands

        return TreeCommands(self)

    def action_open(self) -> None:
        if (node := self.current) and (node.is_open or not self._set_open(node, True)):
            self.go_to(self.cursor + node.is_open)

    def action_close(self) -> None:
        if (node := self.current) and not (node.is_open and self._set_open(node, False)):
            self.go_to(self.outline.parent(self.cursor))

    def action_fold(self) -> None:
        if node := self.current:
            self._set_open(node, not node.is_open)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if (node := self.current) and (event.double if node.entry else not event.double):
            self.action_fold()

    def _set_open(self, node: Node, is_open: bool) -> bool:
        if node.is_gap:
            del self.folds.newest[node.files[0].name]
        elif not node.entry:
            self.folds.toggled[node.key] = is_open
        elif not is_open:
            self.folds.split.pop(node.key, None)
        elif self.hits is None and node.files[0].document.parts(node.entry):
            self.folds.split[node.key] = node.entry
        else:
            return False
        self.rebuild()
        return True

    def _line(self, node: Node) -> Line:
        if node.entry:
            return entry_line(self, node, node.entry, self._width)
        return branch_line(self, node, self._width)


def _rows(entries: Sequence[Entry]) -> int:
    """With the rows of their headings."""
    return len(entries) + sum(bool(found) for found, _ in groupby(entries, attrgetter("headings")))
