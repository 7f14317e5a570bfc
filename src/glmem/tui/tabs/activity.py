"""The Activity tab: who is attached, and a live feed of changes and recalls."""

from __future__ import annotations

import asyncio
from collections.abc import Hashable, Sequence

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from glmem.projects.overview import settings_of
from glmem.safety.secrets import mask_fragment
from glmem.store.activity import Event, EventKind
from glmem.store.disk.folder import Store
from glmem.store.history import Difference
from glmem.store.journal.rows import Change, State
from glmem.store.memory import Memory
from glmem.store.model import Actor, Scope, Who
from glmem.store.presence import Agent
from glmem.store.settings.project import Settings, with_overrides
from glmem.text.display import age, counted, local_time
from glmem.tui.entries.questions import ask_to_purge_texts
from glmem.tui.entries.rows import row_text
from glmem.tui.jobs import Job
from glmem.tui.keys import bind
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.tab import UNDO_HINT, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Confirm
from glmem.tui.widgets.row_list import Line, RowList, padded
from glmem.tui.workspace import Topic, Workspace

# How Activity names those who act, and lists the agents that are attached.

_LISTED = 5


def short_name(actor: Actor) -> str:
    """An agent goes by the end of its session id: pi's ids of one minute all begin alike."""
    if not actor.is_agent:
        return "you" if actor.who is Who.PERSON else "outside"
    return one_line(f"{actor.interface[:12]} {(actor.session or '')[-4:]}")


def agent_lines(memory: Memory, agents: Sequence[Agent]) -> Content:
    """This project's come first. It reads each project's settings."""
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
    settings, line = (
        with_overrides(stored, agent.env),
        Content(padded(short_name(agent.actor), cells)),
    )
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
        f"session {one_line(agent.actor.session)}" if agent.actor.session else "",
    ]
    return line + plain(" · ".join(filter(None, facts)), MUTED)


# The Activity tab: who is attached, and a live feed of changes and recalls.

Row = Change | Event
_PAGE = 300
_SHOWN_DIFFERENCES = 60
_SIGNS = {
    "add": ("+", "good"),
    "import": ("+", "good"),
    "accept": ("✓", "good"),
    "accept-many": ("✓", "good"),
    "delete": ("−", "bad"),
    "purge": ("−", "bad"),
    "undo": ("↶", "accent"),
    "redo": ("↷", "accent"),
    "restore": ("↶", "accent"),
    EventKind.RECALL: ("?", "accent"),
    EventKind.READ: ("·", "muted"),
    EventKind.INJECTION: ("→", "muted"),
    EventKind.REFUSAL: ("✗", "warn"),
    EventKind.ERROR: ("!", "bad"),
}


class ActivityTab(Tab):
    BINDINGS = [
        bind("enter", "go_to_change", "go to", "Show the entry in the Memory tab", show=True),
        bind(
            "r", "revert", "revert", "Revert the change, keeping what was written since", show=True
        ),
        bind(
            "R", "restore", "restore file", "Put the whole file back as it was before it", show=True
        ),
        bind("X", "purge_change", "purge", "Purge the credentials that the change holds"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._agents = Static(id="attached", classes="pane", markup=False)
        self.list = RowList[Row](self._line, _identify)
        self._detail = Detail()
        self._limit, self._who_cells = _PAGE, 0
        self._loaded: object = None
        self._loading = Job[Sequence[Row] | None](self, self._show_feed)
        self._describing = Job[Content](self, self._agents.update)
        self._diffing = Job[tuple[Change, list[Difference]]](self, self._show_differences)

    def compose(self) -> ComposeResult:
        yield self._agents
        yield Container(self.list, self._detail, classes="split")

    def on_mount(self) -> None:
        # Recalls change no file, so the journal has to be asked.
        self._timer = self.set_interval(0.5, self._load, pause=True)

    def enter(self) -> None:
        self._timer.resume()
        self.workspace.see_recalls()
        self.list.go_to(0)
        super().enter()

    def leave(self) -> None:
        self._timer.pause()
        self.workspace.see_recalls()

    def update_view(self, topic: Topic) -> None:
        agents, memory = self.workspace.agents, self.workspace.memory
        self._agents.border_title = plain(f"Attached now · {counted(len(agents), 'agent')}")
        self._describing.request(lambda: agent_lines(memory, agents))
        days = self.workspace.memory.config.retention_days
        kept = f"kept for {counted(days, 'day')}" if days else "kept forever"
        self.list.border_title = plain(f"Feed · {kept}")
        self.list.refresh()
        self.on_row_list_moved()
        self._load()

    def _load(self) -> None:
        memory, limit = self.workspace.memory, self._limit

        def feed() -> list[Row] | None:
            if (revision := (memory.activity.revision(), limit)) == self._loaded:
                return None
            self._loaded = revision
            rows: list[Row] = [*memory.history.changes(limit), *memory.activity.events(limit)]
            return sorted(rows, key=lambda row: -row.time)[:limit]

        self._loading.request(feed)

    def _show_feed(self, rows: Sequence[Row] | None) -> None:
        if rows is not None:
            self.list.empty = (
                "Nothing has happened yet.",
                "Saves, recalls and your own changes show here.",
            )
            self._who_cells = max((len(short_name(row.actor)) for row in rows), default=0) + 2
            follows = self.list.cursor == 0
            self.list.show(rows)
            self.list.go_to(0 if follows else None)

    def _line(self, row: Row) -> Line:
        sign, role = _SIGNS.get(row.action if isinstance(row, Change) else row.kind, ("~", "warn"))
        if isinstance(row, Event) and row.automatic:
            sign, role = "↳", "good"
        who = short_name(row.actor)
        is_reverted = isinstance(row, Change) and row.state is State.REVERTED
        text = one_line(row.summary, reveal=self.workspace.reveal)
        left = [
            (f"{sign} ", role),
            (padded(who, self._who_cells), "muted"),
            (text, "done" if is_reverted else ""),
        ]
        return Line(left, [("reverted " if is_reverted else "", "muted"), (age(row.when), "muted")])

    def on_row_list_moved(self) -> None:
        row, newer = self.list.current, self.list.cursor
        self.list.border_subtitle = plain(f"{newer:,} newer; g follows" if newer else "following")
        if isinstance(row, Change):
            self._diffing.request(lambda: (row, self.workspace.memory.history.differences(row)))
        elif row:
            self._show_event(row)
        if self.list.cursor >= self._limit - 1:
            self._limit += _PAGE

    def _show_event(self, event: Event) -> None:
        found, lines = self.workspace.contents.find(event.entries), []
        reasons = event.detail.get("why", {})
        for rank, id in enumerate(event.entries, 1):
            entry = found.get(id)
            text = row_text(entry.text, 160) if entry else "(since changed or removed)"
            lines.append(Content.assemble((f"{rank:>2} ", MUTED), text))
            if entry and id in reasons:
                lines.append(plain(f"   {entry.file} · {one_line(reasons[id])}", MUTED))
        self._show(event, "Automatic recall" if event.automatic else event.kind.title(), lines)

    def _show_differences(self, found: tuple[Change, list[Difference]]) -> None:
        change, differences = found
        if not (current := self.list.current) or _identify(current) != _identify(change):
            return
        lines, place = [], ""
        for difference in differences[:_SHOWN_DIFFERENCES]:
            if place != (place := f"{difference.scope} {difference.file}"):
                lines.append(plain(place, MUTED))
            for sign, text, style in (
                ("-", difference.removed, "$text-error"),
                ("+", difference.added, "$text-success"),
            ):
                shown = safe(
                    text if self.workspace.reveal else mask_fragment(text[:4000]), 3000, reveal=True
                )
                lines += [Content.styled(f"{sign} {line}", style) for line in shown.splitlines()]
        if (more := len(differences) - _SHOWN_DIFFERENCES) > 0:
            lines.append(
                plain(f"…and {counted(more, 'more place')}; `glmem history --diff` has all.", MUTED)
            )
        self._show(change, f"Change {change.id}", lines)

    def _show(self, row: Row, title: str, lines: list[Content]) -> None:
        session = [plain(f"Session {row.actor.session}", MUTED)] if row.actor.session else []
        body = Content("\n").join([plain(row.summary, "bold"), *session, Content(""), *lines])
        self._detail.show(f"{title} · {local_time(row.when)} · {row.actor}", body, _identify(row))

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.call_later(self.action_go_to_change)

    async def action_go_to_change(self) -> None:
        ids = self.list.current.entries if self.list.current else ()
        found = self.workspace.contents.find(ids)
        if entry := next((found[id] for id in ids if id in found), None):
            await self.navigator.jump_to(entry)
        else:
            self.workspace.say(
                "There is no entry to go to: this left none, or it has since changed."
            )

    def _change(self) -> Change | None:
        if isinstance(row := self.list.current, Change):
            return row
        self.workspace.say("Only a change can be taken back, and this changed nothing.")
        return None

    async def action_revert(self) -> None:
        if change := self._change():
            done = f"Reverted: {change.summary}. {UNDO_HINT}"
            await self.workspace.attempt(lambda memory: memory.history.revert(change.id), done)

    async def action_purge_change(self) -> None:
        from glmem.purge.purge import credentials_of

        change, memory = self.list.current, self.workspace.memory
        if isinstance(change, Change) and (
            found := await asyncio.to_thread(credentials_of, memory, change)
        ):
            texts = [credential.text for credential in found]
            await ask_to_purge_texts(self.app, self.workspace, found[0].label, texts)
        else:
            self.workspace.say("No credential is in this. `glmem purge --text` erases any string.")

    async def action_restore(self) -> None:
        if not (change := self._change()):
            return

        async def restore() -> None:
            await self.workspace.attempt(
                lambda m: m.history.restore_files(change.id), f"Restored. {UNDO_HINT}"
            )

        files = ", ".join(f"{store.scope} {name}" for store, name in change.files[:10])
        question = (
            f"Put {files} back as it was before change {change.id}? "
            "What was written since goes too. It can be undone."
        )
        await self.app.push_screen(Confirm("Restore", plain(question), "restore", restore))


def _identify(row: Row) -> Hashable:
    return (isinstance(row, Change), row.id)
