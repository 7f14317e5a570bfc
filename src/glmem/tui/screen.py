"""The screen for one project: the header, the tabs, and the keys that work in all of them."""

from __future__ import annotations

import asyncio
from collections import Counter
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Horizontal, Vertical
from textual.content import Content
from textual.signal import Signal
from textual.widget import Widget

from glmem.store.disk.locations import resolved, shorten_home
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.display import compact
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.feed import FeedList
from glmem.tui.jobs import Guarded, Job, reported
from glmem.tui.keys import SHOWS_TOGGLES, KeyBar, Remappable, bind, bind_main
from glmem.tui.safe_text import one_line, plain, toast
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tab import MemoryTab
from glmem.tui.tabs.scratchpad import TaskList
from glmem.tui.tabs.tab import TABS, Tab, classify_size
from glmem.tui.widgets.detail import gauge
from glmem.tui.widgets.dialogs import Confirm
from glmem.tui.widgets.fields import Chip
from glmem.tui.widgets.row_list import RowList
from glmem.tui.workspace import Topic, Workspace, unsaved_reminder

# The two lines at the top: the project, both flags, the budget, who is attached, and the tabs.

_WIDE = 120


class Header(Vertical):
    def __init__(self, workspace: Workspace, label: str) -> None:
        super().__init__()
        self._workspace, self._label = workspace, label
        self._place = Chip("screen.tab(6)", id="place")
        self._flags = {
            scope: Chip(f"screen.flag('{scope}')", id=f"{scope}-flag") for scope in Scope
        }
        self._gauge = Chip("screen.show('is:injected')", id="gauge")
        self._waiting = Chip("screen.show('is:omitted')", id="waiting")
        self._merge = Chip("screen.tab(4)", id="merge")
        self._trust = Chip("screen.trust", id="trust")
        self._inbox = Chip("screen.tab(4)", id="inbox")
        self._agents = Chip("screen.tab(5)", id="agents")
        self._tabs = [
            Chip(f"screen.tab({number})", id=f"tab-{number}") for number in range(1, len(TABS) + 1)
        ]

    def compose(self) -> ComposeResult:
        """Each line is in two halves, which a slim screen puts one above the other."""
        flags = Horizontal(self._place, *self._flags.values(), self._trust)
        figures = Horizontal(self._merge, self._gauge, self._waiting, self._inbox, self._agents)
        yield Container(flags, figures, id="status")
        yield Container(Horizontal(*self._tabs[:4]), Horizontal(*self._tabs[4:]), id="tabs")

    def update_view(self, active: int) -> None:
        workspace, is_wide = self._workspace, self.app.size.width >= _WIDE
        folder = workspace.memory.project or workspace.memory.directory
        place = plain(one_line(shorten_home(folder) if is_wide else folder.name))
        label = (f" {self._label}" if self._label else "", "bold $text-warning")
        self._place.show(Content.assemble(("glmem", "bold $text-accent"), label, "  ", place))
        for scope, chip in self._flags.items():
            chip.show(Content.assemble(f"{scope} ", self._flag(scope)))
        self._gauge.show(self._budget(is_wide))
        self._waiting.show(self._left_out())
        is_merging = workspace.injection and workspace.injection.merges
        self._merge.show(Content.styled("! merge open" if is_merging else "", "bold $text-error"))
        self._trust.show(Content.styled(workspace.standing.label, "bold $text-warning"))
        self._inbox.show(self._proposals())
        self._agents.show(self._attached())
        for number, (chip, tab) in enumerate(zip(self._tabs, TABS, strict=True), 1):
            chip.set_class(number == active, "-active")
            badge = self._badge(tab.name, number == active)
            chip.show(Content.assemble((f"{number} ", "bold $text-accent"), tab.name, badge))

    def _flag(self, scope: Scope) -> tuple[str, str]:
        if self._workspace.contents.settings.problem:
            return ("! off", "bold $text-error")
        is_on = self._workspace.injects(scope)
        return ("● on", "$text-success") if is_on else ("○ off", "bold reverse $text-warning")

    def _budget(self, is_wide: bool) -> Content:
        if not (injection := self._workspace.injection):
            return Content("")
        told, budget = injection.context.tokens, injection.context.budget
        words = f"told {compact(told)}" + (f" of {compact(budget)}" if budget else "")
        if not is_wide:
            return Content(words)
        return Content.assemble(gauge(told, budget, 8) + " " if budget else "", f"{words} tokens")

    def _left_out(self) -> Content:
        """How many entries do not fit. It is a warning only if the person pinned or wrote them."""
        if not (injection := self._workspace.injection) or not injection.is_over:
            return Content("")
        if injection.crowded_out:
            return Content.styled(f"! {injection.crowded_out:,} do not fit", "$text-warning")
        if self.screen.has_class("-narrow") and not self.screen.has_class("-slim"):
            return Content("")  # One line of 80 columns needs the room for who is attached.
        return Content(f"{injection.context.long_term_left_out:,} on recall")

    def _proposals(self) -> Content:
        inbox = self._workspace.inbox
        if inbox.running:
            name, done, total = inbox.running
            return Content.assemble(f"{name} ", gauge(done, total, 4), f" {done}/{total}")
        count = f"inbox {compact(len(inbox.waiting))}" if inbox.waiting else ""
        return Content.styled(count, "bold $text-success")

    def _attached(self) -> Content:
        workspace = self._workspace
        local = workspace.memory.local
        here = Counter(
            a.actor.interface for a in workspace.agents if a.store == (local and local.root)
        )
        if not self.screen.has_class("-wide") and here:
            here = Counter({"": here.total()})
        live = " ".join(one_line(f"{count} {interface}") for interface, count in here.items())
        parts = [Content.styled(f"● {live} live", "$text-success")] if here else []
        parts += [Content.styled("polling", "$text-warning")] if workspace.polling else []
        parts += [Content.styled("working…", "bold $text-warning")] if workspace.working else []
        return Content("  ").join(parts)

    def _badge(self, tab: str, is_active: bool) -> tuple[str, str]:
        workspace = self._workspace
        if tab == "Review" and workspace.findings:
            count = compact(len(workspace.findings))
            is_narrow = self.screen.has_class("-narrow")
            return (f" {count}" if is_narrow else f" ({count})", "$text-warning")
        if tab == "Activity" and workspace.unseen_recalls and not is_active:
            is_wide = self.app.size.width >= _WIDE
            return (f" ↳{workspace.unseen_recalls}" if is_wide else "↳", "$text-success")
        return ("•" if tab == "Scratchpad" and workspace.fresh_tasks else "", "$text-warning")


# The screen.


class ProjectScreen(Guarded, Remappable):
    AUTO_FOCUS = ""
    BINDINGS = [
        *(
            bind(str(n), f"tab({n})", "", f"{tab.name}: {tab.help}")
            for n, tab in enumerate(TABS, 1)
        ),
        bind_main("f", "fit_budget", "fit budget", "Choose what to archive to fit the budget"),
        bind_main("ctrl+t", "trust", "trust", "Trust a store that came with the repository"),
        bind("i", "injection", "injection", "Toggle injection of the focused store"),
        bind("I", "global_injection", "global", "Toggle injection of global memory"),
        bind_main("u", "undo", "undo", "Undo your latest change"),
        bind("ctrl+r", "redo", "redo", "Redo what you undid"),
        bind("v", "reveal", "reveal", "Reveal or mask credentials"),
        bind("T", "switch_theme", "theme", "Switch between the light and the dark theme"),
        bind("ctrl+p", "palette", "palette", "Find an action by its name"),
        bind_main("question_mark,f1", "help", "help", "Show the keys"),
        bind_main("q", "quit", "quit", "Quit"),
        bind("ctrl+c", "interrupt", "", "Copy the selected text; with none, quit"),
    ]

    def __init__(self, memory: Memory, label: str = "") -> None:
        super().__init__(classes=SHOWS_TOGGLES)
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
        classify_size(self)
        yield self._header
        yield self._body
        yield KeyBar()

    def on_mount(self) -> None:
        self._header.update_view(self._active)
        self.tab.enter()
        # Through the app's queue: the screen's own runs while the starting app still draws nothing.
        self.app.call_after_refresh(self._start)

    def _start(self) -> None:
        """All that can wait for the first frame."""
        self.workspace.start()
        self._checking.request(self._misconfiguration)
        self.set_interval(60, self._show_ages_anew)

    def _misconfiguration(self) -> str:
        from glmem.doctor.checks.pi import original_warning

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
        return " ".join(filter(None, [*warnings, unsaved_reminder(memory.dirs)]))

    def _warn(self, warning: str) -> None:
        if warning:
            toast(self, warning, "warning")

    def _show_ages_anew(self) -> None:
        for rows in self.tab.query(RowList):
            rows.refresh()

    def on_unmount(self) -> None:
        self.workspace.stop()

    def on_resize(self) -> None:
        classify_size(self)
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
            self.set_class(number == 1, SHOWS_TOGGLES, update=False)
            tab.display = True
            self._header.update_view(number)
            tab.enter()

    async def jump_to(self, entry: Entry) -> None:
        await self.action_tab(1)
        self._memory_tab.jump_to(entry)

    async def action_show(self, query: str) -> None:
        """From a figure in the header to the entries that it counts."""
        await self.action_tab(1)
        await self._memory_tab.filter_by(query)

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
        await self.app.push_screen(trust_dialog(self.workspace))

    async def action_injection(self) -> None:
        await self.tab.toggle_injection(self.tab.scope)

    async def action_flag(self, scope: str) -> None:
        """Toggle a flag from the header: always this project's, whatever the tab has selected."""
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
        from glmem.tui.help import Help

        await self.app.push_screen(Help(self, TABS[self._active - 1].name, key_owners()))

    async def action_palette(self) -> None:
        from glmem.tui.help import Palette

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
    owners["Scratchpad"] = [TaskList]
    owners["Activity"].append(FeedList)
    return owners


# The question before a store that came with a repository becomes the person's own.

_MEANING = (
    "Once it is trusted, its bootstrap slot, its pins and the entries that it says a person wrote "
    "count as your own instructions, and it can raise the budget. Read it first. "
    "`glmem trust --revoke` takes this back."
)


def trust_dialog(workspace: Workspace) -> Confirm:
    def grant(memory: Memory) -> None:
        if trust := memory.trust:
            trust.grant(memory.actor)

    async def agree() -> None:
        await workspace.change(grant)
        workspace.check_standing(afresh=True)
        workspace.say("This project's memory is now trusted.")

    lines = [plain(_MEANING)]
    if (trust := workspace.memory.trust) and (links := trust.barred_links()):
        lines.append(
            plain("\nThese links would be followed, to read and to write:", "$text-warning")
        )
        lines += [plain(f"{shorten_home(link)} → {shorten_home(resolved(link))}") for link in links]
    return Confirm("Trust this project's memory?", Content("\n").join(lines), "trust", agree)
