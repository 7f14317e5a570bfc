"""The Context tab: the exact text that a new session gets, its cost, and what was left out."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widgets import Static

from glmem.context.auto_recall import preview, steps_of
from glmem.context.holds import holds_for
from glmem.context.render import UpdateItem, cost
from glmem.context.snapshot import Context
from glmem.store.memory import Memory
from glmem.store.model import Entry
from glmem.store.settings.project import whole_number
from glmem.store.settings.user import parse_value, set_option
from glmem.text.display import compact, counted
from glmem.tui.entries.entry_list import FlatEntries
from glmem.tui.entries.feedback import NOT_USEFUL, not_useful, should_come
from glmem.tui.entries.preview import Preview
from glmem.tui.jobs import Job
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import plain, safe
from glmem.tui.tabs.tab import ZOOM, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail, gauge
from glmem.tui.widgets.dialogs import Ask
from glmem.tui.widgets.fields import QueryBar
from glmem.tui.widgets.row_list import Piece, RowList
from glmem.tui.workspace import Topic, Workspace

_SHOWN_CHARACTERS = 200_000
_BAR_CELLS = 10
_TRIAL_HINT = "a prompt, a file's path, $ and a command, or > and the agent's words"
_RECALL_IS_OFF = "auto_recall is off, so agents get none of this: glmem config set auto_recall true"
_SILENCE = "Nothing: no entry matches it clearly. What is told at the start is not given again."


class ContextTab(Tab):
    BINDINGS = [
        bind_main(
            "slash",
            "try_prompt",
            "try a prompt",
            "Try a prompt, a path, a $ command or an agent's > words",
        ),
        bind_main("enter,down", "to_recalled", "go on", "Go from the prompt to its results"),
        bind_main("escape", "end_trial", "clear", "Clear the prompt, or the zoom"),
        bind_main("b", "budget", "budget", "Set this project's budget"),
        bind_main("enter", "go_to_omitted", "go to", "Show the entry in the Memory tab"),
        bind_main("p", "pin_omitted", "pin", "Pin the entry, so that it goes in first"),
        NOT_USEFUL,
        bind_main(
            "Y", "should_come", "should come", "Add the words tried as a cue of this near miss"
        ),
        bind("tab,shift+tab", "other_side", "other pane", "Go to the other pane"),
        ZOOM,
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._text = Detail(id="injected")
        self._text.can_focus = True
        self._costs = Static(id="costs", classes="pane", markup=False)
        self.list = FlatEntries(workspace, self._remark)
        self._preview = Preview(workspace)
        self._loading = Job[Sequence[Entry]](self, self._show_omitted)
        self._shown = ""
        self._bar = QueryBar()
        self._trial: Trial | None = None
        self._trying = Job["Trial"](self, self._show_trial, delay=0.05)

    def compose(self) -> ComposeResult:
        yield self._bar
        beside = Vertical(self._costs, self.list, self._preview, id="omitted")
        yield Container(self._text, beside, classes="split")

    def update_view(self, topic: Topic) -> None:
        injection = self.workspace.injection
        if injection is None or topic not in (Topic.FILES, Topic.INJECTION):
            return
        context = injection.context
        budget = f"of {context.budget:,} tokens" if context.budget else "tokens, no limit"
        self._costs.border_title = plain(f"{context.tokens:,} {budget}")
        self._costs.update(_costs(context))
        # A short, narrow screen has no room for the costs, so the text's border has what is wrong.
        self._text.border_subtitle = plain(f"! {context.problems[0]}") if context.problems else None
        if topic is Topic.FILES:
            self.list.drop_vanished()
        if self._typed:
            workspace, typed = self.workspace, self._typed
            self._trying.request(lambda: _try_out(workspace, context, typed))
        else:
            self._trial = None
            self._show_snapshot(context)
            self._loading.request(lambda: [entry for entry, _ in context.omitted])

    def _show_snapshot(self, context: Context) -> None:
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

    def _show_omitted(self, omitted: Sequence[Entry]) -> None:
        if not self._trial:
            self.list.empty = ("Nothing is left out.", "Press / to see what a prompt would recall.")
            self.list.show(omitted)
            self.list.drop_vanished()

    def _remark(self, entry: Entry) -> list[Piece]:
        if trial := self._trial:
            item, is_brought = trial.items.get(entry.id), entry.id in trial.brought
            verdict = ("↳ recalled ", "good") if is_brought else ("near miss ", "muted")
            if entry.id in trial.held:
                return [("‖ holds it", "warn")]
            return [verdict, (f"{item.score:.1f}", "muted")] if item else []
        injection = self.workspace.injection
        reason = injection.context.reason(entry) if injection else None
        why = f"{reason.replace('_', ' ')} " if reason and self.list.size.width >= 60 else ""
        return [(why, "muted"), (f"{compact(cost(entry)):>4} t", "muted")]

    def on_entry_list_marked(self) -> None:
        size = f"Left out · {counted(len(self.list.rows), 'entry', 'entries')}"
        title = [self._trial.title if self._trial else size, self.list.marks_label]
        self.list.border_title = plain(" · ".join(filter(None, title)))

    def on_row_list_moved(self) -> None:
        self._preview.display = bool(entry := self.list.current)
        self.refresh_bindings()
        if entry:
            item = self._trial.items.get(entry.id) if self._trial else None
            is_brought = self._trial and entry.id in self._trial.brought
            answer = "N: not useful here" if is_brought else "Y: it should come"
            self._preview.show_entry(
                entry, remark=f"Matched: {item.why} · {answer}" if item else ""
            )

    # Trying a prompt

    @property
    def _typed(self) -> str:
        return self._bar.input.value.strip()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "to_recalled":
            return self._bar.is_typing
        if action in ("not_useful", "should_come"):
            trial, entry = self._trial, self.list.current
            if self._bar.is_typing or not (trial and entry):
                return False
            return (entry.id in trial.brought) == (action == "not_useful")
        if action == "end_trial":
            return (self._bar.is_open or bool(self.zoomed)) and not self.list.is_ranging
        return action == "other_side" or not self._bar.is_typing

    async def action_try_prompt(self) -> None:
        self.zoom(None)
        await self._bar.open("prompt")
        is_on = self.workspace.memory.config.auto_recall
        self._bar.hint(_TRIAL_HINT if is_on else _RECALL_IS_OFF, is_problem=not is_on)
        self.add_class("-trying")

    def action_to_recalled(self) -> None:
        self.screen.set_focus(self.list)

    async def action_not_useful(self) -> None:
        if (trial := self._trial) and (entry := self.list.current):
            words = trial.items[entry.id].words
            await not_useful(self.workspace, entry, words, is_hold=entry.id in trial.held)

    async def action_should_come(self) -> None:
        if (trial := self._trial) and (entry := self.list.current):
            has_sign = trial.kind in ("command", "reply")
            await should_come(self.workspace, entry, trial.typed[2:] if has_sign else trial.typed)

    def action_end_trial(self) -> None:
        self.zoom(None)
        self._bar.close()
        self.remove_class("-trying")
        self.screen.set_focus(self.list)
        self.refresh_bindings()

    def on_input_changed(self) -> None:
        self.update_view(Topic.INJECTION)

    def _show_trial(self, trial: Trial) -> None:
        if trial.typed != self._typed:
            return
        is_new = not self._trial or self._trial.typed != trial.typed
        self._trial, self._shown = trial, ""
        body = _with_headings(safe(trial.text)) if trial.text else plain(_SILENCE, MUTED)
        self._text.show(f"What this {trial.kind} would bring", body, trial.typed)
        self.list.empty = ("Nothing comes near.",)
        self.list.show([item.entry for item in trial.items.values()])
        self.list.go_to(0 if is_new else None)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.call_later(self.action_go_to_omitted)

    def action_other_side(self) -> None:
        pane = self._text if self.list.has_focus else self.list
        self.zoom(pane if self.zoomed else None)
        self.screen.set_focus(pane)

    def leave(self) -> None:
        self.zoom(None)

    async def action_go_to_omitted(self) -> None:
        if entry := self.list.current:
            await self.navigator.jump_to(entry)

    async def action_pin_omitted(self) -> None:
        await self.list.action_do("pin")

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
    lines = [
        Content.assemble(f"{section:<9}", gauge(tokens, whole, _BAR_CELLS), f"{tokens:>6,}")
        for section, tokens in context.costs.items()
    ]
    if context.long_term_left_out:
        left_out = counted(context.long_term_left_out, "entry waits", "entries wait")
        lines.append(plain(f"{left_out} for recall.", MUTED))
    lines += [plain(f"! {problem}", "$text-error") for problem in context.problems[:3]]
    return Content("\n").join(lines)


# What automatic recall would make of a prompt, a path, a command or words that the person types.

_PATH = re.compile(r"\S*[/\\]\S*|\S*\.[A-Za-z]\w{0,7}")


@dataclass(frozen=True)
class Trial:
    typed: str
    kind: str
    """`prompt`, `file`, `command` or `reply`."""
    text: str
    """What the model would be given."""
    items: Mapping[str, UpdateItem]
    """By id: what would be brought, then the near misses."""
    brought: Set[str]
    held: Set[str]
    """Those of `brought` that would hold the command."""

    @property
    def title(self) -> str:
        near = counted(len(self.items) - len(self.brought), "near miss", "near misses")
        return f"{len(self.brought)} recalled · {near}"


def _try_out(workspace: Workspace, context: Context, typed: str) -> Trial:
    """What recall would make of the typed text. Unlike an agent, the person waits for the index."""
    recall, memory = workspace.recall, workspace.memory
    recall.sync()
    directory, holds = memory.directory, []
    if typed.startswith("$ "):
        kind, steps = "command", steps_of(directory, commands=[typed[2:]])
        holds = holds_for(memory, context.injection, [typed[2:]])
    elif typed.startswith("> "):
        kind, steps = "reply", steps_of(directory, said=[typed[2:]])
    elif _PATH.fullmatch(typed):
        kind, steps = "file", steps_of(directory, files=[typed])
    else:
        kind, steps = "prompt", steps_of(directory, typed)
    found = preview(recall, context, steps, holds)
    return Trial(
        typed,
        kind,
        "\n\n".join(update.text for update in found.updates),
        {item.entry.id: item for item in (*found.recalled, *found.near_misses)},
        {item.entry.id for item in found.recalled},
        set(found.held_ids),
    )
