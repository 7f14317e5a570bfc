"""What a command says before and after it changes several entries."""

from __future__ import annotations

from typing import TYPE_CHECKING

from glmem.cli.console import say, say_json
from glmem.text.display import counted, excerpt

if TYPE_CHECKING:
    from collections.abc import Sequence

    from glmem.store.model import Entry

_PREVIEWED = 20
_MASKED = 20_000
"""So much more than is shown that a credential in what is shown is whole."""


def gist(entry: Entry, width: int = 60) -> str:
    """The start of an entry on one line, after its place."""
    from glmem.safety.secrets import mask

    place = f"[{excerpt(mask(entry.trail), width)}] " if entry.trail else ""
    return place + excerpt(mask(entry.text[:_MASKED]), width)


def preview(entries: Sequence[Entry]) -> list[str]:
    lines = [f"{entry.id}  {entry.place}  {gist(entry)}" for entry in entries[:_PREVIEWED]]
    more = len(entries) - len(lines)
    return [*lines, f"… and {more:,} more"] if more else lines


def report(entries: Sequence[Entry], done: str, as_json: bool) -> None:
    """`done` has {} where the count goes."""
    if as_json:
        say_json([entry.to_json() for entry in entries])
    elif entries:
        say(done.replace("{}", counted(len(entries), "entry", "entries"), 1))
    else:
        say("No entry was selected, so nothing was changed.")
