"""The project's checklist: its list, which the Memory tab shows too, and its own tab."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import datetime

from textual.app import ComposeResult
from textual.containers import Container

from glmem.store.errors import ConflictError
from glmem.store.format import checklist
from glmem.store.format.checklist import Heading, Item
from glmem.store.format.names import SCRATCHPAD
from glmem.store.model import HUMAN_TAG
from glmem.text.display import age, counted, excerpt
from glmem.tui.entries.preview import Preview
from glmem.tui.entries.questions import ask_to_purge_texts
from glmem.tui.entries.rows import row_text
from glmem.tui.keys import bind, bind_main
from glmem.tui.safe_text import one_line, plain, safe
from glmem.tui.tabs.tab import NO_PROJECT, UNDO_HINT, Tab
from glmem.tui.widgets.detail import markdown
from glmem.tui.widgets.dialogs import Ask
from glmem.tui.widgets.row_list import Line, RowList
from glmem.tui.workspace import Topic, Workspace, edit_file

Row = Heading | Item


class TaskList(RowList[Row]):
    BINDINGS = [
        bind_main("space,x,enter", "tick", "tick", "Tick or untick the task"),
        bind_main("a", "add_task", "add", "Add a task"),
        bind_main("e", "edit_task", "edit", "Edit the task"),
        bind("E", "edit_scratchpad", "editor", "Edit the whole file in $VISUAL or $EDITOR"),
        bind_main("d,delete", "delete_task", "delete", "Delete the task"),
        bind("J,ctrl+down", "lower", "lower", "Move the task down"),
        bind("K,ctrl+up", "lift", "lift", "Move the task up"),
        bind_main("c", "clear_done", "clear done", "Remove all finished tasks"),
        bind(
            "X", "purge_task", "purge", "Purge the task's credentials, or its text, beyond recovery"
        ),
    ]

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(self._line, _identify, id="tasks")
        self.workspace = workspace
        self._data: bytes | None = None

    def update_rows(self) -> None:
        contents = self.workspace.contents
        pad = contents.scratchpad
        self.empty = (
            ("Nothing to do.", "Press a to add a task.") if contents.has_local else NO_PROJECT
        )
        if pad and not pad.readable:
            self.empty = (f"{SCRATCHPAD} cannot be read.", one_line(pad.problem))
        if (data := pad.data if pad else b"") != self._data:
            is_first, self._data = not self.rows, data
            rows = checklist.outline(data)
            # The file's own title says no more than the tab's does.
            self.show(
                rows[1:] if rows and rows[0].text == "Scratchpad" and rows[0].start == 0 else rows
            )
            if is_first:
                self.go_to(next((i for i, row in enumerate(self.rows) if isinstance(row, Item)), 0))
        done = [row.done for row in self.rows if isinstance(row, Item)]
        self.border_title = plain(
            f"Scratchpad · {done.count(False):,} open · {done.count(True):,} done"
        )
        self.refresh()

    def _line(self, row: Row) -> Line:
        text = row_text(row.text, reveal=self.workspace.reveal)
        if isinstance(row, Heading):
            return Line([(text, "strong")])
        box = ("[x] ", "good") if row.done else ("[ ] ", "accent")
        is_new = row.key in self.workspace.fresh_tasks
        right = [("new " if is_new else "", "warn"), (age(_when(row)), "muted")]
        return Line([("  " * row.depth, ""), box, (text, "done" if row.done else "")], right, 2)

    def show_in(self, detail: Preview) -> None:
        row = self.current
        is_agents = isinstance(row, Item) and row.session not in (None, HUMAN_TAG)
        text = markdown(safe(row.text if row else "", reveal=self.workspace.reveal))
        detail.show_text("Task · added by an agent" if is_agents else "Task", text, row)

    def on_row_list_clicked(self, event: RowList.Clicked) -> None:
        row = self.current
        if isinstance(row, Item) and event.column < 2 * row.depth + 5:
            self.app.call_later(self.action_tick)
        elif event.double:
            self.app.call_later(self.action_edit_task)

    def _item(self) -> Item | None:
        if isinstance(row := self.current, Item):
            return row
        self.workspace.say("Move to a task first, or press a to add one.")
        return None

    async def action_tick(self) -> None:
        if item := self._item():
            await self.workspace.attempt(
                lambda memory: memory.scratchpad.set_done(item, not item.done)
            )

    async def _add(self, text: str) -> None:
        added = await self.workspace.change(lambda memory: memory.scratchpad.add(text))
        self.go_to(self.index_of(added))

    async def action_add_task(self) -> None:
        await self.app.push_screen(Ask("New task", self._add))

    async def action_edit_task(self) -> None:
        if not (item := self._item()):
            return
        is_gone = False

        async def save(text: str) -> None:
            nonlocal is_gone
            if is_gone:
                return await self._add(text)
            try:
                await self.workspace.change(lambda memory: memory.scratchpad.edit(item, text))
            except ConflictError:
                is_gone = True
                raise ConflictError(
                    "Conflict: someone changed or removed this task. Enter now adds yours as a new one."
                ) from None

        await self.app.push_screen(Ask("Edit task", save, item.text))

    async def action_edit_scratchpad(self) -> None:
        if pad := self.workspace.contents.scratchpad:
            await edit_file(self.app, self.workspace, pad)

    async def action_delete_task(self) -> None:
        if item := self._item():
            done = f"Deleted “{excerpt(item.text)}”. {UNDO_HINT}"
            await self.workspace.attempt(lambda memory: memory.scratchpad.delete(item), done)

    async def action_purge_task(self) -> None:
        from glmem.purge.purge import credentials_in

        if item := self._item():
            found = [*credentials_in(item.text)]
            what = "the task's credential" if found else f"“{excerpt(item.text)}”"
            await ask_to_purge_texts(self.app, self.workspace, what, found or [item.text])

    async def action_lift(self) -> None:
        if item := self._item():
            await self.workspace.attempt(lambda memory: memory.scratchpad.move(item, up=True))
            self.go_to(self.cursor)

    async def action_lower(self) -> None:
        if item := self._item():
            await self.workspace.attempt(lambda memory: memory.scratchpad.move(item, up=False))
            self.go_to(self.cursor)

    async def action_clear_done(self) -> None:
        await self.workspace.attempt(
            lambda memory: memory.scratchpad.clear_done(),
            lambda gone: (
                f"Cleared {counted(len(gone), 'task')}. {UNDO_HINT}"
                if gone
                else "No task is ticked."
            ),
        )


class ScratchpadTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self.list, self._preview = TaskList(workspace), Preview(workspace)

    def compose(self) -> ComposeResult:
        yield Container(self.list, self._preview, classes="list-and-preview")

    def update_view(self, topic: Topic) -> None:
        self.list.update_rows()
        self.on_row_list_moved()

    def on_row_list_moved(self) -> None:
        self.list.show_in(self._preview)

    def leave(self) -> None:
        self.workspace.fresh_tasks.clear()


def _identify(row: Row) -> Hashable:
    return row.key if isinstance(row, Item) else row.text


def _when(item: Item) -> datetime | None:
    try:
        return datetime.fromisoformat(item.time or "")
    except ValueError:
        return None
