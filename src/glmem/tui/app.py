"""The app: stylesheets, theme, keys, and which project is on the screen."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.theme import Theme as RichTheme
from textual import events
from textual.app import App, SystemCommand
from textual.screen import Screen

from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from glmem.tui import themes
from glmem.tui.safe_text import toast
from glmem.tui.screen import ProjectScreen
from glmem.tui.widgets.fields import caught_up

# Rich's own choices assume a black background.
_MARKDOWN_STYLES = {
    "markdown.code": "cyan",
    "markdown.block_quote": "italic",
    **{f"markdown.h{level}": "bold" for level in range(1, 7)},
}


def stylesheets() -> list[Path]:
    """From the package; or, in an editable install, which has no copy there, from the checkout."""
    package = Path(__file__).resolve().parents[1]
    folder = package / "css" if (package / "css").is_dir() else package.parents[1] / "css"
    return [
        folder / "base.tcss",
        *sorted(path for path in folder.glob("*.tcss") if path.stem != "base"),
    ]


class GlmemApp(App[None]):
    TITLE = "glmem"

    def __init__(self, memory: Memory, label: str = "") -> None:
        """`label` stands in the header, beside the name."""
        super().__init__(css_path=[*stylesheets()])
        self._memory, self._label = memory, label
        self.console.push_theme(RichTheme(_MARKDOWN_STYLES))
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        wanted = memory.config.theme
        if wanted not in self.available_themes:
            memory.warn(f"There is no theme {wanted!r}. Choose one with ctrl+p.")
        self.theme = self._saved_theme = (
            wanted if wanted in self.available_themes else themes.DARK.name
        )

    def on_mount(self) -> None:
        self.set_keymap(self._memory.config.keys)
        self.push_screen(ProjectScreen(self._memory, self._label))
        self.theme_changed_signal.subscribe(self, lambda _: self._remember_theme())

    async def on_event(self, event: events.Event) -> None:
        await super().on_event(event)
        if isinstance(event, events.Key | events.Paste) and self.screen_stack:
            await caught_up(self.focused)

    def _fatal_error(self) -> None:
        """Textual's own report prints local variables, which here would be unmasked entries."""
        from rich.traceback import Traceback

        self.panic(Traceback(show_locals=False))

    def _remember_theme(self) -> None:
        if self.theme != self._saved_theme:
            self._saved_theme = self.theme
            try:
                set_option(self._memory.dirs, "theme", self.theme)
            except GlmemError as error:
                toast(self, f"The theme is not remembered. {error}", "warning")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        from glmem.tui.help import palette_commands

        return palette_commands(screen)

    async def action_quit(self) -> None:
        from glmem.tui.widgets.dialogs import TextDialog

        if all(s.may_discard() for s in self.screen_stack if isinstance(s, TextDialog)):
            self.exit()
