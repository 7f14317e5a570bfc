"""The commands that a client is given, bound to this installation's interpreter."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator

from glmem.agent.hooks import environment
from glmem.agent.hooks.client import Client, Hook, Json
from glmem.store.disk.detached import python_command
from glmem.store.disk.foreign_files import dig, list_at, text_at

MODULE = "glmem.agent.hooks"


def hook_command(client: Client, part: int = 1) -> list[str]:
    return python_command(MODULE, client.name, str(part), *environment.defaults())


def hook_group(client: Client, hook: Hook) -> Json:
    commands = (_for_shell(hook_command(client, n + 1)) for n in range(hook.parts))
    handlers = [{"type": "command", "command": command, **client.handler} for command in commands]
    return ({"matcher": hook.matcher} if hook.matcher else {}) | {"hooks": handlers}


def server_entry(client: Client) -> Json:
    defaults = [f"--env={assignment}" for assignment in environment.defaults()]
    python, *arguments = python_command("glmem", "mcp", *defaults)
    return {"command": python, "args": arguments, **client.server}


def is_our_server(entry: object) -> bool:
    """Whether `glmem install` wrote it, and not the person."""
    _, *ours = python_command("glmem", "mcp")
    return list_at(entry, "args")[: len(ours)] == ours


def our_handlers(settings: Json) -> Iterator[tuple[str, int, int]]:
    """The event, group and position of each of glmem's hooks."""
    events = dig(settings, "hooks")
    for event in events if isinstance(events, dict) else ():
        for number, group in enumerate(list_at(events, event)):
            for position, handler in enumerate(list_at(group, "hooks")):
                if f" -m {MODULE} " in text_at(handler, "command"):
                    yield event, number, position


def _for_shell(command: list[str]) -> str:
    if sys.platform == "win32":  # Forward slashes pass through Git Bash, cmd and PowerShell alike.
        words = (word.replace("\\", "/") for word in command)
        return " ".join(f'"{word}"' if " " in word else word for word in words)
    # Status 2 blocks a prompt, and in Gemini CLI so does the 127 of an interpreter that is gone.
    return f"{shlex.join(command)} || exit 1"
