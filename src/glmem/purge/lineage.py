"""Following one entry back through the journal: where it stood in each version of each file.

It is followed by position, through edits, moves and undos, so that another entry with the same
stamp or the same words is never taken for it. A patch that does not touch it is not parsed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from glmem.purge.cursor import BASE, FileCursor, Lineage, key_of, may_hold
from glmem.store.format.parsing import Span
from glmem.store.journal import rows
from glmem.store.journal.aligning import letter_pairs, likeness
from glmem.store.journal.database import Connection
from glmem.store.model import Entry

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
