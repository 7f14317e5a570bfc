"""Editing text in place. What was typed is never dropped without being asked twice."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from glmem.store.errors import ConflictError
from glmem.tui.disguise import Disguise
from glmem.tui.widgets.dialogs import Dialog

Save = Callable[[str], Awaitable[object]]


class Editor(Dialog):
    BINDINGS = [Binding("ctrl+s", "save", "save")]

    def __init__(
        self, title: str, text: str, save: Save, *, rescue: Save | None = None, problem: str = ""
    ) -> None:
        """After a conflict, saving again calls `rescue`. With a `problem`, `text` is already unsaved."""
        super().__init__(title)
        self._save, self._rescue, self._problem = save, rescue, problem
        self._disguise = Disguise(text)
        self._area = TextArea(self._disguise.shown, compact=True, highlight_cursor_line=False)
        self._expendable = None if problem else self._area.text

    def content(self) -> ComposeResult:
        yield self._area

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("ctrl+s", "save", "save"), *super().buttons()]

    def on_mount(self) -> None:
        self.set_focus(self._area)
        self._area.move_cursor(self._area.document.end)
        if self._problem:
            self.complain(self._problem)

    def may_discard(self) -> bool:
        """False the first time that it is asked about unsaved text, which it then points out."""
        if self._area.text == self._expendable:
            return True
        self._expendable = self._area.text
        self.complain(
            "This is not saved. Press ctrl+s to save it, or the same key again to discard it."
        )
        return False

    def action_cancel(self) -> None:
        if self.may_discard():
            self.close()

    async def action_save(self) -> None:
        if self.is_active:
            await self.finish(self._try_save(self._disguise.undo(self._area.text)))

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
