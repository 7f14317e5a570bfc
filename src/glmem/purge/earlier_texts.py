"""Following an entry back through a file's history, to all the ways in which it once read."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left
from collections.abc import Container, Iterable, Iterator, Sequence

from glmem.store.format import parsing
from glmem.store.format.markdown import composed
from glmem.store.format.parsing import Parser, Span
from glmem.store.format.stamps import STAMP
from glmem.store.journal import diffing
from glmem.store.journal.diffing import Hunk
from glmem.store.model import Scope

_HEADER_BYTES = 512
_GAP = 2
"""A line end may lie between a change and the entry that it belongs to."""


class EarlierTexts:
    """The texts that one entry has had, each with the ways in which it may stand in a file."""

    def __init__(self, text: str, raw: bytes) -> None:
        self.spellings: dict[str, set[bytes]] = {}
        self.needles: set[bytes] = set()
        """One line of each spelling. Content that has none of them has no wording."""
        self._longest_lines: set[tuple[bytes, ...]] = set()
        self._add(text, raw)

    def spans(self, name: str, data: bytes, texts: Container[str]) -> list[Span]:
        """The entries, and parts of entries, that have one of these earlier. In the file's order."""
        parser, found = Parser(Scope.LOCAL, name, data), []
        rarest = {min(lines, key=data.count) for lines in self._longest_lines if lines}
        sections = {s for needle in rarest for s in parsing.sections_with(data, needle)}
        for section in sorted(sections, key=lambda section: section.start):
            for split in (False, True):
                spans = parser.spans(section, split=True) if split else parser.whole(section)
                if matching := [span for span in spans if span.entry.text in texts]:
                    found += matching
                    break
        return found

    def follow(self, name: str, last: bytes, patches: Sequence[Sequence[Hunk]]) -> None:
        """Learn what the known earlier replaced, in the patches that led to a file's `last` content."""
        data = bytearray(last)
        for hunks in reversed(patches):
            back = diffing.inverse(hunks)
            after = b"" if adds_entries_only(hunks) else bytes(data)
            diffing.apply(data, back)
            ours = self.spans(name, after, self.spellings)
            for hunk, (offset, new, _) in zip(hunks, back, strict=True):
                at = bisect_left(ours, offset - _GAP, key=lambda span: span.end)
                if at < len(ours) and ours[at].start <= offset + len(new) + _GAP:
                    reach = ours[at].end - ours[at].start + _HEADER_BYTES
                    self._learn(
                        _Passage(name, data, hunk.offset, len(hunk.old), reach),
                        _Passage(name, after, offset, len(new), reach),
                    )

    def _learn(self, old: _Passage, new: _Passage) -> None:
        for split in (False, True):
            before, after = old.spans(split), new.spans(split)
            gone, come = _without(before, after), _without(after, before)
            for span in [span for span in come if span.entry.text in self.spellings]:
                candidates = _stamped_like(span, gone)
                one_for_one = len(candidates) == len(_stamped_like(span, come)) == 1
                for earlier in candidates:
                    if one_for_one or _alike(earlier.entry.text, span.entry.text):
                        self._add(earlier.entry.text, old.data[earlier.start : earlier.end])

    def _add(self, text: str, raw: bytes) -> None:
        found = {raw, *spellings_of(text)}
        self.spellings.setdefault(text, set()).update(found)
        for spelling in found:
            lines = sorted(map(bytes.strip, spelling.split(b"\n")), key=len, reverse=True)
            self._longest_lines.add(tuple(filter(None, lines[:4])))
            self.needles.add(lines[0])


def spellings_of(text: str) -> set[bytes]:
    decomposed = "".join(unicodedata.normalize("NFD", char) for char in text)
    forms = (form.encode(errors="replace") for form in (composed(text), decomposed))
    return {form.replace(b"\n", newline) for form in forms for newline in (b"\n", b"\r\n")}


def adds_entries_only(hunks: Sequence[Hunk]) -> bool:
    return len(hunks) == 1 and not hunks[0].old and bool(STAMP.match(hunks[0].new.lstrip()))


class _Passage:
    """The whole lines around a changed range, so that a huge section is not parsed for each."""

    def __init__(
        self, name: str, data: bytes | bytearray, offset: int, size: int, reach: int
    ) -> None:
        low = data.rfind(b"\n", 0, max(0, offset - reach)) + 1
        high = data.find(b"\n", offset + size + reach) + 1 or len(data)
        self.data = bytes(data[low:high])
        self._name, self._start, self._end = name, offset - low, offset - low + size

    def spans(self, split: bool) -> list[Span]:
        """The entries, or their parts, that the range touches."""
        parser = Parser(Scope.LOCAL, self._name, self.data)
        return [
            span
            for section in parsing.sections(self.data)
            if section.start <= self._end and section.end >= self._start
            for span in parser.spans(section, split=split)
            if span.start <= self._end + _GAP and span.end + _GAP >= self._start
        ]


def _without(spans: list[Span], others: list[Span]) -> list[Span]:
    ids = {span.entry.id for span in others}
    return list({span.entry.id: span for span in spans if span.entry.id not in ids}.values())


def _stamped_like(span: Span, others: Iterable[Span]) -> list[Span]:
    stamp = (span.entry.time, span.entry.session)
    return [other for other in others if (other.entry.time, other.entry.session) == stamp]


def _alike(a: str, b: str) -> bool:
    """Whether they share half their pairs of letters, which needs no spaces between words."""
    ours, theirs = set(_pairs(a)), set(_pairs(b))
    return 2 * len(ours & theirs) >= len(ours | theirs)


def _pairs(text: str) -> Iterator[str]:
    return (text[at : at + 2] for at in range(len(text)))
