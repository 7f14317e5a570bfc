"""What each `key:value` of a query asks of an entry."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from fnmatch import fnmatchcase
from functools import cache

from glmem.query.facts import Facts, time_of
from glmem.store.errors import RefusedError
from glmem.store.model import Entry, EntryType, Scope, iso_time
from glmem.text.folding import fold

Test = Callable[[Entry], bool]

CHOICES: Mapping[str, Sequence[str]] = {
    "type": (*EntryType, "none"),
    "scope": tuple(Scope),
    "is": ("pinned", "new", "injected", "omitted", "mine", "recalled"),
}
_DATES = "a date such as 2026-06-21, 2026-06, 2026, today or yesterday"
TAKES = {key: f"one of: {', '.join(values)}" for key, values in CHOICES.items()} | {
    "file": "part of a file's name, such as MEMORY.md, notes/ or daily/2026-06",
    "before": _DATES,
    "after": _DATES,
    "older": "an age such as 12h, 90d, 6w, 3m or 1y",
}
"""What each key takes, to end the sentence "type: takes …"."""

_DAY = 86400
_SECONDS = {"h": 3600, "d": _DAY, "w": 7 * _DAY, "m": 30 * _DAY, "y": 365 * _DAY}
_AGE = re.compile(r"([0-9]{1,6})(h|d|wk?|mo?|y)")
_DATE = re.compile(r"([0-9]{4})(?:[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2}))?)?")
_START_OF_AGE = re.compile(r"[0-9]{0,6}")
_START_OF_DATE = re.compile(r"[0-9]{0,3}|[0-9]{4}[-/.]([0-9]{1,2}[-/.])?0?")


def parse_value(key: str, value: str) -> str:
    """Parse a filter's value into the form that `filter_test` takes: a choice, part of a name, or a moment."""
    try:
        if key == "type" and value != "none":
            return EntryType.parse(value)
        if value in CHOICES.get(key, ()) or (key == "file" and value):
            return value
        if key == "older" and (age := _AGE.fullmatch(value)):
            return iso_time(max(0, time.time() - int(age[1]) * _SECONDS[age[2][0]]))
        if key in ("before", "after"):
            first, following = _period(value)
            day = first if key == "before" else following
            return iso_time(datetime(day.year, day.month, day.day).timestamp())
    except (RefusedError, ValueError, OverflowError, OSError):
        pass
    wrong = f"Unknown value {value[:40]!r}. " if value else ""
    raise RefusedError(f"{wrong}{key}: takes {TAKES[key]}.")


def _period(value: str) -> tuple[date, date]:
    """The first day of a day, month or year, and the first day after it."""
    if value in ("today", "yesterday"):
        first = date.today() - timedelta(value == "yesterday")
        return first, first + timedelta(1)
    if not (match := _DATE.fullmatch(value)):
        raise ValueError(value)
    first = date(*(int(number or 1) for number in match.groups()))
    if match[3]:
        return first, first + timedelta(1)
    return first, (first + timedelta(31 if match[2] else 366)).replace(day=1)


def could_go_on(key: str, value: str) -> bool:
    """Whether an invalid value could become valid as more of it is typed."""
    if key in ("before", "after"):
        is_word = "today".startswith(value) or "yesterday".startswith(value)
        return is_word or bool(_START_OF_DATE.fullmatch(value))
    return bool(_START_OF_AGE.fullmatch(value)) if key == "older" else not value


def filter_test(key: str, values: Sequence[str], facts: Facts) -> Test:
    """One filter as a predicate, which passes the entries for which any of the values holds."""
    if key == "type":
        types = {None if value == "none" else value for value in values}
        return lambda entry: entry.type in types
    if key == "scope":
        return lambda entry: entry.scope in values
    if key == "file":
        is_named = cache(lambda name: any(_names(value, fold(name)) for value in values))
        return lambda entry: is_named(entry.file)
    if key == "is":
        tests = [_state(value, facts) for value in values]
        return tests[0] if len(tests) == 1 else lambda entry: any(test(entry) for test in tests)
    (moment,) = values
    if key == "after":
        return lambda entry: time_of(entry) >= moment
    return lambda entry: "" < time_of(entry) < moment


def _names(value: str, name: str) -> bool:
    if "*" in value:
        return fnmatchcase(name, value) or fnmatchcase(name.rpartition("/")[2], value)
    return value in name


def _state(name: str, facts: Facts) -> Test:
    context, recalls, new = facts.context, facts.recalls, facts.new
    if name == "pinned":
        return lambda entry: entry.pinned
    if name == "mine":
        return facts.is_mine
    if name == "recalled":
        return lambda entry: bool(recalls.get(entry.id))
    if name == "new":
        if new is not None:
            return lambda entry: entry.id in new
        since = iso_time(time.time() - _DAY)
        return lambda entry: time_of(entry) >= since
    if context is None:
        return lambda _: False
    ids = context.ids if name == "injected" else {entry.id for entry, _ in context.omitted}
    return lambda entry: entry.id in ids
