"""Claude Code."""

from __future__ import annotations

import os
from collections.abc import Iterator, Set
from pathlib import Path

from glmem.agent.hooks.client import Client, Hook, HookEvent, Json, Moment, Obstacle, Position
from glmem.search.work import FinishedCall
from glmem.store.disk.file_io import dig, list_at, text_at
from glmem.text.patterns import regex
from glmem.transcripts.claude_code import decode, directory_of, rewound_prompts
from glmem.transcripts.prompts import request_of
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER, Message, records

_TOOLS = "mcp__glmem"
# One handler may print 10,000 characters, and the default budget is 32,000.
_PARTS = 5
_STARTED_IN = "CLAUDE_PROJECT_DIR"
_WORKTREE = regex(r".*[/\\]\.claude[/\\]worktrees[/\\][^/\\]+")


def _read(given: Json) -> HookEvent | None:
    match given.get("hook_event_name"):
        case "SessionStart":
            return HookEvent(Moment.RESUME if given.get("source") == "resume" else Moment.START)
        case "SubagentStart":  # Also when one that had ended is given more to do.
            return HookEvent(Moment.RESUME)
        case "UserPromptSubmit":
            request = request_of(text_at(given, "prompt"), Path(text_at(given, "cwd")))
            return HookEvent(Moment.PROMPT, request)
        case "PreToolUse":
            return HookEvent(Moment.MEMORY_CALL, call=text_at(given, "tool_use_id"))
        case "PostToolBatch":
            calls = map(_finished, list_at(given, "tool_calls"))
            return HookEvent(Moment.TOOL, finished=list(calls), transcript=_transcript(given))
        case "PostToolUse" | "PostToolUseFailure" if not given.get("is_interrupt"):
            # Settings that an earlier release wrote ask for these.
            return HookEvent(
                Moment.TOOL, finished=[_finished(given)], transcript=_transcript(given)
            )
    return None


def _finished(call: object) -> FinishedCall:
    error = text_at(call, "error")
    output = error or text_at(call, "tool_response") or text_at(call, "tool_response", "stdout")
    has_failed = bool(error) or output.startswith("Exit code ")
    return FinishedCall(dig(call, "tool_input"), output, has_failed)


def _transcript(given: Json) -> str:
    """A subagent's hooks name its parent's file, and its own is in a folder beside that."""
    path, agent = text_at(given, "transcript_path"), text_at(given, "agent_id")
    return f"{path.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl" if agent else path


def _messages(path: Path, start: int) -> Iterator[Message]:
    lines = records(path, start)
    if path.parent.name == "subagents":  # There the side chain is the conversation.
        lines = (line._replace(fields=line.fields | {"isSidechain": False}) for line in lines)
    return decode(lines)


def _reply_of(given: Json) -> str:
    call = text_at(given, "tool_use_id").encode(errors="replace")
    found = records(Path(text_at(given, "transcript_path")), containing=call) if call else ()
    return next(filter(None, (text_at(record.fields, "message", "id") for record in found)), "")


def _directory(given: Json, last: str) -> str:
    """A subagent can have a worktree of its own, of which only `cwd` tells."""
    cwd, start = text_at(given, "cwd"), os.environ.get(_STARTED_IN, "")
    if worktree := _WORKTREE.match(cwd):
        return worktree[0]
    return directory_of(Path(text_at(given, "transcript_path")), (start, cwd, last)) or start


def _position(given: Json, notes: Json, _: Set[str]) -> Position:
    """A mark is a prompt's id. The snapshot has none, since no rewind drops the text of a start."""
    path, dropped = text_at(given, "transcript_path"), set[str]()
    if "read" in notes and not text_at(given, "agent_id"):
        dropped, notes["read"] = rewound_prompts(Path(path), notes["read"])
    notes.setdefault("read", os.path.getsize(path) if os.path.isfile(path) else 0)
    is_start = given["hook_event_name"].endswith("Start")
    return Position("" if is_start else text_at(given, "prompt_id"), dropped)


def _paths(home: Path, moved: Path | None) -> tuple[Path, Path]:
    folder = moved or home / CLAUDE_CODE_FOLDER.usual
    return folder / "settings.json", (moved or home) / ".claude.json"


def _obstacles(settings: Json, _: Json) -> Iterator[Obstacle]:
    if settings.get("disableAllHooks") is True:
        yield Obstacle("Claude Code runs no hooks", 'Remove "disableAllHooks" from its settings.')
    if {_TOOLS, f"{_TOOLS}__*", "mcp__*"} & set(map(str, list_at(settings, "permissions", "deny"))):
        yield Obstacle(
            "Claude Code denies glmem's tools",
            'Remove that rule from "permissions.deny".',
            stops_hooks=False,
        )


CLIENT = Client(
    name="claude-code",
    label="Claude Code",
    program="claude",
    mcp_name="claude-code",
    folder=CLAUDE_CODE_FOLDER,
    paths=_paths,
    hooks=(
        Hook("SessionStart", parts=_PARTS),
        Hook("SubagentStart", parts=_PARTS),
        Hook("UserPromptSubmit"),
        Hook("PreToolUse", f"^(Bash|PowerShell|{_TOOLS}__.*)$"),
        Hook("PostToolBatch"),
    ),
    handler={"timeout": 30},
    # Without alwaysLoad it neither waits for the server nor shows the model its tools.
    server={"type": "stdio", "alwaysLoad": True},
    read=_read,
    messages=_messages,
    position=_position,
    obstacles=_obstacles,
    reply_of=_reply_of,
    permission=_TOOLS,
    advice="Claude Code's own memory runs beside glmem's unless you turn it off.\n"
    'For that, set "autoMemoryEnabled": false in its settings.json.\n'
    "`glmem import claude-code` copies in what it knows of a project.",
    instruction_room=2000,
    room=9_900,
    hides_rewinds=True,
    project_variable=_STARTED_IN,
    directory=_directory,
    call_name=lambda _, __, meta: str(meta.get("claudecode/toolUseId", "")),
)
