"""What the keys of the Memory tab do to the stores."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from textual.screen import Screen

from glmem.store.disk.locations import shorten_home
from glmem.store.errors import ConflictError, GlmemError
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.initialising import init_project
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, Scope
from glmem.store.write.entry_changes import describe
from glmem.text.display import counted
from glmem.tui import external
from glmem.tui.safe_text import plain
from glmem.tui.tabs.memory.pane import StorePane
from glmem.tui.tabs.memory.tree_rows import Node
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, listing
from glmem.tui.widgets.editor import Editor
from glmem.tui.widgets.purge_dialog import ask_to_purge
from glmem.tui.workspace import Workspace

_EDIT_IN_PLACE_UP_TO = 50_000


@dataclass(frozen=True)
class Commands:
    workspace: Workspace
    pane: StorePane
    """The one with the focus."""
    panes: Sequence[StorePane]

    @property
    def _node(self) -> Node | None:
        return self.pane.current

    def _selection(self) -> list[Entry]:
        """The marked entries, or else the one under the cursor. Says so if there is none."""
        marked = [entry for pane in self.panes for entry in pane.marked.values()]
        if found := marked or ([self._node.entry] if self._node and self._node.entry else []):
            return found
        self.workspace.say("Move to an entry first, or mark some with space.")
        return []

    async def _on_selection(
        self, work: Callable[[Memory], list[Entry]], done: Callable[[list[Entry]], str]
    ) -> None:
        if await self.workspace.attempt(work, done) is not None:
            for pane in self.panes:
                pane.marked.clear()
                pane.retitle()

    async def _open(self, dialog: Screen[None]) -> None:
        await self.pane.app.push_screen(dialog)

    async def initialise(self) -> None:
        memory = self.workspace.memory
        folder = memory.project or memory.directory

        async def create() -> None:
            hint = f"To keep it out of git, add {names.STORE_FOLDER}/ to .gitignore."
            await self.workspace.attempt(lambda _: init_project(folder), f"Created. {hint}")

        question = plain(f"Create {shorten_home(folder / names.STORE_FOLDER)}?")
        await self._open(Confirm("Start this project's memory", question, "create", create))

    async def add(self) -> None:
        if self.pane.scope not in self.workspace.contents.files:
            return await self.initialise()
        key = (self._node.entry.file if self._node.entry else self._node.key) if self._node else ""
        if key.startswith("slots/"):
            return await self._open(await self._new_slot())
        if key == "notes/":
            return await self._open(await self._new_note())
        file = self.workspace.memory.daily() if key.startswith("daily/") else key or names.MEMORY
        return await self._open(Editor(f"Add to {self.pane.scope} {file}", "", self._adder(file)))

    def _adder(self, file: str, like: Entry | None = None) -> Callable[[str], Awaitable[None]]:
        type, pinned = (like.type, like.pinned) if like else (None, False)
        file = names.MEMORY if names.kind_of(file) is FileKind.SLOT else file

        async def add(text: str) -> None:
            scope = self.pane.scope
            self.pane.reveal(
                await self.workspace.change(
                    lambda m: m.add(text, scope, file, type=type, pinned=pinned)
                )
            )

        return add

    async def _save(self, entry: Entry, text: str) -> None:
        edited = await self.workspace.change(lambda memory: memory.edit(entry, text))
        self.pane.go_to(self.pane.outline.find(edited.id, edited.file))

    async def edit(
        self, typed: str | None = None, problem: str = "", entry: Entry | None = None
    ) -> None:
        if not (entry := entry or (self._node.entry if self._node else None)):
            return self.workspace.say(
                "Move to an entry to edit it, or press E to edit a whole file."
            )
        if len(entry.text) > _EDIT_IN_PLACE_UP_TO and typed is None:
            return self.workspace.say(
                "This entry is too long to edit here. Press E for your editor."
            )
        text, rescue = entry.text if typed is None else typed, self._adder(entry.file, entry)
        editor = Editor(
            f"Edit {entry.place}",
            text,
            lambda text: self._save(entry, text),
            rescue=rescue,
            problem=problem,
        )
        return await self._open(editor)

    async def edit_outside(self) -> None:
        node, app = self._node, self.pane.app
        file = node.file if node else self.workspace.contents.file(self.pane.scope, names.MEMORY)
        if file is None:
            return self.workspace.say("Move to an entry or a file first.")
        if not (node and (entry := node.entry)):
            return await external.edit_file(app, self.workspace, file.document)
        copy: Path | None = None
        try:
            edited, copy = external.edit_copy(app, entry.text.encode() + b"\n")
            await self._save(entry, text := edited.decode(errors="replace"))
        except GlmemError as error:
            if copy is None:
                return self.workspace.say(str(error), failed=True)
            if not isinstance(error, ConflictError) or len(text) > _EDIT_IN_PLACE_UP_TO:
                return self.workspace.say(f"{error} Your text is kept in {copy}.", failed=True)
            await self.edit(text.rstrip(), f"{error} Your text is kept here.", entry)
        return copy.unlink()

    async def delete(self) -> None:
        node = self._node
        if node and not node.entry and not any(pane.marked for pane in self.panes):
            return await self._delete_branch(node)
        if not (doomed := self._selection()):
            return None

        async def delete() -> None:
            await self._on_selection(
                lambda memory: memory.delete(*doomed),
                lambda gone: f"Deleted {_all_of(gone)}. {UNDO_HINT}",
            )

        if all(pane.shows_every_mark() for pane in self.panes):
            return await delete()
        title = f"Delete {counted(len(doomed), 'marked entry', 'marked entries')}? Not all are on the screen."
        return await self._open(
            Confirm(title, listing(doomed, self.pane.app.size.width), "delete", delete)
        )

    async def _delete_branch(self, node: Node) -> None:
        """A note, slot or log goes at once. More than that is asked about, though it too undoes."""
        entries = self.pane.entries_under(node)
        whole_files = not self.pane.is_narrowed and node.key != names.MEMORY
        size = counted(len(entries), "entry", "entries")
        what = (
            f"{node.key.rstrip('/')} ({size})"
            if whole_files
            else f"{size} in {node.key.rstrip('/')}"
        )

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
            await self._open(
                Confirm("Delete", plain(f"Delete {what}? It can be undone."), "delete", delete)
            )

    async def move(self) -> None:
        if entries := self._selection():
            scopes = {entry.scope for entry in entries}
            await self._move(entries, (scopes.pop() if len(scopes) == 1 else self.pane.scope).other)

    async def promote(self) -> None:
        if entries := self._selection():
            await self._move(
                [e for e in entries if e.scope is Scope.LOCAL] or entries, entries[-1].scope
            )

    async def _move(self, entries: list[Entry], scope: Scope) -> None:
        await self._on_selection(
            lambda memory: memory.move(*entries, scope=scope),
            lambda moved: f"Moved {describe(moved)} to {scope} {names.MEMORY}. {UNDO_HINT}",
        )

    async def pin(self) -> None:
        if entries := self._selection():
            on = not all(entry.pinned for entry in entries)
            verb = "Pinned" if on else "Unpinned"
            await self._on_selection(
                lambda m: m.pin(*entries, pinned=on), lambda done: f"{verb} {describe(done)}."
            )

    async def set_type(self) -> None:
        if not (entries := self._selection()):
            return

        async def apply(type: EntryType | None) -> None:
            await self._on_selection(
                lambda memory: memory.set_type(*entries, type=type), lambda _: ""
            )

        types: list[EntryType | None] = [*EntryType, None]
        options = [(str(type or "no type"), type) for type in types]
        start = types.index(entries[0].type) if entries[0].type else 0
        await self._open(Choose(f"Type of {describe(entries)}", options, apply, start))

    async def new_file(self) -> None:
        if not self.workspace.contents.has_local:
            return await self.initialise()
        options = [
            ("Note: a topic that agents read on demand", self._new_note),
            ("Slot: a short block that is always injected", self._new_slot),
        ]
        return await self._open(Choose("New", options, lambda make: make()))

    async def _new_note(self) -> Ask:
        async def create(title: str) -> None:
            name = await self.workspace.change(lambda memory: memory.files.create_note(title))
            self._local.reveal_file(name)
            self._local.screen.set_focus(self._local)

        return Ask("Name of the new note", create, hint="lessons")

    async def _new_slot(self) -> Ask:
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

        return await self._open(
            Ask(f"Rename {file.name}", rename, file.name.rpartition("/")[2].removesuffix(".md"))
        )

    async def purge(self) -> None:
        if self._node and self._node.entry:
            await ask_to_purge(self.pane.app, self.workspace, self._node.entry)
        else:
            self.workspace.say("Move to the entry to purge first.")

    @property
    def _local(self) -> StorePane:
        return next(pane for pane in self.panes if pane.scope is Scope.LOCAL)


def _all_of(removed: list[Entry]) -> str:
    """Text typed at the end of a file joins the last entry, so a removal says how much it took."""
    lines = removed[0].text.count("\n") + 1
    return describe(removed) + f" (all {lines} lines)" * (len(removed) == 1 and lines > 1)
