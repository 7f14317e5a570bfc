"""The bordered pane that shows the selected thing in full."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from itertools import dropwhile
from typing import TYPE_CHECKING

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.visual import VisualType
from textual.widgets import Static

from glmem.tui.jobs import Guarded, reported
from glmem.tui.safe_text import one_line, plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from rich.markdown import Markdown


class _Body(Guarded, Static):
    """Text that cannot be drawn leaves a blank, and not the whole screen undrawn."""

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        with reported(self):
            return super().get_content_height(container, viewport, width)
        return 1

    def render_lines(self, crop: Region) -> list[Strip]:
        with reported(self):
            return super().render_lines(crop)
        return [Strip.blank(crop.width, self.rich_style)] * crop.height


class Detail(Guarded, VerticalScroll, can_focus=False):
    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id, classes="pane detail")
        self._body = _Body(markup=False)
        self._subject: object = None

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, title: str, body: VisualType, subject: object = None) -> None:
        """The scroll position is kept for as long as the `subject` is the same."""
        self.border_title = plain(one_line(title))
        self._body.update(body)
        if subject is None or subject != self._subject:
            self.scroll_home(animate=False, immediate=True)
        self._subject = subject

    @property
    def body(self) -> VisualType:
        return self._body.content

    def turn(self, pages: int) -> None:
        self.scroll_relative(y=pages * max(1, self.size.height - 1), animate=False)


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    # Each of these would make some of the text vanish, or turn it into other characters.
    hiding = ["html_block", "html_inline", "reference", "entity", "image", "escape"]
    return MarkdownIt("commonmark").disable(hiding).enable(["table", "strikethrough"])


@dataclass(frozen=True)
class _Flush:
    """Rich begins a list or a table with an empty line, which a small pane cannot spare."""

    text: Markdown

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return dropwhile(lambda s: s.text in ("", "\n"), console.render(self.text, options))


def markdown(safe_text: str) -> RenderableType:
    from rich.markdown import Markdown

    rendered = Markdown("", code_theme="ansi_dark", hyperlinks=False, justify="left")
    rendered.parsed = _parser().parse(safe_text)
    for token in rendered.parsed:
        if token.tag == "h1":
            token.tag = "h2"  # Rich centres a first-level heading.
        for child in token.children or ():
            if child.type == "softbreak":
                child.type = "hardbreak"
    return _Flush(rendered)


# A bar that shows a share.


def gauge(part: int, whole: int, cells: int) -> Content:
    filled = min(cells, -(-part * cells // max(1, whole)))
    return Content.assemble(
        ("▓" * filled, "$text-primary"), ("░" * (cells - filled), "$foreground 35%")
    )
