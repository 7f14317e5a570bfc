"""Telling which text of a source is already in memory, wherever it has been moved or pinned."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from glmem.store.format import checklist, names, parsing
from glmem.store.format.layout import Block, Layout
from glmem.store.format.markdown import plain
from glmem.store.model import HUMAN_TAG, Scope

Place = tuple[Scope, str]
Trail = frozenset[str]
"""The headings and lead-in above a part. The same words elsewhere are another statement."""


class Part(NamedTuple):
    """A paragraph, a list item or a heading with nothing below it. Each can be moved alone."""

    block: Block
    words: str
    trail: Trail


def parts(layout: Layout) -> list[Part]:
    return [
        Part(block, words(layout.raw(block)), frozenset(above.title for above in block.place()))
        for block in layout.statements
    ]


def words(raw: bytes) -> str:
    return " ".join(plain(raw).split())


def _mark(time: str, tag: str) -> tuple[int, str, str]:
    """The part of a stamp that is the same in every time zone: offsets are multiples of 15 minutes."""
    return int(time[14:16]) % 15, time[17:19], tag


class Seen:
    """The text of some files, in the forms by which an import recognises it."""

    def __init__(self) -> None:
        self._stamped: defaultdict[object, set[Trail]] = defaultdict(set)
        self._by_person: set[tuple[str, Trail]] = set()
        self._in_file: defaultdict[tuple[Place, str], set[Trail]] = defaultdict(set)

    def add(self, place: Place, data: bytes) -> None:
        nowhere = Trail()
        if place[1] == names.SCRATCHPAD:
            found = [(i.time, i.session or "", i.text, nowhere) for i in checklist.items(data)]
            found += [(None, "", words(line), nowhere) for line in data.split(b"\n")]
        else:
            found = [
                (s.time.decode() if s.time else None, s.tag.decode(errors="replace"), text, trail)
                for s in parsing.sections(data)
                for _, text, trail in parts(Layout(data, s.body, s.end))
            ]
        for time, tag, text, trail in found:
            self._in_file[place, text].add(trail)
            if time:
                self._stamped[_mark(time, tag), text].add(trail)
            if tag == HUMAN_TAG and place[1] != names.SCRATCHPAD:
                self._by_person.add((text, trail))

    def says(self, place: Place, text: str, trail: Trail) -> bool:
        """Whether that file has these words in this place, under whatever stamp."""
        return trail in self._in_file.get((place, text), ())

    def has(
        self, place: Place, time: str | None, tag: str, text: str, trail: Trail, *, rewritten: bool
    ) -> bool:
        """Whether this text, bound for `place`, is here.

        The same words under another stamp are another event, unless the source stamps its text
        anew whenever it is `rewritten`. Unstamped text gains the person's stamp when it is moved.
        """
        in_file = self._in_file.get((place, text), set())
        if time is None:
            is_task = place[1] == names.SCRATCHPAD
            return trail in in_file or (not is_task and (text, trail) in self._by_person)
        known = self._stamped.get((_mark(time, tag), text), set())
        # A part that an earlier release imported or moved may be stored without its headings.
        return any(found <= trail for found in (known | in_file if rewritten else known))
