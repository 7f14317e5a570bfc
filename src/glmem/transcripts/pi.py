"""pi's transcripts. Compaction only adds a line, so what it dropped is still here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from glmem.store.disk.file_io import dig, json_object, list_at, text_at
from glmem.transcripts.reader import (
    PI_FOLDER,
    Message,
    ToolCall,
    Transcript,
    header,
    records,
    string_at,
    texts_at,
)


def transcripts(projects: Iterable[Path] = ()) -> Iterator[Transcript]:
    """All that can be found. The settings of `projects` may name folders of their own."""
    for folder in _session_folders(projects):
        for path in (path for path in _children(folder) if path.suffix == ".jsonl"):
            if first := header(path, lambda fields: fields.get("type") == "session"):
                id = string_at(first, "id") or path.stem
                yield Transcript("pi", id, path, string_at(first, "cwd"), _messages)


def _session_folders(projects: Iterable[Path]) -> Iterable[Path]:
    """Everywhere that pi may keep sessions: a change of setting leaves the old ones behind."""
    agent = PI_FOLDER.find()
    folders = _children(agent / "sessions")
    moved = [os.environ.get("PI_CODING_AGENT_SESSION_DIR"), _session_setting(agent)]
    for project in (Path.home(), *projects):
        chosen = filter(None, [*moved, _session_setting(project / ".pi")])
        folders += [project / os.path.expanduser(folder) for folder in chosen]
    return dict.fromkeys(folders)


def _session_setting(folder: Path) -> str:
    return text_at(json_object(folder / "settings.json"), "sessionDir")


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (OSError, ValueError):
        return []


def _messages(path: Path) -> Iterator[Message]:
    """Those of every branch, in the order in which they were written."""
    forked_at, prompt_line = "", 0
    prompt_lines: dict[str, int] = {}
    for line, _, fields in records(path):
        kind, time = fields.get("type"), string_at(fields, "timestamp")
        if kind == "session" and os.path.isfile(text_at(fields, "parentSession")):
            forked_at = time
        if "parentId" in fields:  # pi's first format was a list, not a tree.
            parent = text_at(fields, "parentId")
            prompt_line = prompt_lines.get(parent, prompt_line) if parent else 0
        role = dig(fields, "message", "role") if kind == "message" else None
        if role == "user":
            prompt_line = line
        prompt_lines[text_at(fields, "id")] = prompt_line
        if role not in ("user", "assistant"):
            continue
        blocks = [(string_at(b, "type"), b) for b in list_at(fields, "message", "content")]
        yield Message(
            line,
            role == "user",
            "\n".join(texts_at(fields, "message", "content")),
            time,
            attachments=[type for type, _ in blocks if role == "user" and type != "text"],
            calls=[
                ToolCall(string_at(block, "name"), block.get("arguments"))
                for type, block in blocks
                if type == "toolCall"
            ],
            prompt_line=prompt_line,
            inherited=time < forked_at,
        )
