"""What a tool answers, and the cutting that keeps an answer within pi's limits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from glmem.store.errors import RefusedError
from glmem.text.display import counted, excerpt
from glmem.text.patterns import regex

# pi allows 50 KB and 2,000 lines. The rest is room for how to read on, and for warnings.
_PAGE_BYTES = 46_000
_PAGE_LINES = 1980
_MAX_WARNINGS = 3
_WARNING_WIDTH = 300
# A very long line counts as several, so that paging by line reaches the end of any file.
_LINE = regex(rb"[^\n]{1,8000}[\x80-\xbf]{0,3}\n?|\n")


@dataclass(frozen=True)
class Reply:
    text: str
    error: bool = False
    data: Any = None
    """The same answer for programs, as JSON values."""

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "error": self.error, "data": self.data}

    def with_warnings(self, warnings: Sequence[str]) -> Reply:
        lines = [f"Warning: {excerpt(w, _WARNING_WIDTH)}" for w in warnings[:_MAX_WARNINGS]]
        if (more := len(warnings) - len(lines)) > 0:
            lines.append(f"({counted(more, 'more warning')}: see `glmem doctor`.)")
        text = "\n\n".join([self.text, "\n".join(lines)]) if lines else self.text
        # A file's name can hold bytes that are not UTF-8, which no transport can send.
        return replace(self, text=text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Page:
    text: str
    start: int
    end: int
    """The bytes of the content that `text` shows."""


def page(content: bytes, offset: int, show: Callable[[int, int], str] | None = None) -> Page:
    """As much as fits from line `offset` on, saying how to get the rest.

    `show` gives the text for a range of bytes.
    """
    lines = islice(_LINE.finditer(content), min(offset - 1, len(content)), None)
    spans = [line.span() for line in islice(lines, _PAGE_LINES)]
    if not spans:
        raise RefusedError(f"offset {offset} is past the end. Start again from offset 1.")
    start = spans[0][0]
    spans = [span for span in spans if span[1] - start <= _PAGE_BYTES]
    end, following = spans[-1][1], offset + len(spans)
    text = show(start, end) if show else content[start:end].decode(errors="replace")
    while len(text.encode()) > _PAGE_BYTES and show and len(spans) > 1:
        spans = spans[: len(spans) // 2]  # Dots take more bytes than short passwords do.
        end, following = spans[-1][1], offset + len(spans)
        text = show(start, end)
    text = text.replace("\r\n", "\n")
    if end < len(content):
        text = text.removesuffix("\n") + (
            f"\n\n[Lines {offset}-{following - 1}; {counted(len(content) - end, 'more byte')}. "
            f"Call again with offset={following} to read on.]"
        )
    return Page(text, start, end)


def fitting(blocks: Iterable[str]) -> list[str]:
    """The first blocks that fit in one reply, with a blank line between each two."""
    taken, size, lines = [], 0, 0
    for block in blocks:
        size += len(block.encode(errors="replace")) + 2
        lines += block.count("\n") + 2
        if size > _PAGE_BYTES or lines > _PAGE_LINES:
            break
        taken.append(block)
    return taken
