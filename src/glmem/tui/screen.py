"""The screen for one project: the header, the tabs, and the keys that work in all of them."""

from __future__ import annotations

import asyncio
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.signal import Signal
from textual.widget import Widget

from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.tui import unsaved
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.faults import Guarded, reported
from glmem.tui.header import Header
from glmem.tui.jobs import Job
from glmem.tui.keybar import KeyBar
from glmem.tui.keys import Remappable, bind
from glmem.tui.safe_text import toast
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tab import MemoryTab
from glmem.tui.tabs.tab import TABS, Tab
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace


class ProjectScreen(Guarded, Remappable):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    BINDINGS = [
        *(
            bind(str(n), f"tab({n})", "", f"{tab.name}: {tab.help}")
            for n, tab in enumerate(TABS, 1)
        ),
        bind(
            "f", "fit_budget", "fit budget", "Choose what to archive to fit the budget", show=True
        ),
        bind("ctrl+t", "trust", "trust", "Trust a store that came with the repository", show=True),
        bind("i", "injection", "injection", "Toggle injection of the focused store"),
        bind("I", "global_injection", "", "Toggle injection of global memory"),
        bind("u", "undo", "undo", "Undo your latest change", show=True),
        bind("ctrl+r", "redo", "redo", "Redo what you undid"),
        bind("v", "reveal", "reveal", "Reveal or mask credentials"),
        bind("T", "switch_theme", "theme", "Switch between the light and the dark theme"),
        bind("ctrl+p", "palette", "palette", "Find an action by its name"),
        bind("question_mark,f1", "help", "help", "Show the keys", show=True),
        bind("q", "quit", "quit", "Quit", show=True),
        bind("ctrl+c", "interrupt", "", "Copy the selected text; with none, quit"),
    ]

    def __init__(self, memory: Memory, label: str = "") -> None:
        super().__init__()
        self.workspace = Workspace(self, memory, self._changed)
        self._header = Header(self.workspace, label)
        self._memory_tab = MemoryTab(self.workspace)
        self._tabs: dict[int, Tab] = {1: self._memory_tab}
        self._body = Container(self._memory_tab, id="body")
        self._active, self._label = 1, label
        self._offered = [False, False]
        self.workspace_changed = Signal[Topic](self, "workspace")
        """For a dialog that shows entries."""
        self._checking = Job[str](self, self._warn, delay=0.3)

    @property
    def tab(self) -> Tab:
        return self._tabs[self._active]

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._body
        yield KeyBar()

    def on_mount(self) -> None:
        self._header.update_view(self._active)
        self.tab.enter()
        self.call_after_refresh(self._start)

    def _start(self) -> None:
        """All that can wait for the first frame."""
        self.workspace.start()
        self._checking.request(self._misconfiguration)
        self.set_interval(60, self._show_ages_anew)

    def _misconfiguration(self) -> str:
        from glmem.doctor.checks.rivals import original_warning

        memory = self.workspace.memory
        unknown = set(memory.config.keys)
        if unknown:
            owners = [owner for group in key_owners().values() for owner in group]
            unknown -= {b.id for owner in owners for b in Binding.make_bindings(owner.BINDINGS)}
        warnings = [original_warning(memory.project or memory.directory)]
        if unknown:
            warnings.append(
                f"config.toml remaps keys that have no such id: {', '.join(sorted(unknown))}."
            )
        return " ".join(filter(None, [*warnings, unsaved.reminder(memory.dirs)]))

    def _warn(self, warning: str) -> None:
        if warning:
            toast(self, warning, "warning")

    def _show_ages_anew(self) -> None:
        for rows in self.tab.query(RowList):
            rows.refresh()

    def on_unmount(self) -> None:
        self.workspace.stop()

    def on_resize(self) -> None:
        self._header.update_view(self._active)

    def _changed(self, topic: Topic) -> None:
        if self.is_attached and self._header.is_attached:
            with reported(self):
                self._header.update_view(self._active)
            with reported(self):
                self.tab.update_view(topic)
            if (offers := [*map(self._offers, ("fit_budget", "trust"))]) != self._offered:
                self._offered = offers
                self.refresh_bindings()
            self.workspace_changed.publish(topic)

    def _offers(self, action: str) -> bool:
        if action == "fit_budget":
            return bool(self.workspace.injection and self.workspace.injection.is_over)
        return action != "trust" or bool(self.workspace.standing.notice)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._offers(action)

    async def action_tab(self, number: int) -> None:
        if number == self._active:
            return
        tab = self._tabs.get(number) or TABS[number - 1].load()(self.workspace)
        self.tab.leave()
        with self.app.batch_update():
            self.set_focus(None)
            self.tab.display = False
            if number not in self._tabs:
                await self._body.mount(tab)
                self._tabs[number] = tab
            self._active = number
            tab.display = True
            self._header.update_view(number)
            tab.enter()

    async def jump_to(self, entry: Entry) -> None:
        await self.action_tab(1)
        self._memory_tab.jump_to(entry)

    async def switch_to(self, project: Path) -> None:
        memory = self.workspace.memory
        there = Memory(project, actor=memory.actor, dirs=memory.dirs)
        self.app.clear_notifications()
        await self.app.switch_screen(ProjectScreen(there, self._label))

    async def action_fit_budget(self) -> None:
        from glmem.query.archiving import archive_plan
        from glmem.tui.entries.archive_list import ArchiveList

        workspace = self.workspace
        await workspace.read_facts()
        if injection := workspace.injection:
            plan = await asyncio.to_thread(archive_plan, injection.context, workspace.facts)
            self.app.clear_notifications()
            await self.app.push_screen(ArchiveList(workspace, self.workspace_changed, plan))

    async def action_trust(self) -> None:
        from glmem.tui.trust_dialog import trust_dialog

        await self.app.push_screen(trust_dialog(self.workspace))

    async def action_injection(self) -> None:
        await self.tab.toggle_injection(self.tab.scope)

    async def action_flag(self, scope: str) -> None:
        """From the header, which always speaks of this project, whatever the tab has selected."""
        await self._memory_tab.toggle_injection(Scope(scope))

    async def action_global_injection(self) -> None:
        await self.tab.toggle_injection(Scope.GLOBAL)

    async def action_undo(self) -> None:
        await self.workspace.undo()
        await self.tab.reload()

    async def action_redo(self) -> None:
        await self.workspace.attempt(
            lambda m: m.history.redo(), lambda change: f"Redid: {change.summary}"
        )
        await self.tab.reload()

    def action_reveal(self) -> None:
        self.workspace.toggle_reveal()
        self.workspace.say(
            "Credentials are shown." if self.workspace.reveal else "Credentials are masked."
        )

    def action_switch_theme(self) -> None:
        self.app.theme = "light" if self.app.current_theme.dark else "dark"

    async def action_help(self) -> None:
        from glmem.tui.help import help_dialog

        await self.app.push_screen(help_dialog(self, TABS[self._active - 1].name))

    async def action_palette(self) -> None:
        from glmem.tui.palette import Palette

        await self.app.push_screen(Palette(self))

    def action_quit(self) -> None:
        self.app.exit()

    def action_interrupt(self) -> None:
        if selected := self.get_selected_text():
            self.app.copy_to_clipboard(selected)
            self.clear_selection()
        else:
            self.app.exit()


def key_owners() -> dict[str, list[type[Widget]]]:
    """The classes that declare keys, under their headings in the manual. This loads every tab."""
    from glmem.tui.entries.archive_list import ArchiveList

    owners: dict[str, list[type[Widget]]] = {
        "Everywhere": [ProjectScreen, Tab],
        "Lists": [RowList],
        "Entries": [EntryList],
        **{tab.name: [tab.load()] for tab in TABS},
        "Fitting the budget": [ArchiveList],
    }
    owners["Memory"].append(StorePane)
    return owners
