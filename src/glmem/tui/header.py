"""The two lines at the top: the project, both flags, the budget, who is attached, and the tabs."""

from __future__ import annotations

from collections import Counter

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content

from glmem.store.disk.locations import shorten_home
from glmem.store.model import Scope
from glmem.text.display import compact
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import TABS
from glmem.tui.widgets.chip import Chip
from glmem.tui.widgets.gauge import gauge
from glmem.tui.workspace import Workspace

_WIDE = 120


class Header(Vertical):
    def __init__(self, workspace: Workspace, label: str) -> None:
        super().__init__()
        self._workspace, self._label = workspace, label
        self._place = Chip("screen.tab(6)", id="place")
        self._flags = {
            scope: Chip(f"screen.flag('{scope}')", id=f"{scope}-flag") for scope in Scope
        }
        self._gauge = Chip("screen.tab(3)", id="gauge")
        self._merge = Chip("screen.tab(4)", id="merge")
        self._trust = Chip("screen.trust", id="trust")
        self._inbox = Chip("screen.tab(4)", id="inbox")
        self._agents = Chip("screen.tab(5)", id="agents")
        self._tabs = [
            Chip(f"screen.tab({number})", id=f"tab-{number}") for number in range(1, len(TABS) + 1)
        ]

    def compose(self) -> ComposeResult:
        status = (self._place, *self._flags.values(), self._merge, self._trust, self._gauge)
        yield Horizontal(*status, self._inbox, self._agents, id="status")
        yield Horizontal(*self._tabs, id="tabs")

    def update_view(self, active: int) -> None:
        workspace, is_wide = self._workspace, self.app.size.width >= _WIDE
        folder = workspace.memory.project or workspace.memory.directory
        place = plain(one_line(shorten_home(folder) if is_wide else folder.name))
        label = (f" {self._label}" if self._label else "", "bold $text-warning")
        self._place.show(Content.assemble(("glmem", "bold $text-accent"), label, "  ", place))
        for scope, chip in self._flags.items():
            chip.show(Content.assemble(f"{scope} ", self._flag(scope)))
        self._gauge.show(self._budget(is_wide))
        is_merging = workspace.injection and workspace.injection.merges
        self._merge.show(Content.styled("! merge open" if is_merging else "", "bold $text-error"))
        self._trust.show(Content.styled(workspace.standing.label, "bold $text-warning"))
        self._inbox.show(self._proposals())
        self._agents.show(self._attached())
        for number, (chip, tab) in enumerate(zip(self._tabs, TABS, strict=True), 1):
            chip.set_class(number == active, "-active")
            chip.show(
                Content.assemble(
                    (f"{number} ", "dim"), tab.name, self._badge(tab.name, number == active)
                )
            )

    def _flag(self, scope: Scope) -> tuple[str, str]:
        contents = self._workspace.contents
        if contents.settings.problem:
            return ("! off", "bold $text-error")
        if contents.has_local:
            is_on = contents.settings.injects(scope)
        else:
            is_on = scope is Scope.GLOBAL and self._workspace.memory.config.global_everywhere
        return ("● on", "$text-success") if is_on else ("○ off", "$text-warning")

    def _budget(self, is_wide: bool) -> Content:
        if not (injection := self._workspace.injection):
            return Content("")
        needed, budget = injection.needed, injection.context.budget
        if not budget:
            return Content(f"{needed:,} tokens")
        style = "$text-warning" if injection.is_over else ""
        sign = " !" if injection.is_over else ""
        if not is_wide:
            return Content.assemble((f"needs {needed:,}/{compact(budget)}{sign}", style))
        bar = gauge(needed, budget, 8, style or "$text-primary")
        return Content.assemble(bar, (f" needs {needed:,} of {budget:,} tokens{sign}", style))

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
        live = " ".join(f"{count} {one_line(interface)}" for interface, count in here.items())
        parts = [Content.styled(f"● {live} live", "$text-success")] if here else []
        parts += [Content.styled("polling", "$text-warning")] if workspace.polling else []
        parts += [Content.styled("working…", "bold $text-warning")] if workspace.working else []
        return Content("  ").join(parts)

    def _badge(self, tab: str, is_active: bool) -> tuple[str, str]:
        workspace = self._workspace
        if tab == "Review" and workspace.findings:
            return (f" ({compact(len(workspace.findings))})", "$text-warning")
        if tab == "Activity" and workspace.unseen_recalls and not is_active:
            is_wide = self.app.size.width >= _WIDE
            return (f" ↳{workspace.unseen_recalls}" if is_wide else "↳", "$text-success")
        return ("•" if tab == "Scratchpad" and workspace.fresh_tasks else "", "$text-warning")
