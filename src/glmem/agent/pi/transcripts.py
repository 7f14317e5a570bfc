"""pi's transcripts: where it has been run, and which prompt led to an entry."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from glmem.agent.pi.configuration import agent_folder, read_settings
from glmem.store.format.markdown import composed
from glmem.store.model import UNKNOWN_TAG, Actor, Entry, Who

_MAX_HEADER_BYTES = 1024 * 1024
_CALL_SECONDS = 30
"""How long a write may follow the model's call for it, counting a wait for the lock."""
_WRITING_TOOL = re.compile(r"write_\w+_memory|memory_(?:save|write|slot)")


@dataclass(frozen=True)
class Prompt:
    text: str
    when: datetime
    session: str
    transcript: Path


class _Block(msgspec.Struct):
    type: str = ""
    text: str = ""
    name: str = ""
    arguments: Any = None


class _Message(msgspec.Struct):
    role: str = ""
    content: str | list[_Block] | None = None


class _Line(msgspec.Struct, rename="camel"):
    type: str
    timestamp: datetime
    id: str = ""
    parent_id: str | msgspec.UnsetType | None = msgspec.UNSET
    cwd: str = ""
    message: _Message | None = None


_decode = msgspec.json.Decoder(_Line).decode


def working_directories(near: Iterable[Path] = ()) -> dict[Path, datetime]:
    """Each folder in which pi has run, and when it last did. `near` may keep their own sessions."""
    found: dict[Path, datetime] = {}
    for path in transcript_files(near):
        with contextlib.suppress(OSError, ValueError, RecursionError), path.open("rb") as file:
            header = _decode(file.readline(_MAX_HEADER_BYTES))
            if header.type == "session" and os.path.isabs(header.cwd) and "\0" not in header.cwd:
                written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                found[Path(header.cwd)] = max(written, found.get(Path(header.cwd), written))
    return found


def prompt_for(
    entry: Entry, session: str | None = None, project: Path | None = None
) -> Prompt | None:
    """What the person had asked when the agent wrote `entry`; None if no transcript shows it.

    Sessions that start in the same minute share a tag, so without the full id the call that
    holds the entry's text decides. For an entry edited since, the time of the call does.
    """
    if entry.by_person or not entry.when or (entry.session == UNKNOWN_TAG and not session):
        return None
    # A stamp is cut to the second, so the call can seem to come just after it.
    written, wanted = entry.when.timestamp() + 1, _words(entry.text)
    exact, timely = [], []
    for path in transcript_files([project] if project else []):
        id = path.stem.partition("_")[2]
        if id != session if session else Actor(Who.AGENT, session=id).tag != entry.session:
            continue
        for at, call, prompt in _writes(path, id):
            if at <= written and wanted in _words(_text_of(call)):
                exact.append((at, prompt))
            elif 0 <= written - at <= _CALL_SECONDS:
                timely.append((at, prompt))
    if not exact and len({prompt.session for _, prompt in timely}) != 1:
        return None
    return max(exact or timely, key=lambda pair: pair[0])[1]


def _writes(path: Path, session: str) -> Iterator[tuple[float, _Block, Prompt]]:
    """Each call that writes memory, with the last prompt on its branch of the conversation."""
    prompts: dict[str | None, Prompt | None] = {}
    prompt = None
    for line in _lines(path):
        if line.parent_id is not msgspec.UNSET:  # The first format was a list, not a tree.
            prompt = prompts.get(line.parent_id, prompt) if line.parent_id else None
        message = line.message or _Message()
        content = message.content or []
        blocks = [_Block("text", content)] if isinstance(content, str) else content
        if message.role == "user":
            text = "\n".join(block.text or f"[{block.type}]" for block in blocks)
            prompt = Prompt(text, line.timestamp, session, path)
        prompts[line.id] = prompt
        for block in blocks:
            if prompt and block.type == "toolCall" and _WRITING_TOOL.search(block.name):
                yield line.timestamp.timestamp(), block, prompt


def _lines(path: Path) -> Iterator[_Line]:
    with contextlib.suppress(OSError), path.open("rb") as file:
        for raw in file:
            # pi may be writing the last line just now.
            with contextlib.suppress(ValueError, RecursionError):
                yield _decode(raw)


def _text_of(call: _Block) -> str:
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    return "\n".join(value for value in values if isinstance(value, str))


def _words(text: str) -> str:
    return " ".join(composed(text).split())


def transcript_files(projects: Iterable[Path]) -> Iterator[Path]:
    """Everywhere that pi may keep sessions: a change of setting leaves the old ones behind."""
    agent = agent_folder()
    folders = _children(agent / "sessions")
    moved = [os.environ.get("PI_CODING_AGENT_SESSION_DIR"), _session_setting(agent)]
    for project in (Path.home(), *projects):
        chosen = filter(None, [*moved, _session_setting(project / ".pi")])
        folders += [project / os.path.expanduser(folder) for folder in chosen]
    for folder in dict.fromkeys(folders):
        files = (path for path in _children(folder) if path.suffix == ".jsonl")
        yield from filter(os.path.isfile, files)


def _children(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (OSError, ValueError):
        return []


def _session_setting(folder: Path) -> str | None:
    value = read_settings(folder).get("sessionDir")
    return value if isinstance(value, str) else None
