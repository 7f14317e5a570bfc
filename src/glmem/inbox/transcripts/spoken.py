"""A project's conversations, cut down to what the person and the assistant said."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from glmem.inbox.transcripts import claude_sessions, codex_sessions, pi_sessions
from glmem.inbox.transcripts.conversation import Conversation, Message
from glmem.safety.secrets import mask
from glmem.store.disk.locations import find_project

_LONGEST_FROM_USER, _LONGEST_FROM_ASSISTANT = 4000, 2000
_LONGEST_CODE = 400
_INJECTED = re.compile(
    r"<(glmem-[\w-]+|pi-mem-injected|system-reminder|ide_\w+|(?:file|skill)(?= name=))[^<>]*>"
    r".*?(?:</\1>|\Z)",
    re.DOTALL,
)
_CODE = re.compile(r"^ *```.*?^ *```", re.DOTALL | re.MULTILINE)


class Found(NamedTuple):
    conversation: Conversation
    size: int
    changed: float


def conversations_of(project: Path) -> list[Found]:
    """Those begun in the project, its subfolders or its worktrees, the latest first."""

    @cache
    def is_ours(directory: str) -> bool:
        is_path = os.path.isabs(directory) and "\0" not in directory
        return is_path and find_project(Path(directory)) == project

    found = {}
    for client in (pi_sessions, claude_sessions, codex_sessions):
        for conversation in client.conversations(project):
            if is_ours(conversation.directory):
                try:
                    status = conversation.path.stat()
                except OSError:
                    continue
                found[conversation.key] = Found(conversation, status.st_size, status.st_mtime)
    return sorted(found.values(), key=lambda one: (-one.changed, one.conversation.key))


def spoken(conversation: Conversation) -> Iterator[Message]:
    """Without what glmem or the client put into a message, and without credentials."""
    for message in conversation.read(conversation.path):
        # Masked before anything is cut: half a credential would not be known for one.
        text = mask(_INJECTED.sub("", message.text)).strip()
        if not message.by_user:
            text = _CODE.sub(lambda m: m[0] if len(m[0]) <= _LONGEST_CODE else "[code]", text)
        if text:
            longest = _LONGEST_FROM_USER if message.by_user else _LONGEST_FROM_ASSISTANT
            yield message._replace(text=clipped(text, longest))


def clipped(text: str, longest: int) -> str:
    """The middle goes, since the point of a pasted log or a long report is before or after it."""
    if len(text) <= longest:
        return text
    return f"{text[: longest // 2]}\n[…]\n{text[-longest // 2 :]}"
