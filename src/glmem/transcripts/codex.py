"""Codex's transcripts. Its events hold what was said; its model items also hold all that was injected."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from glmem.store.disk.file_io import dig, list_at, text_at
from glmem.store.model import iso_time
from glmem.text.patterns import regex
from glmem.transcripts.reader import (
    CODEX_FOLDER,
    Message,
    Record,
    ToolCall,
    Transcript,
    decoded,
    files_in,
    header,
    records,
    string_at,
    texts_at,
)

LINE_TYPES = regex(
    r"session_meta|event_msg|response_item|turn_context|compacted|world_state|token_usage_record"
    r"|dynamic_tools_updated|security_risk_score|realtime_item|inter_agent_communication\w*"
)
PATCHED = regex(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
"""The files that a patch names."""
_TAIL_BYTES = 4 * 1024 * 1024
"""How far from the end a command that has just run is looked for."""


def files(_: Iterable[Path] = ()) -> Iterator[str]:
    folder = CODEX_FOLDER.find()
    return chain(files_in(folder / "sessions", 3), files_in(folder / "archived_sessions"))


def transcript(path: Path) -> Transcript | None:
    """None for a subagent's too, where no person speaks."""
    meta = dig(header(path, lambda fields: fields.get("type") == "session_meta"), "payload")
    source, program = dig(meta, "source"), string_at(meta, "originator")
    if not meta or (isinstance(source, dict) and "subagent" in source):
        return None
    return Transcript(
        "codex",
        string_at(meta, "id") or path.stem,
        path,
        string_at(meta, "cwd"),
        origin=string_at(meta, "forked_from_id"),
        branch=string_at(meta, "git", "branch"),
        by_script=source in ("exec", "mcp") or program.startswith(("codex_exec", "codex_sdk")),
    )


def forked_from(path: Path) -> str:
    """The id of the conversation that this one was forked from, if any."""
    return text_at(header(path, bool), "payload", "forked_from_id")


def has_snapshot(path: Path) -> bool:
    """Whether the model of this conversation was given glmem's snapshot."""
    return any(records(path, containing=b"<glmem-guide>"))


def has_failed(path: Path, call: str) -> bool:
    """Whether the command of this call, which has just run, exited with an error."""
    try:
        start = max(0, os.path.getsize(path) - _TAIL_BYTES)
    except (OSError, ValueError):
        return False
    found = records(path, start, containing=call.encode(errors="replace"))
    items = (dig(record.fields, "payload", "item") for record in found)
    return any(dig(item, "id") == call and dig(item, "exit_code") for item in items)


def messages(path: Path, start: int = 0) -> Iterator[Message]:
    return decode(records(path, start))


def decode(lines: Iterable[Record]) -> Iterator[Message]:
    for line, _, fields, _ in lines:
        event, time = fields.get("payload"), string_at(fields, "timestamp")
        kind, item = dig(event, "type"), dig(event, "item", "type")
        if fields.get("type") == "response_item":
            if answers := _answers(event):
                yield Message(line, True, answers, time)
            elif calls := _calls(event):
                yield Message(line, False, "", time, calls=calls)
        elif fields.get("type") != "event_msg":
            continue
        elif kind in ("user_message", "agent_message"):  # As Codex's earlier versions write them.
            yield Message(line, kind == "user_message", string_at(event, "message"), time)
        elif kind == "item_completed" and item in ("UserMessage", "AgentMessage"):
            text = "\n".join(texts_at(event, "item", "content"))
            yield Message(line, item == "UserMessage", text, time)
        elif kind == "item_completed" and item == "McpToolCall":  # Also those of a script.
            call = ToolCall(string_at(event, "item", "tool"), dig(event, "item", "arguments"))
            began = dig(event, "started_at_ms")
            time = iso_time(began / 1000) if isinstance(began, int) and 0 < began < 1e13 else time
            yield Message(line, False, "", time, calls=[call])
        elif isinstance(changes := dig(event, "item", "changes") or dig(event, "changes"), dict):
            yield Message(line, False, "", time, calls=_edits(changes))


def _calls(item: object) -> list[ToolCall]:
    """The calls in one of the model's items. Earlier versions have no event for them."""
    name = string_at(item, "name")
    if name == "apply_patch":
        return _edits(path.strip() for path in PATCHED.findall(string_at(item, "input")))
    return [ToolCall(name, decoded(string_at(item, "arguments").encode()))] if name else []


def _edits(paths: Iterable[str]) -> list[ToolCall]:
    return [ToolCall("edit", {"path": path}) for path in paths]


def _answers(item: object) -> str:
    """What the person answered to `request_user_input`. A command's output never begins so."""
    output = text_at(item, "output")
    given = decoded(string_at(output).encode()) if output.startswith('{"answers"') else {}
    questions = answers.values() if isinstance(answers := given.get("answers"), dict) else ()
    texts = (string_at(text) for question in questions for text in list_at(question, "answers"))
    return "\n".join(text.removeprefix("user_note: ") for text in texts)


# Following a conversation that is going on

_ORDINAL = regex(rb'(?m)^\{"timestamp": ?"[^"]*", ?"ordinal": ?(\d+)')
_TURN_START_BYTES = 256 * 1024
"""Room for the lines with which a turn begins."""


def last_ordinal(path: Path) -> str:
    """The number of the last line. The numbers go on in the new file that a rewind or a fork begins."""
    with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
        file.seek(max(0, os.path.getsize(path) - _TURN_START_BYTES))
        return [b"", *_ORDINAL.findall(file.read())][-1].decode()
    return ""


def first_dropped_ordinal(path: Path) -> int | None:
    """If this file goes on from a point in another: the number of the first line that it left behind."""
    ordinal = dig(header(path, bool), "payload", "history_base", "end_ordinal_exclusive")
    return ordinal if isinstance(ordinal, int) else None
