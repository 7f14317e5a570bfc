"""What every tab has in common, and the list of tabs."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol, cast

from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget

from glmem.store.errors import NoStoreError
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.tui.jobs import Guarded
from glmem.tui.keys import READ_KEYS, bind
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.fields import QueryBar
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace

UNDO_HINT = "Press u to undo."
NO_PROJECT = ("This folder has no memory of its own.", "Press 1, then enter, to create it.")
ZOOM = bind("z", "zoom", "zoom", "Give the pane all the room, or take that back")


THREE_COLUMNS_FROM = 160


def classify_size(screen: Screen[None]) -> None:
    """Give a screen the classes by which the stylesheets lay it out."""
    width, height = screen.app.size
    classes = {
        "-slim": width < 80,
        "-narrow": width < 100,
        "-wide": width >= 100,
        "-roomy": 120 <= width < THREE_COLUMNS_FROM,
        "-vast": width >= THREE_COLUMNS_FROM,
        "-short": height < 34,
    }
    if any(screen.has_class(name) != is_on for name, is_on in classes.items()):
        screen.update_classes(classes, animate=False)


class Navigator(Protocol):
    """Ways to leave a tab. They are awaited, not sent as messages, so the next key meets the new place."""

    async def jump_to(self, entry: Entry) -> None: ...

    async def switch_to(self, project: Path) -> None: ...

    async def action_fit_budget(self) -> None: ...


class Tab(Guarded, Vertical):
    """One tab, with its own state. It is brought up to date only while it is on the screen."""

    BINDINGS = [*READ_KEYS]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.zoomed: Widget | None = None

    @property
    def navigator(self) -> Navigator:
        return cast(Navigator, self.screen)

    @property
    def scope(self) -> Scope:
        """The store whose injection `i` toggles."""
        return Scope.LOCAL

    def enter(self) -> None:
        """The tab has come to the front."""
        self.update_view(Topic.FILES)
        self.screen.set_focus(self.query(RowList).first())

    def leave(self) -> None:
        """Another tab has come to the front."""

    def update_view(self, topic: Topic) -> None:
        """Something in the workspace has changed."""

    async def reload(self) -> None:
        """Undo or redo may have changed something that the workspace does not watch."""

    async def toggle_injection(self, scope: Scope) -> None:
        def toggle(memory: Memory) -> bool:
            if scope is Scope.GLOBAL and not memory.local:
                raise NoStoreError(
                    "The flags belong to a project. For global memory outside one, run "
                    "`glmem config set global_everywhere true`."
                )
            is_on = not memory.settings(env={}).injects(scope)
            memory.set_injection({scope: is_on})
            return is_on

        await self.workspace.attempt(
            toggle,
            lambda is_on: (
                f"{scope.title()} memory is {'' if is_on else 'not '}injected from the next prompt on."
            ),
        )

    def zoom(self, pane: Widget | None) -> None:
        """Hide all other panes; or, without one, none. A line of input stays."""
        if pane is not self.zoomed:
            self.zoomed = pane
            path = pane.ancestors_with_self if pane else []
            for widget in self.query(Widget):
                is_beside = widget not in path and widget.parent in path[1:]
                widget.set_class(is_beside and not isinstance(widget, QueryBar), "-aside")
                widget.set_class(widget in path, "-zoomed")

    def action_zoom(self) -> None:
        self.zoom(None if self.zoomed else self.screen.focused)
        self.refresh_bindings()

    def action_read_on(self) -> None:
        for detail in self.query(Detail):
            detail.turn(1)

    def action_read_back(self) -> None:
        for detail in self.query(Detail):
            detail.turn(-1)


class TabInfo(NamedTuple):
    name: str
    module: str
    help: str

    def load(self) -> type[Tab]:
        tab: type[Tab] = getattr(import_module(f"glmem.tui.tabs.{self.module}"), f"{self.name}Tab")
        return tab


TABS = (
    TabInfo("Memory", "memory.tab", "Browse and prune both stores"),
    TabInfo("Scratchpad", "scratchpad", "The project's checklist"),
    TabInfo("Context", "context", "What a new session is told"),
    TabInfo("Review", "review", "What is wrong, stale, repeated or secret"),
    TabInfo("Activity", "activity", "What agents are doing, and all changes"),
    TabInfo("Projects", "projects", "Every known store"),
    TabInfo("Doctor", "doctor", "Check the path from tool to file"),
)
