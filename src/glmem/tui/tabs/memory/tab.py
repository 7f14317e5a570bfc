"""The Memory tab's layout, keys, filter and search."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from glmem.store.activity import Event
from glmem.store.model import Entry, Scope
from glmem.text.display import counted
from glmem.tui.contents import Contents
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.entries.preview import Preview
from glmem.tui.entries.rows import row_text
from glmem.tui.feed import FeedList
from glmem.tui.jobs import Job, from_thread
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.tabs.scratchpad import TaskList
from glmem.tui.tabs.tab import THREE_COLUMNS_FROM, ZOOM, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import gauge
from glmem.tui.widgets.fields import QueryBar
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace

if TYPE_CHECKING:
    from glmem.review.finding import Finding
    from glmem.tui.entries.decisions import Decision

_MOST_LIT = 20
_CHOICES = {"keep_latest": "keep", "keep_this": "keep", "join": "merge", "dismiss": "dismiss"}
"""The choice that a finding must offer for each of these actions."""
Topics = Mapping[Scope, Mapping[str, str]]
_LEGEND = "● told at the start   ○ not told   ★ pinned   ✓ marked   ? explains the rest"
_SEARCH_HINT = "a question in plain words; filters such as type:bug narrow it"


class MemoryTab(Tab):
    BINDINGS = [
        bind_main("slash", "filter", "filter", "Filter both trees as you type"),
        bind("s", "search", "search", "Ranked search, for a question in plain words"),
        bind(
            "o",
            "order",
            "order",
            "Order by age, size or recalls, group by topic, or as in the file",
        ),
        ZOOM,
        bind("n", "next_new", "", "Go to the next new entry"),
        bind_main("w", "told", "told", "Show only what is told at the start"),
        bind_main(
            "exclamation_mark",
            "next_flagged",
            "flagged",
            "Go to the next entry that needs a decision, the worst first",
        ),
        bind(
            "b",
            "keep_latest",
            "keep latest",
            "Keep the finding's latest entry, and delete the others",
        ),
        bind("K", "keep_this", "keep this", "Keep this entry, and delete the finding's others"),
        bind("J", "join", "merge", "Merge the finding's entries into one, in the editor"),
        bind("x", "dismiss", "dismiss", "Dismiss the finding for good"),
        bind("tab", "other_pane", "pane", "Go to the next pane"),
        bind("shift+tab", "previous_pane", "", "Go to the previous pane: from Local, the feed"),
        bind_main(
            "enter,down",
            "accept",
            "go on",
            "Go from the filter to its results; outside a project, create a store",
        ),
        bind_main("escape", "clear_filter", "clear", "Clear the filter or search, or the zoom"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.panes = [StorePane(workspace, scope) for scope in Scope]
        for pane in self.panes:
            pane.peers = self.panes
        self.pane = self.panes[1]
        """The store's pane that was last in use."""
        self.active: RowList[Any] = self.pane
        self._preview = Preview(workspace)
        self.tasks = TaskList(workspace)
        self.feed = FeedList(workspace, self._preview, "Live", mine=False)
        self._left = Container(self.panes[0], self.tasks, id="left")
        self._bar = QueryBar()
        self._is_ranked = False
        self._applied = ""
        self._searching = Job["RankedResults"](self, self._show_results, delay=0.05)
        self._looked_at: str | None = None
        self._shares: object = None
        self._is_by_topic = False
        self._grouping = Job["Topics"](self, self._show_topics)
        self._visited = ("", 0)
        """The key and the rank of the finding that `!` last went to."""
        self._offered: object = None

    def compose(self) -> ComposeResult:
        yield self._bar
        stores = Container(self._left, self.panes[1], id="stores")
        yield Container(stores, Container(self._preview, self.feed, id="side"), id="board")

    @property
    def scope(self) -> Scope:
        return self.pane.scope

    def enter(self) -> None:
        self.update_view(Topic.FILES)
        self.screen.set_focus(self.active)

    def update_view(self, topic: Topic) -> None:
        if topic is Topic.FILES:
            self.panes[1].look_for_conversations()
        if topic is Topic.FILES and self._is_ranked and self._applied:
            self._search()
        for pane in self.panes:
            asks_facts = pane.filter and pane.filter.states
            is_verdict = topic in (Topic.INJECTION, Topic.FINDINGS)
            if topic is Topic.FILES or (is_verdict and asks_facts):
                pane.forget_vanished()
                pane.rebuild()
            elif is_verdict:
                pane.retitle()
                pane.refresh()
        if topic in (Topic.FILES, Topic.ACTIVITY):
            self.feed.update_rows()
            self._light_up()
        if topic in (Topic.FILES, Topic.INJECTION, Topic.FINDINGS):
            self.feed.refresh()
            self.tasks.update_rows()
            self._show_preview()

    def _light_up(self) -> None:
        rows = self.feed.rows[:_MOST_LIT]
        told = [row for row in rows if isinstance(row.source, Event)]
        for pane in self.panes:
            pane.lit = [row for row in told if row.entry and row.entry.scope is pane.scope]
            pane.refresh()

    def _point_at(self, entry: Entry | None) -> None:
        """Bring the entry that is selected in the feed into view in its tree."""
        for pane in self.panes:
            id = entry.id if entry and entry.scope is pane.scope else ""
            if id != pane.pointed_at:
                pane.pointed_at = id
                if entry and id:
                    pane.reveal(entry)
                pane.refresh()

    @property
    def _has_three_columns(self) -> bool:
        return self.app.size.width >= THREE_COLUMNS_FROM

    def on_resize(self) -> None:
        if self.active is self.tasks and not self._has_three_columns:
            self._focus(self.pane)
        self._share_room()

    def _share_room(self) -> None:
        """The pane in use grows, and the global one takes no more lines than it can fill."""
        if self.zoomed:
            self.zoom(self.active)
        counts, is_left = self.workspace.contents.counts, self.active in self._left.children
        is_wanted = is_left or bool(self.panes[0].pointed_at)
        shares = (counts, self.active, is_wanted, self._has_three_columns, self.zoomed)
        if shares == self._shares:
            return
        self._shares = shares
        self.set_class(self.active is self.feed, "-watching")
        self.set_class(is_left, "-left")
        sized = self.panes[0] if self._has_three_columns else self._left
        for widget in (self.panes[0], self._left):
            widget.styles.height = widget.styles.max_height = None
        if not self.zoomed:
            lines = counts[Scope.GLOBAL] * (2 if self._has_three_columns else 1)
            is_larger = counts[Scope.GLOBAL] > counts[Scope.LOCAL]
            share = 65 if is_wanted else 50 if is_larger or self._has_three_columns else 34
            sized.styles.height, sized.styles.max_height = max(1, lines) + 3, f"{share}%"

    def _show_preview(self) -> None:
        finding = self._finding
        if (offered := (finding and finding.choices, bool(self.workspace.flags))) != self._offered:
            self._offered = offered
            self.refresh_bindings()
        # What `!` went to must be read in full before a key settles it.
        is_deciding = bool(finding and finding.key == self._visited[0]) and self.active is self.pane
        self.set_class(is_deciding, "-deciding")
        self._point_at(self.feed.entry if self.active is self.feed else None)
        self._share_room()
        if self.active is self.feed:
            self.feed.show_current()
            return
        self.feed.stop_showing()
        if self.active is self.tasks:
            self.tasks.show_in(self._preview)
        else:
            self._show_node()

    def _show_node(self) -> None:
        node, preview = self.pane.current, self._preview
        if node is None:
            preview.show_text("", plain(_LEGEND, MUTED))
        elif not node.files:
            preview.show_text(*self.pane.conversations.preview(node), node.key)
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
        if self.active is self.pane and (entry := next(iter(self.workspace.restored), None)):
            pane = self.panes[entry.scope is Scope.LOCAL]
            if pane.reveal(entry):
                self._focus(pane)

    def jump_to(self, entry: Entry) -> None:
        self._close_query()
        self._focus(self.panes[entry.scope is Scope.LOCAL])
        if not self.pane.reveal(entry):
            self.workspace.say("That entry is no longer there.")

    def _focus(self, rows: RowList[Any]) -> None:
        if self.active is self.feed and rows is not self.feed:
            self.feed.go_to(0)
        elif self.active is self.tasks and rows is not self.tasks:
            self.workspace.fresh_tasks.clear()
        self.active = rows
        self.pane = rows if isinstance(rows, StorePane) else self.pane
        self._show_preview()
        self.screen.set_focus(rows)

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, RowList) and self.screen.focused is event.widget:
            self._focus(event.widget)

    def on_row_list_moved(self, event: RowList.Moved) -> None:
        if event.rows is not self.active:
            return
        node = self.pane.current
        if self._looked_at != (key := node.key if node else None):
            if self.workspace.fresh.pop(self._looked_at or "", None):
                for pane in self.panes:
                    pane.retitle()
                    pane.refresh()
            self._looked_at = key
        self._show_preview()

    @property
    def _lacks_store(self) -> bool:
        return self.active is self.pane and self.pane.scope not in self.workspace.contents.files

    async def on_row_list_clicked(self) -> None:
        if self._lacks_store:
            await self.pane.action_do("initialise")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "accept":
            return self._bar.is_typing or self._lacks_store
        if action == "clear_filter":
            return (self._bar.is_open or bool(self.zoomed)) and not self.pane.is_ranging
        if action == "order" and self.active is not self.pane:
            return False
        if action in _CHOICES and not (self._finding and _CHOICES[action] in self._finding.choices):
            return False
        if action == "next_flagged" and not self.workspace.flags:
            return False
        return action in ("other_pane", "previous_pane") or not self._bar.is_typing

    def action_other_pane(self, step: int = 1) -> None:
        tasks = [self.tasks] if self._has_three_columns else []
        ring: list[RowList[Any]] = [*reversed(self.panes), *tasks, self.feed]
        if self._bar.is_typing or self.active not in ring:
            self._focus(self.pane)
        else:
            self._focus(ring[(ring.index(self.active) + step) % len(ring)])

    def action_previous_pane(self) -> None:
        self.action_other_pane(-1)

    async def action_order(self) -> None:
        from glmem.query.matching import ListOrder

        if self._is_by_topic:
            self._is_by_topic = False
            for pane in self.panes:
                pane.set_topics(None)
            return
        await self.workspace.read_facts()
        orders = [None, *ListOrder, None]
        order = orders[orders.index(self.pane.order) + 1]
        for pane in self.panes:
            pane.set_order(order)
        if order is None:
            self._is_by_topic, contents = True, self.workspace.contents
            self.workspace.say("Grouping by topic…")
            self._grouping.request(lambda: _topics(contents))

    def _show_topics(self, topics: Topics) -> None:
        self.app.clear_notifications()
        if not topics:
            self._is_by_topic = False
            self.workspace.say("There are too few entries to group by topic.")
        for pane in self.panes if self._is_by_topic else ():
            pane.set_topics(topics.get(pane.scope))

    async def action_told(self) -> None:
        await self.filter_by("is:injected")

    async def filter_by(self, query: str) -> None:
        """Apply a filter as if it had been typed. A second time clears it."""
        if self._applied == query:
            self.action_clear_filter()
            return
        await self._open_query(ranked=False)
        self._bar.input.value = query
        await self.action_accept()

    # Review's choices, on the entry under the cursor.

    @property
    def _entry(self) -> Entry | None:
        return self.active.entry if isinstance(self.active, EntryList) else None

    @property
    def _finding(self) -> Finding | None:
        return self.workspace.flags.get(self._entry.id) if self._entry else None

    def _decision(self) -> Decision:
        from glmem.tui.entries.decisions import Decision

        assert self._finding, "check_action offers the choices only on a flagged entry."
        return Decision(self.workspace, self._finding)

    def action_next_flagged(self) -> None:
        """Go to the finding after the last one visited, whether that was settled or passed over."""
        flags, (key, rank) = self.workspace.flags, self._visited
        stops = list({finding.key: id for id, finding in flags.items()}.items())
        keys = [key for key, _ in stops]
        rank = (keys.index(key) + 1 if key in keys else rank) % len(stops)
        key, id = stops[rank]
        self._visited = (key, rank)
        self.jump_to(next(entry for entry in flags[id].entries if entry.id == id))

    async def action_keep_latest(self) -> None:
        decision = self._decision()
        await decision.keep(decision.finding.entries[-1])

    async def action_keep_this(self) -> None:
        if entry := self._entry:
            await self._decision().keep(entry)

    async def action_join(self) -> None:
        await self.app.push_screen(self._decision().merge_dialog())

    async def action_dismiss(self) -> None:
        await self._decision().dismiss()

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
        self._focus(self.pane)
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
        from glmem.query.language import Query, split_filters

        self._applied = self._bar.input.value
        self._hint()
        self.panes[1].look_for_conversations(
            split_filters(self._applied)[0] if self._is_ranked else ""
        )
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

        self._searching.request(lambda: _ranked(workspace, query, show_progress))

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
        if self._bar.is_typing:
            self.active = self.pane
        self._show_preview()


def _topics(contents: Contents) -> Topics:
    from glmem.query.topics import by_topic

    topics = {}
    for scope, files in contents.files.items():
        subjects = by_topic([entry for file in files.values() for entry in file.entries])
        if subjects[1:]:
            topics[scope] = {e.id: subject.name for subject in subjects for e in subject.entries}
    return topics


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


# Ranked search. Its modules are imported on first use, so that the first frame need not wait.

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
        from glmem.search.ranking import match_spans

        return match_spans(text, self.words)


def _ranked(
    workspace: Workspace, query: str, show_progress: Callable[[str], None]
) -> RankedResults:
    """Blocks while the index is built, giving `show_progress` a bar to draw, and "" at the end."""
    from glmem.query.language import split_filters
    from glmem.query.matching import matching

    def progress(done: int, total: int) -> None:
        if total >= _BAR_FROM_BYTES:
            show_progress(f"indexing {gauge(done, total, _BAR_CELLS).plain} {done / total:.0%}")

    recall, facts = workspace.recall, workspace.facts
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
