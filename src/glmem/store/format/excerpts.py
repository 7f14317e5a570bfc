"""Some parts of a text, written out as Markdown in which each still has its place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from glmem.store.format.layout import Block, Kind, Layout
from glmem.store.format.markdown import Fence
from glmem.store.format.marks import Marks

RULE = b"***"
"""Unlike `---`, it cannot make a heading of the line above."""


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


def _gap(layout: Layout, above: Block, block: Block) -> bytes:
    following = layout.blocks[above.index + 1]
    if following is not block and not block.lead_in and layout.would_lead(above, block):
        return b"\n\n" + RULE + b"\n\n"
    is_tight = layout.data.count(b"\n", above.end, following.start) < 2
    in_list = block.kind is Kind.ITEM and (above.kind is Kind.ITEM or block.lead_in is above)
    return b"\n" if is_tight and (following is block or in_list) else b"\n\n"
