"""What transcripts tell glmem: a project's conversations, what was said, and what led to an entry."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from glmem.safety.secrets import mask
from glmem.store.disk.locations import find_project
from glmem.store.format.markdown import composed
from glmem.store.model import UNKNOWN_TAG, Actor, Entry, Who
from glmem.transcripts import claude_code, codex, pi
from glmem.transcripts.reader import Message, ToolCall, Transcript

_INJECTED = re.compile(
    r"<(glmem-[\w-]+|pi-mem-injected|system-reminder|ide_\w+|(?:file|skill)(?= name=))[^<>]*>"
    r".*?(?:</\1>|\Z)",
    re.DOTALL,
)
_WRITING_TOOL = re.compile(r"write_\w+_memory|memory_(?:save|write|slot)")
_CALL_SECONDS = 30
"""How long a write may follow the model's call for it, counting a wait for the lock."""


class ListedTranscript(NamedTuple):
    transcript: Transcript
    size: int
    changed: float


@dataclass(frozen=True)
class Prompt:
    text: str
    when: datetime
    session: str
    transcript: Path


def conversations_of(project: Path) -> list[ListedTranscript]:
    """The conversations begun in the project, its subfolders or its worktrees, the latest first."""
    project_of = cache(lambda directory: find_project(Path(directory)))
    everything = chain(pi.transcripts([project]), claude_code.transcripts(), codex.transcripts())
    found = {
        listed.transcript.key: listed
        for listed in _listed(everything)
        if project_of(listed.transcript.directory) == project
    }
    return sorted(found.values(), key=lambda listed: (-listed.changed, listed.transcript.key))


def working_directories(near: Iterable[Path] = ()) -> dict[Path, datetime]:
    """Each folder in which pi has run, and when it last did. `near` may keep their own sessions."""
    oldest_first = sorted(_listed(pi.transcripts(near)), key=lambda listed: listed.changed)
    return {
        Path(listed.transcript.directory): datetime.fromtimestamp(listed.changed, UTC)
        for listed in oldest_first
    }


def _listed(transcripts: Iterable[Transcript]) -> Iterator[ListedTranscript]:
    """Those that are still there, and that say in which folder they began."""
    for transcript in transcripts:
        if os.path.isabs(transcript.directory) and "\0" not in transcript.directory:
            try:
                status = transcript.path.stat()
            except OSError:
                continue
            yield ListedTranscript(transcript, status.st_size, status.st_mtime)


def spoken(transcript: Transcript) -> Iterator[Message]:
    """The messages with text, without what glmem or the client put into them, and masked."""
    for message in transcript.messages():
        if not message.inherited and (text := mask(_INJECTED.sub("", message.text)).strip()):
            yield message._replace(text=text)


def prompt_for(
    entry: Entry, session: str | None = None, project: Path | None = None
) -> Prompt | None:
    """What the person had asked pi when it wrote `entry`; None if no transcript shows it.

    Sessions that start in the same minute share a tag, so without the full id the call that
    holds the entry's text decides. For an entry edited since, the time of the call does.
    """
    if entry.by_person or not entry.when or (entry.session == UNKNOWN_TAG and not session):
        return None
    # A stamp is cut to the second, so the call can seem to come just after it.
    written, wanted = entry.when.timestamp() + 1, _words(entry.text)
    exact, timely = [], []
    for transcript in pi.transcripts([project] if project else []):
        id = transcript.id
        if id != session if session else Actor(Who.AGENT, session=id).tag != entry.session:
            continue
        for at, call, prompt in _writes(transcript):
            if at <= written and wanted in _words(_text_of(call)):
                exact.append((at, prompt))
            elif 0 <= written - at <= _CALL_SECONDS:
                timely.append((at, prompt))
    if not exact and len({prompt.session for _, prompt in timely}) != 1:
        return None
    return max(exact or timely, key=lambda pair: pair[0])[1]


def _writes(transcript: Transcript) -> Iterator[tuple[float, ToolCall, Prompt]]:
    """Each call that writes memory, with its time and the prompt that it answers."""
    prompts: dict[int, Prompt] = {}
    for message in transcript.messages():
        try:
            when = datetime.fromisoformat(message.time)
        except ValueError:
            continue
        if message.by_user:
            parts = [message.text, *(f"[{kind}]" for kind in message.attachments)]
            text = "\n".join(filter(None, parts))
            prompts[message.line] = Prompt(text, when, transcript.id, transcript.path)
        for call in message.calls:
            if message.prompt_line in prompts and _WRITING_TOOL.search(call.name):
                yield when.timestamp(), call, prompts[message.prompt_line]


def _text_of(call: ToolCall) -> str:
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return "\n".join(value for value in values if isinstance(value, str))


def _words(text: str) -> str:
    return " ".join(composed(text).split())
