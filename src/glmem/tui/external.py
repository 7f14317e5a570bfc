"""Leaving the UI for the person's own editor, and coming back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from glmem.store.disk.editor import run_editor
from glmem.store.errors import FileError, GlmemError
from glmem.store.format.document import Document
from glmem.tui.workspace import Workspace


def edit_copy(app: App[Any], content: bytes) -> tuple[bytes, Path]:
    """`run_editor`, with the terminal handed over to the editor."""

    @contextlib.contextmanager
    def suspended() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(app.suspend())
            yield

    return run_editor(content, suspended)


async def edit_file(app: App[Any], workspace: Workspace, document: Document) -> None:
    try:
        if not document.readable:
            raise FileError(document.problem)
        edited, copy = edit_copy(app, document.data)
    except GlmemError as error:
        workspace.say(str(error), failed=True)
        return
    try:
        await workspace.change(lambda memory: memory.files.save(document, edited))
    except GlmemError as error:
        workspace.say(f"{error} Your version is kept in {copy}.", failed=True)
    else:
        copy.unlink()
        workspace.say(
            "Nothing was changed." if edited == document.data else f"Saved {document.name}."
        )
