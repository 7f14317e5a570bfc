"""Editing an entry in place."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from glmem.store.errors import ConflictError
from glmem.tui.faults import Guarded
from glmem.tui.widgets.dialogs import TextDialog
from glmem.tui.widgets.fields import FIELD, with_priority

Save = Callable[[str], Awaitable[object]]


class _TextField(Guarded, TextArea):
    BINDINGS = with_priority(TextArea.BINDINGS)


class Editor(TextDialog):
    BINDINGS = [Binding("ctrl+s", "save", "save", priority=True)]

    def __init__(
        self, title: str, text: str, save: Save, *, rescue: Save | None = None, problem: str = ""
    ) -> None:
        """After a conflict, saving again calls `rescue`. With a `problem`, `text` is already unsaved."""
        super().__init__(title, text)
        self._save, self._rescue, self._problem = save, rescue, problem
        self._area = _TextField(
            self.signs.shown, compact=True, highlight_cursor_line=False, classes=FIELD
        )
        self.expendable = None if problem else self.typed

    @property
    def typed(self) -> str:
        return self._area.text

    def content(self) -> ComposeResult:
        yield self._area

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("ctrl+s", "save", "save"), *super().buttons()]

    def on_mount(self) -> None:
        self.app.clear_notifications()  # They would lie over the text.
        self.set_focus(self._area)
        self._area.move_cursor(self._area.document.end)
        if self._problem:
            self.complain(self._problem)

    async def action_save(self) -> None:
        if self.is_active:
            await self.finish(self._try_save(self.signs.undo(self.typed)))

    async def _try_save(self, text: str) -> None:
        try:
            await self._save(text)
        except ConflictError:
            if not self._rescue:
                raise
            self._save, self._rescue = self._rescue, None
            raise ConflictError(
                "Conflict: someone changed or removed this entry while you were editing. "
                "Your text is kept here; ctrl+s now adds it as a new entry."
            ) from None
