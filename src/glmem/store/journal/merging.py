"""Carry a change over to a file that has moved on: the heart of undo, and of editing outside."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from glmem.store.errors import ConflictError
from glmem.store.format.checklist import ITEM
from glmem.store.format.markdown import newline_of
from glmem.store.format.stamps import STAMP
from glmem.store.journal.diffing import matches, units


class _Unit(NamedTuple):
    gap: bytes
    text: bytes
    opens_file: bool


def merge(base: bytes, wanted: bytes, current: bytes, name: str) -> bytes:
    """Make in `current` the change that leads from `base` to `wanted`.

    All that `current` has gained is kept. Raises ConflictError if the change would alter or
    remove a line that is no longer there.
    """
    if current in (base, wanted):
        return wanted
    (old, old_tail), (new, new_tail), (now, tail) = _split(base), _split(wanted), _split(current)
    place = dict(matches(_keys_by_entry(old), _keys_by_entry(now)))
    known = set(place.values())
    dropped: set[int] = set()
    inserted: defaultdict[int, list[_Unit]] = defaultdict(list)
    i = j = at = 0
    for x, y in [*matches(_keys(old), _keys(new)), (len(old), len(new))]:
        if any(index not in place for index in range(i, x)):
            raise ConflictError(f"The same text in {name} has changed since.")
        dropped.update(place[index] for index in range(i, x))
        if y > j:
            spot = at = place[i] if x > i else _spot(now, known, at, new[j])
            if _keys(now[spot : spot + y - j]) != _keys(new[j:y]) or spot in known:
                inserted[spot] += new[j:y]
        if x > i:
            at = place[x - 1] + 1
        if x in place:
            at = place[x] + 1
            if now[at - 1].gap == old[x].gap != new[y].gap:
                now[at - 1] = now[at - 1]._replace(gap=new[y].gap, opens_file=y == 0)
        i, j = x + 1, y + 1
    result: list[_Unit] = []
    for index in range(len(now) + 1):
        result += inserted.get(index, ())
        result += now[index : index + 1] if index not in dropped else ()
    return _join(result, newline_of(current or wanted)) + (new_tail if tail == old_tail else tail)


def _spot(now: list[_Unit], known: set[int], at: int, first: _Unit) -> int:
    """A stamp goes below lines that were typed here since, or it would claim them."""
    if STAMP.match(first.text):
        while at < len(now) and at not in known and not STAMP.match(now[at].text):
            at += 1
    return at


def _split(data: bytes) -> tuple[list[_Unit], bytes]:
    pieces = units(data)
    tail = pieces.pop() if pieces and pieces[-1].isspace() else b""
    found = []
    for index, piece in enumerate(pieces):
        start = piece.rfind(b"\n", 0, len(piece) - len(piece.lstrip())) + 1
        found.append(_Unit(piece[:start], piece[start:], index == 0))
    return found, tail


def _keys(found: list[_Unit]) -> list[bytes]:
    return [unit.text.replace(b"\r\n", b"\n") for unit in found]


def _keys_by_entry(found: list[_Unit]) -> list[bytes]:
    """Keys that tie a line to its stamp, so that it is never taken for one of another entry."""
    keys, stamp = [], b""
    for key in _keys(found):
        if match := STAMP.match(key):
            # A task's stamp covers the task alone.
            stamp = b"" if ITEM.match(key, match.end() + 1) else match[0]
            keys.append(key)
        else:
            keys.append(stamp + b"\0" + key)
    return keys


def _join(found: list[_Unit], newline: bytes) -> bytes:
    pieces = []
    for index, (gap, text, opens_file) in enumerate(found):
        if index == 0:
            pieces.append((gap if opens_file else b"") + text)
        else:
            pieces.append((gap or newline * 2) + text)
    return b"".join(pieces)
