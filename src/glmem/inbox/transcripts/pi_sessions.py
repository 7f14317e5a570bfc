"""pi's sessions. Compaction only adds a line, so what it dropped is still here."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from glmem.agent.pi.transcripts import transcript_files
from glmem.inbox.transcripts.conversation import (
    Content,
    Conversation,
    Message,
    header,
    records,
    texts_in,
)


class _Said(msgspec.Struct):
    role: str = ""
    content: Content = None


class _Line(msgspec.Struct, rename="camel"):
    type: str
    timestamp: str = ""
    id: str = ""
    cwd: str = ""
    parent_session: str | None = None
    message: _Said | None = None


def conversations(project: Path) -> Iterator[Conversation]:
    for path in transcript_files([project]):
        if first := header(path, _Line, lambda line: line.type == "session"):
            yield Conversation("pi", first.id or path.stem, path, first.cwd, _messages)


def _messages(path: Path) -> Iterator[Message]:
    forked_at = ""
    for number, line in records(path, _Line):
        # A fork begins with a copy of its parent, which is read by itself.
        if line.type == "session" and os.path.isfile(line.parent_session or ""):
            forked_at = line.timestamp
        said = line.message if line.type == "message" and line.timestamp >= forked_at else None
        if said and said.role in ("user", "assistant"):
            text = "\n".join(texts_in(said.content))
            yield Message(number, said.role == "user", text, line.timestamp[:10])
