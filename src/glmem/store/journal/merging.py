"""The three-way merge by entries, for undo, for saving from an editor, and for git.

An entry is told by its stamp and text, wherever it stands. Where both sides changed one stamped
section, its parts are merged in the same way, and where both changed one part, its lines.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

from glmem.store.errors import ConflictError
from glmem.store.format.markdown import newline_of
from glmem.store.format.names import SCRATCHPAD
from glmem.store.format.parsing import SPLIT_OVER
from glmem.store.journal import aligning
from glmem.store.journal.aligning import LIST_ITEM, Unit, Units, comparable
from glmem.store.journal.diffing import matches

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
        return merger.units(list(map(aligning.tasks_of, versions)), lambda both: [both], tight=True)
    return merger.units(aligning.sections_of(versions), merger.section)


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
    for base, ours, theirs in (versions, map(comparable, versions)):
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
        headers, bodies = zip(*map(aligning.split_header, both), strict=True)
        if any(headers) and not all(headers):
            return [_typed_below(both, headers[0]) or both]
        if (header := _settled(headers)) is None and (header := self._header(headers)) is None:
            return [both]
        if header != headers[0] and _is_rewritten(bodies):
            return [both]  # A pin or cues must not pass to what may be another entry.
        pieces = self.units(list(map(aligning.parts_of, bodies)), _lines)
        is_one_entry = header and len(bodies[0].decode(errors="replace")) <= SPLIT_OVER
        return [both] if is_one_entry and _joined(pieces) is None else [header, *pieces]

    def _header(self, headers: Sequence[bytes]) -> bytes | None:
        """Merge an entry's header by lines: one side may have pinned it while the other gave it cues."""
        found = [
            {line[:10]: line for line in comparable(header).splitlines()} for header in headers
        ]
        kinds = sorted(set().union(*found), key=lambda kind: (b"cues" in kind, kind))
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
    base, *sides = map(aligning.letter_pairs, bodies)
    return any(side != base and aligning.likeness(base, side) < _LEAST_LIKENESS for side in sides)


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
        self._aligned = [
            aligning.align(self._base, side, (ours & theirs) - base) for side in self._sides
        ]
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
