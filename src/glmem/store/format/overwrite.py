"""Finding the entries that an overwrite repeats, so that they keep their stamps, marks and comments.

An agent sees none of those in the snapshot, so it cannot be relied on to copy them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from glmem.store.format.document import Document
from glmem.store.format.layout import Block, BlockKind, Layout, excerpt_of
from glmem.store.format.markdown import plain, spliced, uncommented
from glmem.store.format.marks import HEADER, NO_MARKS, Marks
from glmem.store.format.parsing import Section
from glmem.store.model import Entry
from glmem.text.patterns import regex

Wording = tuple[str, ...]
"""A text's lines, without what showing it to an agent adds or leaves out."""

_COMMENT = regex(r"<!--.*?-->", re.DOTALL)
_BULLETS_AND_LABEL = regex(r"^(?:[-*+] )*(?:\[(?:\d{4}-\d\d-\d\d|undated)(?:, \w+)*\] ?)?")


class _Stored(NamedTuple):
    section: Section
    wording: Wording
    text: str


def pieces_of(text: str, old: Document) -> list[str | Section]:
    """`text` in order, as the sections of `old` that it repeats and the new texts between them.

    An entry that now stands below another heading or lead-in says something else, so it is new
    text. It gets its comments back there.
    """
    stored: defaultdict[str, list[_Stored]] = defaultdict(list)
    for section, _, _ in old.parsed_sections:
        layout = Layout(old.data, section.body, section.end)
        if wording := tuple(line for block in layout.blocks for line in _wording(layout, block)):
            whole = plain(old.data[section.body : section.end])
            stored[wording[0]].append(_Stored(section, wording, whole))
    commented = {wording_of(e.text): e.text for e in old.entries if "<!--" in e.text}
    return [
        piece
        for passage in _between_stamps(text.encode(), old.data)
        for piece in _pieces(_with_comments(passage, commented), stored)
    ]


def marks_by_wording(entries: Sequence[Entry]) -> dict[Wording, Marks]:
    return {wording_of(e.text): Marks.of(e) for e in entries if Marks.of(e) != NO_MARKS}


def wording_of(text: str) -> Wording:
    layout = _layout(text.encode(errors="replace"))
    return tuple(line for block in layout.blocks for line in _wording(layout, block))


def _layout(data: bytes) -> Layout:
    return Layout(data, 0, len(data))


def _wording(layout: Layout, block: Block) -> Wording:
    lines = uncommented(plain(layout.raw(block))).split("\n")
    if block.kind is BlockKind.ITEM:
        lines = [line.removeprefix("  ") for line in lines]
    if block.kind is not BlockKind.CODE:
        lines = [_BULLETS_AND_LABEL.sub("", line) for line in lines]
    return tuple(line.rstrip() for line in lines if line.strip())


def _between_stamps(data: bytes, old: bytes) -> Iterator[bytes]:
    """The passages between the stamps that were copied from the old file. Any other stamp is text."""
    position = 0
    stamps = {header.group(1, 2) for header in HEADER.finditer(old)}
    for header in HEADER.finditer(data):
        if header.group(1, 2) in stamps:
            yield data[position : header.start()]
            position = header.end()
    yield data[position:]


def _with_comments(data: bytes, commented: dict[Wording, str]) -> bytes:
    """`data`, with the comments of each old entry put back where one of its parts repeats that."""
    layout, changes = _layout(data), []
    for part in layout.parts if commented else ():
        old = commented.get(wording := _wording(layout, part), "")
        if wording and old != uncommented(old) and b"<!--" not in layout.raw(part):
            comments = (found for found in _COMMENT.findall(old) if found not in uncommented(old))
            gap = "\n" if part.kind in (BlockKind.CODE, BlockKind.TABLE) else " "
            changes.append((part.end, part.end, gap.join(["", *comments]).encode()))
    return spliced(data, changes)


def _pieces(data: bytes, stored: dict[str, list[_Stored]]) -> Iterator[str | Section]:
    layout = _layout(data)
    blocks, wordings = layout.blocks, [_wording(layout, block) for block in layout.blocks]
    # The file's title, and the headings inside an entry, are no place for the entries after them.
    titles = [block for block in blocks if block.kind is BlockKind.HEADING and block.number == 1]
    no_place = set(titles if titles == blocks[:1] else ())
    new: list[Block] = []
    at = 0
    while at < len(blocks):
        is_unplaced = wordings[at] and no_place.issuperset(blocks[at].place())
        for one in stored.get(wordings[at][0], []) if is_unplaced else ():
            end = _end_of(one.wording, wordings, at)
            given = plain(data[blocks[at].start : blocks[end - 1].end])
            if end and all(comment in one.text for comment in _COMMENT.findall(given)):
                if any(block.is_part and wordings[block.index] for block in new):
                    yield excerpt_of(layout, new).decode()
                yield one.section
                stored[wordings[at][0]].remove(one)
                no_place.update(blocks[at:end])
                new, at = [], end
                while (
                    at < len(blocks)
                    and blocks[at].kind is BlockKind.COMMENT
                    and plain(layout.raw(blocks[at])) in one.text
                ):
                    at += 1
                break
        else:
            new.append(blocks[at])
            at += 1
    if new and len(new) == len(blocks):
        yield data.decode().strip("\n")
    elif any(block.kind is not BlockKind.RULE for block in new):
        yield excerpt_of(layout, new).decode()


def _end_of(wanted: Wording, wordings: Sequence[Wording], start: int) -> int:
    """The index after the blocks from `start` that have just this wording. 0 if none have."""
    done = 0
    for index in range(start, len(wordings)):
        if wanted[done : (done := done + len(wordings[index]))] != wordings[index]:
            break
        if done == len(wanted):
            return index + 1
    return 0
