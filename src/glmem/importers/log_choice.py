"""Choosing among a source's logs. pi-mem keeps one set of them for all projects."""

from __future__ import annotations

import re
from dataclasses import replace

from glmem.importers.source import Source
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.names import FileKind

FORMS = "all, none, or days, months and ranges such as 2026-05-04,2026-06,2026-07-01..2026-07-15"
_DATE = r"\d{4}(?:-(?:0[1-9]|1[0-2])(?:-(?:0[1-9]|[12]\d|3[01]))?)?"
_DATES = re.compile(rf"({_DATE})|({_DATE})?\.\.({_DATE})?")
_NUMBERS = re.compile(r"(\d{1,3})(?:-(\d{1,3}))?")


def is_log(name: str) -> bool:
    return names.kind_of(name) is FileKind.DAILY


def with_logs(source: Source, choice: str, numbered: list[str] | None = None) -> Source:
    """The source with only the chosen logs. Those that were listed can go by their `numbered` place."""
    logs = [file.name for file in source.files if is_log(file.name)]
    words = choice.lower().replace(",", " ").split()
    if not words:
        raise RefusedError(f"Say which logs to import: {FORMS}.")
    chosen = {name for word in words for name in _named_by(word, logs, numbered or [])}
    return replace(
        source, files=[f for f in source.files if f.name in chosen or not is_log(f.name)]
    )


def _named_by(word: str, logs: list[str], numbered: list[str]) -> list[str]:
    if word in ("all", "none"):
        return logs if word == "all" else []
    if numbered and (found := _NUMBERS.fullmatch(word)):
        first, last = int(found[1]), int(found[2] or found[1])
        if not 1 <= first <= last <= len(numbered):
            raise RefusedError(f"The logs are numbered 1 to {len(numbered)}, so {word} is none.")
        return numbered[first - 1 : last]
    if not (found := _DATES.fullmatch(word)):
        raise RefusedError(f"{word!r:.40} names no logs. Use {FORMS}.")
    start, end = found[1] or found[2] or "", found[1] or found[3] or "9"
    days = {name: day.isoformat() for name in logs if (day := names.day_of(name))}
    if matching := [name for name, day in days.items() if start <= day and day[: len(end)] <= end]:
        return matching
    raise RefusedError(f"The source has no log of {word}.")
