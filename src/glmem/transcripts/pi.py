"""pi's transcripts. Compaction only adds a line, so what it dropped is still here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from glmem.store.disk.file_io import dig, json_object, list_at, text_at
from glmem.text.patterns import regex
from glmem.transcripts.reader import (
    PI_FOLDER,
    Message,
    Record,
    ToolCall,
    Transcript,
    files_in,
    header,
    records,
    string_at,
    texts_at,
)

LINE_TYPES = regex(
    r"session|session_info|message|model_change|thinking_level_change|compaction|branch_summary"
    r"|context_edit|custom|custom_message|label|usage"
)
OFF_ENTRY = "glmem-off"
"""The entry that the extension adds to a session when `GLMEM_DISABLED` is on."""
_SCRIPT_ENTRY = "glmem-script"
"""The entry that the extension adds before a prompt that a script gave."""


def files(projects: Iterable[Path] = ()) -> Iterator[str]:
    """Wherever pi may keep sessions, since a change of setting leaves the old ones behind.

    The settings of `projects` may name folders of their own.
    """
    agent, folders = PI_FOLDER.find(), []
    moved = [os.environ.get("PI_CODING_AGENT_SESSION_DIR"), _session_setting(agent)]
    for project in (Path.home(), *projects):
        chosen = filter(None, [*moved, _session_setting(project / ".pi")])
        folders += [project / os.path.expanduser(folder) for folder in chosen]
    return chain(files_in(agent / "sessions", 1), *map(files_in, dict.fromkeys(folders)))


def transcript(path: Path) -> Transcript | None:
    if not (first := header(path, lambda fields: fields.get("type") == "session")):
        return None
    id, parent = string_at(first, "id") or path.stem, Path(string_at(first, "parentSession"))
    return Transcript("pi", id, path, string_at(first, "cwd"), parent.name)


def ran_without_glmem(session: Transcript, start: int = 0) -> bool:
    """Whether the extension marked this very session. A fork copies its parent's mark."""
    return any(
        (fields.get("customType"), dig(fields, "data", "session")) == (OFF_ENTRY, session.id)
        for _, _, fields, _ in records(session.path, start, OFF_ENTRY.encode())
    )


def _session_setting(folder: Path) -> str:
    return text_at(json_object(folder / "settings.json"), "sessionDir")


def decode(lines: Iterable[Record]) -> Iterator[Message]:
    """The messages of every branch, in the order in which they were written."""
    prompt_line, is_marked, by_script = 0, False, False
    prompt_lines: dict[str, int] = {}
    for line, _, fields, _ in lines:
        kind, time = fields.get("type"), string_at(fields, "timestamp")
        if "parentId" in fields:  # pi's first format was a list, not a tree.
            parent = text_at(fields, "parentId")
            prompt_line = prompt_lines.get(parent, prompt_line) if parent else 0
        role = dig(fields, "message", "role") if kind == "message" else None
        is_marked |= fields.get("customType") == _SCRIPT_ENTRY
        if role == "user":
            prompt_line, by_script, is_marked = line, is_marked, False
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
            id=string_at(fields, "id"),
            by_script=by_script,
        )
