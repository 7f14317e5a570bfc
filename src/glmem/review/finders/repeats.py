"""Whether a file already says what a new text does."""

from __future__ import annotations

from collections.abc import Iterator

from glmem.review.finders.review_terms import WORD, terms_of, word_terms
from glmem.review.finders.sameness import say_the_same, worth_comparing
from glmem.review.finders.statements import LONGEST
from glmem.store.format import parsing
from glmem.store.format.document import Document
from glmem.store.model import Entry

_ANCHORS, _ANCHORS_TRIED, _SECTIONS_TRIED = 3, 6, 60


def near_repeat(text: str, document: Document) -> Entry | None:
    """An entry of `document` that says what `text` does. Only likely places are parsed."""
    data = document.data.lower()
    parser = parsing.Parser(document.scope, document.name, document.data)
    wanted = set(terms_of(text[:LONGEST]))
    tried: set[int] = set()
    for anchor in _anchors(text, data):
        for section in _sections_with(document.data, data, anchor):
            if section.start in tried:
                continue
            tried.add(section.start)
            for span in reversed(parser.spans(section)):
                if anchor not in data[span.start : span.end]:
                    continue
                terms = set(terms_of(span.entry.text[:LONGEST]))
                if worth_comparing(wanted, terms) and say_the_same(text, span.entry.text):
                    return span.entry
    return None


def _anchors(text: str, data: bytes) -> list[bytes]:
    """Pieces of `text` that are rare in `data`, but there: a repeat is bound to hold one."""
    pieces = {text.strip().partition("\n")[0][:80]}
    for word in WORD.findall(text[:LONGEST]):
        if terms := word_terms(word):
            pieces.add(terms[0] if word.lower().startswith(terms[0]) else word)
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
