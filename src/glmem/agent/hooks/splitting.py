"""Cutting the snapshot into parts that each make sense alone, since they arrive in no fixed order."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from glmem.context.prompt_text import END_OF_HEADINGS, GAP
from glmem.store.format.layout import Block, Layout
from glmem.text.patterns import regex

_SECTION = regex(r"^(<glmem-\w+>\n.*?\n)(.*?)^(</glmem-\w+>)$", re.DOTALL | re.MULTILINE)
# Stored text never begins a line with a bracket, so these are glmem's own labels.
_LABEL = regex(r"\[(?:\d{4}-|undated|slot |unnamed slot|bootstrap)[^\]\n]*\]")
_PASSAGE_START = regex(rf"(?m)^(?={_LABEL.pattern})|(?<=^{re.escape(END_OF_HEADINGS)}\n)")


class _Piece(NamedTuple):
    text: str
    place: str = ""
    """The label and headings above the piece, which are repeated if it begins a part."""


def split(text: str, room: int) -> list[str]:
    """Cut the snapshot into parts of at most `room` UTF-16 units.

    The parts arrive in no fixed order, so each makes sense alone: a section that is cut is closed,
    and opened again.
    """
    if _size(text) <= room:
        return [text]
    parts, held = [], ""
    for opening, body, closing in _SECTION.findall(text):
        is_open = False
        for piece in _pieces(body, room // 4):
            more = piece.text if is_open else opening + piece.text
            if _size(held + more + closing) >= room:
                parts.append(held + closing if is_open else held.rstrip("\n"))
                held, more = "", opening + piece.place + piece.text
            held, is_open = held + more, True
        held += f"{closing}\n" if is_open else f"{opening}{closing}\n"
    return [*parts, held.rstrip("\n")]


def _pieces(body: str, small: int) -> Iterator[_Piece]:
    """An entry stays whole. A long document may be cut between its paragraphs and list items."""
    for passage in filter(None, _PASSAGE_START.split(body)):
        if _size(passage) <= small:
            yield _Piece(passage)
            continue
        label = _LABEL.match(passage)
        data = passage.encode(errors="replace")
        layout = Layout(data, len(label[0].encode()) if label else 0, len(data))
        cuts = [b for above, b in pairwise(layout.blocks) if _may_cut(layout, above, b, small)]
        offsets = [0, *(data.rfind(b"\n", 0, block.start + 1) + 1 for block in cuts), len(data)]
        for block, (start, end) in zip([None, *cuts], pairwise(offsets), strict=True):
            above = sorted(block.place(), key=lambda other: other.index) if block else []
            lines = [label[0]] if label else []
            lines += [*(layout.raw(other).decode().strip()[:300] for other in above), GAP, ""]
            place = "\n".join(lines)[-small:]
            for number, text in enumerate(_within(data[start:end].decode(), small * 2)):
                yield _Piece(text, place if block or number else "")


def _may_cut(layout: Layout, above: Block, block: Block, small: int) -> bool:
    """Whether to cut above `block`: not below a heading or lead-in, nor within steps that fit one piece."""
    if (steps := block.procedure) and above.index in steps:
        return layout.blocks[steps[-1]].end - layout.blocks[steps[0]].start > small * 2
    return above not in block.place()


def _within(text: str, room: int) -> list[str]:
    """The last resort, for one huge block: its lines, and slices of a huge line."""
    if _size(text) <= room:
        return [text]
    lines = text.removesuffix("\n").split("\n")
    step = room // 2
    return [f"{line[at : at + step]}\n" for line in lines for at in range(0, len(line) or 1, step)]


def _size(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
