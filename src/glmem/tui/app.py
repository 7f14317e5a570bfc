"""The app: stylesheets, theme, keys, and which project is on the screen."""

from __future__ import annotations

import asyncio
import re
import signal
import unicodedata
from pathlib import Path

from rich.text import Text
from rich.theme import Theme as RichTheme
from textual import events
from textual.app import App
from textual.errors import NoWidget
from textual.keys import _character_to_key

from glmem.store.errors import OUT_OF_MEMORY, GlmemError
from glmem.store.memory import Memory
from glmem.store.settings.user import set_option
from glmem.text.display import printable
from glmem.tui import themes, workspace
from glmem.tui.jobs import FaultLog, Guarded
from glmem.tui.safe_text import toast
from glmem.tui.screen import ProjectScreen
from glmem.tui.widgets.fields import FIELD, caught_up

# The keys that were pressed, when an input method has turned them into other characters.

_CONVERTED = re.compile("[\u1100-\u11ff\u3000\u3131-\u3163\uac00-\ud7a3\uff01-\uff5e「」・]")
_INITIALS = "r R s e E f a q Q t T d w W c z x v g"
_VOWELS = "k o i O j p u P h hk ho hl y n nj np nl b m ml l"
_FINALS = "r R rt s sw sg e f fr fa fq ft fx fv fg a q qt t T d w c z x v g"
_KEYS = {
    # Korean's two-set layout, in the order of Unicode's conjoining letters.
    **dict(enumerate(_INITIALS.split(), 0x1100)),
    **dict(enumerate(_VOWELS.split(), 0x1161)),
    **dict(enumerate(_FINALS.split(), 0x11A8)),
    0x111A: "fg",
    0x1121: "qt",
    **dict(zip(map(ord, "「」・"), "[]/", strict=True)),
}


def keys_behind(character: str) -> str:
    """`j` for `ㅓ` and `ｊ`, `dk` for `아`; nothing for a character that is a key itself."""
    if not _CONVERTED.fullmatch(character):
        return ""
    keys = unicodedata.normalize("NFKD", character).translate(_KEYS)
    return keys if keys.isascii() else ""


# The app.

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


class GlmemApp(Guarded, App[None]):
    TITLE = "glmem"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, memory: Memory, label: str = "") -> None:
        """`label` stands in the header, beside the name."""
        super().__init__(css_path=[*stylesheets()])
        self._memory, self._label = memory, label
        self.faults = FaultLog(memory.dirs)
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
        if not self.is_headless:
            self._exit_on_signals()

    def _exit_on_signals(self) -> None:
        """Leave as `q` does, so that the terminal is restored. A second signal kills at once."""
        loop = asyncio.get_running_loop()

        def leave(number: int, _: object) -> None:
            signal.signal(number, signal.SIG_DFL)
            if not loop.is_closed():
                loop.call_soon_threadsafe(self.exit, None, 128 + number)

        for name in ("SIGTERM", "SIGHUP"):
            if number := getattr(signal, name, None):
                signal.signal(number, leave)

    def keep_unsaved(self, text: str) -> None:
        note = workspace.keep_unsaved(self._memory.dirs, text)
        self._exit_renderables.insert(0, Text(printable(note)))

    async def on_event(self, event: events.Event) -> None:
        is_input = isinstance(event, events.Key | events.MouseDown)
        if is_input and self.screen_stack and isinstance(self.screen, ProjectScreen):
            self.screen.workspace.start()  # A key typed ahead must act on the whole of the stores.
        keys = keys_behind(event.character or "") if isinstance(event, events.Key) else ""
        if keys and not self._is_typing:
            await self._press(keys)
            return
        if isinstance(event, events.MouseDown) and self._is_on_a_removed_widget(event):
            return
        await super().on_event(event)
        if isinstance(event, events.Key | events.Paste) and self.screen_stack:
            await caught_up(self.focused)

    def _is_on_a_removed_widget(self, event: events.MouseDown) -> bool:
        """Whether a click is on a removed widget, such as a toast: Textual fails to select there."""
        try:
            return not (event.is_forwarded or self.get_widget_at(event.x, event.y)[0].is_attached)
        except NoWidget:
            return False

    @property
    def _is_typing(self) -> bool:
        return bool(self.screen_stack and self.focused and self.focused.has_class(FIELD))

    async def _press(self, keys: str) -> None:
        """One syllable can be several keys. Those after one that opens a field are not its text."""
        for key in keys:
            if not self._is_typing:
                await super().on_event(events.Key(_character_to_key(key), key))

    def _handle_exception(self, error: Exception) -> None:
        if self.is_running and len(self.screen_stack) > 1:
            if message := self.faults.record(error):
                toast(self, message, "error")
        elif isinstance(error, MemoryError):
            self.exit(return_code=1, message=f"glmem: {OUT_OF_MEMORY}")
        else:
            super()._handle_exception(error)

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

    async def action_quit(self) -> None:
        from glmem.tui.widgets.dialogs import TextDialog

        if all(s.may_discard() for s in self.screen_stack if isinstance(s, TextDialog)):
            self.exit()
