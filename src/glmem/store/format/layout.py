"""A text cut into its parts, each with its place: the headings above it and its list's lead-in.

It works on byte offsets, so that an edit can leave every other byte alone, and in linear time.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from glmem.store.format.markdown import (
    SPACE,
    Fence,
    heading_text,
    indent_of,
    lines,
    plain,
    uncommented,
)
from glmem.store.format.marks import NO_MARKS, Marks, trailing_marks
from glmem.text.patterns import regex

_LONGEST_UNDERLINED = 100
_LONGEST_LEAD_IN = 300
_RULE = regex(rb" {0,3}(?:-[- \t]{2,}|\*[* \t]{2,}|_[_ \t]{2,}|\xc2\xa7)$")
_UNDERLINE = regex(rb" {0,3}(?:={3,}|-{3,})$")
BULLET = regex(rb"[ \t]*(?:[-*+]|(\d{1,9})[.)])" + SPACE)
_PLAIN_ITEM = regex(rb"[-*] [^-*`~<\s].*(?<!>)")
_OPENS_COMMENT = regex(rb"[ \t]*(?:[-*+][ \t]+)?<!--(?!.*-->)")
_TABLE = regex(rb"[ \t]*\||[^\n]*\n[ \t|:]*+-[ \t:-]*+\|[ \t|:-]*+\r?(?:\n|\Z)")
_SENTENCE_ENDS = tuple(end.encode() for end in (".", "!", "?", "。", "！", "？", "-->"))
_COLONS = (b":", "：".encode())
_BOLD = regex(rb"[^\w*]{0,8}(\*\*|__)(?:(?!\1).)+\1")
_POINTS_DOWN = regex(r"\b(?:following|below|these)\b|다음|아래|以下|下記|次の", re.IGNORECASE)


class BlockKind(Enum):
    PARAGRAPH = auto()
    ITEM = auto()
    CODE = auto()
    TABLE = auto()
    COMMENT = auto()
    HEADING = auto()
    RULE = auto()
    MERGE_MARKER = auto()


_NOT_PARTS = (BlockKind.HEADING, BlockKind.RULE, BlockKind.MERGE_MARKER)


@dataclass(slots=True, eq=False)
class Block:
    kind: BlockKind
    start: int
    end: int
    number: int | None = None
    """A heading's level, or the number of a step."""
    title: str = ""
    """The text that parts below it show in their trail: a heading's, or a list's lead-in."""
    marks: Marks = NO_MARKS
    marks_at: tuple[int, int] | None = None
    """The bytes that hold the marks, and are no part of the text."""
    index: int = 0
    """Its position among all blocks of the layout."""
    headings: tuple[Block, ...] = ()
    lead_in: Block | None = None
    procedure: range | None = None
    """The indexes of the numbered steps that it belongs to, with what stands between them."""

    @property
    def is_part(self) -> bool:
        return self.kind not in _NOT_PARTS

    def place(self) -> Iterator[Block]:
        yield from self.headings
        above = self.lead_in
        while above:
            yield above
            above = above.lead_in


class Layout:
    """The blocks of one section. `markers` are the offsets of git's conflict markers."""

    def __init__(self, data: bytes, start: int, end: int, markers: Set[int] = frozenset()) -> None:
        self.data = data
        self.blocks = _cut(data, start, end, markers)
        self._describe()
        self._find_places()

    @cached_property
    def parts(self) -> list[Block]:
        return [block for block in self.blocks if block.is_part]

    @cached_property
    def statements(self) -> list[Block]:
        """The parts, and each heading that has nothing below it: `## Release: blocked`."""
        shown = [b for b in self.blocks if b.kind not in (BlockKind.RULE, BlockKind.MERGE_MARKER)]
        above = {heading for block in shown for heading in block.headings}
        return [block for block in shown if block not in above]

    @cached_property
    def has_merge_markers(self) -> bool:
        return any(block.kind is BlockKind.MERGE_MARKER for block in self.blocks)

    def raw(self, block: Block) -> bytes:
        """A block's bytes without its marks."""
        if block.marks_at is None:
            return self.data[block.start : block.end]
        return self.data[block.start : block.marks_at[0]] + self.data[block.marks_at[1] : block.end]

    def with_places(self, chosen: Iterable[Block]) -> list[Block]:
        """These blocks, their headings and their lead-ins, each once and in order."""
        found = {other for block in chosen for other in (block, *block.place())}
        return sorted(found, key=lambda block: block.index)

    def would_lead(self, above: Block, block: Block) -> bool:
        """Whether `block` would get a lead-in if it came to stand straight below `above`."""
        if not (above.is_part and block.is_part):
            return False
        return self._lead_in(above, block, touches=False) is not None

    def _describe(self) -> None:
        for index, block in enumerate(self.blocks):
            block.index = index
            if block.kind is BlockKind.PARAGRAPH:
                raw = self.raw(block)
                if raw.lstrip().startswith(b"<!--") and not uncommented(plain(raw)):
                    block.kind = BlockKind.COMMENT
                elif _TABLE.match(raw):
                    block.kind = BlockKind.TABLE
                elif indent_of(raw) >= 4:
                    block.kind = BlockKind.CODE

    def _find_places(self) -> None:
        headings: tuple[Block, ...] = ()
        above: Block | None = None
        steps: list[Block] = []
        for block in self.blocks:
            if block.kind is BlockKind.HEADING:
                block.headings = tuple(h for h in headings if (h.number or 0) < (block.number or 0))
                headings, above = (*block.headings, block), None
                self._join(steps)
                continue
            block.headings = headings
            if block.kind is BlockKind.RULE:
                above = None
            elif block.kind not in (BlockKind.COMMENT, BlockKind.MERGE_MARKER):
                if above:
                    touches = self.data.count(b"\n", above.end, block.start) < 2
                    block.lead_in = self._lead_in(above, block, touches=touches)
                if block.number is not None:
                    self._add_step(steps, above, block)
                above = block
        self._join(steps)

    def _add_step(self, steps: list[Block], above: Block | None, step: Block) -> None:
        """While the numbers rise it is one procedure, whatever stands between the steps."""
        follows = steps and above and steps[-1] in (above, *above.place())
        if not steps or not (follows or (step.number or 0) > (steps[-1].number or 0)):
            self._join(steps)
        elif above and not (above.kind is BlockKind.PARAGRAPH and step.lead_in is above):
            step.lead_in = steps[-1].lead_in
        steps.append(step)

    def _join(self, steps: list[Block]) -> None:
        """Make one procedure of the steps, with what the last one leads into, and forget them."""
        if steps:
            end = steps[-1].index + 1
            while end < len(self.blocks) and steps[-1] in self.blocks[end].place():
                end += 1
            indexes = range(steps[0].index, end)
            for index in indexes:
                self.blocks[index].procedure = indexes
            steps.clear()

    def _lead_in(self, above: Block, block: Block, *, touches: bool) -> Block | None:
        if block.kind is BlockKind.PARAGRAPH and not self._announces(above, block):
            return None
        is_item, in_list = block.kind is BlockKind.ITEM, above.kind is BlockKind.ITEM
        if is_item and in_list and (above.number is None or block.number is not None):
            return _of_the_list(above, block)
        if above.kind is not BlockKind.PARAGRAPH and not in_list:
            return _of_the_list(above, block) if is_item else above.lead_in
        text = uncommented(plain(self.raw(above)))
        line, last = _last_sentence(text), text.rpartition("\n")[2].encode()
        if not last.lstrip().startswith((b"```", b"~~~", b"|")) and (
            is_label(last) or touches or (not in_list and _POINTS_DOWN.search(line))
        ):
            above.title = line
            return above
        return above.lead_in

    def _announces(self, above: Block, paragraph: Block) -> bool:
        """Whether `above` is like `Never say:`, and the paragraph is what it means."""
        return (
            above.kind is BlockKind.PARAGRAPH
            and self.raw(above).rstrip(b"*_` ").endswith(_COLONS)
            and not is_label(self.raw(paragraph).rpartition(b"\n")[2])
        )


def _of_the_list(above: Block, item: Block) -> Block | None:
    """The lead-in of the list that `item` carries on, past code or a table that interrupted it."""
    found = above.lead_in
    is_interruption = above.kind is not BlockKind.ITEM
    if (
        found
        and is_interruption
        and found.kind is BlockKind.PARAGRAPH
        and found.index + 1 == above.index
    ):
        return None  # It led into the code, and no list had begun.
    # Only a step leads into other items, and only into bullets.
    while (
        found and found.kind is BlockKind.ITEM and (found.number is None or item.number is not None)
    ):
        found = found.lead_in
    return found


def is_label(line: bytes) -> bool:
    return line.rstrip(b"*_` ").endswith((*_COLONS, b"</summary>")) or bool(_BOLD.fullmatch(line))


def _last_sentence(text: str) -> str:
    """The last line, with those that it was wrapped from."""
    found = [line.strip() for line in text[-_LONGEST_LEAD_IN:].split("\n")]
    first = len(found) - 1
    while first and found[first][:1].islower():
        first -= 1
    return " ".join(found[first:])


def _cut(data: bytes, start: int, end: int, markers: Set[int]) -> list[Block]:
    found: list[Block] = []
    fence, last_closing = Fence(), data.rfind(b"-->", start, end)
    last: Block | None = None  # The part that a line may still join.
    item_indent = 0
    after_blank = in_comment = below_marks = False
    for offset, line in lines(data, start, end):
        stop = offset + len(line)
        if not line:
            after_blank, below_marks = True, False
            continue
        if offset in markers:
            found.append(Block(BlockKind.MERGE_MARKER, offset, stop))
            fence, last, in_comment, below_marks = Fence(), None, False, False
            continue
        if last and (in_comment or fence.marker):
            in_comment = in_comment and b"-->" not in line
            if fence.marker:
                fence.holds(line)
            last.end, after_blank = stop, False
            continue
        if _PLAIN_ITEM.fullmatch(line) and not below_marks:  # Most lines are simple items.
            found.append(last := Block(BlockKind.ITEM, offset, stop))
            item_indent, after_blank = 0, False
            continue
        fenced = fence.holds(line)
        in_comment = offset < last_closing and bool(_OPENS_COMMENT.match(line))
        in_item = last is not None and last.kind is BlockKind.ITEM
        if last and in_item and indent_of(line) >= item_indent + 2:
            last.end, after_blank = stop, False
            continue
        if not fenced and (other := _divider(data, offset, line, None if after_blank else last)):
            if last and other.start == last.start:
                found.pop()
            found.append(other)
            last, below_marks = None, False
            continue
        bullet, is_marks = BULLET.match(line), _is_marks(line)
        if last and not (bullet or is_marks or below_marks):
            begins_list = last.kind is not BlockKind.PARAGRAPH and _begins_list(
                data, line, stop, end
            )
            if (not after_blank or indent_of(line) >= 4) and not begins_list:
                last.end, after_blank = stop, False
                continue
        kind = BlockKind.ITEM if bullet else BlockKind.CODE if fenced else BlockKind.PARAGRAPH
        block = Block(kind, offset, stop, int(bullet[1]) if bullet and bullet[1] else None)
        if last and below_marks and not is_marks:
            block.start, block.marks_at = last.start, (last.start, offset)
            block.marks = trailing_marks(data[last.start : last.end])[1]
            found.pop()
        elif not fenced and not is_marks and line.endswith(b"-->"):
            text_end, block.marks = trailing_marks(line)
            block.marks_at = (offset + text_end, stop) if text_end < len(line) else None
        found.append(block)
        last, after_blank, below_marks = block, False, is_marks
        item_indent = indent_of(line) if bullet else 0
    return found


def _is_marks(line: bytes) -> bool:
    return line.startswith(b"<!-- ") and trailing_marks(line)[0] == 0


def _begins_list(data: bytes, line: bytes, line_end: int, end: int) -> bool:
    """Whether this is a label such as `Never:` that stands between two lists, with no gap."""
    if line[:1].isspace() or line[:1].islower() or not is_label(line[: trailing_marks(line)[0]]):
        return False
    following = next((text for _, text in lines(data, line_end, end) if text), b"")
    return bool(BULLET.match(following)) and indent_of(following) < 2


def _divider(data: bytes, offset: int, line: bytes, above: Block | None) -> Block | None:
    """The heading or rule that this line is, or that it makes of the paragraph just `above`."""
    end = offset + len(line)
    if (title := heading_text(line)) is not None:
        level = len(line.lstrip()) - len(line.lstrip().lstrip(b"#"))
        return Block(BlockKind.HEADING, offset, end, level, title)
    if above and above.kind is BlockKind.PARAGRAPH and _UNDERLINE.match(line):
        text = data[above.start : min(above.end, above.start + 4 * _LONGEST_UNDERLINED)]
        title = plain(text.strip())
        # People also draw a line below a sentence, only to end it.
        is_sentence = text.endswith(_SENTENCE_ENDS) or len(title) >= _LONGEST_UNDERLINED
        if b"\n" not in text and not is_sentence:
            return Block(BlockKind.HEADING, above.start, end, 1 if b"=" in line else 2, title)
    return Block(BlockKind.RULE, offset, end) if _RULE.match(line) else None


# Some parts of a text, written out as Markdown in which each still has its place.

RULE = b"***"
"""A horizontal rule. Unlike `---`, it cannot make a heading of the line above."""


def excerpt_of(
    layout: Layout, parts: Iterable[Block], marks: Mapping[Block, Marks] | None = None
) -> bytes:
    """The parts below their headings and lead-ins, with LF line ends. `marks` replace their own."""
    chosen, pieces, above = set(parts), [], None
    for block in layout.with_places(chosen):
        if above:
            pieces.append(_gap(layout, above, block))
        if block in chosen and block.is_part:
            pieces.append(marked(layout, block, marks[block] if marks else block.marks, b"\n"))
        else:
            pieces.append(layout.raw(block))
        above = block
    return b"".join(pieces).replace(b"\r\n", b"\n")


def marked(layout: Layout, part: Block, marks: Marks, newline: bytes) -> bytes:
    """A part's bytes with these marks: on its first line, or above it where they would show."""
    raw, comments = layout.raw(part), b" ".join(marks.comments())
    line = raw.partition(b"\n")[0].rstrip()
    if not comments:
        return raw
    if part.kind in (BlockKind.CODE, BlockKind.TABLE) or Fence().holds(line) or b"<!--" in line:
        return comments + newline + raw
    return line + b" " + comments + raw[len(line) :]


def lines_above(layout: Layout, offset: int) -> list[str]:
    """The earlier lines that the text at `offset` needs as context, outermost first.

    That is its headings and lead-ins, then its table's header, its code's opening fence or the
    list items that it is nested in.
    """
    index = bisect_right(layout.blocks, offset, key=lambda block: block.start) - 1
    if index < 0:
        return []
    block, data = layout.blocks[index], layout.data
    found = [
        f"{'#' * (above.number or 1)} {above.title}"
        if above.kind is BlockKind.HEADING
        else above.title
        for above in sorted(block.place(), key=lambda above: above.index)
    ]
    line_start = data.rfind(b"\n", 0, offset) + 1
    start = (
        block.marks_at[1] if block.marks_at and block.marks_at[0] == block.start else block.start
    )
    earlier = [line for _, line in lines(data, start, line_start) if line]
    line = next(lines(data, line_start), (0, b""))[1]
    return found + [plain(above) for above in _enclosing(earlier, line, block.kind)]


def _enclosing(earlier: list[bytes], line: bytes, kind: BlockKind) -> list[bytes]:
    """Which of a part's `earlier` lines hold `line`."""
    if kind is BlockKind.COMMENT:
        return earlier[:1]
    fence, opened, header = Fence(), 0, None
    for number, other in enumerate(earlier):
        opened = opened if fence.marker else number
        fence.holds(other)
        if b"|" not in other:
            header = None
        elif number and header is None and not other.strip(b"|-: \t"):
            header = number - 1
    found, at = [], len(earlier)
    if fence.marker:
        found, at = [earlier[opened]], opened
    elif header is not None and b"|" in line:
        found, at = [b"\n".join(earlier[header : header + 2])], header
    depth = indent_of(found[0] if found else line)
    if found and at and indent_of(earlier[at - 1]) == depth and is_label(earlier[at - 1]):
        found.insert(0, earlier[at - 1])
    for other in reversed(earlier[:at]):
        if indent_of(other) < depth:
            found, depth = [other, *found], indent_of(other)
    return found


def _gap(layout: Layout, above: Block, block: Block) -> bytes:
    following = layout.blocks[above.index + 1]
    if following is not block and not block.lead_in and layout.would_lead(above, block):
        return b"\n\n" + RULE + b"\n\n"
    is_tight = layout.data.count(b"\n", above.end, following.start) < 2
    in_list = block.kind is BlockKind.ITEM and (
        above.kind is BlockKind.ITEM or block.lead_in is above
    )
    return b"\n" if is_tight and (following is block or in_list) else b"\n\n"
