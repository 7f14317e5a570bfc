"""The Activity tab: who is attached, and a live feed of changes and recalls."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from glmem.projects.overview import settings_of
from glmem.query.language import Query
from glmem.store.disk.folder import Store
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.store.presence import Agent
from glmem.store.settings.project import Settings, with_overrides
from glmem.text.display import age, counted
from glmem.tui.entries.preview import Preview
from glmem.tui.feed import FeedList, short_name
from glmem.tui.jobs import Job
from glmem.tui.keys import bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.fields import QueryBar
from glmem.tui.widgets.row_list import padded
from glmem.tui.workspace import Topic, Workspace

_LISTED = 5
_HINT = "words of an entry, an agent such as pi, or a verb: saved, recalled, held, told, refused"


def agent_lines(memory: Memory, agents: Sequence[Agent]) -> Content:
    """A line for each attached agent, this project's first. It reads each project's settings."""
    if not agents:
        return plain("None. Start pi in a project, and it shows here.", MUTED)
    here = memory.local.root if memory.local else None
    listed = sorted(agents, key=lambda agent: agent.store != here)[:_LISTED]
    cells = max(len(short_name(agent.actor)) for agent in listed) + 2
    lines = [_line(memory, agent, cells) for agent in listed]
    if more := len(agents) - len(listed):
        lines.append(plain(f"…and {counted(more, 'other')}", MUTED))
    return Content("\n").join(lines)


def _line(memory: Memory, agent: Agent, cells: int) -> Content:
    stored = settings_of(Store(Scope.LOCAL, agent.store)) if agent.store else Settings()
    settings = with_overrides(stored, agent.env)
    line = Content(padded(short_name(agent.actor), cells))
    for scope in Scope:
        applies = agent.store or (scope is Scope.GLOBAL and memory.config.global_everywhere)
        is_on = applies and settings.injects(scope)
        flag = ("● on ", "$text-success") if is_on else ("○ off", "$text-warning")
        line += Content.assemble(f"{scope} ", flag, "  ")
    facts = [
        one_line(agent.store.parent.name, 40) if agent.store else "no project",
        "own GLMEM_INJECT_*" if settings.overridden else "",
        f"pid {agent.pid}",
        "just attached" if (since := age(agent.since)) == "now" else f"for {since}",
        f"id {one_line(agent.actor.session)}" if agent.actor.session else "",
    ]
    return line + plain(" · ".join(filter(None, facts)), MUTED)


class ActivityTab(Tab):
    BINDINGS = [
        bind_main("slash", "filter", "filter", "Filter the feed as you type"),
        bind_main("enter,down", "accept", "go on", "Go from the filter to its results"),
        bind_main("escape", "clear_filter", "clear", "Clear the filter"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._agents = Static(id="attached", classes="pane", markup=False)
        self._bar, self._preview = QueryBar(), Preview(workspace)
        days = workspace.memory.config.retention_days
        kept = f"kept for {counted(days, 'day')}" if days else "kept forever"
        self.list = FeedList(workspace, self._preview, f"Feed · {kept}", mine=True)
        self._describing = Job[Content](self, self._agents.update)

    def compose(self) -> ComposeResult:
        yield self._bar
        yield self._agents
        yield Container(self.list, self._preview, classes="list-and-preview")

    def enter(self) -> None:
        self.workspace.see_recalls()
        self.list.go_to(0)
        super().enter()

    def leave(self) -> None:
        self.workspace.see_recalls()

    def update_view(self, topic: Topic) -> None:
        agents, memory = self.workspace.agents, self.workspace.memory
        self._agents.border_title = plain(f"Attached now · {counted(len(agents), 'agent')}")
        self._describing.request(lambda: agent_lines(memory, agents))
        if topic in (Topic.FILES, Topic.ACTIVITY):
            self.list.update_rows()
        elif topic is not Topic.STATUS:
            self.list.rebuild()

    def on_row_list_moved(self) -> None:
        self.list.show_current()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "clear_filter":
            return self._bar.is_open and not self.list.is_ranging
        return self._bar.is_typing == (action == "accept")

    async def action_filter(self) -> None:
        await self._bar.open("filter")
        self._bar.hint(_HINT)
        self.workspace.read_facts_later()

    def on_input_changed(self) -> None:
        self.list.filter = query = Query.typed(self._bar.input.value)
        self._bar.hint(query.problem or _HINT, is_problem=bool(query.problem))
        self.list.rebuild()

    def action_accept(self) -> None:
        self.on_input_changed()
        self.screen.set_focus(self.list)

    def action_clear_filter(self) -> None:
        self._bar.close()
        self.action_accept()
        self.refresh_bindings()
