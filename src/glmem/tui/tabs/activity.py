"""The Activity tab: who is attached, and a live feed of changes and recalls."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.widgets import Static

from glmem.safety.fragments import mask_fragment
from glmem.store.activity import Event, EventKind
from glmem.store.history import Difference
from glmem.store.journal.rows import Change, State
from glmem.store.model import Who
from glmem.store.presence import Agent
from glmem.text.display import age, counted, local_time
from glmem.tui.jobs import Job
from glmem.tui.keys import bind
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.tab import UNDO_HINT, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Confirm
from glmem.tui.widgets.row_list import Line, RowList, padded
from glmem.tui.workspace import Topic, Workspace

Row = Change | Event
_PAGE = 300
_SHOWN_DIFFERENCES = 60
_SIGNS = {
    "add": ("+", "good"),
    "import": ("+", "good"),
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
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._agents = Static(id="attached", classes="pane", markup=False)
        self.list = RowList[Row](self._line, _identify)
        self._detail = Detail()
        self._limit, self._who_cells = _PAGE, 0
        self._loaded: object = None
        self._loading = Job[Sequence[Row] | None](self, self._show_feed)
        self._diffing = Job[tuple[Change, list[Difference]]](self, self._show_differences)

    def compose(self) -> ComposeResult:
        yield self._agents
        yield Container(self.list, self._detail, classes="split")

    def on_mount(self) -> None:
        # Recalls change no file, so the journal has to be asked.
        self._timer = self.set_interval(0.5, self._load, pause=True)

    def enter(self) -> None:
        self._timer.resume()
        self.list.go_to(0)
        super().enter()

    def leave(self) -> None:
        self._timer.pause()

    def update_view(self, topic: Topic) -> None:
        agents = self.workspace.agents
        lines = [_agent_line(agent) for agent in agents[-4:]]
        nobody = plain("None. Start pi in a project, and it shows here.", MUTED)
        self._agents.border_title = plain(f"Attached now · {counted(len(agents), 'agent')}")
        self._agents.update(Content("\n").join(lines) if lines else nobody)
        days = self.workspace.memory.config.retention_days
        self.list.border_title = plain(
            f"Feed · kept for {counted(days, 'day') if days else 'ever'}"
        )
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
            self._who_cells = max(map(len, map(_who, rows)), default=0) + 2
            follows = self.list.cursor == 0
            self.list.show(rows)
            self.list.go_to(0 if follows else None)

    def _line(self, row: Row) -> Line:
        sign, role = _SIGNS.get(row.action if isinstance(row, Change) else row.kind, ("~", "warn"))
        who = _who(row)
        is_reverted = isinstance(row, Change) and row.state is State.REVERTED
        text = one_line(row.summary, reveal=self.workspace.reveal)
        left = [
            (f"{sign} ", role),
            (padded(who, self._who_cells), "muted"),
            (text, "done" * is_reverted),
        ]
        return Line(left, [("reverted " * is_reverted, "muted"), (age(row.when), "muted")])

    def on_row_list_moved(self) -> None:
        row, newer = self.list.current, self.list.cursor
        self.list.border_subtitle = plain(f"{newer:,} newer; g follows" if newer else "following")
        if isinstance(row, Change):
            self._diffing.request(lambda: (row, self.workspace.memory.history.differences(row)))
        elif row:
            found = self.workspace.contents.find(row.entries)
            texts = [
                one_line(found[id].text, 160) if id in found else "(since changed or removed)"
                for id in row.entries
            ]
            lines = [
                Content.assemble((f"{rank:>2} ", MUTED), text) for rank, text in enumerate(texts, 1)
            ]
            self._show(row, row.kind.title(), lines)
        if self.list.cursor >= self._limit - 1:
            self._limit += _PAGE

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
        session = [plain(f"Session {row.actor.session}", MUTED)] * bool(row.actor.session)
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


def _who(row: Row) -> str:
    return {Who.PERSON: "you", Who.OUTSIDE: "outside"}.get(row.actor.who) or one_line(
        row.actor.interface, 12
    )


def _identify(row: Row) -> Hashable:
    return (isinstance(row, Change), row.id)


def _agent_line(agent: Agent) -> Content:
    project = agent.store.parent.name if agent.store else "no project"
    facts = f"  {one_line(project, 40)} · since {local_time(agent.since)} · pid {agent.pid}"
    return Content.assemble(("● ", "$text-success"), one_line(str(agent.actor)), (facts, MUTED))
