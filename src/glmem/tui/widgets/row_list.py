"""A list with a cursor that draws only its visible rows, however many there are."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from typing import Any, Generic, NamedTuple, Self, TypeVar

from rich._wrap import divide_line
from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region, Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from glmem.tui.jobs import Guarded, reported
from glmem.tui.keys import bind_move

T = TypeVar("T")

Piece = tuple[str, str]
"""Safe text, and its role: one of the `row--` classes in base.tcss, or "" for plain."""

_ROLES = ("muted", "strong", "accent", "good", "warn", "bad", "match", "lit", "done", "cursor")
_MOST_LINES = 3
"""The lines that one row may take, in a list that has some to spare."""


class Line(NamedTuple):
    """One row. The left side is cut where it would run into the right."""

    left: Sequence[Piece]
    right: Sequence[Piece] = ()
    hang: int = 0
    """How many pieces of the left side stand before a text that may wrap; 0 if it may not."""


_UNDRAWABLE = Line([("! This row cannot be shown.", "bad")])


class _Slot(NamedTuple):
    """One line of the screen: which row it shows, and which of how many lines of that row."""

    row: int
    part: int = 0
    parts: int = 1


class RowList(Guarded, ScrollView, Generic[T], can_focus=True):
    """The cursor is always in view: the list scrolls with it, and the mouse wheel takes it along."""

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
        self._top = 0
        """The first row in view. Textual's own offset is lost while a list is hidden or resized."""
        self._slots: list[_Slot] | None = None
        self._room, self._width = (0, 0), 0
        self.heading: Callable[[], Line] | None = None
        """The names of the columns, which stay above the rows."""
        self._palettes: dict[object, tuple[dict[str, Style], dict[str, Style]]] = {}
        self.empty: Sequence[str] = ()
        """What to do next, shown while there are no rows."""
        self.footnote: Sequence[str] = ()
        """Shown below the rows, or below `empty`, as far as there is room."""

    @property
    def current(self) -> T | None:
        return self.rows[self.cursor] if self.cursor < len(self.rows) else None

    @property
    def page(self) -> int:
        """How many rows fit."""
        return self.size.height - bool(self.heading)

    @property
    def in_view(self) -> Sequence[T]:
        return self.rows[self._top : self._top + self.page]

    def show(self, rows: Sequence[T]) -> None:
        """Replace the rows. The cursor stays on its row, and that row where it is on the screen."""
        was, before = self.current, self.cursor
        self.rows = rows
        found = None if was is None else self.index_of(was)
        self.cursor = max(0, min(before if found is None else found, len(rows) - 1))
        self.virtual_size = Size(0, len(rows) + bool(self.heading))
        self._view_from(self._top and self._top + self.cursor - before)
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
        self._view_from(self._top)
        for y, slot in enumerate(self._slots or (), bool(self.heading)):
            if slot.row in (before, self.cursor):
                self.refresh(Region(0, y, self.size.width, 1))
        self.post_message(self.Moved(self))

    def leap_to(self, index: int | None) -> None:
        """A row that was out of view comes to the middle, with its neighbours around it."""
        is_far = index is not None and not self._top <= index < self._top + self.page
        self.go_to(index)
        if is_far:
            self._view_from(self.cursor - self.page // 2)

    def _view_from(self, top: int) -> None:
        """Scroll as near to `top` as leaves the cursor in view."""
        if (page := self.page) > 0:
            top = clamp(top, self.cursor - page + 1, self.cursor)
            top = clamp(top, 0, max(0, len(self.rows) - page))
        if top != self._top:
            self._top = top
            self.refresh()
        self.scroll_target_y = self.scroll_y = top

    def _scroll_to(self, x: float | None = None, y: float | None = None, **_: Any) -> bool:
        """Where the wheel and the scrollbar end up."""
        if y is not None and self.page > 0:
            top = clamp(round(y), 0, max(0, len(self.rows) - self.page))
            self.go_to(clamp(self.cursor, top, top + self.page - 1))
            self._view_from(top)
        return True

    def refresh(self, *regions: Region, **how: Any) -> Self:
        if not regions:
            self._slots = None
        return super().refresh(*regions, **how)

    def action_down(self) -> None:
        self.go_to(self.cursor + 1)

    def action_up(self) -> None:
        self.go_to(self.cursor - 1)

    def action_next_page(self) -> None:
        self.go_to(self.cursor + self.page)

    def action_previous_page(self) -> None:
        self.go_to(self.cursor - self.page)

    def action_top(self) -> None:
        self.go_to(0)

    def action_bottom(self) -> None:
        self.go_to(len(self.rows) - 1)

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            slot = self._slot_at(offset.y)
            if slot or not self.rows:
                self.go_to(slot.row if slot else 0)
                self.post_message(self.Clicked(self, offset.x, event.chain > 1))

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palettes.clear()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Once a frame, because Textual works each of these out anew from all the ancestors.
        if (room := (self.scrollable_content_region.width, self.page)) != self._room:
            self._room, self._width, self._slots = room, room[0], None
        self._view_from(self._top)  # The cursor may have moved while the list was hidden.
        if (look := (self.app.theme, self.has_focus)) not in self._palettes:
            base = self.rich_style
            roles = {role: self.get_component_rich_style(f"row--{role}") for role in _ROLES}
            selected = base + Style(bgcolor=roles["cursor"].bgcolor)
            self._palettes[look] = (_palette(base, roles), _palette(selected, roles))
        self._plain, self._selected = self._palettes[look]
        return super().render_lines(crop)

    def _slot_at(self, y: int) -> _Slot | None:
        if self._slots is None:
            self._slots = self._lay_out()
        y -= bool(self.heading)
        return self._slots[y] if 0 <= y < len(self._slots) else None

    def _lay_out(self) -> list[_Slot]:
        """A line for each row in view. Lines that would stay empty go to rows that would be cut."""
        if len(self.rows) >= (page := self.page):
            return [_Slot(row) for row in range(self._top, min(len(self.rows), self._top + page))]
        wanted = [len(_wrapped(self._line_of(row), self._width, _MOST_LINES)) for row in self.rows]
        sizes, spare = [1] * len(wanted), page - len(wanted)
        for _ in range(1, _MOST_LINES):
            for row, lines in enumerate(wanted):
                if spare and sizes[row] < lines:
                    sizes[row], spare = sizes[row] + 1, spare - 1
        return [_Slot(row, part, size) for row, size in enumerate(sizes) for part in range(size)]

    def _line_of(self, row: T) -> Line:
        with reported(self):
            return self._paint(row)
        return _UNDRAWABLE

    @property
    def _lines_used(self) -> int:
        return len(self._slots or ()) + bool(self.heading) if self.rows else len(self.empty) + 1

    def render_line(self, y: int) -> Strip:
        styles, edge, line = self._plain, " ", Line(())
        if self.heading and y == 0:
            line = self.heading()
        elif not self.rows and 0 <= (at := y - (self.page > len(self.empty))) < len(self.empty):
            line = Line([(" " + self.empty[at], "muted" if at else "")])
        elif (slot := self._slot_at(y)) and slot.row < len(self.rows):
            lines = _wrapped(self._line_of(self.rows[slot.row]), self._width, slot.parts)
            line = lines[slot.part] if slot.part < len(lines) else line
            if slot.row == self.cursor:
                styles, edge = self._selected, "▌" if self.has_focus else "▏"
        elif 0 <= (at := y - self._lines_used - 1) < len(self.footnote):
            line = Line([(" " + self.footnote[at], "muted" if at else "")])
        return _strip(
            Line([(edge, "accent"), *line.left], [*line.right, (" ", "")]), self._width, styles
        )


def _cells(pieces: Sequence[Piece]) -> int:
    return sum(cell_len(text) for text, _ in pieces)


def _wrapped(line: Line, width: int, most: int) -> list[Line]:
    """A row on at most so many lines, of which the last takes all that is left."""
    lead, body = line.left[: line.hang], line.left[line.hang :]
    if most == 1 or not lead or (room := width - _cells([*lead, *line.right]) - 3) < 10:
        return [line]
    whole = "".join(text for text, _ in body)
    cuts = [0, *divide_line(whole, room, fold=True)[: most - 1], len(whole)]
    lines: list[Line] = []
    for start, end in pairwise(cuts):
        pieces, at = [], 0
        for text, role in body:
            pieces.append((text[max(0, start - at) : max(0, end - at)], role))
            at += len(text)
        front = [(" " * _cells(lead), "")] if lines else lead
        lines.append(Line([*front, *pieces], () if lines else line.right))
    return lines


def _palette(base: Style, roles: dict[str, Style]) -> dict[str, Style]:
    """The style of each role on a row. Only a match and a lit row bring a background."""
    background = Style(bgcolor=base.bgcolor)
    styles = {role: base + style + background for role, style in roles.items()}
    return styles | {"": base, "match": base + roles["match"], "lit": base + roles["lit"]}


def _strip(line: Line, width: int, styles: dict[str, Style]) -> Strip:
    right = [Segment(text, styles[role]) for text, role in line.right if text]
    room = max(2, width - sum(cell_len(segment.text) for segment in right))
    left, used = [], 0
    for text, role in filter(itemgetter(0), line.left):
        if used + (cells := cell_len(text[:room])) >= room:
            cut = padded(text[: room + 1].rstrip(), max(1, room - used - 1))
            left.append(Segment(cut, styles[role]))
            used += left[-1].cell_length
            break
        left.append(Segment(text, styles[role]))
        used += cells
    strip = Strip([*left, Segment(" " * (room - used), styles[""]), *right])
    return strip.adjust_cell_length(width, styles[""])


def padded(text: str, cells: int) -> str:
    """`text` cut or filled to this many cells, of which a Korean or Japanese character takes two."""
    if cell_len(text) <= cells:
        return set_cell_size(text, cells)
    return set_cell_size(text, cells - 1) + "…"


def highlighted(text: str, spans: Sequence[tuple[int, int]], role: str = "") -> list[Piece]:
    pieces, position = [], 0
    for start, end in sorted(spans):
        if end > position:
            start = max(start, position)
            pieces += [(text[position:start], role), (text[start:end], "match")]
            position = end
    return [*pieces, (text[position:], role)]
