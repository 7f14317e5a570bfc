"""The one way for stored text, file names and messages to reach the screen: as plain, safe text."""

from __future__ import annotations

from functools import lru_cache

from textual import events
from textual.content import Content
from textual.message_pump import MessagePump
from textual.notifications import Notification, Notify, SeverityLevel

from glmem.safety.secrets import mask
from glmem.text.display import printable

_MASK_MARGIN = 400
_mask = lru_cache(maxsize=256)(mask)


def safe(text: str, limit: int = 8000, *, reveal: bool = False) -> str:
    """At most `limit` characters, with credentials masked and terminal controls made visible."""
    # Masked before it is cut, so that a credential across the cut is still recognised.
    start = text[: limit + _MASK_MARGIN]
    start = start if reveal else _mask(start)
    cut = len(start) > limit or len(text) > limit + _MASK_MARGIN
    return printable(start[:limit]).expandtabs(4) + ("…" if cut else "")


def one_line(text: str, limit: int = 300, *, reveal: bool = False) -> str:
    return " ".join(safe(text, limit, reveal=reveal).split())


def plain(text: str, style: str = "") -> Content:
    """Text for a label or title, where a `str` would be taken for markup."""
    return Content.styled(safe(text), style) if style else Content(safe(text))


def toast(
    source: MessagePump,
    message: str,
    severity: SeverityLevel = "information",
    *,
    alone: bool = False,
) -> None:
    app, seconds = source.app, 4 if severity == "information" else 10
    if alone:
        app.post_message(events.Callback(app.clear_notifications))
    app.post_message(Notify(Notification(safe(message, 600), "", severity, seconds, markup=False)))


# Control characters shown as signs while text is edited, and put back when it is saved.


class ControlSigns:
    def __init__(self, text: str) -> None:
        self.shown = printable(text)
        self._real = {sign: char for char in set(text) if (sign := printable(char)) != char}

    def undo(self, edited: str) -> str:
        for sign, char in self._real.items():
            edited = edited.replace(sign, char)
        return edited
