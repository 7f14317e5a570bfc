"""Codex."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Set
from pathlib import Path

from glmem.agent.hooks.client import (
    FORWARDED,
    Client,
    Hook,
    HookEvent,
    Json,
    Moment,
    Obstacle,
    Position,
    permission_denied,
    position_in_order,
)
from glmem.context.render import HELD_TOO
from glmem.search.work import FinishedCall
from glmem.store.disk.file_io import dig, text_at
from glmem.transcripts.codex import (
    first_dropped_ordinal,
    forked_from,
    has_failed,
    has_snapshot,
    last_ordinal,
    messages,
)
from glmem.transcripts.codex import transcript as described
from glmem.transcripts.prompts import typed_words
from glmem.transcripts.reader import CODEX_FOLDER, records


def _read(given: Json) -> HookEvent | None:
    transcript = Path(text_at(given, "transcript_path"))
    match given.get("hook_event_name"), given.get("source"):
        case "SessionStart", "fork":
            return HookEvent(Moment.RESUME, parent=forked_from(transcript))
        case "SubagentStart", _:
            # It may be given all of its parent's turns, only the last ones, or none.
            parent = forked_from(transcript) if has_snapshot(transcript) else ""
            return HookEvent(Moment.RESUME, parent=parent)
        case "SessionStart", "resume":
            return HookEvent(Moment.RESUME)
        case "SessionStart", _:
            return HookEvent(Moment.START)
        case "UserPromptSubmit", _:
            return HookEvent(Moment.PROMPT, typed_words(text_at(given, "prompt")))
        case "PostToolUse", _:
            # A hook is not told a command's exit code, but the transcript has it.
            failed = has_failed(transcript, text_at(given, "tool_use_id"))
            call = FinishedCall(given.get("tool_input"), text_at(given, "tool_response"), failed)
            return HookEvent(Moment.TOOL, finished=[call], transcript=str(transcript))
    return None


def _reply_of(given: Json) -> str:
    """Its replies have no id, but it counts each one's tokens once all of its calls have ended."""
    path = Path(text_at(given, "transcript_path"))
    counts = records(path, containing=b'"token_count"')
    return str(sum(1 for _ in counts)) if os.path.isfile(path) else ""


def _denial(given: Json, text: str) -> Json:
    """In code mode the reason goes to a script, which may swallow it. Context reaches the model."""
    if text == HELD_TOO or not text_at(given, "tool_use_id").startswith("exec-"):
        return permission_denied(given, text)
    output = permission_denied(given, HELD_TOO)
    output["hookSpecificOutput"]["additionalContext"] = text
    return output


def _directory(given: Json, last: str) -> str:
    """Around a command, `cwd` is that command's `workdir`."""
    if "tool_name" not in given:
        return ""
    found = None if last else described(Path(text_at(given, "transcript_path")))
    return found.directory if found else last


def _position(given: Json, notes: Json, marks: Set[str]) -> Position:
    path = text_at(given, "transcript_path")
    cut = first_dropped_ordinal(Path(path)) if notes.get("path") != path else None
    notes["path"] = path
    return position_in_order("" if "tool_name" in given else last_ordinal(Path(path)), cut, marks)


def _paths(home: Path, moved: Path | None) -> tuple[Path, Path]:
    folder = moved or home / CODEX_FOLDER.usual
    return folder / "hooks.json", folder / "config.toml"


def _is_approved(config: Json, event: str, group: int, position: int) -> bool:
    """Whether the approval is of the hook as it is now, only Codex can tell."""
    place = f"hooks.json:{re.sub('(?<=.)(?=[A-Z])', '_', event).lower()}:{group}:{position}"
    records = dig(config, "hooks", "state")
    return isinstance(records, dict) and any(
        name.endswith(place) and dig(record, "trusted_hash") and record.get("enabled", True)
        for name, record in records.items()
    )


def _obstacles(_: Json, config: Json) -> Iterator[Obstacle]:
    if dig(config, "features", "hooks") is False:
        yield Obstacle(
            "Codex runs no hooks", "Remove `hooks = false` from [features] in its config.toml."
        )


CLIENT = Client(
    name="codex",
    label="Codex",
    program="codex",
    mcp_name="codex-mcp-client",
    folder=CODEX_FOLDER,
    paths=_paths,
    servers_key="mcp_servers",
    hooks=(
        Hook("SessionStart"),
        Hook("SubagentStart"),
        Hook("UserPromptSubmit"),
        Hook("PreToolUse", "Bash"),
        Hook("PostToolUse"),
    ),
    # Without a limit of 0 it cuts the middle out of a text of over 10,000 bytes.
    handler={"timeout": 30, "additionalContextLimit": 0},
    server={
        "env_vars": [*FORWARDED, CODEX_FOLDER.variable],
        "required": True,  # Or it begins before the server has started.
        "omit_tools_from": ["deferred"],  # Or the model has to search for the tools.
        "default_tools_approval_mode": "approve",
    },
    read=_read,
    messages=messages,
    position=_position,
    directory=_directory,
    obstacles=_obstacles,
    reply_of=_reply_of,
    denial=_denial,
    advice="Start Codex and approve glmem's hooks with /hooks: until then it skips them silently. "
    "Run `glmem uninstall codex` before you remove glmem, since Codex does not start without the server.",
    is_approved=_is_approved,
    conversation_key="threadId",
)
