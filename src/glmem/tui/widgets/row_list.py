"""A list with a cursor that draws only its visible rows, however many there are."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from glmem.tui.jobs import Guarded, reported
from glmem.tui.keys import bind_move

T = TypeVar("T")

Piece = tuple[str, str]
"""Safe text, and its role: one of the `row--` classes in base.tcss, or "" for plain."""

_ROLES = ("muted", "strong", "accent", "good", "warn", "bad", "match", "done", "cursor")


class Line(NamedTuple):
    """One row. The left side is cut where it would run into the right."""

    left: Sequence[Piece]
    right: Sequence[Piece] = ()


_UNDRAWABLE = Line([("! This row cannot be shown.", "bad")])


class RowList(Guarded, ScrollView, Generic[T], can_focus=True):
    ALLOW_SELECT = False
    COMPONENT_CLASSES = {f"row--{role}" for role in _ROLES}
    BINDINGS = [
        bind_move("down,j", "down", "Move down"),
        bind_move("up,k", "up", "Move up"),
        bind_move("pagedown", "next_page", "Move down a page"),
        bind_move("pageup", "previous_page", "Move up a page"),
        bind_move("home,g", "top", "Go to the first row"),
        bind_move("end,G", "bottom", "Go to the last row"),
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
        self._palettes: dict[object, tuple[dict[str, Style], dict[str, Style]]] = {}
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

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palettes.clear()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Once a frame, because Textual works each of these out anew from all the ancestors.
        self._width, self._top = self.scrollable_content_region.width, self.scroll_offset.y
        if (look := (self.app.theme, self.has_focus)) not in self._palettes:
            base = self.rich_style
            roles = {role: self.get_component_rich_style(f"row--{role}") for role in _ROLES}
            selected = base + Style(bgcolor=roles["cursor"].bgcolor)
            self._palettes[look] = (_palette(base, roles), _palette(selected, roles))
        self._plain, self._selected = self._palettes[look]
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index, styles, edge = y + self._top, self._plain, " "
        if not self.rows and 0 < y <= len(self.empty):
            return _strip(
                Line([("  " + self.empty[y - 1], "muted" if y > 1 else "")]), self._width, styles
            )
        if index >= len(self.rows):
            return Strip.blank(self._width, styles[""])
        if index == self.cursor:
            styles, edge = self._selected, "▌" if self.has_focus else "▏"
        left, right = _UNDRAWABLE
        with reported(self):
            left, right = self._paint(self.rows[index])
        return _strip(Line([(edge, "accent"), *left], [*right, (" ", "")]), self._width, styles)


def _palette(base: Style, roles: dict[str, Style]) -> dict[str, Style]:
    """The style of each role on a row. Only a match brings a background of its own."""
    background = Style(bgcolor=base.bgcolor)
    styles = {role: base + style + background for role, style in roles.items()}
    return styles | {"": base, "match": base + roles["match"]}


def _strip(line: Line, width: int, styles: dict[str, Style]) -> Strip:
    right = [Segment(text, styles[role]) for text, role in line.right if text]
    room = max(2, width - sum(cell_len(segment.text) for segment in right))
    left, used = [], 0
    for text, role in filter(itemgetter(0), line.left):
        if used + (cells := cell_len(text[:room])) >= room:
            left.append(Segment(padded(text[:room] + " ", max(1, room - used - 1)), styles[role]))
            used += left[-1].cell_length
            break
        left.append(Segment(text, styles[role]))
        used += cells
    strip = Strip([*left, Segment(" " * (room - used), styles[""]), *right])
    return strip.adjust_cell_length(width, styles[""])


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
