"""Codex's transcripts. Its events hold what was said; its model items also hold all that was injected."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.file_io import dig, read_bytes, text_at
from glmem.transcripts.reader import (
    CODEX_FOLDER,
    Message,
    Transcript,
    header,
    records,
    string_at,
    texts_at,
)

_TAIL_BYTES = 4 * 1024 * 1024
"""How far from the end a command that has just run is looked for."""


def transcripts() -> Iterator[Transcript]:
    """Without those of subagents, where no person speaks."""
    folder = CODEX_FOLDER.find()
    for path in (*folder.glob("sessions/**/*.jsonl"), *folder.glob("archived_sessions/*.jsonl")):
        if first := header(path, lambda fields: fields.get("type") == "session_meta"):
            meta, source = first.get("payload"), dig(first, "payload", "source")
            if not (isinstance(source, dict) and "subagent" in source):
                id = string_at(meta, "id") or path.stem
                yield Transcript("codex", id, path, string_at(meta, "cwd"), _messages)


def forked_from(path: Path) -> str:
    """The id of the conversation that this one was forked from, if any."""
    return text_at(header(path, bool), "payload", "forked_from_id")


def has_snapshot(path: Path) -> bool:
    """Whether the model of this conversation was given glmem's snapshot."""
    return b"<glmem-guide>" in read_bytes(path)


def has_failed(path: Path, call: str) -> bool:
    """Whether the command of this call, which has just run, exited with an error."""
    try:
        start = max(0, os.path.getsize(path) - _TAIL_BYTES)
    except (OSError, ValueError):
        return False
    found = records(path, start, containing=call.encode(errors="replace"))
    items = (dig(record.fields, "payload", "item") for record in found)
    return any(dig(item, "id") == call and dig(item, "exit_code") for item in items)


def _messages(path: Path) -> Iterator[Message]:
    for line, _, fields in records(path, containing=b"event_msg"):
        if fields.get("type") != "event_msg":
            continue
        event, time = fields.get("payload"), string_at(fields, "timestamp")
        kind, item = dig(event, "type"), dig(event, "item", "type")
        if kind in ("user_message", "agent_message"):  # As Codex's earlier versions write them.
            yield Message(line, kind == "user_message", string_at(event, "message"), time)
        elif kind == "item_completed" and item in ("UserMessage", "AgentMessage"):
            text = "\n".join(texts_at(event, "item", "content"))
            yield Message(line, item == "UserMessage", text, time)
