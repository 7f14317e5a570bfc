"""Regular expressions: compiled when first used, and run over long text in short steps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import AnyStr, cast

# Regular expressions that cost nothing until they are used.
#
# pi's child and the hooks are new processes that someone is waiting for. They need few of our
# patterns, and one with a range as wide as Hangul takes milliseconds to compile.


class Deferred:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        method = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, method)  # Later uses do not come here.
        return method


def regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """`re.compile`, put off until first use. Call its methods: `re`'s functions do not take it."""
    return cast("re.Pattern[AnyStr]", Deferred(pattern, flags))


# Searching text of any length in short steps, so that other threads get their turn.

_WINDOW = 1 << 15
_LONGEST_MATCH = 1 << 14


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """A pattern compiled on first use, so that commands start sooner. `\\b` and `\\w` are ASCII only."""
    return re.compile(pattern, re.ASCII)


def matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """`pattern.finditer(text)`, for a pattern whose matches are under 16,384 characters."""
    if len(text) <= _WINDOW:
        return pattern.finditer(text)
    return _in_windows(pattern, text)


def _in_windows(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    start = 0
    while start < len(text):
        limit = resume = start + _WINDOW
        for match in pattern.finditer(text, start, limit + _LONGEST_MATCH):
            if match.start() >= limit:
                break
            resume = max(resume, match.end())
            yield match
        start = resume


def occurs(pattern: re.Pattern[str], text: str) -> bool:
    return next(matches(pattern, text), None) is not None
