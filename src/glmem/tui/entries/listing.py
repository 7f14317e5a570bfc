"""The entries that a question is about, each with its place."""

from __future__ import annotations

from collections.abc import Sequence

from textual.content import Content

from glmem.store.model import Entry
from glmem.tui.entries.entry_rows import place_pieces, row_text
from glmem.tui.safe_text import one_line, plain
from glmem.tui.themes import MUTED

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
