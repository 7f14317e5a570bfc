"""Telling which text of a source is already in memory, wherever it has been moved or pinned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from glmem.store.format import checklist, names, parsing
from glmem.store.format.markdown import Block, blocks, plain
from glmem.store.format.parsing import Section
from glmem.store.model import HUMAN_TAG, Scope

Place = tuple[Scope, str]


def parts(data: bytes, section: Section) -> Iterator[tuple[Block, str]]:
    """A section's paragraphs and list items, each with its words. They can be moved one by one."""
    found = blocks(data, section.body, section.end)
    if not found and section.time and data[section.body : section.end].strip():
        found = [Block(section.body, section.end, "")]
    for block in found:
        yield block, words(data[block.start : block.end])


def words(raw: bytes) -> str:
    return " ".join(plain(raw).split())


def _mark(time: str, tag: str) -> tuple[int, str, str]:
    """What is left of a stamp in any time zone: their offsets are multiples of 15 minutes."""
    return int(time[14:16]) % 15, time[17:19], tag


class Seen:
    """The text of some files, in the forms by which an import recognises it."""

    def __init__(self) -> None:
        self._stamped: set[tuple[tuple[int, str, str], str]] = set()
        self._by_person: set[str] = set()
        self._in_file: defaultdict[Place, set[str]] = defaultdict(set)

    def add(self, place: Place, data: bytes) -> None:
        if place[1] == names.SCRATCHPAD:
            found = [(item.time, item.session or "", item.text) for item in checklist.items(data)]
            self._in_file[place].update(map(words, data.split(b"\n")))
        else:
            found = [
                ((s.time and s.time.decode()) or None, s.tag.decode(errors="replace"), text)
                for s in parsing.sections(data)
                for _, text in parts(data, s)
            ]
        for time, tag, text in found:
            self._in_file[place].add(text)
            if time:
                self._stamped.add((_mark(time, tag), text))
            if tag == HUMAN_TAG and place[1] != names.SCRATCHPAD:
                self._by_person.add(text)

    def has(self, place: Place, time: str | None, tag: str, text: str, *, rewritten: bool) -> bool:
        """Whether this text, bound for `place`, is here.

        The same words under another stamp are another event, unless the source stamps its text
        anew whenever it is `rewritten`. Unstamped text gains the person's stamp when it is moved.
        """
        if time is None:
            is_task = place[1] == names.SCRATCHPAD
            return text in self._in_file[place] or (not is_task and text in self._by_person)
        in_file = rewritten and text in self._in_file[place]
        return in_file or (_mark(time, tag), text) in self._stamped
