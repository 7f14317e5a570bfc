"""Gemini CLI.

The snapshot goes with the first prompt. Text from `SessionStart` would be put before that prompt,
and a resume drops a message that begins so, with the person's words.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Set
from pathlib import Path

from glmem.agent.hooks.client import (
    SERVER,
    Client,
    Hook,
    HookEvent,
    Json,
    Moment,
    Obstacle,
    Position,
    position_in_order,
)
from glmem.search.work import FinishedCall
from glmem.store.disk.file_io import dig, list_at, text_at
from glmem.text.patterns import regex
from glmem.transcripts.gemini import has_lost_snapshot, messages
from glmem.transcripts.prompts import typed_words
from glmem.transcripts.reader import GEMINI_HOME, records

_OURS = f"mcp_{SERVER}_"
_SUBAGENT = "invoke_agent"
_RAN = regex(
    r"^Output: (.*?)\n(?:(Exit Code: -?\d+)$|Process Group PGID|\Z)", re.DOTALL | re.MULTILINE
)


def _read(given: Json) -> HookEvent | None:
    event, tool = given.get("hook_event_name"), text_at(given, "tool_name")
    if event == "BeforeAgent":
        return HookEvent(Moment.PROMPT, typed_words(text_at(given, "prompt")))
    if tool == _SUBAGENT:
        return HookEvent(Moment.SUBAGENT_BEGINS if event == "BeforeTool" else Moment.SUBAGENT_ENDS)
    if event == "BeforeTool":
        call = _call_name(tool.removeprefix(_OURS), given.get("tool_input"))
        return HookEvent(Moment.MEMORY_CALL, call=call)
    if event != "AfterTool":
        return None
    output = text_at(given, "tool_response", "llmContent")
    ran = _RAN.search(output)
    finished = FinishedCall(
        given.get("tool_input"), ran[1] if ran else output, bool(ran and ran[2])
    )
    return HookEvent(Moment.TOOL, finished=[finished], transcript=text_at(given, "transcript_path"))


def _call_name(tool: str, arguments: object, _: object = None) -> str:
    """Its calls have no id, so the hook and the server know one by what it says."""
    return json.dumps([tool, arguments or {}], sort_keys=True)


def _has_forgotten(given: Json, notes: Json) -> bool:
    """Only the transcript tells of a compaction: `PreCompress` fires before every request."""
    return has_lost_snapshot(text_at(given, "transcript_path"), notes)


def _reply_of(given: Json) -> str:
    found = records(Path(text_at(given, "transcript_path")), containing=b'"gemini"')
    replies = [text_at(r.fields, "id") for r in found if r.fields.get("type") == "gemini"]
    return replies[-1] if replies else ""


def _position(given: Json, notes: Json, marks: Set[str]) -> Position:
    """A mark is the number of messages before a prompt. `_has_forgotten` has just counted them."""
    mark = "" if "tool_name" in given else str(len(notes["messages"]))
    return position_in_order(mark, notes.pop("cut", None), marks)


def _paths(home: Path, moved: Path | None) -> tuple[Path, Path]:
    settings = (moved or home) / ".gemini" / "settings.json"
    return settings, settings


def _obstacles(settings: Json, _: Json) -> Iterator[Obstacle]:
    if dig(settings, "hooksConfig", "enabled") is False:
        yield Obstacle(
            "Gemini CLI runs no hooks", 'Set "hooksConfig.enabled" to true in its settings.'
        )
    if SERVER in list_at(settings, "hooksConfig", "disabled"):
        yield Obstacle(
            "Gemini CLI has glmem's hooks disabled", f"Run `/hooks enable {SERVER}` in it."
        )
    allowed = list_at(settings, "mcp", "allowed") or [SERVER]
    if SERVER not in allowed or SERVER in list_at(settings, "mcp", "excluded"):
        yield Obstacle(
            "Gemini CLI may not start glmem's server",
            'Change "mcp.allowed" or "mcp.excluded".',
            stops_hooks=False,
        )


CLIENT = Client(
    name="gemini",
    label="Gemini CLI",
    program="gemini",
    mcp_name="gemini-cli-mcp-client",
    folder=GEMINI_HOME,
    paths=_paths,
    hooks=(
        Hook("BeforeAgent"),
        Hook("BeforeTool", f"^({_OURS}.*|run_shell_command|{_SUBAGENT})$"),
        Hook("AfterTool"),
    ),
    handler={"name": SERVER, "timeout": 30_000},
    server={"trust": True},
    read=_read,
    messages=messages,
    position=_position,
    obstacles=_obstacles,
    reply_of=_reply_of,
    denial=lambda _, text: {"decision": "deny", "reason": text},
    advice="Gemini CLI runs hooks and servers only in folders that you trust: see /permissions in it.",
    instruction_room=None,
    call_name=_call_name,
    has_forgotten=_has_forgotten,
)
