"""A list with a cursor that draws only its visible rows, however many there are."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from glmem.tui.keys import bind

T = TypeVar("T")

Piece = tuple[str, str]
"""Safe text, and its role: one of the `row--` classes in base.tcss, or "" for plain."""

_ROLES = ("muted", "strong", "accent", "good", "warn", "bad", "match", "done", "cursor")


class Line(NamedTuple):
    """One row. The left side is cut where it would run into the right."""

    left: Sequence[Piece]
    right: Sequence[Piece] = ()


class RowList(ScrollView, Generic[T], can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {f"row--{role}" for role in _ROLES}
    BINDINGS = [
        bind("down,j", "down", "down", "Move down"),
        bind("up,k", "up", "up", "Move up"),
        bind("pagedown", "next_page", "page down", "Move down a page"),
        bind("pageup", "previous_page", "page up", "Move up a page"),
        bind("home,g", "top", "top", "Go to the first row"),
        bind("end,G", "bottom", "bottom", "Go to the last row"),
    ]

    @dataclass
    class Moved(Message):
        """The cursor is on another row, or the rows have changed."""

        rows: RowList[Any]

    @dataclass
    class Clicked(Message):
        rows: RowList[Any]
        column: int
        double: bool

    def __init__(
        self,
        paint: Callable[[T], Line],
        identify: Callable[[T], Hashable],
        *,
        id: str | None = None,
    ) -> None:
        super().__init__(id=id, classes="pane")
        self._paint, self._identify = paint, identify
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self._laid_out = Size()
        self.empty: Sequence[str] = ()
        """What to do next, shown while there are no rows."""

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.cursor < len(self.rows) else None

    def show(self, rows: Sequence[T]) -> None:
        """Replace the rows. The cursor stays on its row, and that row where it is on the screen."""
        was, before = self.current, self.cursor
        self.rows = rows
        found = None if was is None else self.index_of(was)
        self.cursor = max(0, min(before if found is None else found, len(rows) - 1))
        top, height = self.scroll_offset.y, self.scrollable_content_region.height
        self.virtual_size = Size(0, len(rows))
        if top or self.cursor >= height:
            self._scroll_to_row(top + self.cursor - before)
        self.refresh()
        self.post_message(self.Moved(self))

    def index_of(self, row: T) -> int | None:
        key = self._identify(row)
        if (current := self.current) is not None and self._identify(current) == key:
            return self.cursor
        return next((i for i, other in enumerate(self.rows) if self._identify(other) == key), None)

    def go_to(self, index: int | None) -> None:
        if index is None:
            return
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        self._keep_cursor_in_view()
        self.refresh_line(before)
        self.refresh_line(self.cursor)
        self.post_message(self.Moved(self))

    def _keep_cursor_in_view(self) -> None:
        top, height = self.scroll_offset.y, self.scrollable_content_region.height
        if height and not top <= self.cursor < top + height:
            self._scroll_to_row(self.cursor if self.cursor < top else self.cursor - height + 1)

    def _scroll_to_row(self, top: int) -> None:
        self.scroll_to(y=max(0, top), animate=False, force=True, immediate=True)

    def on_resize(self) -> None:
        if self.size != self._laid_out:
            self._laid_out = self.size
            self._keep_cursor_in_view()

    def action_down(self) -> None:
        self.go_to(self.cursor + 1)

    def action_up(self) -> None:
        self.go_to(self.cursor - 1)

    def action_next_page(self) -> None:
        self.go_to(self.cursor + self.scrollable_content_region.height)

    def action_previous_page(self) -> None:
        self.go_to(self.cursor - self.scrollable_content_region.height)

    def action_top(self) -> None:
        self.go_to(0)

    def action_bottom(self) -> None:
        self.go_to(len(self.rows) - 1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        index = offset.y + self.scroll_offset.y if offset else None
        if offset and index is not None and (index < len(self.rows) or not self.rows):
            self.go_to(index)
            self.post_message(self.Clicked(self, offset.x, event.chain > 1))

    def render_line(self, y: int) -> Strip:
        width, base = self.scrollable_content_region.width, self.rich_style
        index = y + self.scroll_offset.y
        if not self.rows and 0 < y <= len(self.empty):
            return self._strip(
                Line([("  " + self.empty[y - 1], "muted" if y > 1 else "")]), width, base
            )
        if index >= len(self.rows):
            return Strip.blank(width, base)
        line = self._paint(self.rows[index])
        edge = " "
        if index == self.cursor:
            base += Style(bgcolor=self.get_component_rich_style("row--cursor").bgcolor)
            edge = "▌" if self.has_focus else "▏"
        return self._strip(
            Line([(edge, "accent"), *line.left], [*line.right, (" ", "")]), width, base
        )

    def _strip(self, line: Line, width: int, base: Style) -> Strip:
        right = [Segment(text, self._style(role, base)) for text, role in line.right if text]
        room = max(2, width - sum(cell_len(segment.text) for segment in right))
        left = Strip([Segment(text, self._style(role, base)) for text, role in line.left if text])
        if left.cell_length > room - 1:
            left = Strip([*left.crop(0, room - 2), Segment("…", self._style("muted", base))])
        return Strip([*left.adjust_cell_length(room, base), *right]).adjust_cell_length(width, base)

    def _style(self, role: str, base: Style) -> Style:
        if not role:
            return base
        style = self.get_component_rich_style(f"row--{role}")
        own_background = style.bgcolor if role == "match" else base.bgcolor
        return base + style + Style(bgcolor=own_background)


def padded(text: str, cells: int) -> str:
    """`text` cut or filled to this many cells, of which a Korean or Japanese character takes two."""
    return (
        set_cell_size(text, cells)
        if cell_len(text) <= cells
        else set_cell_size(text, cells - 1) + "…"
    )


def highlighted(text: str, spans: Sequence[tuple[int, int]], role: str = "") -> list[Piece]:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            pieces += [(text[position:start], role), (text[start:end], "match")]
            position = end
    return [*pieces, (text[position:], role)]
