"""Text that was being typed when the UI was ended from outside."""

from __future__ import annotations

from pathlib import Path

from glmem.store.disk.locations import Dirs, make_private, shorten_home


def unsaved_path(dirs: Dirs) -> Path:
    return dirs.data / "unsaved.md"


def keep(dirs: Dirs, text: str) -> str:
    """Gives what to print once the terminal is back: where the text is, or else the text."""
    path = unsaved_path(dirs)
    try:
        make_private(path.parent)
        with path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(f"{text}\n\n")
    except OSError:
        return f"This was not saved:\n{text}"
    return f"What you were typing is kept in {shorten_home(path)}."


def reminder(dirs: Dirs) -> str:
    path = unsaved_path(dirs)
    if not path.is_file():
        return ""
    return f"Text that you had not saved is in {shorten_home(path)}. Delete that file when done."
