"""Questions in a box: yes or no, one of a list, a line of text."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, Protocol, TypeVar, cast

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.visual import VisualType
from textual.widgets import Static, TextArea

from glmem.store.errors import ConflictError, GlmemError
from glmem.tui.jobs import Guarded
from glmem.tui.safe_text import ControlSigns, one_line, plain
from glmem.tui.widgets.fields import FIELD, Chip, LineField, with_priority
from glmem.tui.widgets.row_list import Line, RowList

T = TypeVar("T")


class _Text(VerticalScroll):
    """A dialog's text, which scrolls with the keys that move in lists."""

    BINDINGS = [
        Binding(keys, f"scroll_by({lines}, {pages})", priority=True)
        for keys, lines, pages in (
            ("down,j", 1, 0),
            ("up,k", -1, 0),
            ("pagedown,space,ctrl+f,ctrl+d", 0, 1),
            ("pageup,b,ctrl+b,ctrl+u", 0, -1),
            ("end,G", 0, 10_000),
            ("home,g", 0, -10_000),
        )
    ]

    def on_mount(self) -> None:
        self.screen.set_focus(self)

    def action_scroll_by(self, lines: int, pages: int) -> None:
        distance = lines + pages * max(1, self.size.height - 1)
        self.scroll_relative(y=distance, animate=False, immediate=True)


class Dialog(Guarded, ModalScreen[None]):
    """A modal box. It stays open, with the reason, if its action fails."""

    BINDINGS = [Binding("escape", "cancel", "cancel", priority=True)]

    def __init__(self, title: str) -> None:
        super().__init__()
        self._title = title
        self._complaint = Static(classes="complaint", markup=False)

    def content(self) -> ComposeResult:
        raise NotImplementedError

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        """The key, label and action of each."""
        return [("esc", "cancel", "cancel")]

    def compose(self) -> ComposeResult:
        box = Vertical(classes="dialog")
        box.border_title = plain(one_line(self._title))
        with box:
            yield from self.content()
            yield self._complaint
            with Horizontal(classes="buttons"):
                for key, label, action in self.buttons():
                    yield Chip(action, Content.assemble((key, "bold $text-accent"), f" {label}"))

    def complain(self, message: str) -> None:
        self._complaint.update(plain(message))
        self._complaint.add_class("-shown")

    async def finish(self, work: Awaitable[object]) -> None:
        """`work` may give the next dialog, which then opens before another key is read."""
        try:
            following = await work
        except GlmemError as error:
            self.complain(str(error))
            return
        app = self.app
        self.close()
        if isinstance(following, Dialog):
            await app.push_screen(following)

    def close(self) -> None:
        if self.is_active:
            self.dismiss()

    def action_cancel(self) -> None:
        self.close()


class Confirm(Dialog):
    BINDINGS = [
        Binding("y", "yes", "yes", priority=True),
        Binding("n", "cancel", "no", priority=True),
    ]

    def __init__(
        self, title: str, body: Content, verb: str, then: Callable[[], Awaitable[object]]
    ) -> None:
        super().__init__(title)
        self._body, self._verb, self._then = body, verb, then

    def content(self) -> ComposeResult:
        yield _Text(Static(self._body))

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("y", self._verb, "yes"), ("n", "cancel", "cancel")]

    async def action_yes(self) -> None:
        if self.is_active:
            await self.finish(self._then())


class Notice(Dialog):
    BINDINGS = [Binding("enter,q,question_mark", "cancel", "close", priority=True)]

    def __init__(self, title: str, body: VisualType) -> None:
        super().__init__(title)
        self.body = Static(body)

    def content(self) -> ComposeResult:
        yield _Text(self.body)

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("esc", "close", "cancel")]


class Choose(Dialog, Generic[T]):
    BINDINGS = [Binding("enter", "choose", "choose", priority=True)]

    def __init__(
        self,
        title: str,
        options: Sequence[tuple[str, T]],
        then: Callable[[T], Awaitable[object]],
        start: int = 0,
    ) -> None:
        """What follows a tab in an option's label is a remark, and stands at the right."""
        super().__init__(title)
        self._then = then
        self._list = RowList[tuple[str, T]](lambda row: _option_line(row[0]), lambda row: row[0])
        self._list.show(options)
        self._list.cursor = start
        self._list.styles.height = min(len(options), 12)

    def content(self) -> ComposeResult:
        yield self._list

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("enter", "choose", "choose"), *super().buttons()]

    def on_mount(self) -> None:
        self.set_focus(self._list)

    def on_row_list_clicked(self) -> None:
        self.app.call_later(self.action_choose)

    async def action_choose(self) -> None:
        if self.is_active and (option := self._list.current):
            await self.finish(self._then(option[1]))


def _option_line(label: str) -> Line:
    name, _, remark = label.partition("\t")
    return Line([(one_line(name), "")], [(one_line(remark, 46), "muted")])


class _TextKeeper(Protocol):
    """What a dialog needs of the app, which widgets do not import."""

    def keep_unsaved(self, text: str) -> None: ...


class TextDialog(Dialog):
    """A dialog for typing. It drops no text without the person being asked twice."""

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title)
        self.signs = ControlSigns(text)
        self.expendable: str | None = self.signs.shown

    @property
    def typed(self) -> str:
        raise NotImplementedError

    @property
    def _has_unsaved_text(self) -> bool:
        return self.typed != self.expendable and bool(self.typed.strip())

    def close(self) -> None:
        self.expendable = self.typed
        super().close()

    def on_unmount(self) -> None:
        if self._has_unsaved_text:
            cast(_TextKeeper, self.app).keep_unsaved(self.signs.undo(self.typed))

    def may_discard(self) -> bool:
        """False the first time that it is asked about unsaved text, which it then points out."""
        if not self._has_unsaved_text:
            return True
        self.expendable = self.typed
        self.complain("This is not saved. Press the same key again to discard it.")
        return False

    def action_cancel(self) -> None:
        if self.may_discard():
            self.close()


class Ask(TextDialog):
    BINDINGS = [Binding("enter", "save", "save", priority=True)]

    def __init__(
        self, title: str, then: Callable[[str], Awaitable[object]], value: str = "", hint: str = ""
    ) -> None:
        super().__init__(title, value)
        self._then = then
        self._input = LineField(self.signs.shown, hint)

    @property
    def typed(self) -> str:
        return self._input.value

    def content(self) -> ComposeResult:
        yield self._input

    def buttons(self) -> Sequence[tuple[str, str, str]]:
        return [("enter", "ok", "save"), *super().buttons()]

    def on_mount(self) -> None:
        self._input.cursor_position = len(self.typed)
        self.set_focus(self._input)

    async def action_save(self) -> None:
        if self.is_active:
            await self.finish(self._then(self.signs.undo(self.typed)))


# Editing an entry in place.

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
