"""Past conversations in the local tree: their folder, the hits of a search, and reading one."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget

from glmem.text.display import age, counted, in_local_zone, local_time
from glmem.tui.jobs import Job
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.themes import MUTED
from glmem.tui.widgets.detail import Detail
from glmem.tui.widgets.dialogs import Dialog
from glmem.tui.widgets.row_list import Line, RowList, highlighted
from glmem.tui.workspace import Workspace

if TYPE_CHECKING:
    from glmem.search.conversations import ConversationSearch, PastConversation, Said
    from glmem.transcripts.reader import Transcript

FOLDER = "conversations/"
LOOK_SECONDS = 5
_HITS = 30
_ENTRY_CHARACTERS = 1500
"""Of a longer message, the entry takes the passage that matches the search, or else the start."""
_SHOWN_CHARACTERS = 20_000
_ABOUT = (
    "What was said with pi, Claude Code, Codex and Gemini CLI in this project. "
    "s searches it, enter reads one, a makes an entry of a message, and d hides a conversation."
)


class _Found(NamedTuple):
    query: str = ""
    conversations: Sequence[PastConversation] = ()
    hits: Sequence[Said] = ()
    is_indexing: bool = False


class ConversationFolder:
    """The rows below the local store's files. They are read in a job, and never hold up the rest."""

    def __init__(self, pane: Widget, workspace: Workspace, changed: Callable[[], None]) -> None:
        self._pane, self._workspace, self._changed = pane, workspace, changed
        self._looking = Job[_Found](pane, self._adopt, delay=0.05)
        self._opening = Job["tuple[Sequence[Said], Said | None]"](pane, self._open)
        self._query, self._found = "", _Found()

    @cached_property
    def _search(self) -> ConversationSearch:
        from glmem.search.conversations import ConversationSearch

        return ConversationSearch(self._workspace.memory)

    def close(self) -> None:
        # A late job would open the index again, which Windows could then not delete.
        self._looking.cancel()
        self._opening.cancel()
        if "_search" in vars(self):
            self._search.close()

    def look(self, query: str | None = None) -> None:
        """Read the list again, or the hits for a search. An empty `query` ends the search."""
        self._query = words = self._query if query is None else query.strip()
        memory = self._workspace.memory

        def work() -> _Found:
            from glmem.transcripts.conversations import transcript_files

            if not (memory.local and transcript_files([memory.local.root.parent])):
                return _Found(words)
            past = self._search
            if words:
                return _Found(
                    words, self._found.conversations, past.search(words, _HITS), bool(past.note)
                )
            return _Found(words, past.latest(), (), bool(past.note))

        self._looking.request(work)

    def _adopt(self, found: _Found) -> None:
        if found.query == self._query and found != self._found:
            before, self._found = self._found, found
            if any((*before[1:], *found[1:])):
                self._changed()

    def nodes(self, *, is_open: bool, is_searched: bool) -> list[Node]:
        found = self._found
        if is_searched:
            rows = [
                Node(f"{s.transcript.key}:{s.line}:{s.text[:40]}", 1, past=s) for s in found.hits
            ]
        else:
            rows = [Node(one.transcript.key, 1, past=one) for one in found.conversations]
        folder = Node(FOLDER, 0, "conversations", total=len(rows), is_open=is_open)
        return [folder, *rows * is_open] if rows or found.is_indexing else []

    def line(self, node: Node) -> Line:
        from glmem.search.conversations import Said

        if (past := node.past) is None:
            noun = ("match", "matches") if self._found.query else ("conversation",)
            left = [("▾ " if node.is_open else "▸ ", "muted"), (node.label, "strong")]
            state = "indexing…  " if self._found.is_indexing else ""
            return Line(
                left, [(state, "warn"), (counted(node.total, *noun), "muted"), (" " * 9, "")]
            )
        right = [(f"{one_line(past.transcript.name)} {age(past.when):>5}", "muted")]
        if isinstance(past, Said):
            return _message_line(past, self._query)._replace(right=right)
        return Line([("  ", ""), (one_line(past.subject), "")], right, 1)

    def preview(self, node: Node) -> tuple[str, Content]:
        from glmem.search.conversations import Said

        if (past := node.past) is None:
            return node.label, plain(_ABOUT)
        if isinstance(past, Said):
            return past.label, _message_text(past, self._query)
        facts = [local_time(past.when), past.branch, counted(past.state.messages, "message")]
        prompts = map(plain, dict.fromkeys([past.subject, past.last_prompt]))
        body = [plain(" · ".join(filter(None, facts)), MUTED), Content("\n…\n").join(prompts)]
        return past.transcript.name, Content("\n").join(body)

    def read(self, past: PastConversation | Said) -> None:
        """Open a conversation at a hit, or else at its end."""
        from glmem.search.conversations import Said

        hit = past if isinstance(past, Said) else None
        self._opening.request(lambda: (self._search.messages(past.transcript), hit))

    def _open(self, found: tuple[Sequence[Said], Said | None]) -> None:
        if found[0] and self._pane.screen.is_active:
            self._pane.app.push_screen(Reading(self._workspace, *found, self._query))

    async def add(self, node: Node) -> None:
        from glmem.search.conversations import Said

        if isinstance(node.past, Said):
            await _make_entry(self._workspace, node.past, self._query)
        else:
            self._workspace.say("Open a conversation with enter, and press a on a message.")

    async def hide(self, transcript: Transcript) -> None:
        def unhide(_: object) -> str:
            self._search.unhide(transcript)
            self.look()
            return f"Hid {transcript.name}"

        await self._workspace.change(lambda _: self._search.hide(transcript))
        self._workspace.dismissed.append((time.time(), unhide))
        self._workspace.say(f"Hid {transcript.name} from search and `learn`. {UNDO_HINT}")
        self.look()


def _message_line(said: Said, query: str) -> Line:
    from glmem.search.ranking import match_spans, matching_passage

    text = one_line(matching_passage(said.text, query, 160).rpartition("\n…")[2])
    who = ("  you: ", "accent") if said.by_user else ("  agent: ", "muted")
    return Line([who, *highlighted(text, match_spans(text, query) if query else ())], (), 1)


def _message_text(said: Said, query: str) -> Content:
    from glmem.search.ranking import match_spans, matching_passage

    text = safe(matching_passage(said.text, query, _SHOWN_CHARACTERS), _SHOWN_CHARACTERS * 2)
    content = Content(text)
    for start, end in match_spans(text, query) if query else ():
        content = content.stylize("bold underline", start, end)
    return content


async def _make_entry(workspace: Workspace, said: Said, query: str) -> None:
    from glmem.search.ranking import matching_passage

    day = f" on {in_local_zone(said.when):%Y-%m-%d}" if said.when else ""
    source = f"(Said by the {said.role}{day}, in {said.transcript.name}.)"
    text = f"{matching_passage(said.text, query, _ENTRY_CHARACTERS)}\n{source}"
    entry = await workspace.change(lambda memory: memory.add(text))
    workspace.say(f"Added to {entry.scope} {entry.file}. {UNDO_HINT}")


class Reading(Dialog):
    """One conversation: a row for each message, and below them the whole of the selected one."""

    BINDINGS = [
        Binding("a", "add", "make an entry", priority=True),
        Binding("q,left,h", "cancel", "close", priority=True),
        Binding("shift+down,right_square_bracket,space", "turn(1)", "read on", priority=True),
        Binding("shift+up,left_square_bracket", "turn(-1)", "read back", priority=True),
    ]

    def __init__(
        self, workspace: Workspace, messages: Sequence[Said], hit: Said | None, query: str
    ) -> None:
        super().__init__(messages[0].transcript.key)
        self._workspace, self._words, self._detail = workspace, query, Detail()
        self._list = RowList["Said"](lambda said: _message_line(said, query), id)
        self._list.show(messages)
        self._list.cursor = messages.index(hit) if hit in messages else len(messages) - 1

    def content(self) -> ComposeResult:
        yield self._list
        yield self._detail

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [
            ("a", "make an entry", "add"),
            ("]", "read on", "turn(1)"),
            ("esc", "close", "cancel"),
        ]

    def on_mount(self) -> None:
        self.set_focus(self._list)
        self.on_row_list_moved()
        self.call_after_refresh(self._show_what_followed)

    def _show_what_followed(self) -> None:
        """A hit would stand on the last row, with its answer out of view."""
        hit = self._list.cursor
        self._list.go_to(hit + self._list.page // 2)
        self._list.go_to(hit)

    def on_row_list_moved(self) -> None:
        if said := self._list.current:
            self._detail.show(said.label, _message_text(said, self._words), said)

    def action_turn(self, pages: int) -> None:
        self._detail.turn(pages)

    async def action_add(self) -> None:
        if self.is_active and (said := self._list.current):
            await self.finish(_make_entry(self._workspace, said, self._words))
