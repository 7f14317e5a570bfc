"""What the keys do in a store's tree that they do in no other list: all that concerns files."""

from __future__ import annotations

from typing import cast

from glmem.store.disk.locations import shorten_home
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.initialising import init_project
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.display import counted
from glmem.tui import external
from glmem.tui.entries.entry_commands import EntryCommands
from glmem.tui.entries.listing import listing
from glmem.tui.safe_text import plain
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Dialog
from glmem.tui.widgets.editor import Editor


class TreeCommands(EntryCommands):
    def __init__(self, pane: StorePane) -> None:
        super().__init__(pane)
        self.pane, self._node = pane, pane.current
        self._local = cast(StorePane, pane.peers[-1])

    async def initialise(self) -> None:
        memory = self.workspace.memory
        folder = memory.project or memory.directory

        async def create() -> None:
            hint = (
                f"Add {names.STORE_FOLDER}/ to .gitignore, or share it with `glmem init --shared`."
            )
            await self.workspace.attempt(lambda _: init_project(folder), f"Created. {hint}")

        question = plain(f"Create {shorten_home(folder / names.STORE_FOLDER)}?")
        await self.open(Confirm("Start this project's memory", question, "create", create))

    async def add(self) -> None:
        if self.pane.scope not in self.workspace.contents.files:
            return await self.initialise()
        node = self._node
        key = (node.file.name if node.file else node.key) if node else ""
        if key.startswith("slots/"):
            return await self.open(await self._new_slot())
        if key == "notes/":
            return await self.open(await self._new_note())
        file = self.workspace.memory.daily() if key.startswith("daily/") else key or names.MEMORY
        scope = self.pane.scope
        return await self.open(Editor(f"Add to {scope} {file}", "", self.adder(scope, file)))

    async def edit_outside(self) -> None:
        node = self._node
        file = node.file if node else self.workspace.contents.file(self.pane.scope, names.MEMORY)
        if file is None or self.pane.entry:
            return await super().edit_outside()
        return await external.edit_file(self.app, self.workspace, file.document)

    async def delete(self) -> None:
        if (node := self._node) and not node.entry and not self.marked:
            return await self._delete_branch(node)
        return await super().delete()

    async def _delete_branch(self, node: Node) -> None:
        """A note, slot or log goes at once. More than that is asked about, though it too undoes."""
        entries = self.pane.entries_under(node)
        whole_files = not (self.pane.is_narrowed or node.stretch or node.key in names.LONG_TERM)
        size = counted(len(entries), "entry", "entries")
        name = node.file.name if node.file else node.key.rstrip("/")
        what = f"{name} ({size})" if whole_files else f"{size} in {name}"

        def work(memory: Memory) -> None:
            if whole_files:
                memory.files.delete([file.document for file in node.files])
            else:
                memory.delete(*entries)

        async def delete() -> None:
            await self.workspace.attempt(work, f"Deleted {what}. {UNDO_HINT}")

        if whole_files and not node.is_group:
            await delete()
        else:
            body = listing(entries, self.app.size.width)
            await self.open(Confirm(f"Delete {what}? It can be undone.", body, "delete", delete))

    async def new_file(self) -> None:
        if not self.workspace.contents.has_local:
            return await self.initialise()
        options = [
            ("Note\ta topic that is searched and recalled", self._new_note),
            ("Slot\ta short block that is always injected", self._new_slot),
            (f"Private entry\tin {names.PRIVATE}, which git ignores", self._new_private),
        ]
        return await self.open(Choose("New", options, lambda make: make()))

    async def _new_private(self) -> Dialog:
        self._local.screen.set_focus(self._local)
        add = TreeCommands(self._local).adder(Scope.LOCAL, names.PRIVATE)
        return Editor(f"Add to local {names.PRIVATE}", "", add)

    async def _new_note(self) -> Dialog:
        async def create(title: str) -> None:
            name = await self.workspace.change(lambda memory: memory.files.create_note(title))
            self._local.reveal_file(name)
            self._local.screen.set_focus(self._local)

        return Ask("Name of the new note", create, hint="lessons")

    async def _new_slot(self) -> Dialog:
        async def named(title: str) -> Editor:
            name = self.workspace.memory.files.slot(title)
            file = self.workspace.contents.file(Scope.LOCAL, name)

            async def write(text: str) -> None:
                self._local.reveal(
                    await self.workspace.change(lambda m: m.files.write_slot(title, text))
                )

            text = file.entries[0].text if file and file.entries else ""
            return Editor(name, text, write)

        return Ask("Name of the slot", named, hint="focus; or bootstrap, which no agent can change")

    async def rename(self) -> None:
        file = self._node.file if self._node else None
        if file is None or file.document.kind not in (FileKind.NOTE, FileKind.SLOT):
            return self.workspace.say("Only notes and slots can be renamed. Move to one first.")

        async def rename(title: str) -> None:
            self.pane.reveal_file(
                await self.workspace.change(lambda m: m.files.rename(file.name, title))
            )

        return await self.open(
            Ask(f"Rename {file.name}", rename, file.name.rpartition("/")[2].removesuffix(".md"))
        )
