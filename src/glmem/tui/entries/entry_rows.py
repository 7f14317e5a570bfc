"""How an entry looks as one row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from glmem.store.model import Entry
from glmem.tui.safe_text import safe
from glmem.tui.widgets.row_list import Piece, highlighted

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
_FULL_TYPES_FROM = 80
_SHORT_TYPE = 4


def row_text(text: str, limit: int = 300, *, reveal: bool = False) -> str:
    """Safe text on one line, without Markdown's signs. The parser is too slow to load for this."""
    return " ".join(_unmarked(safe(text, limit, reveal=reveal)).split())


def _unmarked(text: str) -> str:
    return _MARKUP.sub(
        lambda m: m["code"] or _unmarked(m["strong"] or m["stressed"] or m["label"] or ""), text
    )


class Columns(NamedTuple):
    """The room that pins and types need in front of the text, so that a list's rows line up."""

    has_pins: bool = False
    type_cells: int = 0

    @classmethod
    def of(cls, entries: Sequence[Entry]) -> Columns:
        types = set(map(attrgetter("type"), entries))
        return cls(
            any(map(attrgetter("pinned"), entries)), max(map(len, filter(None, types)), default=0)
        )

    def pieces(self, entry: Entry, width: int) -> list[Piece]:
        cells = self.type_cells if width >= _FULL_TYPES_FROM else min(self.type_cells, _SHORT_TYPE)
        pin = [("★ " if entry.pinned else "  ", "warn")] if self.has_pins else []
        return [*pin, (f"{entry.type or '':{cells}.{cells}} ", "accent")] if cells else pin


def place_pieces(entry: Entry, width: int) -> list[Piece]:
    """The end of a part's place, for a list in which no row above says it."""
    trail, room = row_text(entry.trail), max(12, width // 3)
    if len(trail) > room:
        trail = "…" + trail[-room:]
    return [(f"{trail} " if trail.endswith(":") else f"{trail} › ", "muted")] if trail else []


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
