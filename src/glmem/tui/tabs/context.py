"""The Context tab: the exact text that a new session gets, its cost, and what was left out."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Static

from glmem.context.prompt_text import cost
from glmem.context.snapshot import Context, Omitted
from glmem.store.memory import Memory
from glmem.store.settings.project import whole_number
from glmem.store.settings.user import parse_value, set_option
from glmem.text.display import compact, counted
from glmem.tui.jobs import Job
from glmem.tui.keys import bind
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.tab import Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Ask
from glmem.tui.widgets.gauge import gauge
from glmem.tui.widgets.row_list import Line, RowList
from glmem.tui.workspace import Topic, Workspace

_SHOWN_CHARACTERS = 200_000
_BAR_CELLS = 16


class ContextTab(Tab):
    BINDINGS = [
        bind("p", "pin_omitted", "pin", "Pin the entry, so that it goes in first", show=True),
        bind("b", "budget", "budget", "Set this project's budget", show=True),
        bind("enter", "go_to_omitted", "go to", "Show the entry in the Memory tab", show=True),
        bind("tab,shift+tab", "other_side", "other pane", "Go to the other pane", show=True),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._text = Detail(id="injected")
        self._text.can_focus = True
        self._costs = Static(id="costs", classes="pane", markup=False)
        self.list = RowList[Omitted](self._line, lambda omitted: omitted.entry.id)
        self._loading = Job[Sequence[Omitted]](self, self._show_omitted)
        self._shown = ""

    def compose(self) -> ComposeResult:
        yield Container(self._text, Vertical(self._costs, self.list), classes="split")

    def update_view(self, topic: Topic) -> None:
        injection = self.workspace.injection
        if injection is None or topic not in (Topic.FILES, Topic.INJECTION):
            return
        context = injection.context
        text = safe(context.text, _SHOWN_CHARACTERS, reveal=self.workspace.reveal)
        if len(context.text) > _SHOWN_CHARACTERS:
            text += "\n\n(`glmem context` prints the rest.)"
        if text != self._shown or not text:
            self._shown = text
            nothing = plain(
                "Nothing: this folder has no memory. Press 1, then enter, to create it."
            )
            self._text.show(
                "What a new session is told", _with_headings(text) if text else nothing, "text"
            )
        budget = f"of {context.budget:,} tokens" if context.budget else "tokens, no limit"
        self._costs.border_title = plain(f"Cost · {context.tokens:,} {budget}")
        self._costs.update(_costs(context))
        self._loading.request(lambda: context.omitted)

    def _show_omitted(self, omitted: Sequence[Omitted]) -> None:
        self.list.empty = ("Nothing is left out.", "Notes and older logs are read on demand.")
        self.list.border_title = plain(f"Left out · {counted(len(omitted), 'entry', 'entries')}")
        self.list.show(omitted)

    def _line(self, omitted: Omitted) -> Line:
        entry = omitted.entry
        text = one_line(entry.text, reveal=self.workspace.reveal)
        left = [("○ ", "muted"), ("★ " * entry.pinned, "warn"), (text, "")]
        return Line(
            left,
            [(omitted.reason.replace("_", " "), "warn"), (f"{compact(cost(entry)):>5} t", "muted")],
        )

    def on_row_list_moved(self) -> None:
        omitted = self.list.current
        self.list.border_subtitle = (
            plain(f"{omitted.entry.place}: {omitted.reason.label}") if omitted else None
        )

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.call_later(self.action_go_to_omitted)

    def action_other_side(self) -> None:
        self.screen.set_focus(self._text if self.list.has_focus else self.list)

    async def action_go_to_omitted(self) -> None:
        if omitted := self.list.current:
            await self.navigator.jump_to(omitted.entry)

    async def action_pin_omitted(self) -> None:
        if omitted := self.list.current:
            entry = omitted.entry
            done = "Unpinned." if entry.pinned else "Pinned: it now goes in before other entries."
            await self.workspace.attempt(
                lambda memory: memory.pin(entry, pinned=not entry.pinned), done
            )
        else:
            self.workspace.say("Nothing is left out. Entries can also be pinned in the Memory tab.")

    async def action_budget(self) -> None:
        is_project = self.workspace.contents.has_local

        async def save(text: str) -> None:
            def work(memory: Memory) -> None:
                if not is_project:
                    return set_option(memory.dirs, "budget", text)
                number = whole_number(parse_value("budget", text)) if text.strip() else None
                return memory.set_project_settings({"budget": number})

            await self.workspace.change(work)

        own, default = self.workspace.contents.settings.budget, self.workspace.memory.config.budget
        title = f"Budget in tokens for {'this project' if is_project else 'all projects'} (0 is unlimited)"
        await self.app.push_screen(
            Ask(title, save, "" if own is None else str(own), f"your default, {default}")
        )


def _with_headings(text: str) -> Content:
    tagged = Content(text).highlight_regex(r"(?m)^</?glmem[\w-]*>$", style="bold $text-accent")
    return tagged.highlight_regex(r"(?m)^\[[^\]\n]{1,60}\]", style=MUTED)


def _costs(context: Context) -> Content:
    whole = max(context.budget, context.tokens, 1)
    lines = []
    for section, tokens in context.costs.items():
        lines.append(
            Content.assemble(f"{section:<8}", gauge(tokens, whole, _BAR_CELLS), f"{tokens:>7,}")
        )
    if context.long_term_left_out:
        left_out = counted(
            context.long_term_left_out, "long-term entry does", "long-term entries do"
        )
        lines.append(plain(f"! {left_out} not fit.", "$text-warning"))
    lines += [plain(f"! {problem}", "$text-error") for problem in context.problems[:3]]
    return Content("\n").join(lines)
