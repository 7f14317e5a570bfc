"""What is best archived first, with a running total against the budget."""

from __future__ import annotations

from itertools import accumulate

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.screen import ModalScreen
from textual.signal import Signal
from textual.widgets import Static

from glmem.query.archiving import ArchiveCandidate, ArchivePlan, archive_plan
from glmem.store.audience import ARCHIVE, ARCHIVED_MEANS
from glmem.store.model import Entry
from glmem.text.display import counted
from glmem.tui.entries.entry_list import FlatEntries
from glmem.tui.entries.preview import Preview
from glmem.tui.jobs import Guarded, Job
from glmem.tui.keys import READ_KEYS, KeyBar, Remappable, bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import classify_size
from glmem.tui.themes import MUTED
from glmem.tui.widgets.row_list import Piece, padded
from glmem.tui.workspace import Topic, Workspace


class ArchiveList(Guarded, Remappable, ModalScreen[None]):
    BINDINGS = [
        bind_main("f", "mark_enough", "mark enough", "Mark from the top until memory would fit"),
        bind_main("u", "undo", "undo", "Undo your latest change"),
        bind_main("question_mark,f1", "help", "help", "Show the keys"),
        bind_main("escape,q", "close_list", "close", "Close the list"),
        *READ_KEYS,
    ]

    def __init__(self, workspace: Workspace, changed: Signal[Topic], plan: ArchivePlan) -> None:
        super().__init__()
        self._workspace, self._changed, self._plan = workspace, changed, plan
        self.list = FlatEntries(workspace, self._remark)
        self._total = Static(id="total", markup=False)
        self._preview = Preview(workspace)
        self._candidates: dict[str, tuple[ArchiveCandidate, int]] = {}
        """By id, each with what it and all above it would free."""
        self._planning = Job[ArchivePlan](self, self._show_plan)

    def compose(self) -> ComposeResult:
        classify_size(self)
        yield self._total
        yield Container(self.list, self._preview, classes="list-and-preview")
        yield KeyBar()

    def on_resize(self) -> None:
        classify_size(self)

    def on_mount(self) -> None:
        self.list.empty = (
            "Nothing is left to archive.",
            "Pinned, global and private entries stay.",
        )
        self._show_plan(self._plan)
        self.set_focus(self.list)
        self._changed.subscribe(self, self._follow, immediate=True)

    def _follow(self, topic: Topic) -> None:
        workspace = self._workspace
        if topic is Topic.FILES:
            self.list.drop_vanished()
        elif topic is Topic.INJECTION and (injection := workspace.injection):
            self._planning.request(lambda: archive_plan(injection.context, workspace.facts))

    def _show_plan(self, plan: ArchivePlan) -> None:
        totals = accumulate(candidate.tokens for candidate in plan.candidates)
        self._plan = plan
        self._candidates = {
            c.entry.id: (c, sum) for c, sum in zip(plan.candidates, totals, strict=True)
        }
        self.list.show([candidate.entry for candidate in plan.candidates])
        self.list.drop_vanished()

    def _remark(self, entry: Entry) -> list[Piece]:
        candidate, total = self._candidates[entry.id]
        is_needed = total - candidate.tokens < self._plan.excess
        width = self.list.size.width
        why = f" {padded(one_line(candidate.reason), width // 4)}" if width >= 98 else ""
        return [
            (why, "muted"),
            (f"{candidate.tokens:>5,} t", ""),
            (f"{total:>8,}", "warn" if is_needed else "muted"),
        ]

    def on_row_list_moved(self) -> None:
        if entry := self.list.current:
            self._preview.show_entry(
                entry, remark=f"Listed as: {self._candidates[entry.id][0].reason}"
            )
        else:
            self._preview.show_text("", Content(""))

    def on_entry_list_marked(self) -> None:
        size = counted(len(self.list.rows), "entry", "entries")
        title = ["Best archived first", size, self.list.marks_label]
        self.list.border_title = plain(" · ".join(filter(None, title)))
        self.list.border_subtitle = plain("tokens, and their running total")
        meaning = plain(f"A moves them to {ARCHIVE}: {ARCHIVED_MEANS}.", MUTED)
        self._total.update(Content("\n").join([self._balance(), meaning]))

    def _freed(self) -> int:
        return sum(self._candidates[id][0].tokens for id in self.list.marked)

    def _balance(self) -> Content:
        plan, freed, injection = self._plan, self._freed(), self._workspace.injection
        needed, budget = (injection.needed, injection.context.budget) if injection else (0, 0)
        need = plain(f"Needs {needed:,} of {budget:,} tokens. ", "bold")
        if not plan.excess:
            return need + plain("It fits. esc goes back.", "bold $text-success")
        if not freed and plan.shortfall:
            rest = f"With all of these archived, {plan.shortfall:,} are still over."
            return need + plain(rest, "$text-warning")
        if not freed:
            enough = counted(len(plan.enough), "entry", "entries")
            return need + plain(f"Archiving {enough} is enough: press f.")
        marked = need + plain(f"The marks free {freed:,}: ")
        if freed >= plan.excess:
            return marked + plain("enough.", "bold $text-success")
        return marked + plain(f"{plan.excess - freed:,} to go.", "bold $text-warning")

    def action_mark_enough(self) -> None:
        """It adds to the marks, and passes over what the person has unmarked: that is to stay."""
        marked, missing = [*self.list.marked.values()], self._plan.excess - self._freed()
        for entry in self.list.rows:
            if (
                missing > 0
                and entry.id not in self.list.marked
                and entry.id not in self.list.spared
            ):
                marked.append(entry)
                missing -= self._candidates[entry.id][0].tokens
        self.list.set_marks(marked)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "close_list" or not self.list.is_ranging

    def action_close_list(self) -> None:
        if self.is_active:
            self.dismiss()

    async def action_undo(self) -> None:
        await self._workspace.undo()

    async def action_help(self) -> None:
        from glmem.tui.help import Help

        await self.app.push_screen(Help(self, "Archiving", {}))

    def action_read_on(self) -> None:
        self._preview.turn(1)

    def action_read_back(self) -> None:
        self._preview.turn(-1)
