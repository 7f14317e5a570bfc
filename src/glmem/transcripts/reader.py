"""Where each client keeps its files, how a transcript's lines are decoded, and what they become.

A transcript is a file of JSON lines that its client only appends to. Its format is not ours and
changes with the client's versions, so a line or a field of an unknown shape is passed over.
"""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from glmem.store.disk.file_io import dig, text_at

_HEADER_LINES = 200
_LONGEST_LINE = 32 * 1024 * 1024
"""Bytes. There is room for a message with pasted images; a longer line is skipped."""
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
    prompt_line: int = 0
    """The line of the person's last message on this branch of the conversation; 0 if unknown."""
    inherited: bool = False
    """True in a fork's copy of its parent, which has a transcript of its own."""

    @property
    def day(self) -> str:
        return self.time[:10]


class Transcript(NamedTuple):
    """One conversation's file."""

    client: str
    id: str
    path: Path
    directory: str
    """Where the client was started."""
    decode: Callable[[Path], Iterator[Message]]

    @property
    def key(self) -> str:
        return f"{self.client} {self.id}"

    def messages(self) -> Iterator[Message]:
        return self.decode(self.path)


class Record(NamedTuple):
    """One line of a transcript."""

    line: int
    """From 1, counted from where the reading began."""
    end: int
    """The offset after it, from which a later reading can go on."""
    fields: dict[str, Any]


def records(path: Path, start: int = 0, containing: bytes = b"") -> Iterator[Record]:
    """The lines from offset `start` that are JSON objects and have the bytes `containing`.

    Other lines are skipped: the client may be writing the last one just now.
    """
    if not os.path.isfile(path):
        return
    with contextlib.suppress(OSError), path.open("rb") as file:
        end, line = file.seek(start), 1
        while raw := file.readline(_LONGEST_LINE):
            end += len(raw)
            if containing in raw and isinstance(fields := _decoded(raw), dict):
                yield Record(line, end, fields)
            line += raw.endswith(b"\n")


def _decoded(raw: bytes) -> object:
    try:
        return json.loads(raw.decode())
    except (ValueError, RecursionError):
        return None


def header(path: Path, is_header: Callable[[dict[str, Any]], object]) -> dict[str, Any] | None:
    """The line, at or near the start, that describes the conversation."""
    start = (record.fields for record in islice(records(path), _HEADER_LINES))
    return next(filter(is_header, start), None)


def string_at(fields: object, *path: str) -> str:
    """`text_at` for text that is shown or stored. JavaScript can write half of an emoji."""
    return text_at(fields, *path).encode(errors="replace").decode()


def texts_at(fields: object, *path: str) -> list[str]:
    """The texts in a message's content, which is a string or a list of blocks."""
    content = dig(fields, *path)
    if not isinstance(content, list):
        return [string_at(content)]
    return [string_at(block, "text") for block in content if dig(block, "type") in _TEXT_BLOCKS]
