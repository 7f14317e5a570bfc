"""The passage of a long entry that a search matched."""

from __future__ import annotations

from bisect import bisect_left

from glmem.recall.highlighting import match_spans

_WIDTH = 300
_LEAD = 60


def passage(text: str, words: str) -> str:
    """A short text whole; of a longer one, the stretch with the most different matches."""
    if len(text) <= _WIDTH + _LEAD:
        return text
    spans = match_spans(text, words)

    def variety(first: int) -> int:
        last = bisect_left(spans, (spans[first][0] + _WIDTH - _LEAD, 0))
        return len({text[start:end].casefold() for start, end in spans[first:last]})

    at = spans[max(range(len(spans)), key=variety)][0] if spans else 0
    start = text.rfind("\n", 0, at) + 1
    if at - start > _LEAD:
        start = text.find(" ", at - _LEAD, at) + 1 or at - _LEAD
    end = start + _WIDTH
    if end < len(text):
        end = max(text.rfind(gap, end - _LEAD // 2, end) for gap in " \n") + 1 or end
    return ("…" if start else "") + text[start:end].strip() + ("…" if end < len(text) else "")
