"""The hook before a shell command, as far as it gets without opening the store.

An agent runs hundreds of commands, and nearly all end here. The conversation's gate is kept in a
file of its own, which the full hook writes whenever it has read the entries.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glmem.store.disk.locations import Dirs, find_project

if TYPE_CHECKING:
    from glmem.context.gate import CommandGate

_EVENTS = ("PreToolUse", "BeforeTool")
_SHELLS = ("Bash", "PowerShell", "run_shell_command")


def command_in(given: Any) -> str | None:
    """The line that is about to run, if that is what a hook's input says. All three clients agree."""
    match given:
        case {"hook_event_name": event, "tool_name": tool, "tool_input": {"command": str(line)}}:
            return line if event in _EVENTS and tool in _SHELLS else None
    return None


def may_run(client: str, raw: bytes) -> bool:
    """Whether a hook's input is about a command that certainly no entry names."""
    try:
        given = json.loads(raw.decode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    if (line := command_in(given)) is None:
        return False
    from glmem.context.gate import CommandGate  # A prompt's hook is spared it.

    dirs, (id, project) = Dirs.default(), _whose(given)
    with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
        whose, signatures, commands = json.loads(_file(dirs, client, id).read_bytes())
        return whose == [id, project] and CommandGate(signatures, commands).lets_pass(line)
    return not (project or _may_have_global_memory(dirs))


def save_gate(dirs: Dirs, client: str, given: Any, gate: CommandGate) -> None:
    """A write that fails, or is read halfway, only sends the next command the long way round."""
    id, project = _whose(given)
    with contextlib.suppress(OSError):
        saved = [[id, project], gate.signatures, gate.commands]
        _file(dirs, client, id).write_text(json.dumps(saved))


def _whose(given: Any) -> tuple[str, str]:
    """The conversation, and the project in which it stands. In another one it may have moved."""
    id = given.get("agent_id") or given.get("session_id")
    return str(id), str(find_project(Path(str(given.get("cwd") or "."))) or "")


def _file(dirs: Dirs, client: str, id: str) -> Path:
    """Beside the conversation's state, so that the two are cleaned up together."""
    name = f"{zlib.crc32(id.encode(errors='replace')):08x}.gate"
    return dirs.data / "conversations" / client / name


def _may_have_global_memory(dirs: Dirs) -> bool:
    """Outside a project glmem keeps no file, and so no gate, unless this setting is there."""
    path = dirs.config / "config.toml"
    return os.path.isfile(path) and b"global_everywhere" in path.read_bytes().replace(b"\0", b"")
