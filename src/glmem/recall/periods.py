"""The days and months that a query names, to be compared with stamps."""

from __future__ import annotations

import re
from datetime import date
from typing import NamedTuple

_MONTHS = (
    "january february march april may june july august september october november december"
).split()
_MONTH = "|".join([*_MONTHS, *(name[:3] for name in _MONTHS)])
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))"
_FORMS = (
    r"\b(?P<year>\d{4})[-/](?P<month>\d\d)(?:[-/](?P<day>\d\d))?(?!\d)",
    r"(?:(?P<year>\d{4})[年년] ?)?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일])?",
    rf"\b{_DAY} (?:of )?(?P<month>{_MONTH})\b{_YEAR}?",
    rf"\b(?P<month>{_MONTH}) {_DAY}\b{_YEAR}?",
    rf"\b(?P<month>{_MONTH}){_YEAR}\b",
    rf"\b(?:in|of|during|last) (?P<month>{_MONTH})\b",
)
# Work is often written down a few days after it was done.
_DAYS_LATER = 7


class Period(NamedTuple):
    """A day or a month that a query names, to be compared with stamps."""

    year: int | None
    month: int
    day: int | None

    def nearness(self, time: str) -> float:
        """1 for a stamp inside the period, less for one close to it, otherwise 0."""
        try:
            written = date.fromisoformat(time[:10])
            start = date(self.year or written.year, self.month, self.day or 1)
        except ValueError:
            return 0.0
        days = (written - start).days
        if days == 0 or (not self.day and written.replace(day=1) == start):
            return 1.0
        return 0.5 if -1 <= days <= _DAYS_LATER + (0 if self.day else 30) else 0.0


def periods_in(text: str) -> tuple[Period, ...]:
    text, found = text.lower(), []
    for form in _FORMS:
        for match in re.finditer(form, text):
            year, month, day = map(match.groupdict().get, ("year", "month", "day"))
            found.append(Period(_number(year), _number(month) or 0, _number(day)))
        text = re.sub(form, " ", text)
    return tuple(period for period in found if 1 <= period.month <= 12)[:4]


def _number(word: str | None) -> int | None:
    if word is None:
        return None
    return int(word) if word.isdigit() else [name[:3] for name in _MONTHS].index(word[:3]) + 1
