"""The difference between two versions of a file, in a size that follows the change."""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glmem.store.format.marks import STAMP
from glmem.text.patterns import regex

# A unit is a line with the blank space before it, because files grow by "\n\n" + text.
# A stamp is one unit with its first line, so that the two are never matched apart.
_REST = rb"(?:[^\r\n]++|\r(?!\n))*+"
_HEAD = STAMP.pattern + rb"[ \t\r]*+\n(?:<!-- glmem [^\n]*+\n)?(?=\S)(?!<!-- \d)"
_UNIT = regex(rb"(?:[ \t\r]*+\n)*+(?:" + _HEAD + rb")?" + _REST)
_HUNK_HEAD = struct.Struct("<III")
_CHUNK = 1 << 14
_MAX_DEPTH = 12


class Hunk(NamedTuple):
    offset: int
    """Where `old` stands in the earlier version."""
    old: bytes
    new: bytes


def units(data: bytes) -> list[bytes]:
    """Split `data` into the units that a diff compares. Joined, they give `data` again."""
    return [unit for match in _UNIT.finditer(data) if (unit := match[0])]


def matches(a: Sequence[bytes], b: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pairs of equal items, ascending on both sides: a patience diff, which stays near-linear."""
    pairs: list[tuple[int, int]] = []
    todo = [(0, len(a), 0, len(b), 0)]
    while todo:
        i, i_end, j, j_end, depth = todo.pop()
        while i < i_end and j < j_end and a[i] == b[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        if i == i_end or j == j_end:
            continue
        found = _anchors(a[i:i_end], b[j:j_end]) if depth < _MAX_DEPTH else []
        # The common end comes last, or a closing line would pair with that of a later entry.
        while not found and i < i_end and j < j_end and a[i_end - 1] == b[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
            pairs.append((i_end, j_end))
        anchors = [(i + x, j + y) for x, y in found]
        for x, y in anchors:
            if x > i and y > j:
                todo.append((i, x, j, y, depth + 1))
            i, j = x + 1, y + 1
        if anchors:
            pairs += anchors
            todo.append((i, i_end, j, j_end, depth + 1))
    return sorted(pairs)


def _anchors(a: Sequence[bytes], b: Sequence[bytes]) -> list[tuple[int, int]]:
    """The longest run, in order, of items that occur equally often on both sides."""
    in_a, in_b = Counter(a), Counter(b)
    places: dict[bytes, list[int]] = {}
    for j in reversed(range(len(b))):
        if in_a[b[j]] == in_b[b[j]]:
            places.setdefault(b[j], []).append(j)
    pairs = [(i, places[item].pop()) for i, item in enumerate(a) if item in places]
    tops: list[int] = []
    top_index: list[int] = []
    previous: list[int] = []
    for index, (_, j) in enumerate(pairs):
        pile = bisect_left(tops, j)
        previous.append(top_index[pile - 1] if pile else -1)
        tops[pile : pile + 1], top_index[pile : pile + 1] = [j], [index]
    run, index = [], top_index[-1] if top_index else -1
    while index >= 0:
        run.append(pairs[index])
        index = previous[index]
    return run[::-1]


def diff(old: bytes, new: bytes) -> list[Hunk]:
    """The hunks that turn `old` into `new`. They are whole lines, so they can be shown as they are."""
    head = max(0, old.rfind(b"\n", 0, _shared(old, new, 1)))
    while head and old[head - 1] in b"\r\n":
        head -= 1
    tail = min(_shared(old, new, -1), len(old) - head, len(new) - head)
    tail = len(old) - at if (at := old.find(b"\n", len(old) - tail)) >= 0 else 0
    a, b = units(old[head : len(old) - tail]), units(new[head : len(new) - tail])
    hunks, offset, i, j = [], head, 0, 0
    for x, y in [*matches(a, b), (len(a), len(b))]:
        if x > i or y > j:
            hunks.append(Hunk(offset, b"".join(a[i:x]), b"".join(b[j:y])))
            offset += len(hunks[-1].old)
        offset += len(a[x]) if x < len(a) else 0
        i, j = x + 1, y + 1
    return hunks


def _shared(a: bytes, b: bytes, direction: int) -> int:
    """The length of the common start (1) or end (-1)."""
    size, step, limit = 0, _CHUNK, min(len(a), len(b))
    while step:
        end = size + step
        part = slice(size, end) if direction > 0 else slice(-end, -size or None)
        if end <= limit and a[part] == b[part]:
            size = end
        else:
            step //= 2
    return size


def apply(content: bytearray, hunks: Sequence[Hunk]) -> None:
    if len(hunks) == 1:
        offset, old, new = hunks[0]
        content[offset : offset + len(old)] = new
        return
    pieces: list[bytes | bytearray] = []
    position = 0
    for offset, old, new in hunks:
        pieces += [content[position:offset], new]
        position = offset + len(old)
    content[:] = b"".join([*pieces, content[position:]])


def inverse(hunks: Iterable[Hunk]) -> list[Hunk]:
    """The hunks that lead back from the later version to the earlier one."""
    back, shift = [], 0
    for offset, old, new in hunks:
        back.append(Hunk(offset + shift, new, old))
        shift += len(new) - len(old)
    return back


def pack(hunks: Iterable[Hunk]) -> bytes:
    return b"".join(_HUNK_HEAD.pack(at, len(old), len(new)) + old + new for at, old, new in hunks)


def unpack(packed: bytes) -> list[Hunk]:
    hunks, at = [], 0
    while at < len(packed):
        offset, old_size, new_size = _HUNK_HEAD.unpack_from(packed, at)
        middle = at + _HUNK_HEAD.size + old_size
        at = middle + new_size
        hunks.append(Hunk(offset, packed[middle - old_size : middle], packed[middle:at]))
    return hunks
