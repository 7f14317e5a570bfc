"""The Memory tab's layout, keys, filter and search."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.widgets import Static

from glmem.store.model import Entry, Scope
from glmem.tui.jobs import Job, from_thread
from glmem.tui.keys import bind
from glmem.tui.tabs.memory.filtering import HINT, Filter
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.preview import Preview
from glmem.tui.tabs.tab import Tab
from glmem.tui.widgets.fields import LineField
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace

if TYPE_CHECKING:
    from glmem.recall.searching import Recall
    from glmem.tui.tabs.memory.ranked_search import Results


class MemoryTab(Tab):
    BINDINGS = [
        bind("slash", "filter", "filter", "Filter both trees as you type", show=True),
        bind("s", "search", "search", "Ranked search, for a question in plain words"),
        bind("a", "do('add')", "add", "Add an entry to this file", show=True),
        bind("e", "do('edit')", "edit", "Edit the entry in place", show=True),
        bind("E", "do('edit_outside')", "editor", "Edit the entry or file in $VISUAL or $EDITOR"),
        bind(
            "d,delete",
            "do('delete')",
            "delete",
            "Delete the entry, the marked ones, or the file",
            show=True,
        ),
        bind("m", "do('move')", "move", "Move to the other store", show=True),
        bind("M", "do('promote')", "promote", "Promote from a log or note to MEMORY.md"),
        bind("p", "do('pin')", "pin", "Pin or unpin: injected first, and safe from agents"),
        bind("t", "do('set_type')", "type", "Change the type"),
        bind("space", "mark", "mark", "Mark the entry, or all in a file or folder"),
        bind("asterisk", "mark_all", "mark all", "Mark all that this pane holds or matches"),
        bind("N", "do('new_file')", "new", "Create a note or a slot"),
        bind("r", "do('rename')", "rename", "Rename the note or slot"),
        bind("X", "do('purge')", "purge", "Purge the entry beyond recovery"),
        bind("n", "next_new", "next new", "Go to the next new entry"),
        bind("tab,shift+tab", "other_pane", "other pane", "Go to the other pane"),
        bind(
            "enter,down",
            "accept",
            "go on",
            "Go from the filter to its results; outside a project, create a store",
            show=True,
        ),
        bind("escape", "clear_filter", "clear", "Clear the filter or search", show=True),
        bind("escape", "back", "back", "Clear the marks, or else what is marked as new"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.panes = [StorePane(workspace, scope) for scope in Scope]
        self.pane = self.panes[1]
        self._preview = Preview(workspace)
        self._prompt = Static(markup=False)
        self._input = LineField()
        self._bar = Horizontal(self._prompt, self._input, id="query")
        self._recall: Recall | None = None
        self._is_ranked = False
        self._applied = ""
        self._searching = Job["Results"](self, self._show_results, delay=0.05)
        self._looked_at: str | None = None

    def compose(self) -> ComposeResult:
        yield self._bar
        yield Container(*self.panes, id="stores")
        yield self._preview

    @property
    def scope(self) -> Scope:
        return self.pane.scope

    def enter(self) -> None:
        self.update_view(Topic.FILES)
        self.screen.set_focus(self.pane)

    def update_view(self, topic: Topic) -> None:
        if topic is Topic.FILES and self._is_ranked and self._applied:
            self._search()
        for pane in self.panes:
            if topic is Topic.FILES or (topic is Topic.INJECTION and pane.filter.states):
                pane.forget_vanished()
                pane.rebuild()
            elif topic is Topic.INJECTION:
                pane.refresh()
        if topic in (Topic.FILES, Topic.INJECTION):
            self._preview.show_node(self.pane.current)

    async def reload(self) -> None:
        """The cursor goes to what came back, since that is what the next key is meant for."""
        if entry := next(iter(self.workspace.restored), None):
            pane = self.panes[entry.scope is Scope.LOCAL]
            if pane.reveal(entry):
                self._focus(pane)

    def jump_to(self, entry: Entry) -> None:
        self._close_query()
        self._focus(self.panes[entry.scope is Scope.LOCAL])
        if not self.pane.reveal(entry):
            self.workspace.say("That entry is no longer there.")

    def _focus(self, pane: StorePane) -> None:
        self.pane = pane
        self.screen.set_focus(pane)
        self._preview.show_node(pane.current)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, StorePane) and self.screen.focused is event.widget:
            self._focus(event.widget)

    def on_row_list_moved(self, event: RowList.Moved) -> None:
        if event.rows is not self.pane:
            return
        node = self.pane.current
        if self._looked_at != (key := node.key if node else None):
            if self.workspace.fresh.pop(self._looked_at or "", None):
                for pane in self.panes:
                    pane.retitle()
                    pane.refresh()
            self._looked_at = key
        self._preview.show_node(node)

    async def on_row_list_clicked(self) -> None:
        if self.pane.scope not in self.workspace.contents.files:
            await self.action_do("initialise")

    async def action_do(self, command: str) -> None:
        from glmem.tui.tabs.memory.commands import Commands

        await self.workspace.load()
        await getattr(Commands(self.workspace, self.pane, self.panes), command)()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "accept":
            return self._is_typing or self.pane.scope not in self.workspace.contents.files
        if action == "clear_filter":
            return self._bar.has_class("-open")
        return action == "other_pane" or not self._is_typing

    @property
    def _is_typing(self) -> bool:
        return self.screen.focused is self._input

    def action_other_pane(self) -> None:
        self._focus(self.pane if self._is_typing else self.panes[self.pane is self.panes[0]])

    async def action_mark(self) -> None:
        await self.workspace.load()
        if node := self.pane.current:
            self._toggle_marks(self.pane.entries_under(node))
            self.pane.go_to(self.pane.cursor + bool(node.entry))

    async def action_mark_all(self) -> None:
        await self.workspace.load()
        pane = self.pane
        in_tree = [entry for shown in pane.shown.values() for entry in shown]
        self._toggle_marks(in_tree if pane.hits is None else pane.hits)

    def _toggle_marks(self, entries: Sequence[Entry]) -> None:
        marked = self.pane.marked
        if all(entry.id in marked for entry in entries):
            for entry in entries:
                del marked[entry.id]
        else:
            marked.update((entry.id, entry) for entry in entries)
        self.pane.retitle()
        self.pane.refresh()

    def action_next_new(self) -> None:
        current = self.pane.current
        waiting = [e for e in self.workspace.fresh.values() if not current or e.id != current.key]
        if waiting:
            self.jump_to(waiting[0])
        else:
            self.workspace.say("Nothing else is new.")

    def action_clear_filter(self) -> None:
        self._close_query()
        self._focus(self.pane)
        self.refresh_bindings()

    def action_back(self) -> None:
        if any(pane.marked for pane in self.panes):
            for pane in self.panes:
                pane.marked.clear()
        else:
            self.workspace.fresh.clear()
            self.app.clear_notifications()
        for pane in self.panes:
            pane.retitle()
            pane.refresh()

    # The filter and the ranked search share one line of input.

    def action_filter(self) -> None:
        self._open_query(ranked=False)

    def action_search(self) -> None:
        self._open_query(ranked=True)

    def _open_query(self, *, ranked: bool) -> None:
        self._is_ranked = ranked
        self._prompt.update("search" if ranked else "filter")
        self._input.placeholder = "a question in plain words; type:bug narrows" if ranked else HINT
        self._bar.add_class("-open")
        self.screen.set_focus(self._input)
        if self._input.value:
            self._apply()

    def _close_query(self) -> None:
        self._bar.remove_class("-open")
        self._input.value = ""
        if self._applied:
            self._apply()

    async def action_accept(self) -> None:
        if not self._is_typing:
            await self.action_do("initialise")
            return
        if self._input.value != self._applied:
            self._apply()
        self._focus(self.pane)

    def on_input_changed(self) -> None:
        if self._input.value != self._applied:
            self._apply()

    def _apply(self) -> None:
        self._applied = self._input.value
        if self._is_ranked and self._applied.strip():
            self._search()
            return
        filter = Filter.parse(self._applied)
        for pane in self.panes:
            pane.narrow(filter)
        self._prefer_a_pane_with_rows()

    def _search(self) -> None:
        query = self._applied

        def show_progress(bar: str) -> None:
            from_thread(
                self,
                lambda: self._prompt.update(bar or ("search" if self._is_ranked else "filter")),
            )

        def work() -> Results:
            from glmem.recall.searching import Recall
            from glmem.tui.tabs.memory.ranked_search import search

            self._recall = self._recall or Recall(self.workspace.memory)
            return search(self._recall, query, show_progress)

        self._searching.request(work)

    def _show_results(self, results: Results) -> None:
        if results.query != self._applied or not self._is_ranked:
            return
        for pane in self.panes:
            hits = [entry for entry in results.entries if entry.scope is pane.scope]
            pane.show_hits(results.query, hits, results.spans)
        if self._is_typing and results.entries:
            self.pane = self.panes[results.entries[0].scope is Scope.LOCAL]
        self._prefer_a_pane_with_rows()

    def _prefer_a_pane_with_rows(self) -> None:
        if self._is_typing and not self.pane.rows:
            self.pane = self.panes[not self.panes[0].rows]
        self._preview.show_node(self.pane.current)
