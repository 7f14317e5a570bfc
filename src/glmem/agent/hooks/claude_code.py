"""Claude Code."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from glmem.agent.hooks.client import Client, Hook, HookEvent, Json, Moment, Obstacle
from glmem.store.disk.file_io import list_at, text_at
from glmem.transcripts.reader import CLAUDE_CODE_FOLDER

_TOOLS = "mcp__glmem"
# One handler may print 10,000 characters, and the default budget is 32,000.
_PARTS = 5


def _read(given: Json) -> HookEvent | None:
    match given.get("hook_event_name"):
        case "SessionStart":
            return HookEvent(Moment.RESUME if given.get("source") == "resume" else Moment.START)
        case "SubagentStart":  # Also when one that had ended is given more to do.
            return HookEvent(Moment.RESUME)
        case "UserPromptSubmit":
            # The end of a background task arrives as a prompt, which nobody typed.
            prompt = text_at(given, "prompt")
            return HookEvent(
                Moment.PROMPT, "" if prompt.startswith("<task-notification>") else prompt
            )
        case "PreToolUse":
            return HookEvent(Moment.MEMORY_CALL, call=text_at(given, "tool_use_id"))
        case "PostToolUse":
            paths = (text_at(given, "tool_input", key) for key in ("file_path", "notebook_path"))
            return HookEvent(Moment.TOOL, files=[path for path in paths if path])
        case "PostToolUseFailure" if not given.get("is_interrupt"):
            return HookEvent(Moment.TOOL, error=text_at(given, "error"))
    return None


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
        Hook("PreToolUse", f"{_TOOLS}__.*"),
        Hook("PostToolUse", "Read|Edit|MultiEdit|Write|NotebookEdit"),
        Hook("PostToolUseFailure", "Bash|PowerShell"),
    ),
    handler={"timeout": 30},
    # Without alwaysLoad it neither waits for the server nor shows the model its tools.
    server={"type": "stdio", "alwaysLoad": True},
    read=_read,
    obstacles=_obstacles,
    permission=_TOOLS,
    instruction_room=2000,
    room=9_900,
    project_variable="CLAUDE_PROJECT_DIR",
    call_name=lambda _, __, meta: str(meta.get("claudecode/toolUseId", "")),
)
