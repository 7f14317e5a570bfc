"""Claude Code's sessions. Those of its subagents, where no person speaks, are in subfolders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from glmem.importers.claude_folder import config_folder
from glmem.inbox.transcripts.conversation import (
    Content,
    Conversation,
    Message,
    header,
    records,
    texts_in,
)

# A slash command, a `!` command, their output and the end of a task all arrive as the user's words.
_NOT_TYPED = re.compile(
    r"\s*(?:<(?:command-|local-command-|bash-|task-notification|teammate-message)"
    r"|\[Request interrupted by user)"
)


class _Said(msgspec.Struct):
    content: Content = None
    model: str = ""


class _Attachment(msgspec.Struct):
    type: str = ""
    prompt: Content = None


class _Line(msgspec.Struct, rename="camel"):
    type: str
    timestamp: str = ""
    cwd: str = ""
    is_meta: bool = False
    is_sidechain: bool = False
    is_compact_summary: bool = False
    message: _Said | None = None
    attachment: _Attachment | None = None


def conversations(_: Path) -> Iterator[Conversation]:
    folder = config_folder()
    for path in filter(os.path.isfile, folder.glob("projects/*/*.jsonl")):
        if first := header(path, _Line, lambda line: line.cwd):
            yield Conversation("claude-code", path.stem, path, first.cwd, _messages)


def _messages(path: Path) -> Iterator[Message]:
    for number, line in records(path, _Line):
        if line.is_meta or line.is_sidechain or line.is_compact_summary:
            continue
        if line.attachment and line.attachment.type == "queued_command":
            content = line.attachment.prompt  # Typed while the assistant was at work.
        elif line.type in ("user", "assistant") and line.message:
            content = None if line.message.model == "<synthetic>" else line.message.content
        else:
            continue
        text = "\n".join(text for text in texts_in(content) if not _NOT_TYPED.match(text))
        yield Message(number, line.type != "assistant", text, line.timestamp[:10])
