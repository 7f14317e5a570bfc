"""The Projects tab: every known store, and what several of them repeat."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path

from textual.app import ComposeResult

from glmem.projects import overview, promotion
from glmem.projects.overview import Project, Summary
from glmem.projects.promotion import Repeat
from glmem.store.disk.locations import expanded, shorten_home
from glmem.store.model import Scope
from glmem.text.display import age, compact, counted
from glmem.tui.jobs import Job, from_thread
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import UNDO_HINT, Tab
from glmem.tui.widgets.dialogs import Ask, Confirm
from glmem.tui.widgets.row_list import Line, Piece, RowList, padded
from glmem.tui.workspace import Topic, Workspace

_CELL = 8
_COLUMNS = ("entries", "tokens", "review", "active", "global", "local")


class ProjectsTab(Tab):
    BINDINGS = [
        bind_main("enter", "switch", "switch", "Switch to the project"),
        bind_main(
            "o", "only_here", "global only here", "Leave injectGlobal on in this project only"
        ),
        bind_main(
            "p", "promote_repeat", "promote", "Promote the repeated statement to global memory"
        ),
        bind_main("s", "scan", "scan", "Look for stores under a folder"),
        bind("d,delete", "forget", "forget", "Take a vanished project off the list"),
        bind("tab,shift+tab", "other_list", "other pane", "Go to the other pane"),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.list = RowList[Project](self._line, lambda project: project.path, id="projects")
        self.repeats = RowList[Repeat](_repeat_line, lambda repeat: repeat.id, id="repeats")
        self.list.heading = self._heading
        self._summaries: dict[Path, Summary] = {}
        self._listing = Job[Sequence[Project]](self, self._show_projects)
        self._studying = Job[Sequence[Repeat]](self, self._show_repeats)

    def compose(self) -> ComposeResult:
        yield self.list
        yield self.repeats

    def on_mount(self) -> None:
        self.list.border_title = plain("Projects")
        self.list.empty = ("No project is known yet.", "Press s to look for stores under a folder.")
        self.repeats.border_title = plain("Repeated in several projects")
        self.repeats.empty = ("Comparing the projects…",)

    def enter(self) -> None:
        super().enter()
        self._study()

    def update_view(self, topic: Topic) -> None:
        if topic is Topic.FILES:
            self._listing.request(lambda: overview.projects(self.workspace.memory))

    def _study(self) -> None:
        memory = self.workspace.memory

        def work() -> Sequence[Repeat]:
            overview.discover(memory)
            found = overview.projects(memory)
            from_thread(self, lambda: self._show_projects(found))
            for project in found:
                self._summaries[project.path] = overview.summarise(memory, project)
                from_thread(self, self.list.refresh)
            return promotion.repeated(memory, found)

        self._studying.request(work)

    def _show_projects(self, found: Sequence[Project]) -> None:
        """Rows keep their order: a toggle counts as activity, and would move them under the mouse."""
        order = {project.path: index for index, project in enumerate(self.list.rows)}
        self.list.show(sorted(found, key=lambda project: order.get(project.path, len(order))))

    def _show_repeats(self, repeats: Sequence[Repeat]) -> None:
        self.repeats.empty = (
            "No statement is repeated.",
            "One that several projects hold is offered here for global memory.",
        )
        self.repeats.show(repeats)

    @property
    def _columns(self) -> slice:
        """A slim screen has room for the last of the figures only."""
        return slice(2 if self.screen.has_class("-slim") else 0, None)

    def _heading(self) -> Line:
        names = [(f"{name:>{_CELL}}", "muted") for name in _COLUMNS[self._columns]]
        return Line([("  project", "muted")], names)

    def _line(self, project: Project) -> Line:
        cells_of_name = max(16, self.size.width // 5)
        room = self.size.width - 8 - cells_of_name - _CELL * len(_COLUMNS[self._columns])
        name = (
            padded(one_line(project.name), cells_of_name) + " ",
            "done" if project.vanished else "strong",
        )
        left = [
            ("▸ " if project.current else "  ", "accent"),
            name,
            (_tail(one_line(shorten_home(project.path.parent)), room), "muted"),
        ]
        if project.vanished:
            return Line(left, [("✗ vanished; d forgets it", "bad")])
        summary = self._summaries.get(project.path)
        figures = (
            [f"{summary.entries:,}", compact(summary.tokens), f"{summary.findings:,}"]
            if summary
            else ["…"] * 3
        )
        cells = [*((figure, "") for figure in figures), (age(project.last_activity), "muted")]
        cells += [_flag(project, scope) for scope in Scope]
        return Line(left, [(f"{text:>{_CELL}}", role) for text, role in cells[self._columns]])

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.rows is not self.list:
            if event.double:
                self.app.call_later(self.action_promote_repeat)
            return
        from_right = (self.list.scrollable_content_region.width - 2 - event.column) // _CELL
        if from_right in (0, 1):
            self.app.call_later(self.toggle_injection, Scope.GLOBAL if from_right else Scope.LOCAL)
        elif event.double:
            self.app.call_later(self.action_switch)

    def _project(self) -> Project | None:
        project = self.list.current
        if project and not project.vanished:
            return project
        self.workspace.say(
            "That store has vanished. Press d to forget it."
            if project
            else "No project is known yet."
        )
        return None

    async def reload(self) -> None:
        self._show_projects(await asyncio.to_thread(overview.projects, self.workspace.memory))
        self._study()

    async def toggle_injection(self, scope: Scope) -> None:
        if project := self._project():
            is_on = not project.settings.injects(scope)
            done = f"{scope.title()} memory is {'' if is_on else 'not '}injected in {project.name}."
            await self.workspace.attempt(
                lambda memory: overview.set_flag(memory, project, scope, is_on), done
            )
            await self.reload()

    def action_other_list(self) -> None:
        self.screen.set_focus(self.repeats if self.list.has_focus else self.list)

    async def action_switch(self) -> None:
        if self.list.has_focus and (project := self._project()):
            await self.navigator.switch_to(project.path)

    async def action_only_here(self) -> None:
        if not (project := self._project()):
            return

        def told(outcome: overview.Isolation) -> str:
            failed = "".join(f" Not changed: {other.name}. {why}" for other, why in outcome.failed)
            return f"Global memory is injected in {project.name} only. {UNDO_HINT}{failed}"

        await self.workspace.attempt(lambda memory: overview.global_only_in(memory, project), told)
        await self.reload()

    async def action_promote_repeat(self) -> None:
        if not (repeat := self.repeats.current):
            self.workspace.say("No statement is repeated across projects.")
            return

        def told(outcome: promotion.Promotion) -> str:
            others = counted(len(outcome.kept), "copy stays", "copies stay")
            kept = f" {others} where it is shared or global memory is off." if outcome.kept else ""
            copies = counted(outcome.removed, "copy", "copies")
            return f"Promoted to global, replacing {copies}.{kept} {UNDO_HINT}"

        async def promote() -> None:
            await self.workspace.attempt(lambda memory: promotion.promote(memory, [repeat]), told)
            await self.reload()

        question = (
            f"Add this to global memory, and remove it from {_holders(repeat)}?\n\n{repeat.text}"
        )
        await self.app.push_screen(Confirm("Promote", plain(question), "promote", promote))

    async def action_scan(self) -> None:
        async def scan(text: str) -> None:
            found = await asyncio.to_thread(
                overview.scan, self.workspace.memory, expanded(text.strip())
            )
            self.workspace.say(f"Found {counted(len(found), 'store')}.")
            await self.reload()

        folder = (self.workspace.memory.project or self.workspace.memory.directory).parent
        await self.app.push_screen(Ask("Look for stores under", scan, shorten_home(folder)))

    async def action_forget(self) -> None:
        if self.list.has_focus and (project := self.list.current):
            done = f"{project.name} is off the list."
            await self.workspace.attempt(lambda memory: overview.forget(memory, [project]), done)
            await self.reload()


def _tail(folder: str, room: int) -> str:
    """The end of a path, which says the most, in so many characters."""
    if room < 6:
        return ""
    return folder if len(folder) <= room else "…" + folder[len(folder) - room + 1 :]


def _flag(project: Project, scope: Scope) -> Piece:
    if project.settings.problem:
        return ("! off", "bad")
    return ("● on ", "good") if project.settings.injects(scope) else ("○ off", "warn")


def _holders(repeat: Repeat) -> str:
    return ", ".join(dict.fromkeys(copy.project.name for copy in repeat.copies))


def _repeat_line(repeat: Repeat) -> Line:
    return Line(
        [("", ""), (one_line(repeat.text), "")], [(one_line(_holders(repeat), 36), "muted")], 1
    )
