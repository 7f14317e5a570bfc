"""One file as it was read. Its entries are parsed when they are first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property, lru_cache

from glmem.store.errors import ConflictError
from glmem.store.format import parsing
from glmem.store.format.encoding import UTF8
from glmem.store.format.layout import Layout
from glmem.store.format.markdown import date_in
from glmem.store.format.names import FileKind, day_of, holds_entries, kind_of
from glmem.store.format.parsing import (
    Parser,
    Section,
    Span,
    merge_markers,
    placed_id,
    tell_twins_apart,
)
from glmem.store.model import Entry, Scope
from glmem.text.patterns import regex

Signature = tuple[int, int, int, int]
"""A file's mtime, ctime, size and inode: if they are the same, so is the file."""
_STEP = regex(r"\d{1,9}[.)] ")


@dataclass(frozen=True, eq=False)
class Document:
    scope: Scope
    name: str
    data: bytes = b""
    """The content as UTF-8, whatever the encoding on disk."""
    encoding: str = UTF8
    signature: Signature | None = None
    """None if the file does not exist."""
    problem: str = ""
    """A sentence naming the file and what is wrong with it."""
    readable: bool = True
    """False if the file was skipped, so that `data` says nothing about it."""

    @property
    def exists(self) -> bool:
        return self.signature is not None

    @property
    def kind(self) -> FileKind:
        return kind_of(self.name)

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace").replace("\r\n", "\n")

    @cached_property
    def merge_markers(self) -> frozenset[int]:
        """Where git's conflict markers stand in it."""
        return merge_markers(self.data)

    @property
    def has_conflict(self) -> bool:
        return bool(self.merge_markers)

    @cached_property
    def entries(self) -> Sequence[Entry]:
        if parsed := self.__dict__.get("parsed_sections"):  # The snapshot asks for both.
            return _distinct([span.entry for _, spans, _ in parsed for span in spans])
        return self._entries_in(self._sections())

    def containing(self, needle: bytes) -> list[Entry]:
        """The entries of every section in which these very bytes occur, stamp included."""
        if self.kind is FileKind.SLOT or not holds_entries(self.name):
            return list(self.entries) if needle in self.data else []
        return self._entries_in(parsing.sections_with(self.data, needle))

    @cached_property
    def parsed_sections(self) -> list[tuple[Section, list[Span], Layout | None]]:
        """Each section with its entries, and with its layout unless it is one whole entry.

        Twins still share an id here.
        """
        parser, is_slot, found = self._parser(), self.kind is FileKind.SLOT, []
        for section in self._sections():
            spans = parser.whole(section) if is_slot else parser.spans(section)
            found.append((section, spans, spans[0].layout if spans else parser.layout(section)))
        return found

    def parts(self, entry: Entry) -> list[Entry]:
        """The paragraphs and list items of a whole entry; none if it has only one."""
        if entry.part or self.kind is FileKind.SLOT or "\n" not in entry.text:
            return []
        section = self.locate([entry])[0].section
        found = [span.entry for span in self._parser().spans(section, split=True)]
        return _distinct(found) if len(found) > 1 else []

    def find(self, id: str) -> Entry | None:
        """The entry with this id, or the part of an entry."""
        return self.find_all({id}).get(id)

    def find_all(self, ids: Set[str]) -> dict[str, Entry]:
        """The entries and parts of entries in this file that have one of these ids."""
        found = {entry.id: entry for entry in self.entries if entry.id in ids}
        if len(found) == len(ids):
            return found
        parts = self._part_spans
        return {id: parts[id].entry for id in ids if id in parts} | found

    def entry_at(self, offset: int, *, part: bool = False) -> Entry | None:
        """The first entry that ends after this byte, within its section."""
        is_slot = self.kind is FileKind.SLOT
        sections = self._sections() if is_slot else [parsing.section_at(self.data, offset)]
        return next((s.entry for s in self._spans(sections, split=part) if s.end > offset), None)

    def locate(self, entries: Sequence[Entry]) -> list[Span]:
        """Where these entries stand now. Raises ConflictError if one was changed or removed."""
        found = self._entry_spans
        if any(entry.id not in found for entry in entries):
            found = self._part_spans | found
        ids = [e.id if e.id in found or not e.part else placed_id(e) for e in entries]
        if any(id not in found for id in ids):
            raise ConflictError(
                f"That entry in {self.scope} {self.name} was changed or removed meanwhile. "
                "Look at it again, then retry."
            )
        return [found[id] for id in ids]

    def with_lists(self, spans: Iterable[Span]) -> list[Span]:
        """These spans and the parts that they lead into, in order."""
        found = {span.start: span for span in spans}
        leading = {s.section: s.layout for s in found.values() if s.block and s.block.title}
        parser = self._parser()
        for section, layout in leading.items():
            for span in parser.parts(section, layout) if layout else ():
                if span.block and any(b.start in found for b in span.block.place()):
                    found.setdefault(span.start, span)
        return [found[start] for start in sorted(found)]

    def procedure(self, entry: Entry) -> list[Entry]:
        """The parts of the numbered procedure that an entry belongs to, if any. Raises as `locate`."""
        (span,) = self.locate([entry])
        if not (span.layout and span.block and (steps := span.block.procedure)):
            return []
        parts = self._parser().parts(span.section, span.layout)
        return [part.entry for part in parts if part.block and part.block.index in steps]

    @cached_property
    def _entry_spans(self) -> dict[str, Span]:
        return _by_id(self._spans(self._sections()))

    @cached_property
    def _part_spans(self) -> dict[str, Span]:
        """Each part under its id, and under the id that it has while a twin stands elsewhere."""
        found = _by_id(self._spans(self._sections(), split=True))
        return {placed_id(s.entry): s for s in found.values() if s.entry.part} | found

    def _sections(self) -> Iterator[Section]:
        if self.kind is FileKind.SLOT:
            return iter([Section(0, 0, len(self.data))])
        return parsing.sections(self.data) if holds_entries(self.name) else iter(())

    def _spans(self, sections: Iterable[Section], *, split: bool = False) -> Iterator[Span]:
        parser, is_slot = self._parser(), self.kind is FileKind.SLOT
        for section in sections:
            yield from parser.whole(section) if is_slot else parser.spans(section, split=split)

    def _entries_in(self, sections: Iterable[Section]) -> list[Entry]:
        return _distinct([span.entry for span in self._spans(sections)])

    def _parser(self) -> Parser:
        return Parser(self.scope, self.name, self.data)


def stands_alone(entry: Entry) -> bool:
    """Whether it says something by itself. A step, a code block or a lead-in needs its neighbours."""
    if not entry.part:
        return True
    text = entry.text.strip()
    return not (
        _STEP.match(text)
        or text.startswith(("```", "~~~", "|", "<"))
        or text.rstrip("*_").endswith((":", "："))
    )


def saved_at(entry: Entry) -> str:
    """When an entry was saved: by the dated heading above it, its stamp or its log. Or else empty."""
    if day := next(filter(None, map(heading_date, reversed(entry.headings))), None):
        return "{:04}-{:02}-{:02}".format(*day)
    return entry.time or str(day_of(entry.file) or "")


heading_date = lru_cache(maxsize=10_000)(date_in)


def _by_id(spans: Iterable[Span]) -> dict[str, Span]:
    last_first = list(spans)[::-1]
    entries = tell_twins_apart(span.entry for span in last_first)
    return {e.id: span._replace(entry=e) for e, span in zip(entries, last_first, strict=True)}


def _distinct(entries: list[Entry]) -> list[Entry]:
    if len({entry.id for entry in entries}) == len(entries):
        return entries
    return list(tell_twins_apart(reversed(entries)))[::-1]
