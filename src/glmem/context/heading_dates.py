"""Which parts of a text are the newest, going by the dates in its headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from glmem.store.format.layout import Block, Kind, Layout
from glmem.text.patterns import regex

Date = tuple[int, int, int]

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH, _MONTH_NAME = r"(?P<month>\d\d?)", rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_FORMS = (
    rf"(?<![\d.]){_YEAR}[-/.年년] ?{_MONTH}(?:[-/.月월] ?{_DAY})?(?!\d)",
    rf"(?<![\d.]){_DAY} {_MONTH_NAME},? {_YEAR}",
    rf"{_MONTH_NAME}(?: {_DAY})?,? {_YEAR}",
    rf"(?<![\d.]){_DAY}[-/.]{_MONTH}[-/.]{_YEAR}",
)
_ANY_YEAR = regex(_YEAR)
_SAMPLED_BLOCKS = 50
"""How many blocks of a list are checked for a date."""
_OPENING_BYTES = 30
"""How far into a block its date is looked for."""


def newest_first(layout: Layout, blocks: Sequence[Block]) -> list[Block]:
    """Sort `blocks` by the dates in their headings. Without dates, the later counts as the newer.

    What has no dated heading above it goes with the dated text before it, and what stands before
    all dates, such as rules on top of a diary, goes with the newest.
    """
    dates = {b: day for b in layout.blocks if b.kind is Kind.HEADING and (day := date_in(b.title))}
    if not dates:
        return list(blocks if _lines_run_backwards(layout, blocks) else reversed(blocks))
    direction = -1 if _runs_backwards(dates.values()) else 1
    day, keys = max(dates.values()), {}
    for block in blocks:
        day = next((dates[h] for h in (block, *reversed(block.headings)) if h in dates), day)
        keys[block] = (day, direction * block.index)
    return sorted(blocks, key=keys.__getitem__, reverse=True)


def _lines_run_backwards(layout: Layout, blocks: Sequence[Block]) -> bool:
    """Whether it is a list such as `- 2026-05-28: …` with the newest on top, going by a sample."""
    sample = blocks[:: len(blocks) // _SAMPLED_BLOCKS + 1]
    openings = (layout.data[b.start : min(b.end, b.start + _OPENING_BYTES)] for b in sample)
    days = [day for text in openings if (day := date_in(text.decode(errors="ignore")))]
    return len(days) * 2 > len(sample) and _runs_backwards(days)


def _runs_backwards(days: Iterable[Date]) -> bool:
    return sum((later > earlier) - (later < earlier) for earlier, later in pairwise(days)) < 0


def date_in(heading: str) -> Date | None:
    """Parse a date: `2026-05-28`, `2026年5月28日`, `May 28, 2026`, `28.05.2026` and the like."""
    for form in _FORMS if _ANY_YEAR.search(heading) else ():
        if found := re.search(form, heading.lower()):
            name, day = found["month"], int(found["day"] or 0)
            month = int(name) if name.isdigit() else _MONTHS.index(name) + 1
            if month > 12 >= day > 0:  # 05/28/2026
                month, day = day, month
            if 1 <= month <= 12 and day <= 31:
                return int(found["year"]), month, day
    return None
