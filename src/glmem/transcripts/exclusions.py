"""What glmem remembers about conversations: which are hidden, which messages purged, and whose they are.

It is kept in small files that hold no text of a conversation. They need no lock and outlive a
damaged journal, and a hook that is turned off can write one without opening anything else.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from functools import cache
from hashlib import blake2b
from pathlib import Path

from glmem.store.disk import file_io
from glmem.store.disk.locations import (
    Dirs,
    find_project,
    in_main_checkout,
    main_checkout,
    make_private,
    resolved,
    top_of,
)
from glmem.store.errors import GlmemError, file_error
from glmem.transcripts.reader import Message, Transcript, files_in


@cache
def digest(name: str) -> str:
    return blake2b(name.encode(errors="replace"), digest_size=12).hexdigest()


def mark_of(transcript: Transcript, message: Message) -> str:
    """A name for a message that says nothing of its text."""
    return f"{message.id or f'{transcript.id}:{message.line}'}@{message.time}"


class Exclusions:
    """One user's records. A conversation is named by its key: the client, a space and its id."""

    def __init__(self, dirs: Dirs) -> None:
        self._data, self._folder = dirs.data, dirs.data / "transcripts"

    def hide(self, key: str, marks: Collection[str] = ()) -> None:
        """With its messages' `marks`, a fork's copy of them stays out after it is deleted."""
        if marks or not (self._folder / "hidden" / digest(key)).exists():
            self._write("hidden", digest(key), "\n".join(marks).encode())

    def unhide(self, key: str) -> None:
        (self._folder / "hidden" / digest(key)).unlink(missing_ok=True)

    def hidden(self) -> set[str]:
        """The `digest` of each hidden conversation's key."""
        return set(map(os.path.basename, files_in(self._folder / "hidden", ending="")))

    def skip(self, marks: Collection[str]) -> None:
        """Leave these messages out for good."""
        if listed := "\n".join(sorted(marks)):
            self._write("purged", digest(listed), listed.encode())

    def skipped(self) -> set[str]:
        folders = (self._folder / "purged", self._folder / "hidden")
        files = (Path(file) for folder in folders for file in files_in(folder, ending=""))
        return {mark for file in files for mark in file_io.read_text(file).split("\n")}

    def note_worktree(self, directory: Path) -> None:
        """Remember whose worktree holds `directory`, if one does, since git forgets a removed one."""
        if (top := top_of(resolved(directory))) and (main := main_checkout(top)):
            with contextlib.suppress(GlmemError):
                self._write("worktrees", digest(str(top)), os.fsencode(main))

    def project_of(self, directory: str) -> Path | None:
        """The project that a conversation in this folder belongs to, as the main checkout has it."""
        if not os.path.isabs(directory) or "\0" in directory:
            return None
        place = resolved(Path(directory))
        if found := find_project(place):
            self.note_worktree(place)
        for top in () if os.path.lexists(place) else (place, *place.parents):
            if main := file_io.read_bytes(self._folder / "worktrees" / digest(str(top))):
                found = find_project(Path(os.fsdecode(main)) / place.relative_to(top))
                break
        return found and (in_main_checkout(found) or found)

    def _write(self, kind: str, name: str, content: bytes = b"") -> None:
        path = self._folder / kind / name
        try:
            if not (path.exists() and path.read_bytes() == content):
                for folder in (self._data, self._folder, path.parent):
                    make_private(folder)
                # Not renamed into place: the hooks of one event write the same file side by side.
                path.touch(0o600)
                with path.open("r+b") as file:
                    file.truncate(file.write(content))
                    os.fsync(file.fileno())
                file_io.sync_folder(path.parent)
        except OSError as error:
            raise file_error("write", path, error) from error
