"""Claude Code's transcripts. Those of its subagents, where no person speaks, are in subfolders."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from glmem.store.disk.file_io import dig
from glmem.text.patterns import regex
from glmem.transcripts.reader import (
    CLAUDE_CODE_FOLDER,
    Message,
    Transcript,
    header,
    records,
    string_at,
    texts_at,
)

# A slash command, a `!` command, their output and the end of a task all arrive as the user's words.
_NOT_TYPED = regex(
    r"\s*(?:<(?:command-|local-command-|bash-|task-notification|teammate-message)"
    r"|\[Request interrupted by user)"
)
_NOT_SPOKEN_FLAGS = ("isMeta", "isSidechain", "isCompactSummary")


def transcripts() -> Iterator[Transcript]:
    for path in CLAUDE_CODE_FOLDER.find().glob("projects/*/*.jsonl"):
        if first := header(path, lambda fields: string_at(fields, "cwd")):
            yield Transcript("claude-code", path.stem, path, string_at(first, "cwd"), _messages)


def _messages(path: Path) -> Iterator[Message]:
    for line, _, fields in records(path):
        kind = fields.get("type")
        if any(map(fields.get, _NOT_SPOKEN_FLAGS)):
            continue
        if dig(fields, "attachment", "type") == "queued_command":
            texts = texts_at(fields, "attachment", "prompt")  # Typed while the assistant worked.
        elif kind in ("user", "assistant") and dig(fields, "message", "model") != "<synthetic>":
            texts = texts_at(fields, "message", "content")
        else:
            continue
        text = "\n".join(text for text in texts if not _NOT_TYPED.match(text))
        yield Message(line, kind != "assistant", text, string_at(fields, "timestamp"))
