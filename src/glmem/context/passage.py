"""Passages: a file's sections as the snapshot renders them, whole or in part, and their token costs."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from glmem.context.injection import InjectionSettings
from glmem.context.render import (
    END_OF_HEADINGS,
    GAP,
    caveats,
    for_a_model,
    label,
    label_words,
    labelled,
    section_of,
    single,
)
from glmem.store.format import names, parsing
from glmem.store.format.document import Document
from glmem.store.format.layout import Block, BlockKind, Layout
from glmem.store.format.markdown import Date, date_in, plain, uncommented
from glmem.store.format.marks import stamp_time, unescape
from glmem.store.format.parsing import Span
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex
from glmem.text.tokens import estimate_tokens

# Which parts of a text are the newest, going by the dates in its headings.

_SAMPLED_BLOCKS = 50
"""How many blocks of a list are checked for a date."""
_OPENING_BYTES = 30
"""How far into a block its date is looked for."""


def newest_first(layout: Layout, blocks: Sequence[Block]) -> list[Block]:
    """Sort `blocks` by the dates in their headings. Without dates, the later counts as the newer.

    What has no dated heading above it goes with the dated text before it, and what stands before
    all dates, such as rules on top of a diary, goes with the newest.
    """
    dates = {
        b: day for b in layout.blocks if b.kind is BlockKind.HEADING and (day := date_in(b.title))
    }
    if not dates:
        return list(blocks if _lines_run_backwards(layout, blocks) else reversed(blocks))
    direction = -1 if _runs_backwards(dates.values()) else 1
    day, keys = max(dates.values()), {}
    for block in blocks:
        day = next((dates[h] for h in (block, *reversed(block.headings)) if h in dates), day)
        keys[block] = (day, direction * block.index)
    return sorted(blocks, key=keys.__getitem__, reverse=True)


def _lines_run_backwards(layout: Layout, blocks: Sequence[Block]) -> bool:
    """Whether it is a list such as `- 2026-05-28: …` with the newest on top, going by a sample."""
    sample = blocks[:: len(blocks) // _SAMPLED_BLOCKS + 1]
    openings = (layout.data[b.start : min(b.end, b.start + _OPENING_BYTES)] for b in sample)
    days = [day for text in openings if (day := date_in(text.decode(errors="ignore")))]
    return len(days) * 2 > len(sample) and _runs_backwards(days)


def _runs_backwards(days: Iterable[Date]) -> bool:
    return sum((later > earlier) - (later < earlier) for earlier, later in pairwise(days)) < 0


# Rendering and pricing.

_HEADING = regex(r"^ {0,3}(?:#{1,6}\s|={3,}$|-{3,}$)", re.MULTILINE)
_DIVIDERS = (BlockKind.RULE, BlockKind.MERGE_MARKER)
_END_OF_LIST = "\n\n---"
_GAP_COST = estimate_tokens(f"\n{GAP}{_END_OF_LIST}")
_END_COST = estimate_tokens(f"\n{END_OF_HEADINGS}")

Later = Callable[[Entry], Entry | None]
"""Gives the entry that overrules one, if any does."""


class Statement(NamedTuple):
    """What the budget takes or leaves: an entry, or a heading that has nothing below it."""

    passage: Passage
    entry: Entry
    """For a bare heading, a stand-in with no id or text that gives its file and time."""
    block: Block | None = None


class WholeEntry:
    """A section that is one entry, or a slot."""

    def __init__(self, entry: Entry, rules: InjectionSettings, later: Later) -> None:
        self._entry, self._rules, self._later = entry, rules, later
        self.time = entry.time
        self.all_entries = [entry]
        self.count = 1 if uncommented(entry.text) else 0
        self.entries: list[Entry] = []
        """The entries that are shown."""

    @property
    def statements(self) -> list[Statement]:
        return [Statement(self, self._entry)] if self.count else []

    def price(self, block: Block | None, limit: float = math.inf) -> int:
        """The tokens that showing this entry adds. Above `limit`, the figure is a lower bound."""
        if self.entries:
            return 0
        if (least := _least_tokens(self._entry.text)) > limit:
            return least
        return estimate_tokens(self._text + "\n") + (_END_COST if self.has_headings else 0)

    def show(self, block: Block | None) -> None:
        self.entries = [self._entry]

    @property
    def text(self) -> str:
        return self._text if self.entries else ""

    @property
    def has_headings(self) -> bool:
        """Whether the text has a heading, which the next passage would seem to stand under."""
        return "\n" in self._text and bool(_HEADING.search(self._text))

    @cached_property
    def _text(self) -> str:
        text = for_a_model(self._entry.text, masks=self._rules.masks)
        entry = self._entry
        added = caveats(entry, self._later(entry), self._rules.circumstances)
        words = (*label_words(entry, self._rules), *added)
        return labelled(label(*words), text)


class Correction(WholeEntry):
    """An entry of a note or an older log, which is told because it overrules one that is."""

    @cached_property
    def _text(self) -> str:
        return single(self._entry, self._rules, later=self._later(self._entry))


class Parts:
    """A section of several entries. It is shown as its own Markdown, with gaps marked."""

    def __init__(
        self,
        head: Entry,
        layout: Layout,
        spans: Sequence[Span],
        rules: InjectionSettings,
        later: Later,
    ) -> None:
        """`head` has the stamp and the marks that all parts share."""
        self._head, self._layout, self._rules, self._later = head, layout, rules, later
        self.time = head.time
        self.all_entries = [span.entry for span in spans]
        self._entries = {span.block: span.entry for span in spans}
        hidden = {span.block for span in spans if not uncommented(span.entry.text)}
        self.count = len(spans) - len(hidden)
        """How many of its entries can be shown."""
        self._blocks = [b for b in layout.blocks if b.kind not in _DIVIDERS and b not in hidden]
        self._position = {block: position for position, block in enumerate(self._blocks)}
        self._shown: set[int] = set()
        self._pieces: dict[int, str] = {}

    @property
    def statements(self) -> Iterator[Statement]:
        """The newest first."""
        return (Statement(self, self._entries.get(b, self._head), b) for b in self._newest_first)

    @cached_property
    def _newest_first(self) -> list[Block]:
        return newest_first(
            self._layout, [b for b in self._layout.statements if b in self._position]
        )

    @property
    def entries(self) -> list[Entry]:
        blocks = (self._blocks[position] for position in sorted(self._shown))
        return [self._entries[block] for block in blocks if block.is_part]

    def price(self, block: Block | None, limit: float = math.inf) -> int:
        tokens = 0 if self._shown else estimate_tokens(self._label + "\n") + _GAP_COST + _END_COST
        new: set[int] = set()
        for position in self._needed_by(block):
            if position not in self._shown and position not in new:
                # A piece opens a gap, keeps one or closes one, by how many neighbours are there.
                ends = (position - 1, position + 1)
                neighbours = sum(end in self._shown or end in new for end in ends)
                tokens += estimate_tokens(self._piece(position)) + _GAP_COST * (1 - neighbours)
                new.add(position)
                if tokens > limit:
                    break
        return tokens

    def show(self, block: Block | None) -> None:
        self._shown |= set(self._needed_by(block))

    @property
    def text(self) -> str:
        pieces, expected = [], 0
        for position in sorted(self._shown):
            if position > expected:
                pieces.append(
                    f"\n{GAP}" + (_END_OF_LIST if self._ends_list(expected, position) else "")
                )
            pieces.append(self._piece(position))
            expected = position + 1
        if pieces and expected < len(self._blocks):
            pieces.append(f"\n{GAP}")
        text = "".join(pieces).strip("\n")
        return f"{self._label}\n{text}" if self._label and text else text

    @property
    def has_headings(self) -> bool:
        is_title = [block.number for block in self._blocks] == [1] and not self._entries
        return not is_title and any(self._blocks[p].kind is BlockKind.HEADING for p in self._shown)

    @cached_property
    def _label(self) -> str:
        head = self._head
        is_plain = head.file == names.MEMORY and not head.time
        return "" if is_plain else label(*label_words(head, self._rules), *self._shared_caveats)

    @cached_property
    def _shared_caveats(self) -> list[str]:
        return caveats(self._head, None, self._rules.circumstances)

    def _ends_list(self, gap: int, position: int) -> bool:
        """Whether the block after a gap would seem to belong to a lead-in above it that is not its own."""
        block = self._blocks[position]
        return (
            bool(gap)
            and not block.lead_in
            and self._layout.would_lead(self._blocks[gap - 1], block)
        )

    def _needed_by(self, block: Block | None) -> Iterator[int]:
        """The positions of a block, of its whole procedure, and of their headings and lead-ins."""
        assert block
        if self._position[block] in self._shown:
            return  # All that it needs came with it.
        for index in block.procedure or (block.index,):
            if (member := self._layout.blocks[index]) in self._position:
                yield from (self._position[needed] for needed in (member, *member.place()))

    def _piece(self, position: int) -> str:
        """A block, after the line ends and the rule that stand above it in the file."""
        if position not in self._pieces:
            layout, block = self._layout, self._blocks[position]
            above = self._blocks[position - 1] if position else None
            between = layout.blocks[above.index + 1 if above else 0 : block.index]
            rules = [f"\n\n{plain(layout.raw(b))}" for b in between if b.kind is BlockKind.RULE]
            is_tight = above and not rules and layout.data.count(b"\n", above.end, block.start) < 2
            text = for_a_model(unescape(plain(layout.raw(block))), masks=self._rules.masks)
            is_trusted = self._rules.trusts(self._head.scope, self._head.file)
            entry = self._entries.get(block)
            own = caveats(entry, self._later(entry), self._rules.circumstances) if entry else ()
            added = (caveat for caveat in own if caveat not in self._shared_caveats)
            marks = label(block.marks.type, block.marks.pinned and is_trusted and "pinned", *added)
            gap = "".join(rules[:1]) + ("\n" if is_tight else "\n\n")
            self._pieces[position] = gap + labelled(marks, text)
        return self._pieces[position]


Passage = WholeEntry | Parts


class FilePassages:
    """One file, parsed into passages."""

    def __init__(self, document: Document, rules: InjectionSettings, later: Later) -> None:
        self.document, self._rules, self.later = document, rules, later
        self.here = rules.circumstances.folder
        """The folder of the agent that is told."""
        self.section = section_of(document.scope, document.name)
        self.is_trusted = rules.trusts(document.scope, document.name)
        self.is_bootstrap = self.is_trusted and document.name.casefold() == names.BOOTSTRAP
        self.passages = list(_parse(document, rules, later))
        """In the order of the file."""
        self.count = sum(passage.count for passage in self.passages)
        """How many entries could be shown."""

    @cached_property
    def newest_first(self) -> list[Statement]:
        """By stamp, not by place: an entry that was moved or merged in keeps its old time.

        Unstamped text stands above the first stamp, so it counts as the oldest.
        """
        oldest_first = sorted(self.passages, key=lambda passage: passage.time or "")
        return [statement for p in reversed(oldest_first) for statement in p.statements]

    @cached_property
    def by_line(self) -> dict[int, Statement]:
        return {statement.entry.line: statement for statement in self.newest_first}

    @property
    def left_out(self) -> int:
        """How many of the file's own entries are not shown."""
        own = (passage for passage in self.passages if not isinstance(passage, Correction))
        return max(0, self.count - sum(len(passage.entries) for passage in own))

    def add_correction(self, entry: Entry) -> Statement:
        """Make a place, after the file's own text, for an entry of another file."""
        self.passages.append(passage := Correction(entry, self._rules, self.later))
        return Statement(passage, entry)

    def shown(self) -> list[Entry]:
        """The entries that are shown, in the order of the file, with twins given their own ids."""
        parsed = [entry for passage in self.passages for entry in passage.all_entries]
        distinct = reversed(list(parsing.tell_twins_apart(reversed(parsed))))
        shown = {entry for passage in self.passages for entry in passage.entries}
        return [own for entry, own in zip(parsed, distinct, strict=True) if entry in shown]


def _parse(document: Document, rules: InjectionSettings, later: Later) -> Iterator[Passage]:
    for section, spans, layout in document.parsed_sections:
        if layout is None:
            yield WholeEntry(spans[0].entry, rules, later)
            continue
        time = stamp_time(section.time) if section.time else None
        session = section.tag.decode(errors="replace") if section.time else None
        head = Entry("", document.scope, document.name, 0, "", time, session, *section.marks[:2])
        folder = section.marks.folder if document.scope is Scope.LOCAL else ""
        yield Parts(head._replace(folder=folder), layout, spans, rules, later)


def joined(passages: Sequence[Passage]) -> str:
    """What is shown of these passages. Headings are closed, or they would cover what follows."""
    shown = [(text, passage.has_headings) for passage in passages if (text := passage.text)]
    lines = [f"{text}\n{END_OF_HEADINGS}" if is_open else text for text, is_open in shown[:-1]]
    return "\n".join([*lines, *(text for text, _ in shown[-1:])])


def _least_tokens(text: str) -> int:
    """A lower bound on a text's cost, so that a huge entry is not rendered only to be left out."""
    return 0 if "<!--" in text else len(text) // 5
