"""Editing in `$VISUAL` or `$EDITOR`. It works on a copy, so that agents can go on writing."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from glmem.store.errors import FileError, GlmemError, RefusedError, cause
from glmem.store.format.document import Document
from glmem.store.format.encoding import BinaryFileError, decode
from glmem.tui.workspace import Workspace


def _command() -> list[str]:
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    chosen = chosen or next(filter(shutil.which, ("nano", "vi", "notepad")), "")
    try:
        words = [chosen] if os.path.isfile(chosen) else shlex.split(chosen, posix=os.name != "nt")
    except ValueError:
        words = []
    if not words:
        raise RefusedError(
            "No editor is set. Put one in $VISUAL or $EDITOR, such as `code --wait`."
        )
    return [shutil.which(words[0].strip('"')) or words[0], *words[1:]]


def edit_copy(app: App[Any], content: bytes) -> tuple[bytes, Path]:
    """What the person made of `content`, and the file with it, which the caller removes when it is safe."""
    command = _command()
    descriptor, name = tempfile.mkstemp(prefix="glmem-", suffix=".md")
    path = Path(name)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(app.suspend())
            status = _run([*command, name])
        edited = decode(path.read_bytes()).content
    except (OSError, BinaryFileError) as error:
        reason = cause(error) if isinstance(error, OSError) else "it is not text"
        raise FileError(f"Cannot use the editor's copy {path}: {reason}.") from error
    if status and edited == content:
        path.unlink()
    if status:
        kept = f" Your text is kept in {path}." * (edited != content)
        raise RefusedError(f"{command[0]} {status}, so nothing was changed.{kept}")
    return edited, path


def _run(command: list[str]) -> str:
    """Why the editor failed, if it did. An exception here would leave the UI suspended."""
    try:
        code = subprocess.call(command)
    except OSError as error:
        return f"could not be started ({cause(error)})"
    return f"ended with status {code}" if code else ""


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
