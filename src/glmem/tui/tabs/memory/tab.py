"""The Memory tab's layout, keys, filter and search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.geometry import Size, clamp

from glmem.query.language import Facts, split_filters
from glmem.query.matching import matching
from glmem.search.ranking import match_spans
from glmem.search.recall import Recall
from glmem.store.format.names import MEMORY
from glmem.store.model import Entry, Scope
from glmem.text.display import counted
from glmem.tui.contents import Contents
from glmem.tui.entries.preview import Preview
from glmem.tui.entries.rows import row_text
from glmem.tui.jobs import Job, from_thread
from glmem.tui.keys import bind
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.tabs.tab import ZOOM, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import gauge
from glmem.tui.widgets.fields import QueryBar
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace

# How the two stores' panes share the screen.

_SIDE_BY_SIDE_FROM = 100
_AROUND_TEXT = 32
"""The cells of a row that its border, signs, type and age take."""


def share_of(scope: Scope, contents: Contents, screen: Size) -> tuple[int, bool]:
    """The percentage that the pane in use gets, and whether the two stand side by side."""
    own, other = contents.counts[scope], contents.counts[scope.other]
    if screen.width >= _SIDE_BY_SIDE_FROM:
        file = contents.file(scope, MEMORY)
        needed = 100 * ((file.text_cells if file else 0) + _AROUND_TEXT) // screen.width
        is_larger = own > other
        return clamp(needed, 60, 72) if is_larger else clamp(needed, 50, 60), True
    height = max(1, screen.height * 7 // 10 - 1)

    def to_show(entries: int) -> int:
        """With the file's row and the border."""
        return 100 * (max(3, entries + 1) + 2) // height + 1

    share = 100 - min(to_show(other), 35)
    return min(share, to_show(own)) if scope is Scope.GLOBAL else share, False


# The Memory tab's layout, keys, filter and search.

_LEGEND = "● injected   ○ not injected   ★ pinned   ✓ marked   ? explains the rest"
_SEARCH_HINT = "a question in plain words; filters such as type:bug narrow it"


class MemoryTab(Tab):
    BINDINGS = [
        bind("slash", "filter", "filter", "Filter both trees as you type", show=True),
        bind("s", "search", "search", "Ranked search, for a question in plain words"),
        bind("o", "order", "order", "Order by age, size or recalls, or as in the file"),
        ZOOM,
        bind("n", "next_new", "", "Go to the next new entry"),
        bind("tab,shift+tab", "other_pane", "other pane", "Go to the other pane"),
        bind(
            "enter,down",
            "accept",
            "go on",
            "Go from the filter to its results; outside a project, create a store",
            show=True,
        ),
        bind(
            "escape", "clear_filter", "clear", "Clear the filter or search, or the zoom", show=True
        ),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.panes = [StorePane(workspace, scope) for scope in Scope]
        for pane in self.panes:
            pane.peers = self.panes
        self.pane = self.panes[1]
        self._stores = Container(*self.panes, id="stores")
        self._preview = Preview(workspace)
        self._bar = QueryBar()
        self._is_ranked = False
        self._applied = ""
        self._searching = Job["RankedResults"](self, self._show_results, delay=0.05)
        self._looked_at: str | None = None
        self._shares: object = None

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._stores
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
            asks_facts = pane.filter and pane.filter.states
            if topic is Topic.FILES or (topic is Topic.INJECTION and asks_facts):
                pane.forget_vanished()
                pane.rebuild()
            elif topic is Topic.INJECTION:
                pane.refresh()
        if topic in (Topic.FILES, Topic.INJECTION):
            self._share_room()
            self._show_preview()

    def on_resize(self) -> None:
        self._share_room()

    def _share_room(self) -> None:
        if self.zoomed:
            self.zoom(self.pane)
        mine, other = self.pane, self.panes[self.pane is self.panes[0]]
        share, is_wide = share_of(mine.scope, self.workspace.contents, self.app.size)
        if (shares := (mine, is_wide, share)) != self._shares:
            self._shares = shares
            self._stores.styles.layout = "horizontal" if is_wide else "vertical"
            for pane, part in ((mine, share), (other, 100 - share)):
                pane.styles.width = f"{part}fr" if is_wide else "1fr"
                pane.styles.height = "1fr" if is_wide else f"{part}fr"

    def _show_preview(self) -> None:
        node, preview = self.pane.current, self._preview
        if node is None:
            preview.show_text("", plain(_LEGEND, MUTED))
        elif node.entry:
            preview.show_entry(node.entry, node.whole)
        elif node.stretch:
            title = (
                f"{node.label or node.files[0].name} · {counted(node.total, 'entry', 'entries')}"
            )
            preview.show_text(title, _first_lines(node.stretch), node.key)
        elif node.file and node.file.entries and not node.file.document.problem:
            size = counted(len(node.file.entries), "entry", "entries")
            preview.show_file(f"{node.key} · {size}", node.file.document)
        else:
            preview.show_text(node.key.rstrip("/"), _summary(node), node.key)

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
        self._share_room()
        self.screen.set_focus(pane)
        self._show_preview()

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
        self._show_preview()

    async def on_row_list_clicked(self) -> None:
        if self.pane.scope not in self.workspace.contents.files:
            await self.pane.action_do("initialise")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "accept":
            return self._bar.is_typing or self.pane.scope not in self.workspace.contents.files
        if action == "clear_filter":
            return (self._bar.is_open or bool(self.zoomed)) and not self.pane.is_ranging
        return action == "other_pane" or not self._bar.is_typing

    def action_other_pane(self) -> None:
        self._focus(self.pane if self._bar.is_typing else self.panes[self.pane is self.panes[0]])

    async def action_order(self) -> None:
        from glmem.query.matching import Order

        await self.workspace.read_facts()
        orders = [None, *Order, None]
        order = orders[orders.index(self.pane.order) + 1]
        for pane in self.panes:
            pane.set_order(order)

    def action_next_new(self) -> None:
        current = self.pane.current
        waiting = [e for e in self.workspace.fresh.values() if not current or e.id != current.key]
        if waiting:
            self.jump_to(waiting[0])
        else:
            self.workspace.say("Nothing else is new.")

    def action_clear_filter(self) -> None:
        if not self._bar.is_open:
            self.zoom(None)
        self._close_query()
        self._focus(self.pane)
        self.refresh_bindings()

    # The filter and the ranked search share one line of input.

    async def action_filter(self) -> None:
        await self._open_query(ranked=False)

    async def action_search(self) -> None:
        await self._open_query(ranked=True)

    async def _open_query(self, *, ranked: bool) -> None:
        self._is_ranked = ranked
        await self._bar.open(self._label)
        self.workspace.read_facts_later()
        if self._bar.input.value:
            self._apply()
        self._hint()

    @property
    def _label(self) -> str:
        return "search" if self._is_ranked else "filter"

    def _close_query(self) -> None:
        self._bar.close()
        if self._applied:
            self._apply()

    async def action_accept(self) -> None:
        if not self._bar.is_typing:
            await self.pane.action_do("initialise")
            return
        if self._bar.input.value != self._applied:
            self._apply()
        self._hint(is_finished=True)
        self._focus(self.pane)

    def on_input_changed(self) -> None:
        if self._bar.input.value != self._applied:
            self._apply()

    def _hint(self, *, is_finished: bool = False) -> None:
        """A filter that is still unfinished at enter is not applied, which must not go unsaid."""
        from glmem.query import language
        from glmem.query.language import Query, split_filters

        text = self._applied
        problem = (split_filters(text)[1] if self._is_ranked else Query.typed(text)).problem
        if is_finished and not (problem or self._is_ranked):
            problem = Query.typed(f"{text} ").problem
        hint = _SEARCH_HINT if self._is_ranked else language.hint(text)
        self._bar.hint(problem or hint, is_problem=bool(problem))

    def _apply(self) -> None:
        from glmem.query.language import Query

        self._applied = self._bar.input.value
        self._hint()
        if self._is_ranked and self._applied.strip():
            self._search()
            return
        query = Query.typed(self._applied)
        for pane in self.panes:
            pane.narrow(query)
        self._prefer_a_pane_with_rows()

    def _search(self) -> None:
        query, workspace = self._applied, self.workspace

        def show_progress(bar: str) -> None:
            from_thread(self, lambda: self._bar.label.update(bar or self._label))

        def work() -> RankedResults:

            return search(workspace.recall, query, workspace.facts, show_progress)

        self._searching.request(work)

    def _show_results(self, results: RankedResults) -> None:
        if results.query != self._applied or not self._is_ranked:
            return
        for pane in self.panes:
            hits = [entry for entry in results.entries if entry.scope is pane.scope]
            pane.show_hits(results.query, hits, results.spans)
        if self._bar.is_typing and results.entries:
            self.pane = self.panes[results.entries[0].scope is Scope.LOCAL]
        self._prefer_a_pane_with_rows()

    def _prefer_a_pane_with_rows(self) -> None:
        if self._bar.is_typing and not self.pane.rows:
            self.pane = self.panes[not self.panes[0].rows]
        self._share_room()
        self._show_preview()


def _first_lines(entries: Sequence[Entry]) -> Content:
    return Content("\n".join(f"• {row_text(entry.text, 100)}" for entry in entries[:40]))


def _summary(node: Node) -> Content:
    size = counted(node.total, "entry", "entries")
    lines = [plain(f"{size} in {counted(len(node.files), 'file')}" if node.is_group else size)]
    problems = [file.document.problem for file in node.files if file.document.problem]
    lines += [plain(f"! {problem}", "$text-error") for problem in problems[:20]]
    if node.is_group:
        titles = (
            file.name.removeprefix(file.folder).removesuffix(".md") for file in node.files[:60]
        )
        lines.append(plain(one_line(", ".join(titles), 1000), MUTED))
    return Content("\n").join(lines)


# Ranked search for the Memory tab.

_HITS, _CANDIDATES = 50, 1000
_BAR_FROM_BYTES = 500_000
_BAR_CELLS = 10


@dataclass(frozen=True)
class RankedResults:
    query: str
    """As it was typed."""
    words: str
    entries: Sequence[Entry]

    def spans(self, text: str) -> list[tuple[int, int]]:
        return match_spans(text, self.words)


def search(
    recall: Recall, query: str, facts: Facts, show_progress: Callable[[str], None]
) -> RankedResults:
    """Blocks while the index is built, giving `show_progress` a bar to draw, and "" at the end."""

    def progress(done: int, total: int) -> None:
        if total >= _BAR_FROM_BYTES:
            show_progress(f"indexing {gauge(done, total, _BAR_CELLS).plain} {done / total:.0%}")

    try:
        recall.sync(progress)
    finally:
        show_progress("")
    words, filters = split_filters(query)
    # Filters are applied to the hits, so with any there have to be more to choose from.
    hits = recall.search(words, _CANDIDATES if filters else _HITS).hits if words else []
    return RankedResults(
        query, words, matching(filters, (hit.entry for hit in hits), facts)[:_HITS]
    )
