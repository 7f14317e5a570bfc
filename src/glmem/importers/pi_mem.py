"""The folder of the pi-mem and pi-memory extensions, whose format is nearly ours."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from glmem.importers.source import Incoming, Source, Text, note_for
from glmem.store.disk.locations import expanded
from glmem.store.errors import NotFoundError, RefusedError
from glmem.store.format import names, parsing
from glmem.store.format.names import FileKind
from glmem.store.model import UNKNOWN_TAG, Scope
from glmem.transcripts.reader import PI_FOLDER

_STAMP = re.compile(
    rb"^<!-- (last updated: |HANDOFF )?(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d{1,9})?Z?"
    rb"(?: \[([^\]\n]{0,64})\])? -->",
    re.MULTILINE,
)
_SAME_MOMENT_SECONDS = 120


def default_folder() -> Path:
    if folder := os.environ.get("PI_MEMORY_DIR"):
        return expanded(folder)
    # pi-mem follows pi's agent folder, and pi-memory does not.
    inside = PI_FOLDER.find() / "memory"
    return inside if os.path.isdir(inside) else Path.home() / PI_FOLDER.usual / "memory"


def read(path: Path | None = None, *, local_time: bool | None = None) -> Source:
    """Read the folder. Whether its stamps are in local time is worked out unless it is given."""
    folder = (path or default_folder()).absolute()
    if not os.path.isdir(folder):
        raise NotFoundError(f"There is no folder {folder}. Name it: glmem import pi-mem PATH")
    source = Source("pi-mem", folder)
    logs = expanded((not path and os.environ.get("PI_DAILY_DIR")) or folder / "daily")
    notes = [*source.texts(folder, notes=True), *source.nested_texts(folder / "notes")]
    texts = [
        *source.texts(folder),
        *((f"daily/{name}", text) for name, text in source.texts(logs)),
        *((note_for(name), text) for name, text in notes),
    ]
    local_after = b"" if local_time else None
    if local_time is None:
        local_after = _local_after(text for _, text in texts)
    if local_after is not None:
        since = f" after {local_after.decode()}" if local_after else ""
        source.remarks.append(f"Stamps{since} are read as local time, and stored as UTC.")

    def as_utc(time: bytes) -> bytes:
        moment = _moment(time) if local_after is not None and time > local_after else None
        return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S}".encode() if moment else time

    source.files += [_converted(name, text, as_utc) for name, text in texts]
    return source


def _converted(name: str, text: Text, as_utc: Callable[[bytes], bytes]) -> Incoming:
    rewritten, handoffs = set[bytes](), set[bytes]()

    def ours(stamp: re.Match[bytes]) -> bytes:
        time = as_utc(stamp[2] + b" " + stamp[3])
        if stamp[1]:
            (handoffs if stamp[1] == b"HANDOFF " else rewritten).add(time)
        return b"<!-- %s [%s] -->" % (time, stamp[4] or UNKNOWN_TAG.encode())

    data = _STAMP.sub(ours, text.data)
    if handoffs:
        data = _without_quotes(data, handoffs)
    scope = Scope.GLOBAL if name == names.MEMORY else Scope.LOCAL
    return Incoming(text.path, scope, name, data, frozenset(rewritten))


def _without_quotes(data: bytes, handoffs: set[bytes]) -> bytes:
    """A handoff ends by quoting the log above it, stamps and all. Those are not new entries."""
    seen: set[bytes] = set()
    kept, in_handoff = [], False
    for section in parsing.sections(data):
        raw = data[section.start : section.end]
        if not (in_handoff and raw.strip() in seen):
            kept.append(raw)
            seen.add(raw.strip())
            in_handoff = section.time in handoffs
    return b"".join(kept)


def _local_after(texts: Iterable[Text]) -> bytes | None:
    """The time after which stamps are local; None if nothing shows that any is.

    Stamps name no zone: pi-mem's are UTC, and pi-memory's are local from its version 0.4 on.
    A file's newest stamp was made as the file was last written, so its time tells which.
    """
    any_local, last_utc = False, b""
    for text in texts:
        newest = max((s[2] + b" " + s[3] for s in _STAMP.finditer(text.data)), default=b"")
        if not (moment := _moment(newest)):
            continue
        if abs(moment.replace(tzinfo=UTC).timestamp() - text.modified) < _SAME_MOMENT_SECONDS:
            last_utc = max(last_utc, newest)
        elif abs(moment.timestamp() - text.modified) < _SAME_MOMENT_SECONDS:
            any_local = True
    return last_utc if any_local else None


def _moment(time: bytes) -> datetime | None:
    """The time on this machine's clock; None if there is no such time."""
    try:
        return datetime.fromisoformat(time.decode()).astimezone()
    except (ValueError, OverflowError, OSError):
        return None


# Choosing among a source's logs. pi-mem keeps one set of them for all projects.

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
