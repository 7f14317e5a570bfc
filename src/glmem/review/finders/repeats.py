"""Which entries of a file a new statement repeats or contradicts, without parsing all of the file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from glmem.review.finders.conflicts import find_conflicts
from glmem.review.finders.places import place_of, stands_alone
from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.model import Entry
from glmem.text.terms import normal, tokens
from glmem.text.wording import LONGEST, gist

_ANCHORS, _ANCHORS_TRIED, _SECTIONS_TRIED = 3, 6, 60


def near_repeat(text: str, document: Document) -> Entry | None:
    """An entry under no heading that says what `text` does."""
    wanted = gist(text)
    return next((e for e in _likely(text, document) if gist(e.text) == wanted), None)


def related(entry: Entry, documents: Iterable[Document]) -> tuple[Entry | None, list[Entry]]:
    """An entry that this one repeats, and those that Review would show in conflict with it."""
    likely = [other for document in documents for other in _likely(entry.text, document)]
    wanted = gist(entry.text)
    repeated = next((other for other in likely if gist(other.text) == wanted), None)
    likely.sort(key=lambda other: (other.time or "", other.line))
    clashes = (finding.entries for finding in find_conflicts([*likely, entry]))
    return repeated, [e for own in clashes if entry in own for e in own if e != entry]


def _likely(text: str, document: Document) -> Iterator[Entry]:
    data = document.data.lower()
    parser = parsing.Parser(document.scope, document.name, document.data)
    anchors = _anchors(text, data)
    tried: set[int] = set()
    for anchor in anchors:
        for section in _sections_with(document.data, data, anchor):
            if section.start in tried:
                continue
            tried.add(section.start)
            for span in reversed(parser.spans(section)):
                entry, own = span.entry, data[span.start : span.end]
                if any(a in own for a in anchors) and stands_alone(entry) and not place_of(entry):
                    yield entry


def _anchors(text: str, data: bytes) -> list[bytes]:
    """Pieces of `text` that are rare in `data`, but there: a like statement is bound to hold one."""
    start = normal(text[:LONGEST])
    pieces = {text.strip().partition("\n")[0][:80]}
    pieces.update(start[t.start : t.end] for t in tokens(start) if not t.filler)
    needles = {piece.encode(errors="replace").lower() for piece in pieces if piece}
    # A small file can afford to count every one.
    tried = max(_ANCHORS_TRIED, 20_000_000 // (len(data) + 1))
    longest = sorted(needles, key=lambda needle: (-len(needle), needle))[:tried]
    counts = {needle: count for needle in longest if (count := data.count(needle))}
    return sorted(counts, key=counts.__getitem__)[:_ANCHORS]


def _sections_with(content: bytes, lowered: bytes, needle: bytes) -> Iterator[parsing.Section]:
    end = len(content)
    for _ in range(_SECTIONS_TRIED):
        if (at := lowered.rfind(needle, 0, end)) < 0:
            return
        section = parsing.section_at(content, at)
        yield section
        end = section.start
