"""Some parts of a text, written out as Markdown in which each still has its place."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping

from glmem.store.format.layout import Block, Kind, Layout, is_label
from glmem.store.format.markdown import Fence, indent_of, lines, plain
from glmem.store.format.marks import Marks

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
    if part.kind in (Kind.CODE, Kind.TABLE) or Fence().holds(line) or b"<!--" in line:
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
        f"{'#' * (above.number or 1)} {above.title}" if above.kind is Kind.HEADING else above.title
        for above in sorted(block.place(), key=lambda above: above.index)
    ]
    line_start = data.rfind(b"\n", 0, offset) + 1
    start = (
        block.marks_at[1] if block.marks_at and block.marks_at[0] == block.start else block.start
    )
    earlier = [line for _, line in lines(data, start, line_start) if line]
    line = next(lines(data, line_start), (0, b""))[1]
    return found + [plain(above) for above in _enclosing(earlier, line, block.kind)]


def _enclosing(earlier: list[bytes], line: bytes, kind: Kind) -> list[bytes]:
    """Which of a part's `earlier` lines hold `line`."""
    if kind is Kind.COMMENT:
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
    in_list = block.kind is Kind.ITEM and (above.kind is Kind.ITEM or block.lead_in is above)
    return b"\n" if is_tight and (following is block or in_list) else b"\n\n"
