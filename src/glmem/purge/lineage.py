"""Following one entry back through the journal: where it stood in each version of each file.

It is followed by position, through edits, moves and undos, so that another entry with the same
stamp or the same words is never taken for it. A patch that does not touch it is not parsed.
"""

from __future__ import annotations

import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from glmem.store.format import parsing
from glmem.store.format.markdown import composed
from glmem.store.format.names import FileKind, kind_of
from glmem.store.format.parsing import SPLIT_OVER, Parser, Section, Span
from glmem.store.history import adds_entries_only
from glmem.store.journal import diff, merge, rows
from glmem.store.journal.database import Connection
from glmem.store.journal.diff import Hunk
from glmem.store.journal.merge import Unit, letter_pairs, likeness
from glmem.store.model import Entry, Scope

# One patch.

_EDIT_LIKENESS = 0.15
"""The similarity at which a new text counts as an edit of a removed one, where their numbers differ."""


class Version:
    """The sections of a file that a patch touched, before it or after it."""

    def __init__(self, scope: Scope, name: str, data: bytes, hunks: Sequence[Hunk]) -> None:
        self.data = data
        self._is_slot = kind_of(name) is FileKind.SLOT
        self.sections = [Section(0, 0, len(data))] if self._is_slot else touched(data, hunks)
        self._parser = Parser(scope, name, data)
        self.wholes = [span for section in self.sections for span in self._parser.whole(section)]
        self._parts: dict[Section, list[Span]] = {}

    def parts(self, whole: Span) -> list[Span]:
        if (section := whole.section) not in self._parts and not self._is_slot:
            self._parts[section] = self._parser.parts(section, self._parser.layout(section))
        return self._parts.get(section, [])

    def is_one_entry(self, whole: Span) -> bool:
        if self._is_slot or whole.section.time is None:
            return self._is_slot
        return not any(span.entry.part for span in self._parser.spans(whole.section))

    def entries(self, whole: Span) -> list[Span]:
        return [whole] if self.is_one_entry(whole) else self.parts(whole)


def touched(data: bytes, hunks: Sequence[Hunk]) -> list[Section]:
    """The sections from the first hunk to the last, and any that only white space separates from a hunk."""
    if not data or not hunks:
        return []
    low, end, found = hunks[0].offset, hunks[-1].offset + len(hunks[-1].old), []
    while data[end : end + 1].isspace():
        end += 1
    start = parsing.section_at(data, min(max(low - 1, 0), len(data) - 1)).start
    for section in parsing.sections(data, start):
        if section.start > end:
            break
        found.append(section)
    return found


class Revision:
    """One patch, seen as entries: which went, which came, and what each one read before."""

    def __init__(
        self, scope: Scope, name: str, before: bytes, after: bytes, hunks: Sequence[Hunk]
    ) -> None:
        self.before = Version(scope, name, before, hunks)
        self.after = Version(scope, name, after, diff.inverse(hunks))
        self._origins = _origins(self.before.wholes, self.after.wholes)
        self._part_origins: dict[int, dict[int, Span]] = {}

    def whole_of(self, span: Span) -> Span | None:
        """The section of the later version in which this span lies."""
        wholes = self.after.wholes
        at = bisect_right(wholes, span.start, key=lambda whole: whole.section.start)
        return wholes[at - 1] if at and span.start < wholes[at - 1].section.end else None

    def earlier(self, span: Span) -> list[Span]:
        """What an entry or part of the later version read before. Nothing, if it is new here."""
        if not (whole := self.whole_of(span)) or not (origin := self._origins.get(whole.start)):
            return []
        if not span.block and (
            origin.entry.text == whole.entry.text or self.before.is_one_entry(origin)
        ):
            return [origin]
        origins = self._origins_of_parts(whole, origin)
        parts = [span] if span.block else self.after.parts(whole)
        return [origins[part.start] for part in parts if part.start in origins]

    @cached_property
    def gone(self) -> list[Span]:
        """The entries of the earlier version that the later one does not have as they read."""
        return list(self._differing(self.before))

    @cached_property
    def come(self) -> list[Span]:
        return list(self._differing(self.after))

    @cached_property
    def gone_parts(self) -> list[Span]:
        """The parts that went with a short entry."""
        kept = {
            (p.entry.time, p.entry.text)
            for e in self.come
            if not e.block
            for p in self.after.parts(e)
        }
        parts = (
            part for entry in self.gone if not entry.block for part in self.before.parts(entry)
        )
        return [part for part in parts if (part.entry.time, part.entry.text) not in kept]

    @cached_property
    def gone_wholes(self) -> list[Span]:
        """The sections whose text changed, whether or not they count as one entry."""
        same = (
            w
            for w in self.after.wholes
            if (old := self._origins.get(w.start)) and old.entry.text == w.entry.text
        )
        kept = {self._origins[whole.start].start for whole in same}
        return [whole for whole in self.before.wholes if whole.start not in kept]

    def _differing(self, this: Version) -> Iterator[Span]:
        is_before, partners = this is self.before, {}
        for whole in self.after.wholes:
            if origin := self._origins.get(whole.start):
                partners[origin.start if is_before else whole.start] = (origin, whole)
        for whole in this.wholes:
            if whole.start not in partners:
                yield from this.entries(whole)
                continue
            old, new = partners[whole.start]
            if old.entry.text == new.entry.text:
                continue
            if self.before.is_one_entry(old) and self.after.is_one_entry(new):
                yield whole
                continue
            origins, same = self._origins_of_parts(new, old), set()
            for part in self.after.parts(new):
                if (was := origins.get(part.start)) and was.entry.text == part.entry.text:
                    same.add(was.start if is_before else part.start)
            yield from (part for part in this.parts(whole) if part.start not in same)

    def _origins_of_parts(self, whole: Span, origin: Span) -> dict[int, Span]:
        if whole.start not in self._part_origins:
            found = _origins(self.before.parts(origin), self.after.parts(whole))
            self._part_origins[whole.start] = found
        return self._part_origins[whole.start]


def _origins(before: Sequence[Span], after: Sequence[Span]) -> dict[int, Span]:
    """From the start of each later span to the earlier one that it is, or is an edit of."""
    found = merge.align(list(map(_unit, before)), list(map(_unit, after)), least=_EDIT_LIKENESS)
    return {after[j].start: before[i] for i, j in (found.in_place | found.moved).items()}


def _unit(span: Span) -> Unit:
    stamp = (span.section.time or b"") + span.section.tag
    return Unit(b"", None, stamp + span.entry.text.encode(errors="replace"), stamp)


# One file.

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
        self._hunks = diff.unpack(self._db.execute(sql, (patch,)).fetchone()[0])
        self.__dict__.pop("revision", None)

    def note(self, patch: int) -> None:
        if self.held:
            by_patch = self._found.cuts.setdefault(self._id, {})
            cuts = ((held.cut[0] + held.shift, held.cut[1] + held.shift) for held in self.held)
            by_patch[patch] = tuple(sorted({*cuts, *by_patch.get(patch, ())}))

    @cached_property
    def revision(self) -> Revision:
        before = self._data.copy()
        diff.apply(before, diff.inverse(self._hunks))
        return Revision(*self._where, bytes(before), bytes(self._data), self._hunks)

    def take_touched(self) -> list[Span]:
        """Remove and give the spans that the patch touches, and move the others to their earlier offsets."""
        back = diff.inverse(self._hunks)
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
        diff.apply(before, diff.inverse(hunks))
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
        diff.apply(self._data, diff.inverse(self._hunks))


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


# All files, change by change.

_SOURCE_LIKENESS = 0.3
"""The similarity at which a removed entry counts as a source of a new one in the same change."""
_ONE_SCAN_SECONDS = 5
"""Outside changes recorded this close together were found by one scan of the store."""
_WHOLESALE = ("outside", "overwrite", "restore")
"""The actions whose added text may be unrelated to the text that they removed."""


class _Step(NamedTuple):
    patch: int
    file: int
    change: int
    time: float
    action: str
    reverts: int | None


def trace(db: Connection, store: int | None, entry: Entry) -> Lineage:
    """Follow an entry back from the last change that took it out of its file."""
    found = Lineage()
    seeds = {known.id: [entry]} if (known := rows.known(db, store, entry.file)) else {}
    visited: set[int] = set()
    while seeds:
        tracer = _Tracer(db, found, only_outside=bool(visited))
        for file, entries in seeds.items():
            tracer.file(file).sought += entries
        tracer.run()
        visited |= tracer.files.keys()
        seeds = dict(_cut_elsewhere(db, tracer.files, visited))
    return found


def _cut_elsewhere(
    db: Connection, files: dict[int, FileCursor], visited: set[int]
) -> Iterator[tuple[int, list[Entry]]]:
    """The other files from which an entry may have been cut in an editor, each with the entries to seek."""
    sql = (
        "SELECT p.file, hunks FROM patches p JOIN changes c ON c.id = p.change"
        " JOIN files f ON f.id = p.file WHERE action = 'outside'"
        " AND f.store = (SELECT store FROM files WHERE id = ?)"
    )
    for id, file in files.items():
        loose = [e for e in (*file.sought, *(held.span.entry for held in file.held)) if e.time]
        for other, hunks in db.execute(sql, (id,)) if loose else ():
            if other not in visited and any(may_hold(hunks, entry.text) for entry in loose):
                yield other, loose


class _Tracer:
    def __init__(self, db: Connection, found: Lineage, *, only_outside: bool) -> None:
        """With `only_outside`, a search starts at no removal that was made through glmem."""
        self._db, self.found, self._only_outside = db, found, only_outside
        self.files: dict[int, FileCursor] = {}

    def file(self, id: int, before_patch: int = 1 << 62) -> FileCursor:
        if id not in self.files:
            self.files[id] = FileCursor(self._db, id, before_patch, self.found)
        return self.files[id]

    def run(self) -> None:
        sql = (
            "SELECT p.id, file, change, time, action, reverts"
            " FROM patches p JOIN changes c ON c.id = p.change ORDER BY p.id DESC"
        )
        steps = [_Step(*row) for row in self._db.execute(sql)]
        first_actions: dict[int | None, str] = {}
        for step in reversed(steps):
            first_actions[step.change] = first_actions.get(step.reverts, step.action)
        for group in _groups(steps):
            if any(step.file in self.files for step in group):
                self._step_back(group, first_actions[group[0].change])
        for file in self.files.values():
            file.note(BASE)

    def _step_back(self, group: list[_Step], action: str) -> None:
        """Move the cursors back over one group of patches. For an undo, `action` is the original change's."""
        active = [(step, self.files[step.file]) for step in group if step.file in self.files]
        altered: list[tuple[FileCursor, Span, bool]] = []
        for step, file in active:
            file.begin(step.patch)
            for span in file.take_touched():
                file.hold(earlier := file.revision.earlier(span))
                self.found.beside.add(step.change)
                after, before = file.revision.after.data, file.revision.before.data
                if [_stored(before, s) for s in earlier] != [_stored(after, span)]:
                    self.found.changes.add(step.change)
                if [s.entry.text for s in earlier] != [span.entry.text]:
                    altered.append((file, span, not earlier))
            may_start = not self._only_outside or step.action == "outside"
            if (may_start or step.file in self.found.cuts) and (removed := file.take_sought()):
                file.hold(removed)
                self.found.changes.add(step.change)
        if altered and action != "add":
            for step in [step for step in group if step.file not in self.files]:
                active.append((step, self.file(step.file, step.patch + 1)))
                active[-1][1].begin(step.patch)
        may_return = group[0].reverts or action in _WHOLESALE
        for file, span, is_new in altered:
            sources = [] if action == "add" else _sources(span, is_new, active, action)
            for step, source, earlier_span in sources:
                source.hold([earlier_span])
                self.found.changes.add(step.change)
            if is_new and may_return and not sources:
                file.sought.append(span.entry)
        for _, file in active:
            file.end()


def _groups(steps: list[_Step]) -> Iterator[list[_Step]]:
    """The patches of each change. Outside changes found by one scan go together, as a move makes two."""
    group: list[_Step] = []
    files: set[int] = set()
    for step in steps:
        if group and step.change != group[-1].change:
            is_soon = abs(group[0].time - step.time) < _ONE_SCAN_SECONDS
            if not (is_soon and step.action == group[0].action == "outside") or step.file in files:
                yield group
                group, files = [], set()
        group.append(step)
        files.add(step.file)
    yield group


def _sources(
    span: Span, is_new: bool, active: list[tuple[_Step, FileCursor]], action: str
) -> list[tuple[_Step, FileCursor, Span]]:
    """What went in the same change and became this entry: it was moved, replaced or merged."""
    entry, found = span.entry, []
    gone = [(step, file, old) for step, file in active for old in file.revision.gone]
    for step, file in active if is_new else ():
        revision = file.revision
        same = [s for s in (*revision.gone, *revision.gone_parts) if s.entry.text == entry.text]
        same.sort(key=lambda old: key_of(old.entry) != key_of(entry))
        if same and (action != "outside" or same[0].entry.time == entry.time):
            found.append((step, file, same[0]))
    if action in _WHOLESALE or (found and action != "promote"):
        return found
    if action == "move":  # A part takes its headings along, and may join its neighbours.
        lines = set(entry.text.split("\n"))
        return [one for one in gone if _overlap(lines, set(one[2].entry.text.split("\n")))]
    counts = (len(gone), sum(len(file.revision.come) for _, file in active))
    is_batch = action == "accept-many"  # Changes that have nothing to do with each other.
    if counts == (1, 1) and not is_batch:
        return gone
    pairs = letter_pairs(entry.text.encode(errors="replace"))
    return found + [
        one
        for one in (gone if 1 in counts or is_batch else ())
        if likeness(pairs, letter_pairs(one[2].entry.text.encode(errors="replace")))
        >= _SOURCE_LIKENESS
    ]


def _overlap(a: set[str], b: set[str]) -> bool:
    return a <= b or b <= a


def _stored(data: bytes, span: Span) -> bytes:
    return data[span.start if span.block else span.section.start : span.end]
