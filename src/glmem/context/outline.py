"""A file's stamps, found in one pass, so that only the entries which are needed get parsed."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, pairwise

from glmem.store import parsing
from glmem.store.document import Document
from glmem.store.model import HUMAN_TAG, Entry
from glmem.store.names import FileKind
from glmem.store.stamps import HEADER

_UP_TO_TEXT = re.compile(HEADER.pattern + rb"\s*+")
_TIME = slice(len("<!-- "), len("<!-- 2026-06-21 09:14:03"))
_SMALL_BYTES = 16 * 1024


class Outline:
    def __init__(self, document: Document) -> None:
        self.document = document

    @cached_property
    def _is_small(self) -> bool:
        return self.document.kind is FileKind.SLOT or len(self.document.data) < _SMALL_BYTES

    @cached_property
    def _bounds(self) -> array[int]:
        """Where each stamp and each text begins, in turn, and then the end of the file."""
        data = self.document.data
        bounds = array("q", chain.from_iterable(map(re.Match.span, _UP_TO_TEXT.finditer(data))))
        bounds.append(len(data))
        return bounds

    @cached_property
    def _unstamped(self) -> list[Entry]:
        return list(self._parse([0])) if self._bounds[0] else []

    @cached_property
    def count(self) -> int:
        if self._is_small:
            return len(self.document.entries)
        starts, texts, ends = self._bounds[:-1:2], self._bounds[1::2], self._bounds[2::2]
        # Every other section is one entry.
        blank_or_long = [
            start
            for start, text, end in zip(starts, texts, ends, strict=True)
            if text == end or end - start > parsing.SPLIT_OVER
        ]
        parts = sum(1 for _ in self._parse(blank_or_long))
        return len(self._unstamped) + len(starts) - len(blank_or_long) + parts

    def newest_first(self, *, only_people: bool = False) -> Iterator[Entry]:
        """By stamp, not by place: an entry that was moved or merged in keeps its old time."""
        data = self.document.data
        if self._is_small:
            found = newest_first(self.document.entries)
            yield from (entry for entry in found if entry.by_person or not only_people)
            return
        starts = self._bounds[-3::-2].tolist()
        if only_people:
            tag, at = f" [{HUMAN_TAG}]".encode(), _TIME.stop
            starts = [s for s in starts if data.startswith(tag, s + at)] if tag in data else []
        begin, end = _TIME.start, _TIME.stop
        starts.sort(key=lambda start: data[start + begin : start + end], reverse=True)
        yield from parsing.tell_twins_apart(chain(self._parse(starts), self._unstamped))

    def missing_from(self, other: Outline) -> list[Entry]:
        """The entries of the sections that `other` lacks; all of them, if either file is small."""
        if self._is_small or other._is_small:
            return newest_first(self.document.entries)
        theirs = {fingerprint for _, fingerprint in other._fingerprints()}
        return list(self._parse(at for at, mine in self._fingerprints() if mine not in theirs))

    def _fingerprints(self) -> Iterator[tuple[int, int]]:
        data = self.document.data
        for start, end in pairwise(chain([0], self._bounds[::2])):
            if start < end:
                yield start, hash(data[start:end].rstrip())

    def _parse(self, starts: Iterable[int]) -> Iterator[Entry]:
        """The entries of the sections that begin at `starts`, each section's last one first."""
        document = self.document
        parser = parsing.Parser(document.scope, document.name, document.data)
        for start in starts:
            for span in reversed(parser.spans(next(parsing.sections(document.data, start)))):
                yield span.entry


def newest_first(entries: Iterable[Entry]) -> list[Entry]:
    """Unstamped text stands above the first stamp, so it counts as the oldest."""
    return sorted(entries, key=lambda entry: (entry.time or "", entry.line), reverse=True)
