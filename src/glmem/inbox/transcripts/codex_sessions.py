"""Codex's sessions. Its events hold what was said; its model items also hold all that was injected."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from glmem.inbox.transcripts.conversation import (
    Content,
    Conversation,
    Message,
    header,
    records,
    texts_in,
)
from glmem.store.disk.locations import expanded

_SPOKEN = ("UserMessage", "AgentMessage")


class _Item(msgspec.Struct):
    type: str = ""
    content: Content = None


class _Payload(msgspec.Struct):
    type: str = ""
    id: str | None = None
    cwd: str = ""
    source: Any = None
    message: str = ""
    item: _Item | None = None


class _Line(msgspec.Struct):
    type: str
    payload: _Payload
    timestamp: str = ""


def conversations(_: Path) -> Iterator[Conversation]:
    folder = expanded(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    paths = (*folder.glob("sessions/**/*.jsonl"), *folder.glob("archived_sessions/*.jsonl"))
    for path in filter(os.path.isfile, paths):
        if first := header(path, _Line, lambda line: line.type == "session_meta"):
            meta = first.payload
            if not (isinstance(meta.source, dict) and "subagent" in meta.source):
                yield Conversation("codex", meta.id or path.stem, path, meta.cwd, _messages)


def _messages(path: Path) -> Iterator[Message]:
    for number, line in records(path, _Line):
        event, item, day = line.payload, line.payload.item, line.timestamp[:10]
        if line.type != "event_msg":
            continue
        if event.type in ("user_message", "agent_message"):  # As earlier versions write them.
            yield Message(number, event.type == "user_message", event.message, day)
        elif event.type == "item_completed" and item and item.type in _SPOKEN:
            text = "\n".join(texts_in(item.content))
            yield Message(number, item.type == "UserMessage", text, day)
