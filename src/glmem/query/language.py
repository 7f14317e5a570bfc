"""The query language of the UI's filter, `list`, `export` and `search --where`."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from glmem.store.errors import JournalError, RefusedError
from glmem.store.format import names
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope, iso_time
from glmem.text.folding import fold

if TYPE_CHECKING:
    from glmem.context.snapshot import Context


@dataclass(frozen=True)
class Facts:
    """What a query may ask about an entry that its file does not say."""

    context: Context | None = None
    """The snapshot. Without it, nothing counts as injected, omitted or overruled."""
    recalls: Mapping[str, int] = field(default_factory=dict)
    """How often each entry was recalled, by id."""
    new: Container[str] | None = None
    """The ids that the person has not looked at. Without them, the last 24 hours are new."""
    edited: Container[str] = frozenset()
    """The ids of the entries that a person has reworded, whose stamps still name the first writer."""
    flagged: Container[str] = frozenset()
    """The ids of the entries about which Review wants a decision."""

    @classmethod
    def of(
        cls, memory: Memory, context: Context | None = None, new: Container[str] | None = None
    ) -> Facts:
        """The facts, with recalls and edits from the journal. If it cannot be read, that is a warning."""
        try:
            recalls = {id: found.times for id, found in memory.activity.recalls().items()}
            return cls(context, recalls, new, memory.history.edited_by_person())
        except JournalError as error:
            memory.warn(f"{error} No entry counts as recalled.")
            return cls(context, new=new)

    def is_mine(self, entry: Entry) -> bool:
        return entry.by_person or entry.id in self.edited


def time_of(entry: Entry) -> str:
    """When an entry was written, as ISO 8601; empty if unknown. A log dates its unstamped text."""
    if entry.time:
        return entry.time
    day = names.day_of(entry.file)
    return f"{day}T12:00:00Z" if day else ""


# What each `key:value` of a query asks of an entry.

Test = Callable[[Entry], bool]

CHOICES: Mapping[str, Sequence[str]] = {
    "type": (*EntryType, "none"),
    "scope": tuple(Scope),
    "is": ("pinned", "new", "injected", "omitted", "mine", "recalled", "flagged", "overruled"),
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
    if name == "flagged":
        return lambda entry: entry.id in facts.flagged
    if name == "recalled":
        return lambda entry: bool(recalls.get(entry.id))
    if name == "new":
        if new is not None:
            return lambda entry: entry.id in new
        since = iso_time(time.time() - _DAY)
        return lambda entry: time_of(entry) >= since
    if context is None:
        return lambda _: False
    if name == "overruled":
        return lambda entry: context.overrulings.of(entry) is not None
    ids = context.ids if name == "injected" else {entry.id for entry, _ in context.omitted}
    return lambda entry: entry.id in ids


# From the text of a query to its terms.

KEYS = ("type", "scope", "file", "is", "before", "after", "older")

# Only one dash negates, so that `--force` is a word. A quote opens a phrase only at the start of
# a value, so that `key="x"` is one too. U+2212 is the dash that Japanese input methods give.
_TERM = re.compile(
    rf"""(?P<negated>[-\u2212](?![-\s]|$))?
         (?:(?P<key>{"|".join(KEYS)}):)?
         (?:["“”](?P<phrase>[^"“”]*)(?P<closed>["“”])?|(?P<word>\S*))""",
    re.VERBOSE,
)


class Term(NamedTuple):
    key: str
    """One of `KEYS`; empty for a word or a phrase."""
    value: str
    negated: bool
    quoted: bool
    unclosed: bool
    """Whether its closing quote is missing."""
    at_end: bool
    """Whether the text ends in it, so that more of it may be on the way."""


def terms(text: str) -> Iterator[Term]:
    text = fold(text)
    for match in _TERM.finditer(text):
        if match[0]:
            quoted = match["phrase"] is not None
            yield Term(
                match["key"] or "",
                " ".join(match["phrase"].split()) if quoted else match["word"],
                negated=bool(match["negated"]),
                quoted=quoted,
                unclosed=quoted and not match["closed"],
                at_end=match.end() == len(text) and not match["closed"],
            )


# From the terms to a query.

# An entry has one type, scope and file, so two filters with such a key mean either value.
_ALTERNATIVES = ("type", "scope", "file")
_UNFINISHED_SYLLABLE = re.compile("(?<=[가-힣])[\u1100-\u1112]$")


class Condition(NamedTuple):
    key: str
    values: tuple[str, ...]
    """An entry has to match any one of them."""
    negated: bool = False


@dataclass(frozen=True)
class Query:
    """An entry matches if it has every word and phrase, none of the unwanted, and passes all filters."""

    words: tuple[str, ...] = ()
    """Words and phrases, folded, the longest first."""
    unwanted: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    problem: str = ""
    """What is wrong with a query that is being typed. Such a query matches nothing."""

    @classmethod
    def parse(cls, text: str) -> Query:
        """A finished query. Raises RefusedError, with the valid values, if it is not understood."""
        return cls._of(terms(text), typing=False)

    @classmethod
    def typed(cls, text: str) -> Query:
        """A query as far as it has been typed: `is:pi` is `is:pinned`, and `older:9` waits for more."""
        try:
            return cls._of(terms(text), typing=True)
        except RefusedError as error:
            return cls(problem=str(error))

    @classmethod
    def _of(cls, found: Iterable[Term], *, typing: bool) -> Query:
        words: list[str] = []
        unwanted: list[str] = []
        conditions: list[Condition] = []
        for term in found:
            if term.unclosed and not typing:
                raise RefusedError(f'The phrase "{term.value[:40]} has no closing quote.')
            if not term.key:
                if word := _word(term, typing):
                    (unwanted if term.negated else words).append(word)
            elif values := _values(term, typing):
                conditions.append(Condition(term.key, values, term.negated))
        for key in _ALTERNATIVES:
            if same := [c for c in conditions if c.key == key and not c.negated]:
                either = Condition(key, tuple(dict.fromkeys(v for c in same for v in c.values)))
                conditions = [either, *(c for c in conditions if c not in same)]
        # The longest word is likely the rarest, and leaves the least for the others to look at.
        return cls(tuple(sorted(words, key=len, reverse=True)), tuple(unwanted), tuple(conditions))

    def __bool__(self) -> bool:
        return bool(self.words or self.unwanted or self.conditions or self.problem)

    @property
    def states(self) -> set[str]:
        """The values of `is:` that it asks about, which tell what `Facts` it needs."""
        return {value for c in self.conditions if c.key == "is" for value in c.values}

    def tests(self, facts: Facts) -> list[tuple[Test, bool]]:
        """Each filter's test, and whether an entry has to fail it."""
        return [(filter_test(c.key, c.values, facts), c.negated) for c in self.conditions]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the words and phrases stand in `text`, for highlighting."""
        if not self.words:
            return []
        is_aligned = len(folded := fold(text)) == len(text)
        pieces = [folded] if is_aligned else [fold(char) for char in text]
        folded = "".join(pieces)
        found = [m.span() for word in self.words for m in pattern_of(word).finditer(folded)]
        if is_aligned:
            return found
        origin = [index for index, piece in enumerate(pieces) for _ in piece]
        return [(origin[start], origin[end - 1] + 1) for start, end in found]


def pattern_of(phrase: str) -> re.Pattern[str]:
    """The pattern that finds a phrase, also where it is broken across lines."""
    return re.compile(r"\s+".join(map(re.escape, phrase.split())))


def split_filters(text: str) -> tuple[str, Query]:
    """A question for ranked search as its plain words, and the filters that were typed among them."""
    is_filter = {word: any(term.key for term in terms(word)) for word in text.split()}
    plain = " ".join(word for word in text.split() if not is_filter[word])
    return plain, Query.typed(" ".join(word for word in text.split() if is_filter[word]))


def _word(term: Term, typing: bool) -> str:
    if not (typing and term.at_end):
        return term.value
    return "" if term.value == "-" else _UNFINISHED_SYLLABLE.sub("", term.value)


def _values(term: Term, typing: bool) -> tuple[str, ...]:
    key, found = term.key, []
    for value in term.value.split(",") if key in CHOICES else [term.value]:
        try:
            found.append(parse_value(key, value))
        except RefusedError:
            begun = [
                choice for choice in CHOICES.get(key, ()) if value and choice.startswith(value)
            ]
            if not (typing and (begun or (term.at_end and could_go_on(key, value)))):
                raise
            found += begun
    return tuple(found)


# What to tell someone who is typing a query.

HINT = 'words, "a phrase", -word, type: scope: file: is: before: after: older:'

SYNTAX = (
    ("word", "In the text, its headings or its cues; from 4 letters, in the file's name too"),
    ('"a phrase"', "These words, in this order"),
    ("-word", "Without it. A - negates a phrase or a filter too"),
    ("type:bug", f"{', '.join(CHOICES['type'])}; type:bug,fact is either"),
    ("scope:local", "local or global"),
    ("file:notes/", "Part of the file's name; with a *, a pattern for all of it"),
    ("before:2026-06-21", "Written before that day, month or year began"),
    ("after:2026-06", "Written after that day, month or year ended"),
    ("older:90d", "Written longer ago than so many h, d, w, m (months) or y"),
    ("is:pinned", "Pinned"),
    ("is:new", "In the UI, not looked at yet; in a command, from the last 24 hours"),
    ("is:injected", "Told to the agent at the start of a conversation"),
    ("is:omitted", "Would be told, but does not fit the budget or is switched off"),
    ("is:mine", "Written by a person"),
    ("is:recalled", "Recalled by an agent at least once"),
    ("is:flagged", "Review wants a decision about it"),
    ("is:overruled", "A later entry seems to replace it"),
)
"""An example of each form with what it matches, for help pages."""


def hint(text: str) -> str:
    """One line about the end of `text`: what is wrong with it, or what may come next."""
    if problem := Query.typed(text).problem:
        return problem
    last = next((term for term in terms(text) if term.at_end), None)
    if last and last.unclosed:
        return 'A " ends the phrase.'
    if last and last.key:
        begun = _choices(last.key, last.value)
        return f"{last.key}: {', '.join(begun) or TAKES[last.key].removeprefix('one of: ')}"
    if misspelt := misspelt_filter(text):
        return misspelt
    if last and (keys := [key for key in KEYS if key.startswith(last.value)]):
        return " ".join(f"{key}:" for key in keys)
    return HINT


def misspelt_filter(text: str) -> str:
    """A remark on a word such as `typ:bug`, which is no error, since text has colons too."""
    for term in terms(text):
        name, colon, _ = term.value.partition(":")
        is_word = colon and not (term.key or term.quoted)
        if is_word and (near := get_close_matches(name, KEYS, 1, 0.7)):
            return f"{name}: is not a filter, so it counts as text. Did you mean {near[0]}:?"
    return ""


def completions(word: str) -> list[str]:
    """The filters that the start of one term could become, each written out in full."""
    dash = "-" if word.startswith("-") else ""
    key, colon, value = word.removeprefix("-").partition(":")
    if not colon:
        return [f"{dash}{known}:" for known in KEYS if known.startswith(key)]
    done = value[: value.rfind(",") + 1]
    return [f"{dash}{key}:{done}{choice}" for choice in _choices(key, value)]


def _choices(key: str, value: str) -> list[str]:
    return [c for c in CHOICES.get(key, ()) if c.startswith(value.rpartition(",")[2])]
