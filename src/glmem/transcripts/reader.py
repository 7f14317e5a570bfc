"""Where each client keeps its files, how a transcript's lines are decoded, and what they become.

A transcript is a file of JSON lines that its client only appends to. Its format is not ours and
changes with the client's versions, so a line or a field of an unknown shape is passed over.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk.file_io import dig, text_at
from glmem.store.model import Actor, Who
from glmem.text.patterns import regex

_HALF_CHARACTER = regex(r"[\ud800-\udfff]")
_HEADER_LINES = 200
_LONGEST_LINE = 32 * 1024 * 1024
"""Bytes. There is room for a message with pasted images; a longer line is skipped."""
_SKIPPED_AT_ONCE = 1024 * 1024
_EDITING_TOOLS = ("edit", "multiedit", "notebookedit", "write", "write_file", "replace")
_TEXT_BLOCKS = ("text", "Text", "input_text", "output_text")


class ClientFolder(NamedTuple):
    """Where a client keeps its settings and transcripts."""

    variable: str
    """The environment variable that moves the folder."""
    usual: str
    """Its place in the home folder otherwise."""

    def moved(self) -> Path | None:
        value = os.environ.get(self.variable)
        return Path(os.path.expanduser(value)).absolute() if value else None

    def find(self) -> Path:
        return self.moved() or Path.home() / self.usual


PI_FOLDER = ClientFolder("PI_CODING_AGENT_DIR", ".pi/agent")
CLAUDE_CODE_FOLDER = ClientFolder("CLAUDE_CONFIG_DIR", ".claude")
CODEX_FOLDER = ClientFolder("CODEX_HOME", ".codex")
GEMINI_HOME = ClientFolder("GEMINI_CLI_HOME", "")
"""Gemini CLI's variable stands in for the home folder, and `.gemini` is inside that."""


class ToolCall(NamedTuple):
    name: str
    arguments: Any

    @property
    def edited_file(self) -> str:
        paths = (string_at(self.arguments, key) for key in ("path", "file_path", "notebook_path"))
        return next(filter(None, paths), "") if self.name.lower() in _EDITING_TOOLS else ""


class Message(NamedTuple):
    """What the person or the assistant said, without thinking and tools' results."""

    line: int
    """Its line in the file, from 1. Clients only append, so this tells how far one has read."""
    by_user: bool
    text: str
    time: str
    """In ISO format, as the client wrote it."""
    attachments: Sequence[str] = ()
    """The kind of each thing that the person sent with the text, such as `image`."""
    calls: Sequence[ToolCall] = ()
    prompt_line: int | None = None
    """Where a conversation has branches, the line of the person's last message on this one."""
    id: str = ""
    """The client's own name for it, which a fork's copy keeps. Not every client gives one."""
    branch: str = ""
    """git's branch at the time, if the client says."""
    by_script: bool = False

    @property
    def day(self) -> str:
        return self.time[:10]

    @property
    def when(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.time).astimezone(UTC)
        except (ValueError, OverflowError, OSError):
            return None


class Transcript(NamedTuple):
    """One conversation's file, and what its first lines say about it."""

    client: str
    id: str
    path: Path
    directory: str
    """Where the client was started."""
    origin: str = ""
    """What ties a fork to its parent: the parent's id or file name, or their first message's id."""
    branch: str = ""
    by_script: bool = False

    @property
    def key(self) -> str:
        return f"{self.client} {self.id}"

    @property
    def name(self) -> str:
        """What a person is shown, as for the agent that made a change."""
        return str(Actor(Who.AGENT, self.client, self.id))


class Record(NamedTuple):
    """One line of a transcript."""

    line: int
    """From 1, counted from where the reading began."""
    end: int
    """The offset after it, from which a later reading can go on."""
    fields: dict[str, Any]
    """Empty if the line is broken or too long."""
    is_ended: bool = True
    """False for a last line that the client may still be writing."""


def records(path: Path, start: int = 0, containing: bytes = b"") -> Iterator[Record]:
    """The lines from offset `start` that have the bytes `containing`, as JSON objects."""
    if not os.path.isfile(path):
        return
    with contextlib.suppress(OSError), path.open("rb") as file:
        end = file.seek(start)
        for line in count(1):
            if not (raw := file.readline(_LONGEST_LINE)):
                return
            start, end, is_ended = end, end + len(raw), raw.endswith(b"\n")
            if len(raw) == _LONGEST_LINE and not is_ended:
                raw = b"?"
                while not is_ended and (rest := file.readline(_SKIPPED_AT_ONCE)):
                    end, is_ended = end + len(rest), rest.endswith(b"\n")
            if containing in raw and not raw.isspace():
                fields = decoded(raw)
                del raw  # It can be large, and the caller is about to copy the text.
                yield Record(line, end if fields or is_ended else start, fields, is_ended)


def decoded(raw: bytes) -> dict[str, Any]:
    """The JSON object in these bytes; an empty one for anything else."""
    try:
        found = json.loads(raw.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def files_in(folder: str | Path, depth: int = 0, ending: str = ".jsonl") -> Iterator[str]:
    """The files at most `depth` folders down. Every search lists them, and `Path.glob` is too slow for that."""
    with contextlib.suppress(OSError, ValueError), os.scandir(folder) as children:
        for child in children:
            if child.name.endswith(ending):
                yield child.path
            elif depth:
                yield from files_in(child.path, depth - 1, ending)


def header(path: Path, is_header: Callable[[dict[str, Any]], object]) -> dict[str, Any] | None:
    """The line, at or near the start, that describes the conversation."""
    start = (record.fields for record in islice(records(path), _HEADER_LINES))
    return next(filter(is_header, start), None)


def string_at(fields: object, *path: str) -> str:
    """`text_at` for text that is shown or stored. JavaScript can write half of an emoji."""
    return _HALF_CHARACTER.sub("?", text_at(fields, *path))


def texts_at(fields: object, *path: str) -> list[str]:
    """The texts in a message's content, which is a string or a list of blocks."""
    content = dig(fields, *path)
    if not isinstance(content, list):
        return [string_at(content)]
    return [string_at(block, "text") for block in content if dig(block, "type") in _TEXT_BLOCKS]
