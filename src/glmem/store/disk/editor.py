"""Running `$VISUAL` or `$EDITOR`. It works on a copy, so that agents can go on writing."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from glmem.store.disk.processes import find_program, split_command
from glmem.store.errors import FileError, RefusedError, cause
from glmem.store.format.encoding import BinaryFileError, decode


def _editor_command() -> list[str]:
    chosen = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    chosen = chosen or next(filter(find_program, ("nano", "vi", "notepad")), "")
    try:
        words = [chosen] if os.path.isfile(chosen) else split_command(chosen)
    except ValueError:
        words = []
    if not words:
        raise RefusedError(
            "No editor is set. Put one in $VISUAL or $EDITOR, such as `code --wait`."
        )
    return words


def run_editor(
    content: bytes,
    around: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
) -> tuple[bytes, Path]:
    """The edited content, and the temporary file that holds it, to remove once it is saved."""
    import tempfile

    command = _editor_command()
    descriptor, name = tempfile.mkstemp(prefix="glmem-", suffix=".md")
    path = Path(name)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
        with around():
            status = _run([*command, name])
        edited = decode(path.read_bytes()).content
    except (OSError, BinaryFileError) as error:
        reason = cause(error) if isinstance(error, OSError) else "it is not text"
        raise FileError(f"Cannot use the editor's copy {path}: {reason}.") from error
    if status and edited == content:
        path.unlink()
    if status:
        kept = "" if edited == content else f" Your text is kept in {path}."
        raise RefusedError(f"{command[0]} {status}, so nothing was changed.{kept}")
    return edited, path


def _run(command: list[str]) -> str:
    """Why the editor failed, if it did. An exception here would leave the UI suspended."""
    import subprocess

    name, *arguments = command
    if not (program := find_program(os.path.abspath(name) if os.path.dirname(name) else name)):
        return "could not be started (there is no such program)"
    try:
        code = subprocess.call([program, *arguments])
    except OSError as error:
        return f"could not be started ({cause(error)})"
    return f"ended with status {code}" if code else ""
