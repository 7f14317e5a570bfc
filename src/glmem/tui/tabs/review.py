"""The Review tab: a queue of proposals and findings, each settled with one key."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content, Span
from textual.widgets import Static

from glmem.inbox.accept import headline
from glmem.review import choices
from glmem.review.finding import Choice, Finding, Kind, differing_words
from glmem.store.audience import ARCHIVED_MEANS, why_not_archived
from glmem.store.format import names
from glmem.store.model import Entry
from glmem.store.proposals import Waiting
from glmem.text.display import compact, counted, local_time
from glmem.tui.entries.decisions import Decision
from glmem.tui.entries.questions import ask_to_purge, ask_to_purge_texts
from glmem.tui.entries.rows import FLAGS, listing, row_text
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.proposals import (
    PROPOSAL_KEYS,
    RUN_KEYS,
    ProposalActions,
    proposal_card,
    proposal_line,
)
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Dialog, Notice
from glmem.tui.widgets.row_list import Line, RowList
from glmem.tui.workspace import Topic, Workspace, edit_file

# The dialogs of the Review tab's bulk actions. Each shows what would go before it goes.


def bulk_dialog(workspace: Workspace, screen_width: int) -> Dialog:
    contents = workspace.contents
    entries = list(contents.entries())

    async def preview(plan: Callable[[], choices.Pruning]) -> Dialog:
        pruning = await asyncio.to_thread(plan)
        if not pruning.entries:
            return Notice("Nothing to delete", plain(pruning.summary))

        async def apply() -> None:
            size = counted(len(pruning.entries), "entry", "entries")
            await workspace.attempt(pruning.apply, f"Deleted {size}. {UNDO_HINT}")

        body = [plain(pruning.summary, "bold"), listing(pruning.entries, screen_width)]
        return Confirm("Delete these, as one step?", Content("\n\n").join(body), "delete", apply)

    async def duplicates() -> Dialog:
        is_injected, local = contents.settings.inject_global, workspace.memory.local
        return await preview(
            lambda: choices.exact_duplicates(entries, local, global_injected=is_injected)
        )

    async def logs_before(text: str) -> Dialog:
        day = names.day_of(names.daily_name(text.strip())) or date.min
        return await preview(lambda: choices.logs_before(entries, day))

    async def old_logs() -> Dialog:
        suggestion = workspace.memory.config.today() - timedelta(days=30)
        return Ask("Delete the logs before (YYYY-MM-DD)", logs_before, suggestion.isoformat())

    async def one_session() -> Dialog:
        origins = await asyncio.to_thread(workspace.memory.history.origins, entries)
        reworded = await asyncio.to_thread(workspace.memory.history.edited_by_person)
        theirs = [entry for entry in entries if entry.by_person or entry.id not in reworded]
        options = [
            (_label(s), s.tag) for s in await asyncio.to_thread(choices.sessions, theirs, origins)
        ]
        if not options:
            return Notice("Nothing to delete", plain("No session has written here yet."))
        return Choose(
            "Which session?",
            options,
            lambda tag: preview(lambda: choices.written_by(theirs, tag, origins)),
        )

    actions = [
        ("All exact duplicates", duplicates),
        ("Logs before a date…", old_logs),
        ("All that one session wrote…", one_session),
    ]
    return Choose("Delete in bulk", actions, lambda action: action())


def _label(session: choices.SessionSummary) -> str:
    size = f"{counted(session.entries, 'entry', 'entries')} · {compact(session.tokens)} t"
    return f"{session.name} · {local_time(session.last)} · {size}"


# The tab.

_LETTERS = "ABC"
_HAZARDS = (Kind.SECRET, Kind.INJECTION)
_NEEDS = {"keep": Choice.KEEP, "merge": Choice.MERGE, "edit_finding": Choice.EDIT}


class ReviewTab(ProposalActions):
    BINDINGS = [
        *PROPOSAL_KEYS,
        *(
            bind_main(c.lower(), f"keep({n})", f"keep {c}", f"Keep entry {c} and delete the others")
            for n, c in enumerate(_LETTERS)
        ),
        bind_main("m", "merge", "merge", "Merge the entries into one, in the editor"),
        bind_main("e", "edit_finding", "edit", "Edit the entry or file"),
        bind_main("d,delete", "delete_finding", "delete", "Delete the entries, or clear the tasks"),
        bind_main(
            "A", "archive_finding", "archive", "Archive the entry, or choose what to archive"
        ),
        bind_main(
            "X", "purge_finding", "purge", "Purge the entry, task or credential beyond recovery"
        ),
        bind_main("x", "dismiss", "dismiss", "Dismiss the finding for good"),
        *RUN_KEYS,
        bind_main("B", "bulk", "bulk", "Bulk actions: exact duplicates, old logs, one session"),
        bind("D", "undismiss_all", "dismissed", "Bring back all dismissed findings"),
        bind(
            "enter",
            "go_to_finding",
            "go to",
            "Show the entry in the Memory tab, or what to archive",
        ),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.list = RowList[Finding | Waiting](self._line, _key)
        self._reason = Static(id="reason", markup=False)
        self._cards = [Detail() for _ in _LETTERS]
        self._case = Vertical(self._reason, Horizontal(*self._cards), id="case")
        self._compared: Sequence[Entry] = ()
        self._offered: object = None

    @property
    def _finding(self) -> Finding | None:
        return row if isinstance(row := self.list.current, Finding) else None

    @property
    def proposal(self) -> Waiting | None:
        return row if isinstance(row := self.list.current, Waiting) else None

    def compose(self) -> ComposeResult:
        yield self.list
        yield self._case

    def enter(self) -> None:
        self.workspace.analyse()
        super().enter()

    def update_view(self, topic: Topic) -> None:
        findings = self.workspace.findings
        if findings is None:
            self.list.empty = ("Looking through every entry…",)
        else:
            self.list.empty = (
                "Nothing needs your attention.",
                "Press B to prune old logs or one session.",
                "L has your model learn from past conversations, and t has it tidy.",
            )
        saving = sum(finding.tokens for finding in findings or ())
        waiting = self.workspace.inbox.waiting
        title = ["Review", counted(len(waiting), "proposal")] if waiting else ["Review"]
        if findings:
            title += [counted(len(findings), "finding"), f"{compact(saving)} tokens to save"]
        self.list.border_title = plain(" · ".join(title))
        self.list.show([*waiting, *(findings or ())])
        self.on_row_list_moved()  # Now, so that a key typed ahead acts on what is selected.

    def _line(self, finding: Finding | Waiting) -> Line:
        if isinstance(finding, Waiting):
            return proposal_line(finding, finding.proposal.id in self.marked)
        sign, word, role = FLAGS[finding.kind]
        about = (
            finding.entries[0 if finding.kind is Kind.OVERRULED else -1].text
            if finding.entries and finding.kind is not Kind.BLOAT
            else finding.reason
        )
        for store in self.workspace.memory.stores if not finding.entries else ():
            about = about.replace(f"{store.root}{os.sep}", f"{store.scope} ")
        many = f"×{len(finding.entries):,} " if finding.entries[1:] else ""
        left = [(f"{sign} {word:<11}", role), (row_text(about), "")]
        return Line(left, [(many, "muted"), (f"{compact(finding.tokens):>5} t", "muted")], 1)

    def on_row_list_moved(self) -> None:
        finding, waiting = self._finding, self.proposal
        self._case.display = bool(finding or waiting)
        entries = finding.entries if finding and not _is_over_budget(finding) else ()
        room = 3 if self.screen.has_class("-wide") else 2
        self._compared = [*entries[:-1][: room - 1], *entries[-1:]]
        if finding:
            self._show(finding)
        elif waiting:
            self._reason.update(plain(waiting.proposal.reason, "bold"))
            self._cards[0].show(headline(waiting), proposal_card(waiting), waiting.proposal.id)
            for card in self._cards:
                card.display = card is self._cards[0]
        offered = (
            finding and (finding.kind, finding.choices, len(self._compared), _can_archive(finding)),
            waiting and waiting.proposal.action,
            bool(self.workspace.inbox.running),
        )
        if offered != self._offered:
            self._offered = offered
            self.refresh_bindings()

    def _show(self, finding: Finding) -> None:
        hidden = len(finding.entries) - len(self._compared)
        notes = [f"Saves {counted(finding.tokens, 'token')}."] if finding.tokens else []
        if finding.kind is Kind.OVERRULED:
            notes.append("B is the later. Dismiss this if both hold.")
        if hidden and self._compared:
            notes.append(
                f"{counted(hidden, 'more is', 'more are')} not shown; a choice applies to all."
            )
        self._reason.update(
            Content(" ").join([plain(finding.reason, "bold"), plain(" ".join(notes), MUTED)])
        )
        texts = [safe(entry.text, 4000, reveal=self.workspace.reveal) for entry in self._compared]
        is_comparison = Choice.KEEP in finding.choices
        # An entry and its correction differ in nearly every word, so marks would only hinder.
        has_marks = is_comparison and finding.kind is not Kind.OVERRULED
        marks = differing_words(texts) if has_marks else [[] for _ in texts]
        for card, letter, entry, text, spans in zip(
            self._cards, _LETTERS, self._compared, texts, marks, strict=False
        ):
            facts = [letter if is_comparison else "", "★" if entry.pinned else "", entry.place]
            body = Content(text, [Span(a, b, "bold underline on $warning 30%") for a, b in spans])
            if entry.trail:
                body = Content("\n").join([plain(row_text(entry.trail), MUTED), body])
            card.show(" · ".join(filter(None, facts)), body, entry.id)
            card.border_subtitle = plain(local_time(entry.when)) or None
        if not texts:
            self._cards[0].border_subtitle = None
        if _is_over_budget(finding):
            advice = (
                f"enter lists what is best archived first. What is archived is {ARCHIVED_MEANS}."
            )
            self._cards[0].show("Over the budget", plain(advice))
        elif not texts:
            tasks = "\n".join(f"- {one_line(task.text)}" for task in finding.tasks[:200])
            self._cards[0].show(f"{finding.scope} {finding.file}", plain(tasks or finding.reason))
        for index, card in enumerate(self._cards):
            card.display = index < max(1, len(texts))

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.call_later(self.action_go_to_finding)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        finding = self._finding
        if (is_offered := self.offers(action)) is not None:
            return is_offered
        if action in ("bulk", "undismiss_all", "read_on", "read_back"):
            return True
        if finding is None or (parameters and parameters[0] not in range(len(self._compared))):
            return False
        if action == "delete_finding":
            return Choice.DELETE in finding.choices or Choice.CLEAR_DONE in finding.choices
        if action == "archive_finding":
            return _is_over_budget(finding) or _can_archive(finding)
        if action == "purge_finding":
            is_one = len(finding.entries) + len(finding.tasks) == 1
            return finding.kind in _HAZARDS and (is_one or bool(finding.leaks))
        return action not in _NEEDS or _NEEDS[action] in finding.choices

    async def action_keep(self, index: int) -> None:
        if finding := self._finding:
            await Decision(self.workspace, finding).keep(self._compared[index])

    async def action_delete_finding(self) -> None:
        if not (finding := self._finding):
            return
        size = counted(len(finding.entries), "entry", "entries")
        size = counted(len(finding.tasks), "task") if finding.tasks else size
        kept = " History keeps the credential." if finding.kind is Kind.SECRET else ""
        remove = choices.clear_finished if Choice.CLEAR_DONE in finding.choices else choices.delete
        await Decision(self.workspace, finding).settle(
            lambda m: remove(m, finding), f"Deleted {size}.{kept}"
        )

    async def action_archive_finding(self) -> None:
        if (finding := self._finding) and _is_over_budget(finding):
            await self.navigator.action_fit_budget()
        elif finding:
            done = f"Archived: {ARCHIVED_MEANS}."
            await Decision(self.workspace, finding).settle(
                lambda memory: memory.archive(*finding.entries), done
            )

    async def action_merge(self) -> None:
        if finding := self._finding:
            await self.app.push_screen(Decision(self.workspace, finding).merge_dialog())

    async def action_edit_finding(self) -> None:
        finding = self._finding
        if finding and finding.entries and finding.kind is not Kind.DAMAGE:
            await self.app.push_screen(
                Decision(self.workspace, finding).edit_dialog(finding.entries[-1])
            )
        elif finding:
            name = finding.file or finding.entries[0].file
            scope = finding.entries[0].scope if finding.entries else finding.scope
            await edit_file(self.app, self.workspace, self.workspace.memory.store(scope).read(name))

    async def action_purge_finding(self) -> None:
        if not (finding := self._finding):
            return
        if finding.entries:
            await ask_to_purge(self.app, self.workspace, finding.entries[0])
        elif finding.leaks:
            texts = [leak.text for leak in finding.leaks]
            await ask_to_purge_texts(self.app, self.workspace, finding.leaks[0].label, texts)
        else:
            await ask_to_purge_texts(self.app, self.workspace, "the task", [finding.tasks[0].text])

    async def action_dismiss(self) -> None:
        if finding := self._finding:
            await Decision(self.workspace, finding).dismiss()

    async def action_undismiss_all(self) -> None:
        await self.workspace.attempt(
            lambda memory: memory.dismissals.remove(), "Dismissed findings are back."
        )
        self.workspace.dismissed.clear()
        self.workspace.analyse()

    async def action_bulk(self) -> None:
        await self.app.push_screen(bulk_dialog(self.workspace, self.size.width))

    async def action_go_to_finding(self) -> None:
        if (finding := self._finding) and _is_over_budget(finding):
            await self.navigator.action_fit_budget()
        elif self._compared:
            await self.navigator.jump_to(self._compared[-1])


def _key(row: Finding | Waiting) -> str:
    return row.key if isinstance(row, Finding) else row.proposal.id


def _is_over_budget(finding: Finding) -> bool:
    return finding.kind is Kind.BLOAT and finding.choices == (Choice.DISMISS,)


def _can_archive(finding: Finding) -> bool:
    """Only bloat can be archived: what is wrong or dangerous would still be recalled from there."""
    is_harmless = finding.kind is Kind.BLOAT and bool(finding.entries)
    return is_harmless and not any(map(why_not_archived, finding.entries))
