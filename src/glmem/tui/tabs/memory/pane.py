"""One store as a tree: what it shows, in which order, and what is folded."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, cast

from glmem.store.creation import home_for_store, init_project
from glmem.store.disk.locations import shorten_home
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.display import age, counted
from glmem.text.tokens import estimate_tokens
from glmem.tui.contents import File
from glmem.tui.entries.entry_list import EntryCommands, EntryList
from glmem.tui.entries.rows import (
    TEXT_ONLY_BELOW,
    Spans,
    has_pins,
    listing,
    pin_piece,
    place_pieces,
    row_text,
    text_pieces,
    type_piece,
)
from glmem.tui.keys import bind, bind_main, bind_move
from glmem.tui.safe_text import one_line, plain
from glmem.tui.tabs.memory.conversations import FOLDER, LOOK_SECONDS, ConversationFolder
from glmem.tui.tabs.memory.tree_rows import HEAD, Arrange, Folds, Node, Outline, Shown, ancestors
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Dialog, Editor, Notice
from glmem.tui.widgets.row_list import Line, Piece, RowList
from glmem.tui.workspace import Workspace, edit_file

if TYPE_CHECKING:
    from glmem.onboarding import Offer
    from glmem.query.language import Query
    from glmem.query.matching import ListOrder
    from glmem.tui.feed import FeedRow


# How the rows of a store's tree look.


def entry_line(pane: StorePane, node: Node, entry: Entry, width: int) -> Line:
    workspace, is_ranked = pane.workspace, pane.hits is not None
    pins = pane.hits_have_pins if is_ranked else node.files[0].has_pins
    in_file_order = not (pane.is_narrowed or pane.order or node.whole) and pane.topics is None
    depth = node.depth + bool(in_file_order and entry.lead_in)
    lead = [("  " * depth, ""), pane.sign(entry, node.whole), pin_piece(entry, pins)]
    left = [("▾ ", "muted")] if node.is_open else []
    if not in_file_order:
        left += place_pieces(entry, width)
    left += text_pieces(entry, width, pane.spans, reveal=workspace.reveal, ranked=is_ranked)
    if entry.id == pane.pointed_at:
        left = [(text, "lit") for text, _ in left]
    right = _news(pane, lambda other: other.id == entry.id, is_new=entry.id in workspace.fresh)
    right += pane.flag(entry)
    if (is_ranked or pane.topics is not None) and entry.file != names.MEMORY:
        right.append((f"{one_line(entry.file.removesuffix('.md'), 20)}  ", "muted"))
    measure = _measure(pane, entry) if width >= TEXT_ONLY_BELOW else ""
    right = right or [type_piece(entry, width)]
    return Line([*lead, *left], [*right, (measure and f"{measure:>5}", "muted")], len(lead))


def _news(pane: StorePane, is_here: Callable[[Entry], bool], *, is_new: bool) -> list[Piece]:
    """What an agent has just been told from this row, or else that something in it is new."""
    for row in pane.lit:
        if row.entry and row.is_recent and is_here(row.entry):
            return [(f"{row.look.sign} {row.look.word}", "lit"), (" ", "")]
    return [("new ", "warn")] if is_new else []


def _measure(pane: StorePane, entry: Entry) -> str:
    """What the rows are ordered by; in the file's own order, the age."""
    if pane.order == "size":
        return f"{estimate_tokens(entry.text):,} t"
    if pane.order == "recalls":
        return f"{pane.workspace.facts.recalls.get(entry.id, 0):,}×"
    return age(entry.when)


def branch_line(pane: StorePane, node: Node, width: int) -> Line:
    indent = ("  " * node.depth, "")
    if node.is_gap:
        size = counted(node.total, "more entry", "more entries")
        news = _news(pane, node.stretch.__contains__, is_new=False)
        return Line([indent, (f"⋯ {size}; enter shows them", "muted")], news or _flags(pane, node))
    left = [indent, ("▾ " if node.is_open else "▸ ", "muted")]
    if node.stretch:
        news = [] if node.is_open else _news(pane, node.stretch.__contains__, is_new=False)
        total = (f"{node.total:,}", "muted")
        return Line([*left, *_heading(node.label, width)], [*(news or _flags(pane, node)), total])
    left.append((one_line(node.label), "strong"))
    if problem := next((f.document.problem for f in node.files if f.document.problem), ""):
        left.append(("  ! " + ("" if node.is_group else _cause(problem, node.label)), "bad"))
    inside = set() if node.is_open else {file.name for file in node.files}
    # Only on a closed row, and without a count: "new 361" would read as 361 new entries.
    if news := _news(pane, lambda e: e.file in inside, is_new=bool(inside & pane.fresh_files)):
        return Line(left, [*news, (" " * 5, "")])
    total = (counted(node.total, "entry", "entries"), "muted")
    return Line(left, [*_flags(pane, node), total, _weight(pane, node)])


def _flags(pane: StorePane, node: Node) -> list[Piece]:
    """How many entries that a closed row hides need a decision."""
    flags = pane.workspace.flags
    hidden = () if node.is_open or not flags else pane.entries_under(node)
    count = sum(entry.id in flags for entry in hidden)
    return [(f"{count:,} flagged  ", "warn")] if count else []


def _heading(label: str, width: int) -> list[Piece]:
    """A trail of headings, cut to the width. The nearest heading stays whole."""
    above, joint, nearest = row_text(label, 1000).rpartition(" › ")
    room = max(0, width - len(nearest) - 18)
    above = above if len(above) <= room else f"{above[:room]}…"
    return [(above + joint, "muted"), (nearest, "strong")]


def _weight(pane: StorePane, node: Node) -> Piece:
    """What a long-term file needs; for anything else, how long ago it was added to."""
    if node.key not in names.LONG_TERM:
        is_log = node.files[0].document.kind is FileKind.DAILY
        latest = [file.latest for file in (node.files[:1] if is_log else node.files) if file.latest]
        when = max(latest, key=lambda entry: entry.time or "").when if latest else None
        return (f"{age(when):>9}", "muted")
    if not (injection := pane.workspace.injection):
        return (" " * 9, "")
    needs = f"{injection.needs.get((pane.scope, node.key), 0):,} t"
    return (f"{needs:>9}", "muted")


def _cause(problem: str, label: str) -> str:
    """The problem without the path, which the row already gives."""
    return one_line(problem.partition(label)[2].lstrip(": ") or problem)


# The pane.

_EMPTY = {
    Scope.GLOBAL: ("No global memory yet.", "Press a to add some."),
    Scope.LOCAL: ("No memory for this project yet.", "Press a to add some, or ask pi to remember."),
}
_NO_STORE = ("This folder has no memory of its own.", "Press enter to create .pi-gl-mem/ here.")
_NO_MATCH = ("Nothing here matches.", "Press esc to see everything.")
_INSTRUCT = "Write standing instructions"
GAP_FROM = 60
"""A long-term file of this many entries opens with its middle folded away."""


class StorePane(EntryList[Node]):
    BINDINGS = [
        bind_main("a", "do('add')", "add", "Add an entry to this file, or make one of a message"),
        bind("N", "do('new_file')", "new", "Create a note, a slot or a private entry"),
        bind(
            "O", "do('next_steps')", "", "Set up agents, import their memory, and other next steps"
        ),
        bind("r", "do('rename')", "", "Rename the note or slot"),
        bind_move("right,l", "open", "Open a folder, a file, or an entry into its parts"),
        bind_move("left,h", "close", "Close it, or go to its parent"),
        bind_move("enter", "fold", "Open or close"),
    ]

    def __init__(self, workspace: Workspace, scope: Scope) -> None:
        super().__init__(workspace, self._line, lambda node: node.key, id=scope.value)
        self.scope = scope
        self.outline = Outline()
        self.shown: Shown = {}
        self.filter: Query | None = None
        self.hits: Sequence[Entry] | None = None
        """The results of a ranked search, which stand in for the tree."""
        self.hits_have_pins = False
        self.lit: Sequence[FeedRow] = ()
        """What agents were told from this store, the latest first."""
        self.pointed_at = ""
        """The id of the entry that is selected in the feed."""
        self.spans: Spans | None = None
        self.order: ListOrder | None = None
        self.topics: Mapping[str, str] | None = None
        """While the entries are grouped by topic: that of each, by id, the largest topic first."""
        self.fresh_files: set[str] = set()
        self._folds, self._filter_folds = Folds(), Folds(everything_open=True)
        self._question = ""
        self._has_opened = False
        self._offers_basis: object = None
        self.conversations = ConversationFolder(self, workspace, self.rebuild)

    def on_unmount(self) -> None:
        self.conversations.close()

    def on_mount(self) -> None:
        self.set_interval(LOOK_SECONDS, self.look_for_conversations)

    def look_for_conversations(self, query: str | None = None) -> None:
        if self.scope is Scope.LOCAL and self.workspace.is_started:
            self.conversations.look(query)

    @property
    def folds(self) -> Folds:
        return self._filter_folds if self.filter else self._folds

    @property
    def is_narrowed(self) -> bool:
        return bool(self.filter) or self.hits is not None

    def narrow(self, filter: Query | None) -> None:
        """Show what passes a filter. Without one, the tree comes back with its own folds."""
        was, self.filter, self.hits = self.entry, filter or None, None
        self.spans = filter.spans if filter else None
        self._filter_folds, self._question = Folds(everything_open=True), ""
        if filter:
            self._start_over()
        if was and not filter:
            self.reveal(was)
        else:
            self.rebuild()

    def show_hits(self, question: str, hits: Sequence[Entry], spans: Spans) -> None:
        if question != self._question:
            self._start_over()
        self._question, self.filter, self.hits, self.spans = question, None, hits, spans
        self.hits_have_pins = has_pins(hits)
        self.rebuild()

    def set_order(self, order: ListOrder | None) -> None:
        """The cursor goes to the top of its file, since what comes first is what was asked for."""
        self.order, file = order, self.current.file if self.current else None
        self._anchor = None
        self.rebuild()
        index = self.outline.find(file.name) if file else None
        self.go_to(0 if index is None else index)
        self.go_to(self.cursor + bool(self.current and self.current.is_open))

    def set_topics(self, topics: Mapping[str, str] | None) -> None:
        was, self.topics = self.entry, topics
        self._start_over()
        self.rebuild()
        if was and topics is None:
            self.reveal(was)

    def _start_over(self) -> None:
        self.rows, self.cursor, self._top = (), 0, 0

    def forget_vanished(self) -> None:
        """Drop the marks of entries that are gone, so that no key acts on what is not there."""
        contents, fresh = self.workspace.contents, self.workspace.fresh
        for held in (self.marked, self.folds.split, fresh):
            by_file: defaultdict[str, set[str]] = defaultdict(set)
            for entry in held.values():
                if entry.scope is self.scope and not (
                    entry.part and held is self.marked and self.folds.split
                ):
                    by_file[entry.file].add(entry.id)
            for name, ids in by_file.items():
                file = contents.file(self.scope, name)
                for id in ids - {entry.id for entry in (file.entries if file else ())}:
                    del held[id]

    def rebuild(self) -> None:
        files = self.workspace.contents.files.get(self.scope, {})
        self._fold_long_files(files)
        self.outline = self._laid_out_from(files)
        # Others' changes must not push the entry under the cursor into a gap.
        if (was := self.entry) and self._folds.newest and self._bring_out(was, gaps_only=True):
            self.outline = self._laid_out_from(files)
        self.empty = (
            _NO_STORE if not files else _NO_MATCH if self.is_narrowed else _EMPTY[self.scope]
        )
        self._mention_offers(files)
        had_rows = bool(self.rows)
        self.show(self.outline)
        if not had_rows:
            self._top = int(self.scope is Scope.GLOBAL)  # Its one file's row gives way to entries.
            self.go_to(next((i for i, node in enumerate(self.outline[:4]) if node.entry), 0))
        self.retitle()

    def _mention_offers(self, files: Mapping[str, File]) -> None:
        """Name the next steps in an empty pane. The global one has two lines, so only the first."""
        workspace, self.footnote = self.workspace, ()
        if self.is_narrowed or not workspace.is_started or any(f.entries for f in files.values()):
            return
        if self._offers_basis != (has_local := workspace.contents.has_local):
            self._offers_basis = has_local
            workspace.look_for_offers()
        labels = [offer.label for offer in workspace.offers]
        if self.scope is Scope.LOCAL and (labels := labels + [_INSTRUCT] * has_local):
            self.footnote = ["Press O for these next steps:", *(f"· {label}" for label in labels)]
        elif first := next((o for o in workspace.offers if o.scope is self.scope), None):
            self.empty = (self.empty[0], f"a: add some. O: {first.label}.")

    def _laid_out_from(self, files: Mapping[str, File]) -> Outline:
        is_searched = self.hits is not None
        is_open = is_searched or self.folds.is_open(FOLDER)
        outline = self._entries_laid_out(files)
        if self.filter:
            return outline
        return outline.extended(self.conversations.nodes(is_open=is_open, is_searched=is_searched))

    def _entries_laid_out(self, files: Mapping[str, File]) -> Outline:
        arrange = self._arrangement()
        if self.hits is not None:
            return Outline.flat(files, arrange(self.hits) if arrange else self.hits)
        if self.filter:
            from glmem.query.matching import match_files

            self.shown = match_files(self.filter, files.values(), self.workspace.facts)
        else:
            self.shown = {name: file.entries for name, file in files.items()}
        if len(files) == 1 and not any(f.entries or f.document.problem for f in files.values()):
            return Outline()
        if self.topics is not None:
            return Outline.by_topic(files, self.shown, self.folds, self.topics)
        return Outline.of(files, self.shown, self.folds, arrange)

    def _arrangement(self) -> Arrange | None:
        if (order := self.order) is None:
            return None
        from glmem.query.matching import ordered

        recalls = self.workspace.facts.recalls
        return lambda entries: ordered(entries, order, recalls)

    def _fold_long_files(self, files: Mapping[str, File]) -> None:
        """Fold long files' middles on opening, so that the newest entries and later files show."""
        newest = self._folds.newest
        long = [f for name in names.LONG_TERM if (f := files.get(name))]
        if not self._has_opened:
            self._has_opened = True
            newest.update((f.name, set()) for f in long if len(f.entries) >= GAP_FROM)
        others = len({file.folder or file.name for file in files.values()}) if newest else 0
        # Before the first frame the pane has no height to fill.
        for file in long if self.workspace.is_started else ():
            if file.name in newest and self._folds.gap_end(file) == len(file.entries):
                room, count = self.size.height - others - 1 - _rows(file.entries[:HEAD]), 1
                while count < len(file.entries) and _rows(file.entries[-count - 1 :]) <= room:
                    count += 1
                newest[file.name] = {entry.id for entry in file.entries[-count:]}

    def _bring_out(self, entry: Entry, *, gaps_only: bool = False) -> bool:
        """Open what hides an entry inside its file. False if nothing does."""
        node = self.outline.hiding(entry)
        if node and node.is_gap:
            self.folds.newest[entry.file].add(entry.id)
        elif node and not gaps_only:
            self.folds.toggled[node.key] = True
        return bool(node)

    def retitle(self) -> None:
        workspace = self.workspace
        is_off = self.scope in workspace.contents.files and not workspace.injects(self.scope)
        self.set_class(is_off, "-off")
        parts = [self.scope.title()]
        if self.scope is Scope.LOCAL and (project := workspace.memory.project):
            parts.append(one_line(project.name, 40))
        parts.append("○ off, not told" if is_off else "")
        if self.scope in workspace.contents.files:
            noun = ("match", "matches") if self.is_narrowed else ("entry", "entries")
            parts.append(counted(self.outline.total, *noun) if workspace.is_started else "…")
        # The hits in conversations stand below those in entries, often out of sight.
        if self.hits is not None and (said := sum(bool(node.past) for node in self.outline)):
            parts.append(f"{said:,} in conversations")
        order = self.order.label if self.order else "by topic" * (self.topics is not None)
        parts += [self.marks_label, order]
        self.border_title = plain(" · ".join(filter(None, parts)))
        news = [entry for entry in workspace.fresh.values() if entry.scope is self.scope]
        self.fresh_files = {entry.file for entry in news}
        # What is new may be far below the fold, so the border tells it too.
        notice = f"{len(news):,} new (n): {row_text(news[-1].text, 200)}" if news else ""
        self.border_subtitle = plain(notice) if news else None

    def marks_changed(self) -> None:
        self.retitle()
        super().marks_changed()

    def index_of(self, row: Node) -> int | None:
        if (current := self.current) and current.key == row.key:
            return self.cursor
        return self.outline.find(row.key, row.entry.file if row.entry else "")

    def reveal(self, entry: Entry) -> bool:
        """Put the cursor on an entry, opening what holds it. False if it is not there."""
        self.folds.toggled.update(dict.fromkeys(ancestors(entry.file), True))
        self.rebuild()
        while self._bring_out(entry):
            self.rebuild()
        index = self.outline.find(entry.id, entry.file)
        self.leap_to(index)
        return index is not None

    def reveal_file(self, name: str) -> None:
        self.folds.toggled.update(dict.fromkeys(ancestors(name), True))
        self.rebuild()
        self.go_to(self.outline.find(name))

    def entry_of(self, row: Node) -> Entry | None:
        return row.entry

    def entries_under(self, row: Node) -> Sequence[Entry]:
        """A row's entry, or all that are shown under its heading or in its file or group."""
        if row.entry or row.stretch:
            return [row.entry] if row.entry else row.stretch
        return [entry for file in row.files for entry in self.shown.get(file.name, ())]

    def entries_in_range(self, row: Node) -> Sequence[Entry]:
        """A range takes in what is folded away inside a file, but no file that is closed."""
        if row.entry:
            return [row.entry]
        return () if row.is_open else row.stretch

    def all_entries(self) -> Sequence[Entry]:
        if self.hits is not None:
            return self.hits
        return [entry for shown in self.shown.values() for entry in shown]

    def commands(self) -> EntryCommands:
        return TreeCommands(self)

    def action_open(self) -> None:
        if (node := self.current) and (node.is_open or not self._set_open(node, True)):
            self.go_to(self.cursor + node.is_open)

    def action_close(self) -> None:
        if (node := self.current) and not (node.is_open and self._set_open(node, False)):
            self.go_to(self.outline.parent(self.cursor))

    def action_fold(self) -> None:
        if node := self.current:
            self._set_open(node, not node.is_open)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        if (node := self.current) and node.entry and event.double:
            self.app.call_later(self.action_do, "edit")
        elif node and not node.entry and event.double == bool(node.past):
            self.action_fold()

    def _set_open(self, node: Node, is_open: bool) -> bool:
        if node.past:
            self.conversations.read(node.past)
        elif node.is_gap:
            del self.folds.newest[node.files[0].name]
        elif not node.entry:
            self.folds.toggled[node.key] = is_open
        elif not is_open:
            self.folds.split.pop(node.key, None)
        elif self.hits is None and node.files[0].document.parts(node.entry):
            self.folds.split[node.key] = node.entry
        else:
            return False
        before = len(self.rows)
        self.rebuild()
        # Scroll as far as shows the rows that came out, and no further than the cursor.
        self._view_from(max(self._top, self.cursor + len(self.rows) - before + 1 - self.page))
        return True

    def _line(self, node: Node) -> Line:
        if node.entry:
            return entry_line(self, node, node.entry, self._width)
        return branch_line(self, node, self._width) if node.files else self.conversations.line(node)


def _rows(entries: Sequence[Entry]) -> int:
    """How many rows these entries take, with those of their headings."""
    return len(entries) + sum(bool(found) for found, _ in groupby(entries, attrgetter("headings")))


# What the keys do in a store's tree that they do in no other list: all that concerns files.


class TreeCommands(EntryCommands):
    def __init__(self, pane: StorePane) -> None:
        super().__init__(pane)
        self.pane, self._node = pane, pane.current
        self._local = cast(StorePane, pane.peers[-1])

    async def next_steps(self) -> None:
        from glmem.onboarding import lacks_instructions

        workspace = self.workspace
        options: list[tuple[str, Callable[[], Awaitable[Dialog | None]]]] = [
            (offer.label, partial(self._offer, offer))
            for offer in await asyncio.to_thread(workspace.find_offers)
        ]
        if not workspace.contents.has_local:
            options.insert(0, (f"Create {names.STORE_FOLDER}/ here", self._creation))
        elif lacks_instructions(workspace.memory):
            options.append((_INSTRUCT, partial(self._slot_editor, names.BOOTSTRAP)))
        if not options:
            return workspace.say("There is nothing left to set up or import.")
        return await self.open(Choose("Next steps", options, lambda ask: ask()))

    async def _offer(self, offer: Offer) -> Dialog | None:
        from glmem.tui.tabs.proposals import model_consent

        if (take := offer.take) is None:
            return await model_consent(self.workspace, "learn")

        async def agreed() -> Dialog:
            said = await self.workspace.change(take)
            self.workspace.look_for_offers()
            return Notice(offer.label, plain(said))

        return Confirm("Next step", plain(offer.question), "yes", agreed)

    async def initialise(self) -> None:
        await self.open(await self._creation())

    async def _creation(self) -> Dialog:
        memory = self.workspace.memory
        folder = memory.project or home_for_store(memory.directory)

        async def create() -> None:
            hint = "It stays out of git, unless you share it with `glmem init --shared`."
            await self.workspace.attempt(
                lambda _: init_project(folder, memory.dirs), f"Created. {hint}"
            )

        question = plain(f"Create {shorten_home(folder / names.STORE_FOLDER)}?")
        return Confirm("Start this project's memory", question, "create", create)

    async def add(self) -> None:
        if self.pane.scope not in self.workspace.contents.files:
            return await self.initialise()
        if (node := self._node) and not node.files:
            return await self.pane.conversations.add(node)
        key = (node.file.name if node.file else node.key) if node else ""
        if key.startswith("slots/"):
            return await self.open(await self._new_slot())
        if key == "notes/":
            return await self.open(await self._new_note())
        file = self.workspace.memory.daily() if key.startswith("daily/") else key or names.MEMORY
        scope = self.pane.scope
        return await self.open(Editor(f"Add to {scope} {file}", "", self.adder(scope, file)))

    async def edit_outside(self) -> None:
        node = self._node
        file = node.file if node else self.workspace.contents.file(self.pane.scope, names.MEMORY)
        if file is None or self.pane.entry:
            return await super().edit_outside()
        return await edit_file(self.app, self.workspace, file.document)

    async def delete(self) -> None:
        if (node := self._node) and not (node.files or self.marked):
            if not node.past:
                return self.workspace.say("Move to a conversation to hide it.")
            return await self.pane.conversations.hide(node.past.transcript)
        if (node := self._node) and not node.entry and not self.marked:
            return await self._delete_branch(node)
        return await super().delete()

    async def _delete_branch(self, node: Node) -> None:
        """A note, slot or log goes at once. More than that is asked about, though it too undoes."""
        entries = self.pane.entries_under(node)
        whole_files = not (self.pane.is_narrowed or node.stretch or node.key in names.LONG_TERM)
        size = counted(len(entries), "entry", "entries")
        name = (node.stretch and node.label) or (node.file.name if node.file else node.key[:-1])
        what = f"{name} ({size})" if whole_files else f"{size} in {name}"

        def work(memory: Memory) -> None:
            if whole_files:
                memory.files.delete([file.document for file in node.files])
            else:
                memory.delete(*entries)

        async def delete() -> None:
            await self.workspace.attempt(work, f"Deleted {what}. {UNDO_HINT}")

        if whole_files and not node.is_group:
            await delete()
        else:
            body = listing(entries, self.app.size.width)
            await self.open(Confirm(f"Delete {what}? It can be undone.", body, "delete", delete))

    async def new_file(self) -> None:
        if not self.workspace.contents.has_local:
            return await self.initialise()
        options = [
            ("Note\ta topic that is searched and recalled", self._new_note),
            ("Slot\ta short block that is always injected", self._new_slot),
            (f"Private entry\tin {names.PRIVATE}, which git ignores", self._new_private),
        ]
        return await self.open(Choose("New", options, lambda make: make()))

    async def _new_private(self) -> Dialog:
        self._local.screen.set_focus(self._local)
        add = TreeCommands(self._local).adder(Scope.LOCAL, names.PRIVATE)
        return Editor(f"Add to local {names.PRIVATE}", "", add)

    async def _new_note(self) -> Dialog:
        async def create(title: str) -> None:
            name = await self.workspace.change(lambda memory: memory.files.create_note(title))
            self._local.reveal_file(name)
            self._local.screen.set_focus(self._local)

        return Ask("Name of the new note", create, hint="lessons")

    async def _new_slot(self) -> Dialog:
        hint = "focus; or bootstrap, which no agent can change"
        return Ask("Name of the slot", self._slot_editor, hint=hint)

    async def _slot_editor(self, title: str) -> Editor:
        name = self.workspace.memory.files.slot(title)
        file = self.workspace.contents.file(Scope.LOCAL, name)

        async def write(text: str) -> None:
            self._local.reveal(
                await self.workspace.change(lambda m: m.files.write_slot(title, text))
            )

        text = file.entries[0].text if file and file.entries else ""
        return Editor(name, text, write)

    async def rename(self) -> None:
        file = self._node.file if self._node else None
        if file is None or file.document.kind not in (FileKind.NOTE, FileKind.SLOT):
            return self.workspace.say("Only notes and slots can be renamed. Move to one first.")

        async def rename(title: str) -> None:
            self.pane.reveal_file(
                await self.workspace.change(lambda m: m.files.rename(file.name, title))
            )

        return await self.open(
            Ask(f"Rename {file.name}", rename, file.name.rpartition("/")[2].removesuffix(".md"))
        )
