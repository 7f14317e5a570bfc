"""The questions before entries move or are purged, and the report after a purge."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.content import Content

from glmem.store.audience import ARCHIVE, exposure
from glmem.store.disk.locations import shorten_home
from glmem.store.format import names
from glmem.store.format.names import FileKind
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.write.draft import describe_entries
from glmem.text.display import counted
from glmem.tui.entries.rows import listing
from glmem.tui.safe_text import plain
from glmem.tui.tabs.tab import UNDO_HINT
from glmem.tui.widgets.dialogs import Ask, Choose, Confirm, Dialog, Notice
from glmem.tui.workspace import Workspace

if TYPE_CHECKING:
    from glmem.projects.overview import Project


# Choosing where entries move to, and asking first where that changes who gets them.

_GLOBAL_UNASKED_UP_TO = 2
_REMARKS = {
    names.MEMORY: "told at the start",
    names.PRIVATE: "told at the start, and never shared",
    ARCHIVE: "searched and recalled, not told at the start",
}
_Step = Callable[[], Awaitable[Dialog | None]]


@dataclass(frozen=True)
class Mover:
    """Each step gives the next dialog, or nothing once the move is made."""

    workspace: Workspace
    entries: Sequence[Entry]
    screen_width: int
    on_moved: Callable[[], None]

    def choice(self) -> Dialog:
        files = self.workspace.contents.files.get(Scope.LOCAL)
        options = self._files(names.LONG_TERM if files else ())
        options.append(
            ("Global memory\ttold in every project", partial(self.to, Scope.GLOBAL, names.MEMORY))
        )
        options.append(("Another project…", self._projects))
        if files:
            options += [("A new note…", self._new_note), *self._files(_notes(files))]
        return Choose(f"Move {describe_entries(self.entries)} to", options, lambda step: step())

    def _files(
        self, files: Iterable[str], project: Project | None = None
    ) -> list[tuple[str, _Step]]:
        return [
            (f"{name}\t{_REMARKS.get(name, '')}", partial(self.to, Scope.LOCAL, name, project))
            for name in files
        ]

    async def _new_note(self) -> Dialog:
        async def named(title: str) -> Dialog | None:
            return await self.to(Scope.LOCAL, self.workspace.memory.files.note(title))

        return Ask("Name of the note", named, hint="a new one, or one that is there")

    async def _projects(self) -> Dialog:
        from glmem.projects.overview import projects

        known = await asyncio.to_thread(projects, self.workspace.memory)
        options = [
            (f"{project.name}\t{shorten_home(project.path.parent)}", project)
            for project in known
            if not (project.current or project.vanished)
        ]
        if not options:
            return Notice("No other project is known", plain("Press 6, then s, to look for some."))
        return Choose("Which project?", options, self._files_of)

    async def _files_of(self, project: Project) -> Dialog:
        files = [*names.LONG_TERM, *_notes(project.store.scan().entry_files())]
        return Choose(f"Where in {project.name}?", self._files(files, project), lambda step: step())

    async def to(self, scope: Scope, file: str, project: Project | None = None) -> Dialog | None:
        entries = self.entries
        place = f"{file} of {project.name}" if project else f"{scope} {file}"

        store_of = self.workspace.memory.store
        exposed = exposure(store_of, entries, project.store if project else store_of(scope), file)

        def work(memory: Memory) -> list[Entry]:
            from glmem.projects.overview import move_to_project

            if project:
                return move_to_project(memory, entries, project, file, expose=bool(exposed))
            return memory.move(*entries, scope=scope, file=file, expose=bool(exposed))

        async def move() -> None:
            moved = await self.workspace.change(work)
            self.workspace.say(f"Moved {describe_entries(moved)} to {place}. {UNDO_HINT}")
            self.on_moved()

        if not (warning := exposed or _flooding(entries, scope)):
            await move()
            return None
        body = [plain(warning, "$text-warning"), listing(entries, self.screen_width)]
        return Confirm(f"Move to {place}?", Content("\n\n").join(body), "move", move)


def _notes(files: Iterable[str]) -> list[str]:
    return sorted(name for name in files if names.kind_of(name) is FileKind.NOTE)


def _flooding(entries: Sequence[Entry], scope: Scope) -> str:
    count = sum(entry.scope is Scope.LOCAL for entry in entries)
    if scope is Scope.LOCAL or count <= _GLOBAL_UNASKED_UP_TO:
        return ""
    return (
        f"{counted(count, 'entry', 'entries')} would be told in every project, and take from "
        "each one's budget. To make room here, archive them with A instead."
    )


# The question before a purge, and the report after it.


async def ask_to_purge(app: App[Any], workspace: Workspace, entry: Entry) -> None:
    from glmem.purge.purge import purge

    warning = "This erases the text from the file, the history and the index. It cannot be undone."
    body = [plain(warning, "$text-error"), plain(entry.text)]
    await _ask(app, workspace, f"Purge {entry.place}", body, lambda m: purge(m, entry).lines())


async def ask_to_purge_texts(
    app: App[Any], workspace: Workspace, what: str, texts: Sequence[str]
) -> None:
    """For what is no entry: a task, or a credential in a heading, in a name or in history."""
    from glmem.purge.purge import checked_text, files_with_text, purge_text

    def purge(memory: Memory) -> list[str]:
        return [*dict.fromkeys(line for text in texts for line in purge_text(memory, text).lines())]

    def holders() -> list[str]:
        found = (files_with_text(workspace.memory, checked_text(text)) for text in texts)
        return [*dict.fromkeys(shorten_home(path) for paths in found for path in paths)]

    files = await asyncio.to_thread(holders)
    warning = "This erases it from every project's files and all history. It cannot be undone."
    where = "\n".join(["[purged] takes its place in:", *files]) if files else "Only history has it."
    await _ask(
        app, workspace, f"Purge {what}", [plain(warning, "$text-error"), plain(where)], purge
    )


async def _ask(
    app: App[Any],
    workspace: Workspace,
    title: str,
    body: list[Content],
    work: Callable[[Memory], list[str]],
) -> None:
    async def purge() -> Notice:
        return Notice("Purged", plain("\n".join(await workspace.change(work))))

    await app.push_screen(Confirm(title, Content("\n\n").join(body), "purge", purge))
