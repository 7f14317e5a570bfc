"""Searching text of any length in short steps, so that other threads get their turn."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache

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
