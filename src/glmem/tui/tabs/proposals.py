"""Proposals in the Review tab: their rows and diffs, their keys, and the runs that make them."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from textual.content import Content, Span

from glmem.inbox import accept
from glmem.inbox.accept import evidence, lines_of
from glmem.review.finding import differing_words
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.proposals import Action, Proposal, Proposals, Waiting
from glmem.text.display import counted, printable
from glmem.tui.entries.rows import row_text
from glmem.tui.keys import bind_main
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.tab import UNDO_HINT, Tab
from glmem.tui.themes import MUTED
from glmem.tui.widgets.dialogs import Choose, Confirm, Editor
from glmem.tui.widgets.row_list import Line, RowList
from glmem.tui.workspace import Workspace

T = TypeVar("T")

PROPOSAL_KEYS = (
    bind_main("y", "accept_proposal", "accept", "Accept the proposal, or the marked ones"),
    bind_main("e", "edit_proposal", "edit", "Edit the proposal, then accept it"),
    bind_main("n", "reject_proposal", "reject", "Reject the proposal, or the marked ones"),
    bind_main("space", "mark_proposal", "mark", "Mark or unmark the proposal"),
    bind_main("Y", "accept_many", "accept all", "Accept all proposals, or all of one kind"),
)
RUN_KEYS = (
    bind_main("L", "ask_model('learn')", "learn", "Have your model learn from conversations"),
    bind_main("t", "ask_model('tidy')", "tidy", "Have your model tidy long-term memory"),
    bind_main("S", "stop_model", "stop", "Stop learn or tidy"),
)
_ON_A_PROPOSAL = {binding.action for binding in PROPOSAL_KEYS}


async def model_consent(workspace: Workspace, name: str) -> Confirm | None:
    """The question that starts `learn` or `tidy`. Without one, a toast has said why."""
    from glmem.inbox.background import PLANNERS

    try:
        plan = await asyncio.to_thread(PLANNERS[name], workspace.memory)
        if plan.calls:
            plan.command.arguments()
    except GlmemError as error:
        workspace.say(str(error), failed=True)
        return None
    if not plan.calls:
        workspace.say(plan.summary)
        return None

    async def start() -> None:
        workspace.inbox.start(plan)

    body = f"{plan.summary}\n\n`glmem {name} --dry-run` prints every word of it."
    return Confirm("Ask your model", plain(body), "send", start)


class ProposalActions(Tab):
    """A base of the Review tab, whose list begins with the proposals."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.marked: set[str] = set()

    @property
    def proposal(self) -> Waiting | None:
        """The one under the cursor."""
        raise NotImplementedError

    def offers(self, action: str) -> bool | None:
        """Whether a proposal's or a run's action applies now; None for any other action."""
        if action in ("ask_model", "stop_model"):
            return bool(self.workspace.inbox.running) == (action == "stop_model")
        if action not in _ON_A_PROPOSAL:
            return None
        if action == "edit_proposal" and self.proposal:
            return self.proposal.proposal.action not in (Action.DELETE, Action.ARCHIVE)
        return self.proposal is not None

    def _chosen(self) -> list[Proposal]:
        marked = [w for w in self.workspace.inbox.waiting if w.proposal.id in self.marked]
        return [waiting.proposal for waiting in marked or filter(None, [self.proposal])]

    async def _decide(self, work: Callable[[Memory], T]) -> T:
        """The list is current before the next key is read. Raises GlmemError."""
        inbox = self.workspace.inbox

        def decide(memory: Memory) -> T:
            try:
                return work(memory)
            finally:
                inbox.read()

        try:
            return await self.workspace.change(decide)
        finally:
            inbox.show_latest()

    async def _accept(self, proposals: Sequence[Proposal]) -> None:
        accepted = await self._decide(lambda memory: accept.accept(memory, proposals))
        left = len(proposals) - len(accepted)
        withdrawn = f" {left:,} withdrawn, whose entries had changed." if left else ""
        self.workspace.say(f"Accepted {counted(len(accepted), 'proposal')}.{withdrawn} {UNDO_HINT}")

    async def action_accept_proposal(self) -> None:
        try:
            await self._accept(self._chosen())
        except GlmemError as error:
            self.workspace.say(str(error), failed=True)

    async def action_edit_proposal(self) -> None:
        if not self.proposal:
            return
        proposal = self.proposal.proposal

        async def save(text: str) -> None:
            await self._accept([accept.edited_proposal(proposal, text)])

        title = f"Edit, and accept into {proposal.scope} {proposal.file}"
        await self.app.push_screen(Editor(title, accept.editable_text(proposal), save))

    async def action_reject_proposal(self) -> None:
        chosen = self._chosen()

        def take_back(memory: Memory) -> str:
            Proposals(memory).reopen(chosen)
            return f"Rejected {counted(len(chosen), 'proposal')}"

        try:
            await self._decide(lambda memory: Proposals(memory).reject(chosen))
        except GlmemError as error:
            self.workspace.say(str(error), failed=True)
            return
        self.marked.clear()
        self.workspace.dismissed.append((time.time(), take_back))
        self.workspace.say(f"Rejected {counted(len(chosen), 'proposal')}. {UNDO_HINT}")

    def action_mark_proposal(self) -> None:
        if self.proposal:
            self.marked ^= {self.proposal.proposal.id}
            rows = self.query_one(RowList)
            # The cursor stays among the proposals, where the keys for the marked ones work.
            rows.go_to(min(rows.cursor + 1, len(self.workspace.inbox.waiting) - 1))

    async def action_accept_many(self) -> None:
        everything = [waiting.proposal for waiting in self.workspace.inbox.waiting]
        kinds = Counter(proposal.action for proposal in everything)
        options = [
            (f"All that are “{kind}”\t{count:,}", [p for p in everything if p.action is kind])
            for kind, count in kinds.items()
        ]
        start = list(kinds).index(self.proposal.proposal.action) if self.proposal else 0
        options.append((f"All proposals\t{len(everything):,}", everything))
        await self.app.push_screen(Choose("Accept", options, self._accept, start))

    async def action_ask_model(self, name: str) -> None:
        self.workspace.say(f"Working out what {name} would send…")
        if consent := await model_consent(self.workspace, name):
            self.app.clear_notifications()
            await self.app.push_screen(consent)

    def action_stop_model(self) -> None:
        self.workspace.inbox.stop()


# How a proposal looks in the Review tab: its row, and its diff above its evidence.

_STYLES = {"-": "$text-error", "+": "$text-success", "§": MUTED}
_LONGEST = 40_000
_LONGEST_COMPARED = 4000


def proposal_line(waiting: Waiting, is_marked: bool) -> Line:
    proposal = waiting.proposal
    about = proposal.text or waiting.entries[0].text
    left = [
        (f"{'✓' if is_marked else '?'} {proposal.action:<11}", "strong" if is_marked else "good"),
        (row_text(about), ""),
    ]
    many = f"×{len(waiting.entries):,} " if waiting.entries[1:] else ""
    return Line(left, [(many + one_line(proposal.by.interface, 12), "muted")])


def proposal_card(waiting: Waiting) -> Content:
    whole = "\n".join(lines_of(waiting))  # Masked already.
    lines = printable(whole[:_LONGEST]).expandtabs(4).split("\n")
    parts = [Content.styled(line, _STYLES.get(line[:1], "")) for line in lines]
    if waiting.proposal.action is Action.REPLACE and len(whole) <= _LONGEST_COMPARED:
        for number, spans in _changed_words(waiting, lines):
            marks = [Span(start + 2, end + 2, "bold underline") for start, end in spans]
            parts[number] = parts[number].add_spans(marks)
    if len(whole) > _LONGEST:
        parts.append(plain("Cut here. `glmem inbox` prints all of it.", "bold $text-warning"))
    return Content("\n").join([*parts, *(plain(line, MUTED) for line in evidence(waiting))])


def _changed_words(
    waiting: Waiting, lines: Sequence[str]
) -> Iterable[tuple[int, Sequence[tuple[int, int]]]]:
    """The spans that differ, by line number, if exactly one line replaces another."""
    old = [number for number, line in enumerate(lines) if line.startswith("-")]
    if len(old) != 1 or "\n" in waiting.proposal.text:
        return ()
    return enumerate(differing_words([line[2:] for line in lines[old[0] : old[0] + 2]]), old[0])
