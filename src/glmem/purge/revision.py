"""One patch, seen as entries: which went, which came, and what each one read before."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from glmem.store.format import parsing
from glmem.store.format.names import FileKind, kind_of
from glmem.store.format.parsing import Parser, Section, Span
from glmem.store.journal import aligning, diffing
from glmem.store.journal.aligning import Unit
from glmem.store.journal.diffing import Hunk
from glmem.store.model import Scope

_EDIT_LIKENESS = 0.15
"""The similarity at which a new text counts as an edit of a removed one, where their numbers differ."""


class Version:
    """The sections of a file that a patch touched, before it or after it."""

    def __init__(self, scope: Scope, name: str, data: bytes, hunks: Sequence[Hunk]) -> None:
        self.data = data
        self._is_slot = kind_of(name) is FileKind.SLOT
        self.sections = [Section(0, 0, len(data))] if self._is_slot else touched(data, hunks)
        start = self.sections[0].start if self.sections else 0
        self._parser = Parser(scope, name, data, (start, 1))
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
        self.after = Version(scope, name, after, diffing.inverse(hunks))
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
    found = aligning.align(list(map(_unit, before)), list(map(_unit, after)), least=_EDIT_LIKENESS)
    return {after[j].start: before[i] for i, j in (found.in_place | found.moved).items()}


def _unit(span: Span) -> Unit:
    stamp = (span.section.time or b"") + span.section.tag
    return Unit(b"", None, stamp + span.entry.text.encode(errors="replace"), stamp)
