"""How an entry looks as one row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from rich.cells import cell_len
from textual.content import Content

from glmem.store.model import Entry
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.themes import MUTED
from glmem.tui.widgets.row_list import Piece, highlighted, padded

Spans = Callable[[str], Sequence[tuple[int, int]]]

_MARKUP = re.compile(
    r"""^[ ]*(?:```|~~~)[^`\n]*$                     # a fence
      | ^[ ]*(?:[-*+]|\#{1,6}|>)[ ]                  # a bullet, a heading's or a quote's sign
      | ^[ ]*\|(?:[ ]*:?-+:?[ ]*\|)+[ ]*$            # the rule below a table's header
      | (?P<ticks>`{1,2})(?P<code>[^`\n]+)(?P=ticks)
      | (?<![*/])\*\*(?P<strong>[^\s*/][^*\n]*)\*\*(?![*/])
      | (?<!\S)\*(?P<stressed>\w[^*\n]*(?<=\w))\*(?![\w*])
      | \[(?P<label>[^\[\]\n]+)\]\([^()\s]+\)""",
    re.VERBOSE | re.MULTILINE,
)
_TYPES_FROM = 110
TEXT_ONLY_BELOW = 48
"""A pane of fewer cells has no room for ages."""


def row_text(text: str, limit: int = 300, *, reveal: bool = False) -> str:
    """Safe text on one line, without Markdown's signs. The parser is too slow to load for this."""
    return " ".join(_unmarked(safe(text, limit, reveal=reveal)).split())


def _unmarked(text: str) -> str:
    return _MARKUP.sub(
        lambda m: m["code"] or _unmarked(m["strong"] or m["stressed"] or m["label"] or ""), text
    )


class Look(NamedTuple):
    """How a state shows: by sign and word as well as by colour."""

    sign: str
    word: str
    role: str


FLAGS = {
    "secret": Look("!", "secret", "bad"),
    "injection": Look("!", "planted", "bad"),
    "damage": Look("!", "damaged", "bad"),
    "overruled": Look("↷", "overruled", "warn"),
    "conflict": Look("≠", "conflict", "warn"),
    "duplicate": Look("=", "duplicate", "accent"),
    "stale": Look("?", "stale", "accent"),
    "bloat": Look("▲", "bloat", "accent"),
}
"""By the kind of finding."""


def has_pins(entries: Sequence[Entry]) -> bool:
    """Whether a list of these needs a column for pins, so that its rows line up."""
    return any(map(attrgetter("pinned"), entries))


def pin_piece(entry: Entry, has_column: bool) -> Piece:
    return ("★ " if entry.pinned else "  " * has_column, "warn")


def type_piece(entry: Entry, width: int) -> Piece:
    """The type in full, or where the text needs the room more, not at all."""
    return (f"{entry.type} " if entry.type and width >= _TYPES_FROM else "", "muted")


def place_pieces(entry: Entry, width: int) -> list[Piece]:
    """As much of a part's place as fits, from its end, for a list in which no row above says it."""
    if not entry.trail:
        return []
    *above, trail = map(row_text, filter(None, (*entry.headings, entry.lead_in)))
    room = max(12, width * 2 // 5)
    while above and cell_len(longer := f"{above[-1]} › {trail}") <= room:
        trail = longer
        above.pop()
    trail = padded(trail, room).rstrip()
    return [(f"{trail} " if trail.endswith((":", "：")) else f"{trail} › ", "muted")]


def text_pieces(
    entry: Entry, width: int, spans: Spans | None, *, reveal: bool, ranked: bool = False
) -> list[Piece]:
    """The text, from where it matches. A ranked hit in which no word matches is dimmed."""
    if spans is None:
        return [(row_text(entry.text, reveal=reveal), "")]
    text = row_text(entry.text, 2000, reveal=reveal)
    found = sorted(spans(text[:width]) or spans(text))
    if found and found[0][1] > width // 2:
        text = "…" + text[max(0, found[0][0] - 10) :]
        found = sorted(spans(text[:width]))
    return highlighted(text, found, "muted" if ranked and not found else "")


# The entries that a question is about, each with its place.

_LISTED = 200


def listing(entries: Sequence[Entry], screen_width: int) -> Content:
    width, lines = max(10, min(84, screen_width - 10)), []
    for entry in entries[:_LISTED]:
        trail = "".join(text for text, _ in place_pieces(entry, width))
        line = plain(f"{one_line(entry.place)}  {trail}", MUTED) + row_text(entry.text)
        lines.append(line.truncate(width, ellipsis=True))
    if len(entries) > _LISTED:
        lines.append(plain(f"…and {len(entries) - _LISTED:,} more"))
    return Content("\n").join(lines)
