"""One file, stepped back from patch to patch, with the place of an entry in each version."""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from glmem.purge.revision import Revision, touched
from glmem.store.format.markdown import composed
from glmem.store.format.parsing import SPLIT_OVER, Span
from glmem.store.journal import diffing, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diffing import Hunk
from glmem.store.journal.removed import adds_entries_only
from glmem.store.model import Entry, Scope

Cuts = tuple[tuple[int, int], ...]
BASE = 0
"""In place of a patch's id: the version with which a file's history starts."""


@dataclass
class Lineage:
    """Everything that the journal holds of one entry."""

    cuts: dict[int, dict[int, Cuts]] = field(default_factory=dict)
    """By file and patch, the byte ranges that the entry takes in the version after that patch."""
    entries: dict[str, Entry] = field(default_factory=dict)
    """Each wording that the entry has had, by id."""
    passages: set[bytes] = field(default_factory=set)
    """The stored bytes of each of those wordings, with the cues."""
    changes: set[int] = field(default_factory=set)
    """The ids of the changes that added, altered or removed the entry."""
    beside: set[int] = field(default_factory=set)
    """The ids of the changes to the text around the entry, whose summaries may quote it."""


class _Held(NamedTuple):
    """A span in the version at hand. It has moved by `shift` bytes since it was parsed."""

    span: Span
    cut: tuple[int, int]
    reach: tuple[int, int]
    """A hunk outside this range cannot alter it."""
    shift: int = 0


class FileCursor:
    """One file, stepped back from patch to patch, with the place of an entry in each version."""

    def __init__(self, db: Connection, id: int, before_patch: int, found: Lineage) -> None:
        sql = "SELECT scope, name FROM files f JOIN stores s ON s.id = f.store WHERE f.id = ?"
        scope, name = db.execute(sql, (id,)).fetchone()
        self._where = (Scope(scope), rows.name_text(name))
        self._db, self._id, self._found = db, id, found
        self._data = bytearray(rows.content(db, id, before_patch))
        self._hunks: Sequence[Hunk] = ()
        self.held: list[_Held] = []
        self.sought: list[Entry] = []
        """Entries that are not in this version, and may have been taken out of an earlier one."""

    def begin(self, patch: int) -> None:
        """Note where the entry stands after this patch, and load the patch."""
        self.note(patch)
        sql = "SELECT hunks FROM patches WHERE id = ?"
        self._hunks = diffing.unpack(self._db.execute(sql, (patch,)).fetchone()[0])
        self.__dict__.pop("revision", None)

    def note(self, patch: int) -> None:
        if self.held:
            by_patch = self._found.cuts.setdefault(self._id, {})
            cuts = ((held.cut[0] + held.shift, held.cut[1] + held.shift) for held in self.held)
            by_patch[patch] = tuple(sorted({*cuts, *by_patch.get(patch, ())}))

    @cached_property
    def revision(self) -> Revision:
        before = self._data.copy()
        diffing.apply(before, diffing.inverse(self._hunks))
        return Revision(*self._where, bytes(before), bytes(self._data), self._hunks)

    def take_touched(self) -> list[Span]:
        """Remove and give the spans that the patch touches, and move the others to their earlier offsets."""
        back = diffing.inverse(self._hunks)
        starts = [hunk.offset for hunk in back]
        shifts = [0, *accumulate(len(hunk.new) - len(hunk.old) for hunk in back)]
        held, self.held, hit = self.held, [], []
        for one in held:
            low, high = (bound + one.shift for bound in one.reach)
            above = bisect_right(starts, high)
            span = _shifted(one.span, one.shift)
            is_near = above and starts[above - 1] + len(back[above - 1].old) >= low
            if is_near and self.revision.whole_of(span):
                hit.append(span)
            else:
                above = bisect_right(starts, low)
                self.held.append(one._replace(shift=one.shift + shifts[above]))
        return hit

    def take_sought(self) -> list[Span]:
        """Those of the sought entries that the patch took out."""
        hunks = self._hunks
        if not self.sought or adds_entries_only(hunks):
            return []
        before = self._data.copy()
        diffing.apply(before, diffing.inverse(hunks))
        sections = touched(data := bytes(before), hunks)
        passage = data[sections[0].start : sections[-1].end] if sections else b""
        found = []
        for entry in [entry for entry in self.sought if may_hold(passage, entry.text)]:
            gone = (*self.revision.gone, *self.revision.gone_parts, *self.revision.gone_wholes)
            same = [span for span in gone if key_of(span.entry) == key_of(entry)]
            if same:
                found.append(next((s for s in same if s.entry.trail == entry.trail), same[0]))
                self.sought.remove(entry)
        return found

    def hold(self, spans: Iterable[Span]) -> None:
        """Follow these spans of the version before the patch."""
        data = self.revision.before.data if (spans := list(spans)) else b""
        known = {(held.span.start + held.shift, held.span.end + held.shift) for held in self.held}
        for span in spans:
            if (span.start, span.end) not in known:
                known.add((span.start, span.end))
                self.held.append(held := _held(data, span))
                self._found.entries[span.entry.id] = span.entry
                self._found.passages.add(data[slice(*held.cut)])

    def end(self) -> None:
        diffing.apply(self._data, diffing.inverse(self._hunks))


def key_of(entry: Entry) -> tuple[str | None, str | None, str]:
    return entry.time, entry.session, entry.text


def spellings_of(text: str) -> set[bytes]:
    """The bytes that a file may have for `text`: with accents composed or not, and LF or CRLF."""
    decomposed = "".join(unicodedata.normalize("NFD", char) for char in text)
    forms = (form.encode(errors="replace") for form in (text, composed(text), decomposed))
    return {form.replace(b"\n", newline) for form in forms for newline in (b"\n", b"\r\n")}


def may_hold(passage: bytes, text: str) -> bool:
    words = sorted(text.replace("\ufffd", " ").split(), key=len)[-3:]
    return all(any(raw in passage for raw in spellings_of(word)) for word in words)


def _shifted(span: Span, shift: int) -> Span:
    section = span.section._replace(start=span.section.start + shift)
    return span._replace(start=span.start + shift, end=span.end + shift, section=section)


def _held(data: bytes, span: Span) -> _Held:
    """Work out what to cut for a span: it and the gap above, or the gap below if its neighbours need that."""
    section = span.section
    is_all = not span.block or (section.time and span.layout and len(span.layout.parts) == 1)
    start, end = (section.start, section.end) if is_all else (span.start, span.end)
    low, high = start, end
    while low and data[low - 1 : low].isspace():
        low -= 1
    while end > start and data[end - 1 : end].isspace():
        end -= 1
    while data[high : high + 1].isspace():
        high += 1
    below = max(end, data.rfind(b"\n", end, high) + 1)
    is_wider_above = data.count(b"\n", low, start) > data.count(b"\n", end, high)
    opens_list = not is_all and (start == section.body or is_wider_above)
    cut = (start, below) if not low or (opens_list and high < len(data)) else (low, end)
    if section.time and section.end - section.start <= 4 * SPLIT_OVER:
        low, high = min(low, section.start), max(high, section.end)
    return _Held(span, cut, (low, high))
