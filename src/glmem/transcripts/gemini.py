"""Gemini CLI's transcripts. A later line can remove earlier messages, as a rewind or a compaction does."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from glmem.store.disk.file_io import dig, list_at, read_text
from glmem.text.patterns import regex
from glmem.transcripts.reader import (
    GEMINI_HOME,
    Message,
    Record,
    ToolCall,
    Transcript,
    decoded,
    files_in,
    header,
    records,
    string_at,
)

LINE_TYPES = regex(r"user|gemini|info|warning|error|sessionId|\$set|\$patch|\$rewindTo")
_NOT_TYPED = ("System: ", "<state_snapshot>")
_NOT_SPOKEN = ("Please continue.", "Got it. Thanks for the additional context!")
_REFUSAL = "Plan rejected. User feedback: "
_GUIDES = ("&lt;glmem-guide&gt;", "<glmem-guide>")
"""In every snapshot. Gemini CLI escapes it, except in the reason for a held call."""


def files(_: Iterable[Path] = ()) -> Iterator[str]:
    """Without those of subagents, which are in subfolders."""
    for project in files_in(GEMINI_HOME.find() / ".gemini" / "tmp", ending=""):
        yield from files_in(os.path.join(project, "chats"))


def transcript(path: Path) -> Transcript | None:
    first = header(path, lambda fields: string_at(fields, "sessionId"))
    if not first or first.get("kind") == "subagent":
        return None
    directory = read_text(path.parent.parent / ".project_root").strip()
    return Transcript("gemini", string_at(first, "sessionId"), path, directory)


def messages(path: Path, start: int = 0) -> Iterator[Message]:
    return decode(records(path, start))


def decode(lines: Iterable[Record]) -> Iterator[Message]:
    """A message is written again whole as each of its calls goes on. Only what is new is given."""
    seen: Counter[tuple[str, ...]] = Counter()

    def is_new(*facts: str) -> bool:
        seen[facts] += 1
        return seen[facts] == 1

    for line, _, fields, _ in lines:
        for given in list_at(fields, "$set", "messages") or [fields]:
            kind, id = dig(given, "type"), string_at(given, "id")
            if kind not in ("user", "gemini"):
                continue
            message = Message(line, kind == "user", "", string_at(given, "timestamp"), id=id)
            calls = list_at(given, "toolCalls")
            new = [c for c in calls if is_new(id, string_at(c, "id"), string_at(c, "name"))]
            text = text if (text := _text(given)) and is_new(id) else ""
            if text or new:
                made = [ToolCall(string_at(call, "name"), dig(call, "args")) for call in new]
                yield message._replace(text=text, calls=made)
            for answer in filter(None, map(_answer, calls)):
                if is_new(id, answer):
                    yield message._replace(by_user=True, text=answer)


def _text(message: object) -> str:
    """What was typed or said. `displayContent` has a custom command as it was typed."""
    content = dig(message, "displayContent") or dig(message, "content")
    parts = content if isinstance(content, list) else [{"text": content}]
    text = "\n".join(string_at(p, "text") for p in parts if not dig(p, "thought")).strip()
    return "" if text in _NOT_SPOKEN or text.startswith(_NOT_TYPED) else text


def _answer(call: object) -> str:
    """What the person answered to a question, or said in refusing a plan."""
    name = dig(call, "name")
    output = string_at(dig(call, "result", 0), "functionResponse", "response", "output")
    if name == "ask_user" and isinstance(answers := decoded(output.encode()).get("answers"), dict):
        return "\n".join(map(string_at, answers.values()))
    if name == "exit_plan_mode" and output.startswith(_REFUSAL):
        return output.removeprefix(_REFUSAL).partition("\n\nThe plan is stored at")[0]
    return ""


def has_lost_snapshot(path: str, progress: dict[str, Any]) -> bool:
    """Whether the lines added since the last call removed every message that held the snapshot.

    The caller keeps `progress` between calls: the offset reached, the ids of the person's messages
    that still stand, and which of those hold a snapshot. After a rewind, `cut` is how many were left.
    """
    if progress.get("path") != path:
        progress.update(path=path, read=0, messages=[], holders=[])
    messages, holders, had_one = progress["messages"], progress["holders"], False
    has_shrunk = os.path.isfile(path) and os.path.getsize(path) < progress["read"]
    for _, end, fields, _ in records(Path(path), 0 if has_shrunk else progress["read"]):
        progress["read"] = end
        had_one = had_one or bool(holders)
        if fields.get("type") == "user" and "id" in fields and fields["id"] not in messages:
            messages.append(fields["id"])
            if any(guide in json.dumps(fields) for guide in _GUIDES):
                holders.append(fields["id"])
        gone = list_at(fields, "$patch", "removeIds")
        if (rewound := fields.get("$rewindTo")) in messages:
            gone = messages[(left := messages.index(rewound)) :]
            progress["cut"] = min(left, progress.get("cut", left))
        for ids in (messages, holders) if gone else ():
            ids[:] = [id for id in ids if id not in gone]
    return had_one and not holders
