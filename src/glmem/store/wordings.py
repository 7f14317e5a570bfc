"""Following an entry back through a file's history, to all the ways in which it once read."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from glmem.store import diffing, parsing
from glmem.store.diffing import Hunk
from glmem.store.markdown import composed
from glmem.store.model import Scope
from glmem.store.parsing import Parser, Span
from glmem.store.stamps import STAMP

_REACH = 1 << 14
"""How far around a change its entry is looked for, so that a huge section is not parsed each time."""


class Wordings:
    """The texts that one entry has had, each with the ways in which it may stand in a file."""

    def __init__(self, text: str, raw: bytes) -> None:
        self.spellings: dict[str, set[bytes]] = {}
        self.needles: set[bytes] = set()
        """One line of each spelling. Content that has none of them has no wording."""
        self._add(text, raw)

    def follow(self, name: str, last: bytes, patches: Sequence[Sequence[Hunk]]) -> None:
        """Learn what the known wordings replaced, in the patches that led to a file's `last` content."""
        data = bytearray(last)
        for hunks in reversed(patches):
            back = diffing.inverse(hunks)
            after = b"" if adds_entries_only(hunks) else bytes(data)
            diffing.apply(data, back)
            for hunk, undo in zip(hunks, back, strict=True) if after else ():
                new = _Passage(name, after, undo.offset, len(hunk.new))
                if any(needle in new.data for needle in self.needles):
                    self._learn(_Passage(name, data, hunk.offset, len(hunk.old)), new)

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
        self.needles |= {
            max(map(bytes.strip, spelling.split(b"\n")), key=len) for spelling in found
        }


def spellings_of(text: str) -> set[bytes]:
    decomposed = "".join(unicodedata.normalize("NFD", char) for char in text)
    forms = (form.encode(errors="replace") for form in (composed(text), decomposed))
    return {form.replace(b"\n", newline) for form in forms for newline in (b"\n", b"\r\n")}


def adds_entries_only(hunks: Sequence[Hunk]) -> bool:
    return len(hunks) == 1 and not hunks[0].old and bool(STAMP.match(hunks[0].new.lstrip()))


class _Passage:
    """The whole lines around a changed range."""

    def __init__(self, name: str, data: bytes | bytearray, offset: int, size: int) -> None:
        low = data.rfind(b"\n", 0, max(0, offset - _REACH)) + 1
        high = data.find(b"\n", offset + size + _REACH) + 1 or len(data)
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
            if span.start <= self._end + 2 and span.end + 2 >= self._start
        ]


def _without(spans: list[Span], others: list[Span]) -> list[Span]:
    ids = {span.entry.id for span in others}
    return [span for span in spans if span.entry.id not in ids]


def _stamped_like(span: Span, others: Iterable[Span]) -> list[Span]:
    stamp = (span.entry.time, span.entry.session)
    return [other for other in others if (other.entry.time, other.entry.session) == stamp]


def _alike(a: str, b: str) -> bool:
    """Whether they share half their pairs of letters, which needs no spaces between words."""
    ours, theirs = set(_pairs(a)), set(_pairs(b))
    return 2 * len(ours & theirs) >= len(ours | theirs)


def _pairs(text: str) -> Iterator[str]:
    return (text[at : at + 2] for at in range(len(text)))
