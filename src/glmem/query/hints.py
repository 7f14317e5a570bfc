"""What to tell someone who is typing a query."""

from __future__ import annotations

from difflib import get_close_matches

from glmem.query.filters import CHOICES, TAKES
from glmem.query.language import Query
from glmem.query.syntax import KEYS, terms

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
