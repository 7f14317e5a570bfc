"""Cutting a file into the units that a merge keeps whole, and finding each in another version."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import pairwise
from typing import NamedTuple

from glmem.store.format.checklist import ITEM
from glmem.store.format.layout import Kind, Layout
from glmem.store.format.markdown import heading_text, indent_of, lines
from glmem.store.format.stamps import HEADER, STAMP
from glmem.store.journal.diffing import matches

# Depths in a text's outline, below those of the six levels of heading.
PARAGRAPH = 7
LIST_ITEM = 8

_BULLET = re.compile(rb"[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t]")
_ATTRIBUTES = re.compile(rb"<!-- (?:glmem\b|cues:)[^\n>]{0,1500}-->\n?")
_COLONS = (b":", "：".encode())
_MAX_COMPARISONS = 2500
_COMPARED_BYTES = 500


class Unit(NamedTuple):
    """A stamped section, a part of a text, or a line of the scratchpad."""

    text: bytes
    gap: bytes | None
    """The line ends and blank lines above it. None for the first unit."""
    identity: bytes
    """What stays the same when it is pinned, typed, ticked or given cues."""
    stamp: bytes = b""
    depth: int = 0
    """How deep it lies in the outline: a heading's level, PARAGRAPH, or LIST_ITEM plus its indent."""
    parent: int | None = None
    """The heading or lead-in without which it would mean something else."""


class Units(NamedTuple):
    head: bytes
    units: list[Unit]
    tail: bytes


def comparable(text: bytes) -> bytes:
    """`text` without the spaces and carriage returns at the ends of its lines."""
    if b"\n" not in text:
        return text.rstrip()
    return b"\n".join([line.rstrip() for line in text.split(b"\n")])


def sections_of(versions: Sequence[bytes]) -> list[Units]:
    """For each version, the text above the first stamp, even if there is none, and the stamped sections.

    A run of sections that is the same in all versions is one unit, so that a large file costs little.
    """
    starts = [[stamp.start() for stamp in STAMP.finditer(data)] for data in versions]
    texts = [
        [data[start:end] for start, end in pairwise([*found, len(data)])]
        for data, found in zip(versions, starts, strict=True)
    ]
    twins = {text for found in texts for text, count in Counter(found).items() if count > 1}
    joined = set.intersection(*(set(pairwise(found)) for found in texts))
    cuts = []
    for data, offsets, found in zip(versions, starts, texts, strict=True):
        pairs = zip(offsets[1:], pairwise(found), strict=True)
        apart = [at for at, pair in pairs if pair not in joined or not twins.isdisjoint(pair)]
        cuts.append(_sections(data, [*offsets[:1], *apart]))
    return cuts


def _sections(data: bytes, starts: list[int]) -> Units:
    head, pieces, tail = _cut(data, starts)
    units = [] if pieces and not STAMP.match(pieces[0][1]) else [Unit(b"", None, b"")]
    for gap, text in pieces:
        if header := HEADER.match(text):
            stamp, body = header[1] + header[2], text[header.end() :]
            units.append(Unit(text, gap, stamp + comparable(body), stamp))
        else:
            units.append(Unit(text, gap, b""))
    return Units(head, units, tail)


def split_header(section: bytes) -> tuple[bytes, bytes]:
    """A section's stamp with its attributes and cues, and its text."""
    body = header.end() if (header := HEADER.match(section)) else 0
    return section[:body], section[body:]


def parts_of(data: bytes) -> Units:
    """The paragraphs, list items and code blocks of a text, and the headings between them."""
    blocks = Layout(data, 0, len(data)).blocks
    head, pieces, tail = _cut(data, (block.start for block in blocks))
    units: list[Unit] = []
    parents: list[int] = []
    for block, (gap, text) in zip(blocks, pieces, strict=True):
        depth = (block.kind is Kind.HEADING and block.number) or _depth(text)
        while parents and units[parents[-1]].depth >= depth:
            parents.pop()
        identity = comparable(_ATTRIBUTES.sub(b"", text))
        units.append(Unit(text, gap, identity, b"", depth, parents[-1] if parents else None))
        leads_in = block.title or identity.rstrip(b"*_").endswith(_COLONS)
        if depth < PARAGRAPH or (depth == PARAGRAPH and leads_in):
            parents.append(len(units) - 1)
    return Units(head, units, tail)


def tasks_of(data: bytes) -> Units:
    """The scratchpad's lines. A stamp there covers only the line below it."""
    starts, below_stamp = [], False
    for at, line in lines(data):
        is_stamp = bool(STAMP.fullmatch(line))
        if line and (is_stamp or not below_stamp):
            starts.append(at)
        below_stamp = is_stamp
    head, pieces, tail = _cut(data, starts)
    units = []
    for gap, text in pieces:
        stamp, _, line = comparable(text).rpartition(b"\n")
        identity = stamp + (task[2] if (task := ITEM.fullmatch(line)) else line)
        units.append(Unit(text, gap, identity, stamp, _depth(line)))
    return Units(head, units, tail)


def _depth(text: bytes) -> int:
    first = text.partition(b"\n")[0].rstrip()
    if heading_text(first) is not None:
        return len(first.lstrip()) - len(first.lstrip().lstrip(b"#"))
    return LIST_ITEM + indent_of(first) if _BULLET.match(first) else PARAGRAPH


def _cut(
    data: bytes, starts: Iterable[int]
) -> tuple[bytes, list[tuple[bytes | None, bytes]], bytes]:
    """Cut at these line starts, into pieces that neither begin nor end with a blank line."""
    first = data.rfind(b"\n", 0, len(data) - len(data.lstrip())) + 1 if data.strip() else len(data)
    pieces: list[tuple[bytes | None, bytes]] = []
    gap = None
    for start, end in pairwise(sorted({first, *(at for at in starts if at > first), len(data)})):
        piece = data[start:end]
        blank = piece[len(piece.rstrip()) :].lstrip(b" \t")
        pieces.append((gap, piece[: len(piece) - len(blank)]))
        gap = blank
    return data[:first], pieces, gap or b""


class Alignment(NamedTuple):
    """Where each unit of the base went in a later version. One that went nowhere was deleted."""

    in_place: dict[int, int]
    """Those that stand where they stood, as they were or edited."""
    moved: dict[int, int]

    def find(self, index: int) -> int | None:
        return self.in_place.get(index, self.moved.get(index))


def align(
    base: Sequence[Unit], later: Sequence[Unit], added: Set[bytes] = frozenset(), least: float = 0
) -> Alignment:
    """Match each unit of `base` with the same unit, or an edit of it, in `later`.

    A unit whose identity is in `added` is known to be new, and so is no edit of another.
    Where unequal numbers of units went and came at one spot, an edit needs the `least` likeness.
    """
    same = matches([unit.identity for unit in base], [unit.identity for unit in later])
    in_place, moved = dict(same), {}
    taken = set(in_place.values())
    loose: defaultdict[bytes, list[int]] = defaultdict(list)
    for j in reversed(range(len(later))):
        if j not in taken:
            loose[later[j].identity].append(j)
    for i, unit in enumerate(base):
        if i not in in_place and loose.get(unit.identity):
            moved[i] = loose[unit.identity].pop()
    taken.update(moved.values(), (j for j, unit in enumerate(later) if unit.identity in added))
    for (i, j), (i_end, j_end) in pairwise([(-1, -1), *same, (len(base), len(later))]):
        if i_end > i + 1 and j_end > j + 1:
            gone = _by_kind(base, (x for x in range(i + 1, i_end) if x not in moved))
            come = _by_kind(later, (y for y in range(j + 1, j_end) if y not in taken))
            for kind in gone.keys() & come.keys():
                in_place.update(_edits(gone[kind], come[kind], least))
    return Alignment(in_place, moved)


def _by_kind(
    units: Sequence[Unit], indexes: Iterable[int]
) -> dict[tuple[bytes, int], dict[int, bytes]]:
    """Group units by stamp and depth: an edit keeps the stamp, and a heading stays a heading."""
    found: defaultdict[tuple[bytes, int], dict[int, bytes]] = defaultdict(dict)
    for index in indexes:
        unit = units[index]
        found[unit.stamp, min(unit.depth, LIST_ITEM)][index] = unit.identity[len(unit.stamp) :]
    return found


def _edits(
    gone: dict[int, bytes], come: dict[int, bytes], least: float
) -> Iterator[tuple[int, int]]:
    """Pair the texts that went from one spot with those that came: the most alike, else in order."""
    if len(gone) * len(come) > _MAX_COMPARISONS:
        yield from zip(gone, come, strict=True) if len(gone) == len(come) else ()
        return
    old, new = ({i: letter_pairs(text) for i, text in side.items()} for side in (gone, come))
    pairs = ((-likeness(a, b), i, j) for i, a in old.items() for j, b in new.items())
    for unlikeness, i, j in sorted(pairs):
        if i in old and j in new and (len(gone) == len(come) or -unlikeness >= least):
            del old[i], new[j]
            yield i, j


def letter_pairs(text: bytes) -> set[tuple[str, str]]:
    return set(pairwise(text[:_COMPARED_BYTES].decode(errors="replace")))


def likeness(a: set[tuple[str, str]], b: set[tuple[str, str]]) -> float:
    """The Jaccard similarity of two sets of letter pairs. It works for languages without spaces."""
    return len(a & b) / (len(a | b) or 1)
