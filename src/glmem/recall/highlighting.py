"""Which characters of a text match a query, and which passage matches best."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from glmem.recall.query import Query, may_begin_a_word, needle_of
from glmem.store.format.excerpts import lines_above
from glmem.store.format.layout import Layout
from glmem.text.display import excerpt
from glmem.text.patterns import regex
from glmem.text.terms import normal, tokens

_MAX_CHARACTERS = 50_000
_PLACE_LINE = 200
# A character with those that normalising joins to it: accents, Hangul jamo, voicing marks.
_CLUSTER = regex("(?s).[\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f]*")
_OPENING, _SPACE = regex(r"\n|[.?!]\s|。"), regex(r"\s")
_parse = lru_cache(maxsize=4)(Query.parse)


def match_spans(text: str, query: str) -> list[tuple[int, int]]:
    """The ranges to highlight, in order and apart. Only the first 50,000 characters are read."""
    parsed = _parse(query)
    plain, starts, ends = _with_places(text[:_MAX_CHARACTERS])
    if parsed.weights:
        beginnings = tuple(filter(may_begin_a_word, parsed.weights))
        found = [
            (token.start, token.end)
            for token in tokens(plain)
            if token.term in parsed.weights or token.term.startswith(beginnings)
        ]
    else:
        found = [m.span() for m in re.finditer(re.escape(normal(parsed.text)), plain) if m[0]]
    merged: list[tuple[int, int]] = []
    for start, end in sorted((starts[start], ends[end - 1]) for start, end in found):
        if merged and start <= merged[-1][1]:
            start, end = merged[-1][0], max(end, merged.pop()[1])
        merged.append((start, end))
    return merged


def matching_passage(text: str, query: str, width: int = 400) -> str:
    """A short text whole. Of a longer one, about `width` characters with most of the query's words.

    Above them stand the headings, lead-ins or table header that the cut would have taken from them.
    Mask credentials first: one that the cut goes through can no longer be recognised.
    """
    if len(text) <= width:
        return text
    parsed = _parse(query)
    needles = [needle_of(term) for term in parsed.weights or [parsed.text]]

    def words_from(at: int) -> int:
        return sum(map(text[at : at + _MAX_CHARACTERS].lower().__contains__, needles))

    offset = max(range(0, len(text), _MAX_CHARACTERS - 1000), key=words_from)
    spans = [(offset + a, offset + b) for a, b in match_spans(text[offset:], query)[:1000]]
    words = [text[a:b].casefold() for a, b in spans]
    starts, room = [start for start, _ in spans], width * 3 // 4
    shown = [len(set(words[n : bisect_left(starts, at + room)])) for n, at in enumerate(starts)]
    first = starts[shown.index(max(shown))] if spans else 0
    earliest = max(0, min(first - width // 4, len(text) - width))
    opening = _OPENING.search(text, earliest, first) or _SPACE.search(text, earliest, first)
    start = opening.end() if opening and earliest else earliest
    end = start + width
    if end < len(text):
        end = max(*(text.rfind(gap, end - width // 5, end) for gap in " \n"), 0) or end
    shown_text = text[start:end].strip()
    place = _place_at(text, text.index(shown_text, start)) if start else ""
    return f"{place}{'…' if start else ''}{shown_text}{'…' if end < len(text) else ''}"


def _place_at(text: str, at: int) -> str:
    data, offset = text.encode(errors="replace"), len(text[:at].encode(errors="replace"))
    above = "\n".join(lines_above(Layout(data, 0, len(data)), offset)).splitlines()
    return "".join(f"{excerpt(line, _PLACE_LINE)}\n" for line in above)


def _with_places(text: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """The normal text, and where each of its characters starts and ends in the original."""
    if unicodedata.is_normalized("NFKC", text):
        return text, range(len(text)), range(1, len(text) + 1)
    places = [(c, *m.span()) for m in _CLUSTER.finditer(text) for c in normal(m[0])]
    characters, starts, ends = zip(*places, strict=True)
    return "".join(characters), starts, ends
