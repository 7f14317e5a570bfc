"""Claude Code's transcripts. Those of its subagents, where no person speaks, are in subfolders."""

from __future__ import annotations

import contextlib
import mmap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from glmem.store.disk.file_io import dig, list_at
from glmem.text.patterns import regex
from glmem.transcripts.reader import (
    CLAUDE_CODE_FOLDER,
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

# The client's own lines, and what other agents say, arrive as the user's words.
_NOT_TYPED = regex(
    r"\s*(?:\[Request interrupted by user|Unknown (?:skill|(?:slash )?command): \S+(?:\. Did .*)?\s*$"
    r"|This session is being continued from a previous conversation"
    r"|<(?:task-notification>\s*<|teammate-message \w+=))"
)
_NOT_SPOKEN_FLAGS = ("isMeta", "isSidechain", "isCompactSummary", "isApiErrorMessage")
_COMMAND = regex(r"(?s)\s*(?:<command-message>.*?</command-message>\s*)?<command-name>/?(.*?)</")
_ARGUMENTS = regex(r"(?s)<command-args>(.*)</command-args>")
_REFUSAL = regex(
    r"(?s)(?:The user doesn't want to|Permission for this tool use was denied)"
    r".*?(?:the user said|following reason for the rejection):\s*(.*?)"
    r"(?:\s*Note: The user's next message may contain.*)?\Z"
)
_ANSWER = regex(r"""(?s)"([^"]*)"="(.*?)"(?=, "|\.(?: You can now|\s*\Z)| user notes)""")


def files(_: Iterable[Path] = ()) -> Iterator[str]:
    return files_in(CLAUDE_CODE_FOLDER.find() / "projects", 1)


def transcript(path: Path) -> Transcript | None:
    if not (first := header(path, lambda fields: string_at(fields, "cwd"))):
        return None
    directory, origin = string_at(first, "cwd"), string_at(first, "uuid")
    return Transcript("claude-code", path.stem, path, directory, origin)


def messages(path: Path, start: int = 0) -> Iterator[Message]:
    return decode(records(path, start))


def decode(lines: Iterable[Record]) -> Iterator[Message]:
    for line, _, fields, _ in lines:
        kind = fields.get("type")
        if any(map(fields.get, _NOT_SPOKEN_FLAGS)):
            continue
        if dig(fields, "attachment", "type") == "queued_command":
            texts = texts_at(fields, "attachment", "prompt")  # Typed while the assistant worked.
        elif kind in ("user", "assistant") and dig(fields, "message", "model") != "<synthetic>":
            texts = texts_at(fields, "message", "content")
        else:
            continue
        blocks = list_at(fields, "message", "content")
        message = Message(
            line,
            kind != "assistant",
            "\n".join(texts if kind == "assistant" else filter(None, map(_typed, texts))),
            string_at(fields, "timestamp"),
            attachments=[t for b in blocks if (t := dig(b, "type")) in ("image", "document")],
            calls=[
                ToolCall(string_at(block, "name"), block.get("input"))
                for block in blocks
                if dig(block, "type") == "tool_use"
            ],
            id=string_at(fields, "uuid"),
            branch=string_at(fields, "gitBranch"),
            by_script=string_at(fields, "entrypoint").startswith("sdk-"),
        )
        for result in (block for block in blocks if dig(block, "type") == "tool_result"):
            for by_user, text in _said_in(result, fields.get("toolUseResult")):
                yield message._replace(by_user=by_user, text=text)
        if message.text or message.calls or message.attachments:
            yield message


def _typed(text: str) -> str:
    if command := _COMMAND.match(text):
        arguments = _ARGUMENTS.search(text)
        return f"/{command[1]} {arguments[1] if arguments else ''}".strip()
    return "" if _NOT_TYPED.match(text) else text.removeprefix("Args from unknown skill: ")


def _said_in(result: dict[str, Any], details: object) -> Iterator[tuple[bool, str]]:
    """The person's reason for refusing a call, or their answers, each after its question."""
    text, answers = "\n".join(texts_at(result, "content")), dig(details, "answers")
    if result.get("is_error") and (refusal := _REFUSAL.match(text)):
        yield True, refusal[1]
    # A command's output, which has details of its own, must not pass for the person's words.
    if not details and text.startswith("User has answered your questions:"):
        answers = dict(_ANSWER.findall(text))
    for question in answers if isinstance(answers, dict) else ():
        notes = string_at(details, "annotations", question, "notes")
        yield False, string_at(question)
        yield True, f"{string_at(answers, question)}\n{notes}".strip()


# Following a conversation that is going on

_NOT_IN_FOLDER_NAMES = regex("[^A-Za-z0-9]")


def directory_of(path: Path, guesses: Iterable[str]) -> str:
    """Where the conversation is now, if it is known. `/cd` and a worktree move the transcript with it.

    A folder that its name tells apart spares reading the file. A `cd` in a command moves nothing.
    """
    for guess in filter(None, guesses):
        if _NOT_IN_FOLDER_NAMES.sub("-", guess) == path.parent.name:
            return guess
    moves = (record.fields for record in records(path, containing=b'"relocated"'))
    return ["", *(string_at(m, "relocatedCwd") for m in moves if m.get("type") == "relocated")][-1]


def rewound_prompts(path: Path, start: int) -> tuple[set[str], int]:
    """The ids of the prompts that rewinds since offset `start` dropped, and the offset reached.

    A rewind leaves no line of its own: the next prompt names an earlier line as its parent.
    """
    dropped: set[str] = set()
    for _, end, prompt, _ in records(path, start, containing=b'"promptId"'):
        start, id = end, string_at(prompt, "promptId")
        at = _offset_of(path, prompt.get("parentUuid")) if _is_prompt(prompt) else None
        for earlier in records(path, at, containing=b'"promptId"') if at is not None else ():
            if earlier.end >= end:
                break
            if _is_prompt(earlier.fields):
                dropped |= {string_at(earlier.fields, "promptId")} - {id}
    return dropped, start


def _is_prompt(fields: dict[str, Any]) -> bool:
    is_result = "toolUseResult" in fields or "sourceToolAssistantUUID" in fields
    is_aside = fields.get("isSidechain") or fields.get("isMeta")
    return fields.get("type") == "user" and not (is_result or is_aside)


def _offset_of(path: Path, uuid: object) -> int | None:
    """The offset after the line with this id: 0 for no id, and None if there is no such line."""
    if not uuid:
        return 0
    with (
        contextlib.suppress(OSError, ValueError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        if (at := data.rfind(f'"uuid":"{uuid}"'.encode())) >= 0:
            return data.find(b"\n", at) + 1
    return None
