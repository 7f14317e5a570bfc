"""The three-way merge by entries, for undo, for saving from an editor, and for git.

An entry is told by its stamp and text, wherever it stands. Where both sides changed one stamped
section, its parts are merged in the same way, and where both changed one part, its lines.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

from glmem.store.errors import ConflictError
from glmem.store.format.checklist import ITEM
from glmem.store.format.layout import BlockKind, Layout
from glmem.store.format.markdown import heading_text, indent_of, lines, newline_of
from glmem.store.format.marks import HEADER, MARK, MARK_OPENINGS, STAMP
from glmem.store.format.names import SCRATCHPAD
from glmem.store.format.parsing import SPLIT_OVER
from glmem.store.journal.diff import matches

# Cutting a file into the units that a merge keeps whole, and finding each in another version.

# Depths in a text's outline, below those of the six levels of heading.
PARAGRAPH = 7
LIST_ITEM = 8

_BULLET = re.compile(rb"[ \t]*+(?:[-*+]|\d{1,9}[.)])[ \t]")
_ATTRIBUTES = re.compile(MARK + rb"\n?")
_MARK_ORDER = {opening[:10]: place for place, opening in enumerate(MARK_OPENINGS, 1)}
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


def _trimmed(text: bytes) -> bytes:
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
            units.append(Unit(text, gap, stamp + _trimmed(body), stamp))
        else:
            units.append(Unit(text, gap, b""))
    return Units(head, units, tail)


def split_header(section: bytes) -> tuple[bytes, bytes]:
    """A section's stamp with its marks, and its text."""
    body = header.end() if (header := HEADER.match(section)) else 0
    return section[:body], section[body:]


def parts_of(data: bytes) -> Units:
    """The paragraphs, list items and code blocks of a text, and the headings between them."""
    blocks = Layout(data, 0, len(data)).blocks
    head, pieces, tail = _cut(data, (block.start for block in blocks))
    units: list[Unit] = []
    parents: list[int] = []
    for block, (gap, text) in zip(blocks, pieces, strict=True):
        depth = (block.kind is BlockKind.HEADING and block.number) or _depth(text)
        while parents and units[parents[-1]].depth >= depth:
            parents.pop()
        identity = _trimmed(_ATTRIBUTES.sub(b"", text))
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
        stamp, _, line = _trimmed(text).rpartition(b"\n")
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


# Joining both sides' changes to those units.

T = TypeVar("T")
_OURS = 0
_THEIRS = 1
_LEAST_LIKENESS = 0.4
"""A text less similar than this to its base counts as rewritten, and may be another entry."""


class Conflict(NamedTuple):
    """Three versions of a text: whole lines, without the last line end. A side that lacks it is empty."""

    base: bytes
    ours: bytes
    theirs: bytes


Pieces = list[bytes | Conflict]


def three_way(
    base: bytes, ours: bytes, theirs: bytes, name: str = "", *, strict: bool = False
) -> Pieces:
    """Both sides' changes to `base`, as pieces that join up to the file `name` if none is a Conflict.

    What both added at one spot comes ours first, and only once if it is the same. With `strict`,
    it is also a conflict if both removed the same entry.
    """
    if theirs == base or ours == base or (ours == theirs and not strict):
        return [theirs if ours == base else ours]
    _, ours, theirs = versions = _with_same_line_ends(base, ours, theirs)
    merger = _Merger(newline_of(theirs if b"\n" in theirs else ours), strict)
    if name == SCRATCHPAD:
        return merger.units(list(map(tasks_of, versions)), lambda both: [both], tight=True)
    return merger.units(sections_of(versions), merger.section)


def merge(base: bytes, wanted: bytes, current: bytes, place: str, *, strict: bool = False) -> bytes:
    """Make in `current` the change that leads from `base` to `wanted`, keeping all else in it.

    `place` ends in the file's name. Raises ConflictError if both changed one entry.
    """
    name = SCRATCHPAD if place.split(" ", 1)[-1] == SCRATCHPAD else ""
    if (merged := _joined(three_way(base, wanted, current, name, strict=strict))) is None:
        raise ConflictError(f"The same text in {place} has changed since.")
    return merged


def _joined(pieces: Pieces) -> bytes | None:
    clean = [piece for piece in pieces if isinstance(piece, bytes)]
    return b"".join(clean) if len(clean) == len(pieces) else None


def _with_same_line_ends(*versions: bytes) -> list[bytes]:
    """Where an editor or git converted every line end on one side, convert the others too."""
    base, *sides = map(_line_ends, versions)
    if len(base) == 1 and (converted := [s for s in sides if len(s) == 1 and s != base]):
        return [data.replace(b"\r\n", b"\n").replace(b"\n", min(converted[0])) for data in versions]
    return list(versions)


def _line_ends(data: bytes) -> set[bytes]:
    crlf = data.count(b"\r\n")
    return {end for end, count in ((b"\r\n", crlf), (b"\n", data.count(b"\n") - crlf)) if count}


def _changed(base: T, ours: T, theirs: T) -> T:
    """The side that differs from the base; theirs if both do."""
    return ours if theirs == base else theirs


def _settled(versions: Sequence[bytes]) -> bytes | None:
    """The merged text, unless both sides changed it in different ways."""
    for base, ours, theirs in (versions, map(_trimmed, versions)):
        if base in (ours, theirs) or ours == theirs:
            return versions[1] if theirs == base else versions[2]
    return None


class _Merged(NamedTuple):
    """One unit of the result."""

    pieces: Pieces
    unit: Unit
    indexes: tuple[int | None, ...]
    """Where it stands in the base, in ours and in theirs."""
    home: int | None = None
    """For a new unit: the nearest heading or lead-in of the base that it was put under."""


@dataclass(frozen=True)
class _Merger:
    newline: bytes
    strict: bool

    def units(
        self, cuts: list[Units], both_changed: Callable[[Conflict], Pieces], *, tight: bool = False
    ) -> Pieces:
        """Merge the base's, our and their units. `tight` ones need no blank line between them."""
        found = _Lists(cuts, self.strict, both_changed).merged()
        merged = _brought_home([m for m in found if any(m.pieces)])
        pieces: Pieces = [_changed(*(c.head for c in cuts))]
        for index, this in enumerate(merged):
            if index:
                pieces.append(self._gap(cuts, merged[index - 1], this, tight))
            pieces += this.pieces
        return [*pieces, _changed(*(c.tail for c in cuts))]

    def _gap(self, cuts: list[Units], previous: _Merged, this: _Merged, tight: bool) -> bytes:
        """The white space between two units: what they had as neighbours, or enough to keep them apart."""
        own, as_neighbours = [], []
        for cut, above, index in zip(cuts, previous.indexes, this.indexes, strict=True):
            own.append(None if index is None else cut.units[index].gap)
            as_neighbours.append(own[-1] if above is not None and above + 1 == index else None)
        if gap := _changed(*as_neighbours) or as_neighbours[1] or as_neighbours[2]:
            return gap
        tight = tight or min(this.unit.depth, previous.unit.depth) >= LIST_ITEM
        gap = own[2] or own[1] or (self.newline if tight else self.newline * 2)
        is_safe = tight or this.unit.depth >= LIST_ITEM or this.unit.stamp or gap.count(b"\n") > 1
        return gap if is_safe else self.newline * 2

    def section(self, both: Conflict) -> Pieces:
        """Merge a stamped section, or the text above the first stamp, that both sides changed."""
        headers, bodies = zip(*map(split_header, both), strict=True)
        if any(headers) and not all(headers):
            return [_typed_below(both, headers[0]) or both]
        if (header := _settled(headers)) is None and (header := self._header(headers)) is None:
            return [both]
        if header != headers[0] and _is_rewritten(bodies):
            return [both]  # A pin or cues must not pass to what may be another entry.
        pieces = self.units(list(map(parts_of, bodies)), _lines)
        is_one_entry = header and len(bodies[0].decode(errors="replace")) <= SPLIT_OVER
        return [both] if is_one_entry and _joined(pieces) is None else [header, *pieces]

    def _header(self, headers: Sequence[bytes]) -> bytes | None:
        """Merge an entry's header by lines: one side may have pinned it while the other gave it cues."""
        found = [{line[:10]: line for line in _trimmed(header).splitlines()} for header in headers]
        kinds = sorted(set().union(*found), key=lambda kind: (_MARK_ORDER.get(kind, 0), kind))
        merged = [_settled([lines.get(kind, b"") for lines in found]) for kind in kinds]
        return None if None in merged else b"".join(m + self.newline for m in merged if m)


def _brought_home(merged: list[_Merged]) -> list[_Merged]:
    """Put new units back under their heading or lead-in, if the other side moved it away from them."""
    homes = {m.home for m in merged if m.home is not None}
    if not homes or not (homes := homes & {m.indexes[0] for m in merged}):
        return merged
    strays: defaultdict[int | None, list[_Merged]] = defaultdict(list)
    kept: list[_Merged] = []
    outline: list[_Merged] = []
    for this in merged:
        above = [m for m in outline if m.unit.depth < this.unit.depth]
        if this.home in homes and all(m.indexes[0] != this.home for m in above):
            strays[this.home].append(this)
        else:
            kept.append(this)
            outline = [*above, this]
    result: list[_Merged] = []
    waiting: list[_Merged] = []
    for this in kept:
        # An item waits for the end of its list, and a subsection for the end of its section.
        while waiting and this.unit.depth < waiting[0].unit.depth:
            end = next(
                (n for n, m in enumerate(waiting) if m.unit.depth < waiting[0].unit.depth), None
            )
            result += waiting[:end]
            del waiting[:end]
        result.append(this)
        waiting[:0] = strays.pop(this.indexes[0], [])
    return result + waiting


def _is_rewritten(bodies: Sequence[bytes]) -> bool:
    base, *sides = map(letter_pairs, bodies)
    return any(side != base and likeness(base, side) < _LEAST_LIKENESS for side in sides)


def _typed_below(both: Conflict, header: bytes) -> bytes | None:
    """The text that one side typed below an entry which the other deleted, with that entry's stamp."""
    kept = both.ours or both.theirs
    added = kept.removeprefix(both.base)
    gap = added[: len(added) - len(added.lstrip())]
    if kept == added or gap.count(b"\n") < 2:
        return None
    return header.partition(b"\n")[0] + added[gap.rfind(b"\n") :]


def _lines(both: Conflict) -> Pieces:
    """Merge the lines of one part, as git does: only changes with an untouched line between them."""
    base, *sides = (text.split(b"\n") for text in both)
    changes = sorted(
        {
            (i + 1, i_end, tuple(side[j + 1 : j_end]))
            for side in sides
            for (i, j), (i_end, j_end) in pairwise(
                [(-1, -1), *matches(base, side), (len(base), len(side))]
            )
            if i_end > i + 1 or j_end > j + 1
        }
    )
    if not all(both) or any(a[1] >= b[0] for a, b in pairwise(changes)):
        return [both]
    merged, position = [], 0
    for start, end, new in changes:
        merged += [*base[position:start], *new]
        position = end
    return [b"\n".join([*merged, *base[position:]])]


class _Lists:
    """Merges three lists of units: which stay, in what order, and with whose text."""

    def __init__(
        self, cuts: Sequence[Units], strict: bool, both_changed: Callable[[Conflict], Pieces]
    ) -> None:
        self._base, *self._sides = (cut.units for cut in cuts)
        self._strict, self._both_changed = strict, both_changed
        base, ours, theirs = ({unit.identity for unit in cut.units} for cut in cuts)
        self._aligned = [align(self._base, side, (ours & theirs) - base) for side in self._sides]
        self._origins = [
            {j: i for i, j in (found.in_place | found.moved).items()} for found in self._aligned
        ]
        twins = self._added_by_both()
        self._twins = [twins, {theirs: ours for ours, theirs in twins.items()}]

    def merged(self) -> Iterator[_Merged]:
        arrivals: defaultdict[int, list[tuple[int, _Merged]]] = defaultdict(list)
        for side in (_OURS, _THEIRS):
            for spot, run in self._runs(side).items():
                found = [m for index in run if (m := self._arrival(side, index))]
                # What continues the list or section above comes before either side's new heading.
                arrivals[spot] += zip(
                    accumulate((m.unit.depth for m in found), min), found, strict=True
                )
        moved = {index for aligned in self._aligned for index in aligned.moved}
        for index in range(len(self._base) + 1):
            if index in arrivals:
                yield from (m for _, m in sorted(arrivals[index], key=lambda pair: -pair[0]))
            if index < len(self._base) and index not in moved:
                yield self._from_base(index)

    def _runs(self, side: int) -> dict[int, list[int]]:
        """The units that a side added or moved, by the unit of the base that they stand above."""
        anchors = {j: i for i, j in self._aligned[side].in_place.items()}
        runs, run = {}, list[int]()
        for index in range(len(self._sides[side])):
            if index not in anchors:
                run.append(index)
            elif run:
                runs[anchors[index]], run = run, []
        return runs | {len(self._base): run}

    def _added_by_both(self) -> dict[int, int]:
        """For each unit of ours that they added too, under the same heading: their index."""
        added: list[defaultdict[tuple[bytes, bytes], list[int]]] = []
        for units, origins in zip(self._sides, self._origins, strict=True):
            added.append(defaultdict(list))
            for index, unit in enumerate(units):
                if index not in origins:
                    parent = b"" if unit.parent is None else units[unit.parent].identity
                    added[-1][unit.identity, parent].append(index)
        ours, theirs = added
        return dict(pair for key in ours for pair in zip(ours[key], theirs[key], strict=False))

    def _arrival(self, side: int, index: int) -> _Merged | None:
        unit, origin = self._sides[side][index], self._origins[side].get(index)
        if origin is not None:
            by_both = side == _OURS and origin in self._aligned[_THEIRS].moved
            return None if by_both else self._from_base(origin)
        indexes: list[int | None] = [None, None]
        indexes[side], text = index, unit.text
        if (twin := self._twins[side].get(index)) is not None:
            if side == _THEIRS:
                return None
            # The longer one has the pin, type or cues.
            indexes[_THEIRS], text = twin, max(self._sides[_THEIRS][twin].text, text, key=len)
        parent = None if unit.parent is None else self._origins[side].get(unit.parent)
        if parent is not None and self._aligned[1 - side].find(parent) is None:
            # Its heading or lead-in is gone, and under the one above it would say something else.
            texts = (b"" if at is None else text for at in indexes)
            return _Merged([Conflict(b"", *texts)], unit, (None, *indexes))
        above = unit.parent
        while above is not None and above not in self._origins[side]:
            above = self._sides[side][above].parent
        home = None if above is None else self._origins[side][above]
        return _Merged([text], unit, (None, *indexes), home)

    def _from_base(self, index: int) -> _Merged:
        unit, found = self._base[index], [aligned.find(index) for aligned in self._aligned]
        texts = (
            b"" if j is None else side[j].text for side, j in zip(self._sides, found, strict=True)
        )
        both = Conflict(unit.text, *texts)
        if self._strict and unit.text and not (both.ours or both.theirs):
            return _Merged([both], unit, (index, *found))
        text = _settled(both)
        return _Merged(self._both_changed(both) if text is None else [text], unit, (index, *found))
