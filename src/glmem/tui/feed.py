"""The live feed: what agents saved, were told and were held for, with a row for each entry."""

from __future__ import annotations

import asyncio
import re
import time
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, cast

from textual.content import Content

from glmem.safety.secrets import mask_fragment
from glmem.store.activity import Event, EventKind
from glmem.store.history import Difference
from glmem.store.journal.rows import Change, State
from glmem.store.model import Actor, Entry, Scope, Who, iso_time
from glmem.text.display import age, counted, local_time
from glmem.tui.entries.entry_list import EntryList
from glmem.tui.entries.feedback import NOT_USEFUL, not_useful
from glmem.tui.entries.preview import Preview
from glmem.tui.entries.questions import ask_to_purge_texts
from glmem.tui.entries.rows import Look, row_text
from glmem.tui.jobs import Job
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.tab import UNDO_HINT, Navigator
from glmem.tui.themes import MUTED
from glmem.tui.widgets.dialogs import Confirm
from glmem.tui.widgets.row_list import Line, RowList, padded
from glmem.tui.workspace import Happening, Workspace

if TYPE_CHECKING:
    from glmem.query.language import Query

# From the journal's changes and events to rows.

_ROWS_FOR_EACH_UP_TO = 8
"""A happening with more entries than this is one row."""
_RECENT_SECONDS = 120
_QUOTING = re.compile(r"(?:Added|Edited|Deleted) “(.+)”[^”]*", re.DOTALL)


_SAVED = Look("+", "saved", "good")
_CHANGED = Look("~", "changed", "warn")
_RECALLED = Look("↳", "recalled", "good")
_HELD = Look("‖", "held", "warn")
_LOOKS = {
    "add": _SAVED,
    "import": Look("+", "imported", "good"),
    "accept": Look("✓", "accepted", "good"),
    "accept-many": Look("✓", "accepted", "good"),
    "edit": Look("~", "edited", "warn"),
    "slot": Look("~", "set", "warn"),
    "replace": Look("~", "replaced", "warn"),
    "move": Look("~", "moved", "warn"),
    "delete": Look("−", "deleted", "bad"),
    "purge": Look("−", "purged", "bad"),
    "undo": Look("↶", "undone", "accent"),
    "redo": Look("↷", "redone", "accent"),
    "restore": Look("↶", "restored", "accent"),
    EventKind.RECALL: Look("?", "searched", "accent"),
    EventKind.READ: Look("·", "read", "muted"),
    EventKind.INJECTION: Look("→", "told", "muted"),
    EventKind.REFUSAL: Look("✗", "refused", "warn"),
    EventKind.ERROR: Look("!", "failed", "bad"),
}


def short_name(actor: Actor) -> str:
    if actor.is_agent:
        return one_line(str(actor), 24)
    return "you" if actor.who is Who.PERSON else "outside"


class FeedRow(NamedTuple):
    source: Happening
    id: str = ""
    """That of the entry which the row is about, if it is about one."""
    entry: Entry | None = None
    """That entry, unless it has since been changed or removed."""
    prompt: str = ""
    """Only in a row that heads the rows of one prompt."""

    @property
    def key(self) -> Hashable:
        return (isinstance(self.source, Change), self.source.id, self.id, bool(self.prompt))

    @property
    def look(self) -> Look:
        if isinstance(source := self.source, Change):
            return _LOOKS.get(source.action, _CHANGED)
        if source.detail.get("cause") == "hold":
            return _HELD
        return _RECALLED if source.automatic else _LOOKS[source.kind]

    @property
    def words(self) -> str:
        """The entry's text; or else what the summary quotes of it; or else the summary."""
        if self.entry:
            return self.entry.text
        if isinstance(source := self.source, Event):
            return "(since changed or removed)" if self.id else source.summary
        quoted = _QUOTING.fullmatch(source.summary)
        return quoted[1] if quoted else source.summary

    @property
    def is_recent(self) -> bool:
        return time.time() - self.source.time < _RECENT_SECONDS

    def searched(self) -> Entry:
        """The row as an entry that a query can match: by its verb, agent and summary too."""
        entry, source = self.entry or Entry("", Scope.LOCAL, "", 0, ""), self.source
        more = (self.look.word, short_name(source.actor), source.summary)
        return entry._replace(cues=(*entry.cues, *more), time=iso_time(source.time))


def _named(source: Happening) -> Sequence[str]:
    """The entries that get a row each. The start of a conversation is one row, however little it tells."""
    is_bulk = len(source.entries) > _ROWS_FOR_EACH_UP_TO
    is_start = isinstance(source, Event) and source.kind is EventKind.INJECTION
    return () if is_bulk or (is_start and "update" not in source.summary) else source.entries


def rows_of(sources: Sequence[Happening], workspace: Workspace) -> list[FeedRow]:
    found = workspace.contents.find(id for source in sources for id in _named(source))
    rows = []
    for source in sources:
        ids = [id for id in _named(source) if id in found or isinstance(source, Event)]
        rows += [FeedRow(source, id, found.get(id)) for id in ids] or [FeedRow(source)]
    return rows


Prompts = Mapping[Actor, Sequence[tuple[float, str]]]
"""What the person typed in each conversation, and when, the earliest first."""


def by_prompt(rows: Sequence[FeedRow], prompts: Prompts) -> Iterator[FeedRow]:
    """The rows of each prompt's work together, below a row for the prompt. The latest come first."""
    groups: dict[tuple[Actor, int], list[FeedRow]] = {}
    for row in rows:
        actor = row.source.actor
        number = bisect_right(prompts.get(actor, ()), row.source.time, key=lambda pair: pair[0])
        groups.setdefault((actor, number), []).append(row)
    for (actor, number), members in groups.items():
        others = "Before any prompt" if actor.is_agent else "Not by an agent"
        yield FeedRow(members[0].source, prompt=prompts[actor][number - 1][1] if number else others)
        yield from members


# The list, with the keys that take a change back.

_SHOWN_DIFFERENCES = 60
_CAUSES = {
    "prompt": "Recalled for your prompt",
    "work": "Recalled for what the agent said or did",
    "file": "Recalled for a file that the agent opened",
    "error": "Recalled for an error",
    "hold": "Held a command once",
}
_VERBS_FROM, _NAMES_FROM = 48, 70
"""The widths from which a row has room for these."""


class FeedList(EntryList[FeedRow]):
    BINDINGS = [
        bind_main("enter", "go_to_change", "go to", "Show the entry in the Memory tab"),
        bind_main("r", "revert", "revert", "Revert the change, keeping what was written since"),
        bind("R", "restore", "restore file", "Put the whole file back as it was before it"),
        bind("X", "purge_change", "purge", "Purge the change's credentials, or else the entry"),
        NOT_USEFUL,
        bind_main("o", "group", "by prompt", "Group the feed by prompt, or stop that"),
    ]

    def __init__(self, workspace: Workspace, preview: Preview, title: str, *, mine: bool) -> None:
        """Without `mine` it leaves out what the person did."""
        super().__init__(workspace, self._line, lambda row: row.key, id="feed")
        self._preview, self._title, self._has_mine = preview, title, mine
        self.filter: Query | None = None
        self._is_grouped = False
        self._prompts: Prompts = {}
        self._who_cells = 0
        self._wanted: Hashable = None
        """The row that the preview is to show."""
        self._diffing = Job[tuple[FeedRow, list[Difference]]](self, self._show_differences)
        self._listening = Job[Prompts](self, self._set_prompts)
        self._retitle()

    def entry_of(self, row: FeedRow) -> Entry | None:
        return row.entry

    def all_entries(self) -> Sequence[Entry]:
        return [row.entry for row in self.rows if row.entry]

    def reveal(self, entry: Entry) -> bool:
        index = next((i for i, row in enumerate(self.rows) if row.id == entry.id), None)
        self.go_to(index)
        return index is not None

    def update_rows(self) -> None:
        """The journal or the stores have changed."""
        self.rebuild()
        if self._is_grouped:
            from glmem.tui.analysis import prompts_of

            memory, sources = self.workspace.memory, self.workspace.happenings or ()
            self._listening.request(lambda: prompts_of(memory, sources))

    def _set_prompts(self, prompts: Prompts) -> None:
        self._prompts = prompts
        self.rebuild()

    def rebuild(self) -> None:
        if (sources := self.workspace.happenings) is None:
            return
        if not self._has_mine:
            sources = [source for source in sources if source.actor.who is not Who.PERSON]
        rows = rows_of(sources, self.workspace)
        if query := self.filter:
            from glmem.query.matching import matching

            searched = [row.searched() for row in rows]
            kept = set(matching(query, searched, self.workspace.facts))
            rows = [row for row, entry in zip(rows, searched, strict=True) if entry in kept]
        self.empty = (
            ("Nothing here matches.", "Press esc to see everything.")
            if query
            else ("Nothing has happened yet.", "What agents save and are told shows here.")
        )
        self._who_cells = max((len(short_name(source.actor)) for source in sources), default=0)
        self.marked = {row.id: row.entry for row in rows if row.entry and row.id in self.marked}
        # A row that the person may be about to act on must not be swapped under their hand.
        follows = self.cursor == 0 and (self._has_mine or not self.has_focus)
        self.show([*by_prompt(rows, self._prompts)] if self._is_grouped else rows)
        self.go_to(0 if follows else None)

    def action_group(self) -> None:
        self._is_grouped = not self._is_grouped
        self.update_rows()

    def on_row_list_moved(self) -> None:
        self._retitle()
        if self.rows and self.cursor == len(self.rows) - 1:
            self.workspace.read_older_happenings()

    def marks_changed(self) -> None:
        self._retitle()
        super().marks_changed()

    def _retitle(self) -> None:
        parts = [self._title, "by prompt" if self._is_grouped else "", self.marks_label]
        place = f"{self.cursor:,} newer; g follows" if self.cursor else "following"
        self.border_title = plain(" · ".join(filter(None, parts)))
        self.border_subtitle = plain(place)

    def _line(self, row: FeedRow) -> Line:
        source, look, reveal = row.source, row.look, self.workspace.reveal
        who, when = short_name(source.actor), (f"{age(source.when):>5}", "muted")
        if row.prompt:
            left = [("❯ ", "accent"), (one_line(row.prompt), "strong")]
            return Line(left, [(f"{who} ", "muted"), when], 1)
        is_reverted = isinstance(source, Change) and source.state is State.REVERTED
        sign = ("✓ ", "accent") if row.id in self.marked else (f"{look.sign} ", look.role)
        role = "done" if is_reverted else "" if row.entry or not row.id else "muted"
        text = (row_text(row.words, reveal=reveal), role)
        right = self.flag(row.entry) if row.entry else []
        if self._width >= _VERBS_FROM:
            right.append(("reverted ", "muted") if is_reverted else (f"{look.word:<9}", look.role))
        if self._width >= _NAMES_FROM and not self._is_grouped:
            right.append((padded(who, self._who_cells + 1), "muted"))
        return Line([("  " * self._is_grouped, ""), sign, text], [*right, when], 2)

    # The selected row in full.

    def show_current(self) -> None:
        row = self.current
        self._wanted = row and row.key
        if row is None:
            self._preview.show_text("", Content(""))
        elif row.prompt:
            self._preview.show_text(f"Prompt · {short_name(row.source.actor)}", plain(row.prompt))
        elif row.entry and row.look is _SAVED:
            self._preview.show_entry(row.entry)
        elif isinstance(change := row.source, Change):
            history = self.workspace.memory.history
            self._diffing.request(lambda: (row, history.differences(change)))
        else:
            self._show_event(row, change)

    def stop_showing(self) -> None:
        """The preview has gone to another list."""
        self._wanted = None

    def _show_event(self, row: FeedRow, event: Event) -> None:
        if row.entry:
            why = event.detail.get("why", {}).get(row.id)
            cause = _CAUSES.get(event.detail.get("cause", ""))
            story = f"{cause}.\nMatched: {why}" if cause and why else event.summary
            self._preview.show_entry(row.entry, remark=f"{short_name(event.actor)}: {story}")
            return
        found = self.workspace.contents.find(event.entries)
        lines = [plain(f"• {row_text(found[id].text, 160)}") for id in event.entries if id in found]
        self._show(row, row.look.word.title(), lines)

    def _show_differences(self, found: tuple[FeedRow, list[Difference]]) -> None:
        row, differences = found
        if row.key != self._wanted:
            return
        lines, place = [], ""
        for difference in differences[:_SHOWN_DIFFERENCES]:
            if place != (place := f"{difference.scope} {difference.file}"):
                lines.append(plain(place, MUTED))
            for sign, text, style in (
                ("-", difference.removed, "$text-error"),
                ("+", difference.added, "$text-success"),
            ):
                shown = safe(
                    text if self.workspace.reveal else mask_fragment(text[:4000]), 3000, reveal=True
                )
                lines += [Content.styled(f"{sign} {line}", style) for line in shown.splitlines()]
        if (more := len(differences) - _SHOWN_DIFFERENCES) > 0:
            lines.append(
                plain(f"…and {counted(more, 'more place')}; `glmem history --diff` has all.", MUTED)
            )
        self._show(row, f"Change {row.source.id}", lines)

    def _show(self, row: FeedRow, title: str, lines: list[Content]) -> None:
        source = row.source
        body = Content("\n").join([plain(source.summary, "bold"), *lines])
        facts = f"{title} · {local_time(source.when)} · {short_name(source.actor)}"
        self._preview.show_text(facts, body, row.key)

    # Keys

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if event.double:
            self.app.call_later(self.action_go_to_change)

    async def action_not_useful(self) -> None:
        row = self.current
        if not (row and row.entry and row.look in (_RECALLED, _HELD)):
            return self.workspace.say("Move to an entry that was recalled, or that held a command.")
        words = cast(Event, row.source).detail.get("words", {}).get(row.id, ())
        return await not_useful(self.workspace, row.entry, words, is_hold=row.look is _HELD)

    async def action_go_to_change(self) -> None:
        row = self.current
        ids = () if row is None else [row.id] if row.id else row.source.entries
        found = self.workspace.contents.find(ids)
        if entry := next((found[id] for id in ids if id in found), None):
            await cast(Navigator, self.screen).jump_to(entry)
        else:
            self.workspace.say(
                "There is no entry to go to: this left none, or it has since changed."
            )

    @property
    def _selected_change(self) -> Change | None:
        row = self.current
        return row.source if row and not row.prompt and isinstance(row.source, Change) else None

    def _change(self) -> Change | None:
        if not (change := self._selected_change):
            self.workspace.say("Only a change can be taken back, and this changed nothing.")
        return change

    async def action_revert(self) -> None:
        if change := self._change():
            done = f"Reverted: {change.summary}. {UNDO_HINT}"
            await self.workspace.attempt(lambda memory: memory.history.revert(change.id), done)

    async def action_purge_change(self) -> None:
        from glmem.purge.purge import credentials_of

        change, memory = self._selected_change, self.workspace.memory
        if change and (found := await asyncio.to_thread(credentials_of, memory, change)):
            texts = [credential.text for credential in found]
            await ask_to_purge_texts(self.app, self.workspace, found[0].label, texts)
        elif self.entry:
            await self.action_do("purge")
        else:
            self.workspace.say("No credential is in this. `glmem purge --text` erases any string.")

    async def action_restore(self) -> None:
        if not (change := self._change()):
            return

        async def restore() -> None:
            await self.workspace.attempt(
                lambda m: m.history.restore_files(change.id), f"Restored. {UNDO_HINT}"
            )

        files = ", ".join(f"{store.scope} {name}" for store, name in change.files[:10])
        question = (
            f"Put {files} back as it was before change {change.id}? "
            "What was written since goes too. It can be undone."
        )
        await self.app.push_screen(Confirm("Restore", plain(question), "restore", restore))
