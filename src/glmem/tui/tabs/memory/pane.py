"""One store as a tree: its folds, its marks, and how its rows look."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.model import Entry, Scope
from glmem.text.display import age, compact, counted
from glmem.tui.contents import File
from glmem.tui.keys import bind
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.memory.filtering import Filter, Matches
from glmem.tui.tabs.memory.tree_rows import Folds, Node, Outline, Shown, ancestors
from glmem.tui.widgets.row_list import Line, Piece, RowList, highlighted
from glmem.tui.workspace import Workspace

Spans = Callable[[str], Sequence[tuple[int, int]]]
_EMPTY = {
    Scope.GLOBAL: ("No global memory yet.", "Press a to add what holds in every project."),
    Scope.LOCAL: ("No memory for this project yet.", "Press a to add some, or ask pi to remember."),
}
_NO_STORE = ("This folder has no memory of its own.", "Press enter to create .pi-gl-mem/ here.")
_NOTHING_MATCHED: tuple[int, Filter, Matches] = (-1, Filter(), {})
_NO_MATCH = ("Nothing here matches.", "Press esc to see everything.")


class StorePane(RowList[Node]):
    BINDINGS = [
        bind("right,l", "open", "open", "Open a folder, a file, or an entry into its parts"),
        bind("left,h", "close", "close", "Close it, or go to its parent"),
        bind("enter", "fold", "open/close", "Open or close"),
    ]

    def __init__(self, workspace: Workspace, scope: Scope) -> None:
        super().__init__(self._line, lambda node: node.key, id=scope.value)
        self.workspace, self.scope = workspace, scope
        self.outline = Outline()
        self.marked: dict[str, Entry] = {}
        self.shown: Shown = {}
        self.filter = Filter()
        self.hits: Sequence[Entry] | None = None
        """The results of a ranked search, which stand in for the tree."""
        self.spans: Spans = self.filter.spans
        self._folds, self._filter_folds = Folds(), Folds(everything_open=True)
        self._fresh_files: set[str] = set()
        self._question = ""
        self._matched: tuple[int, Filter, Matches] = _NOTHING_MATCHED

    @property
    def folds(self) -> Folds:
        return self._filter_folds if self.filter else self._folds

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filter) or self.hits is not None

    def narrow(self, filter: Filter) -> None:
        """Show what passes a filter. Without one, the tree comes back with its own folds."""
        was, self.filter, self.hits, self.spans = self.current, filter, None, filter.spans
        self._filter_folds, self._question = Folds(everything_open=True), ""
        if filter:
            self._start_over()
        if was and was.entry and not filter:
            self.reveal(was.entry)
        else:
            self.rebuild()

    def show_hits(self, question: str, hits: Sequence[Entry], spans: Spans) -> None:
        if question != self._question:
            self._start_over()
        self._question, self.filter, self.hits, self.spans = question, Filter(), hits, spans
        self.rebuild()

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
                for entry in reversed(file.entries if file else ()):
                    ids.discard(entry.id)
                    if not ids:
                        break
                for id in ids:
                    del held[id]

    def rebuild(self) -> None:
        workspace = self.workspace
        files = workspace.contents.files.get(self.scope, {})
        if self.hits is not None:
            self.outline = Outline.flat(files, self.hits)
        else:
            if self.filter:
                self.shown = self._filtered(files)
            else:
                self._matched = _NOTHING_MATCHED
                self.shown = {name: file.entries for name, file in files.items()}
            is_bare = len(files) == 1 and not any(
                f.entries or f.document.problem for f in files.values()
            )
            self.outline = Outline() if is_bare else Outline.of(files, self.shown, self.folds)
        self.empty = (
            _NO_STORE if not files else _NO_MATCH if self.is_narrowed else _EMPTY[self.scope]
        )
        had_rows = bool(self.rows)
        self.show(self.outline)
        if not had_rows:
            self.go_to(next((i for i, node in enumerate(self.outline[:4]) if node.entry), 0))
        self.retitle()

    def _filtered(self, files: Mapping[str, File]) -> Shown:
        workspace, (version, earlier, matches) = self.workspace, self._matched
        if version != workspace.contents.version or not self.filter.narrows(earlier):
            matches = {file: (file.entries, file.folded) for file in files.values()}
        matches = self.filter.with_words(matches)
        self._matched = (workspace.contents.version, self.filter, matches)
        shown = {file.name: entries for file, (entries, _) in matches.items()}
        injected = workspace.injection.context.ids if workspace.injection else ()
        for test in self.filter.tests(workspace.fresh, injected):
            shown = {
                name: left
                for name, entries in shown.items()
                if (left := list(filter(test, entries)))
            }
        return shown

    def retitle(self) -> None:
        workspace = self.workspace
        parts = [self.scope.title()]
        if self.scope is Scope.LOCAL and (project := workspace.memory.project):
            parts.append(one_line(project.name, 40))
        if self.scope in workspace.contents.files:
            noun = ("match", "matches") if self.is_narrowed else ("entry", "entries")
            parts.append(counted(self.outline.total, *noun) if workspace.contents.version else "…")
        parts += [f"{len(self.marked):,} marked"] if self.marked else []
        self.border_title = plain(" · ".join(parts))
        news = [entry for entry in workspace.fresh.values() if entry.scope is self.scope]
        self._fresh_files = {entry.file for entry in news}
        # What is new may be far below the fold, so the border tells it too.
        notice = f"{len(news):,} new (n): {one_line(news[-1].text, 200)}" if news else ""
        self.border_subtitle = plain(notice) if news else None

    def index_of(self, row: Node) -> int | None:
        if (current := self.current) and current.key == row.key:
            return self.cursor
        return self.outline.find(row.key, row.entry.file if row.entry else "")

    def reveal(self, entry: Entry) -> bool:
        """Put the cursor on an entry, opening what holds it. False if it is not there."""
        self.folds.toggled.update(dict.fromkeys(ancestors(entry.file), True))
        self.rebuild()
        index = self.outline.find(entry.id, entry.file)
        self.go_to(index)
        return index is not None

    def reveal_file(self, name: str) -> None:
        self.folds.toggled.update(dict.fromkeys(ancestors(name), True))
        self.rebuild()
        self.go_to(self.outline.find(name))

    def shows_every_mark(self) -> bool:
        top = self.scroll_offset.y
        return self.marked.keys() <= {
            node.key for node in self.outline[top : top + self.size.height]
        }

    def entries_under(self, node: Node) -> list[Entry]:
        """A row's entry, or all that are shown in its file or group."""
        return (
            [node.entry]
            if node.entry
            else [e for f in node.files for e in self.shown.get(f.name, ())]
        )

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
        if not node.entry:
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
        indent = ("  " * node.depth, "")
        return (
            self._entry_line(node, node.entry, indent)
            if node.entry
            else self._branch_line(node, indent)
        )

    def _entry_line(self, node: Node, entry: Entry, indent: Piece) -> Line:
        workspace = self.workspace
        if entry.id in self.marked:
            sign = ("✓ ", "accent")
        elif workspace.injection is None:
            sign = ("· ", "muted")
        elif (node.whole or entry).id in workspace.injection.context.ids:
            sign = ("● ", "good")
        else:
            sign = ("○ ", "muted")
        left = [indent, sign, ("▾ " * node.is_open, "muted"), ("★ " * entry.pinned, "warn")]
        left.append((f"{entry.type}  " if entry.type else "", "accent"))
        text = one_line(entry.text, 2000 if self.is_narrowed else 300, reveal=workspace.reveal)
        spans = sorted(self.spans(text[: self._width]) or self.spans(text))
        if spans and spans[0][1] > self._width // 2:
            text = "…" + text[max(0, spans[0][0] - 10) :]
            spans = sorted(self.spans(text[: self._width]))
        is_indirect = self.hits is not None and not spans
        right = [("new " * (entry.id in workspace.fresh), "warn"), (age(entry.when), "muted")]
        return Line([*left, *highlighted(text, spans, "muted" * is_indirect)], right)

    def _branch_line(self, node: Node, indent: Piece) -> Line:
        left = [indent, ("▾ " if node.is_open else "▸ ", "muted"), (one_line(node.label), "strong")]
        if problem := next((f.document.problem for f in node.files if f.document.problem), ""):
            left.append(("  ! " + ("" if node.is_group else _cause(problem, node.label)), "bad"))
        is_new = self._fresh_files and any(file.name in self._fresh_files for file in node.files)
        right = [
            ("new " * bool(is_new), "warn"),
            (f"{node.total:,}", ""),
            (f"{self._weight(node):>8}", "muted"),
        ]
        return Line(left, right)

    def _weight(self, node: Node) -> str:
        """What a MEMORY.md costs in the prompt; for anything else, how long ago it was added to."""
        injection = self.workspace.injection
        if node.key == names.MEMORY:
            return f"{compact(injection.tokens[self.scope])} t" if injection else ""
        is_log = node.files[0].document.kind is FileKind.DAILY
        latest = [file.latest for file in (node.files[:1] if is_log else node.files) if file.latest]
        return age(max(latest, key=lambda entry: entry.time or "").when) if latest else ""


def _cause(problem: str, label: str) -> str:
    """The problem without the path, which the row already gives."""
    return one_line(problem.partition(label)[2].lstrip(": ") or problem)
