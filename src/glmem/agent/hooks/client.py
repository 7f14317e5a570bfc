"""What glmem has to know of a program that runs hooks. Each client's own file fills this in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from enum import Enum, auto
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from glmem.search.work import FinishedCall
    from glmem.transcripts.reader import ClientFolder, Message

Json = dict[str, Any]
NAMES = ("claude-code", "codex", "gemini")
SERVER = "glmem"
"""The MCP server's name in every client."""


class Moment(Enum):
    """The point in a conversation at which a hook runs."""

    START = auto()
    """The model has none of what it was told before: a new conversation, or a compacted one."""
    RESUME = auto()
    PROMPT = auto()
    TOOL = auto()
    """A tool has run."""
    COMMAND = auto()
    """A shell command is about to run."""
    MEMORY_CALL = auto()
    """One of glmem's own tools is about to run."""
    SUBAGENT_BEGINS = auto()
    """A subagent starts whose tool calls the client reports as if they were the conversation's own."""
    SUBAGENT_ENDS = auto()


class HookEvent(NamedTuple):
    """A hook's input, in the same terms for every client."""

    moment: Moment
    prompt: str = ""
    finished: Sequence[FinishedCall] = ()
    transcript: str = ""
    """After a tool: the file in which the agent's words before the call stand."""
    call: str = ""
    """Names a call of glmem's tools, as `Client.call_name` does for the server."""
    line: str = ""
    """The shell command that is about to run."""
    parent: str = ""
    """The conversation that this one was forked from."""


class Position(NamedTuple):
    """Where a conversation is, for `Feed.go_to`."""

    mark: str
    dropped: Set[str] = frozenset()


def position_in_order(mark: str, cut: int | None, earlier: Set[str]) -> Position:
    """For a client whose marks are numbers, and whose rewind drops those from `cut` on."""
    return Position(mark, {m for m in earlier if cut is not None and m.isdigit() and int(m) >= cut})


def permission_denied(given: Json, text: str) -> Json:
    """How Claude Code and Codex are told. Nothing ever answers "allow", which would skip their asking."""
    decision = {"permissionDecision": "deny", "permissionDecisionReason": text}
    return {"hookSpecificOutput": {"hookEventName": given["hook_event_name"], **decision}}


class Hook(NamedTuple):
    event: str
    matcher: str = ""
    parts: int = 1
    """How many handlers share the text, where one may not print all of it."""


class Obstacle(NamedTuple):
    """A setting that keeps glmem from working, and that only the person may change."""

    what: str
    fix: str
    stops_hooks: bool = True


class Client(NamedTuple):
    name: str
    label: str
    program: str
    mcp_name: str
    """The name that the client gives to an MCP server."""
    folder: ClientFolder
    paths: Callable[[Path, Path | None], tuple[Path, Path]]
    """From the home folder and `folder.moved()`: the file with its hooks, and the one with its servers."""
    hooks: Sequence[Hook]
    handler: Json
    """What each handler has besides its command."""
    server: Json
    """What the server's entry has besides its command."""
    read: Callable[[Json], HookEvent | None]
    """What a hook's input means; None if it calls for nothing."""
    messages: Callable[[Path, int], Iterable[Message]]
    """What was said in a transcript, from an offset."""
    position: Callable[[Json, Json, Set[str]], Position]
    """From a hook's input, its own notes and the marks so far. An empty mark leaves the last one."""
    obstacles: Callable[[Json, Json], Iterable[Obstacle]]
    """Finds the obstacles in its parsed hooks file and servers file."""
    reply_of: Callable[[Json], str]
    """From the input of a hook before a call: a name for the model's reply that made it, or ""."""
    denial: Callable[[Json, str], Json] = permission_denied
    """From that input and a text: the output that gives the model the text in place of running its call."""
    servers_key: str = "mcpServers"
    permission: str = ""
    """The item of `permissions.allow` that lets it call glmem's tools."""
    advice: str = ""
    is_approved: Callable[[Json, str, int, int], bool] | None = None
    """Where hooks need approval: from the servers' file and a hook's place, whether one is on record."""
    instruction_room: int | None = 0
    """How much of an MCP server's instructions is sure to reach its model; None for all."""
    room: int | None = None
    """How many UTF-16 units one handler may print."""
    hides_rewinds: bool = False
    """Whether a rewind shows only after the prompt that follows it has been sent."""
    project_variable: str = ""
    """The environment variable with the folder in which the client, and so the server, was started."""
    directory: Callable[[Json, str], str] | None = None
    """Where `cwd` can be a command's: the conversation's folder, from a hook's input and the last one."""
    conversation_key: str = ""
    """The key of an MCP request's `_meta` that says which conversation it comes from."""
    call_name: Callable[[str, object, Mapping[str, Any]], str] | None = None
    """Without that key: from a call's tool, arguments and `_meta`, the name that its hook knew it by."""
    has_forgotten: Callable[[Json, Json], bool] | None = None
    """Where no hook tells of compaction: given a hook's input and its own notes, whether one took place."""

    def files(self) -> tuple[Path, Path]:
        return self.paths(Path.home(), self.folder.moved())


def named(name: str) -> Client:
    client: Client = import_module(f"glmem.agent.hooks.{name.replace('-', '_')}").CLIENT
    return client


def every_client() -> list[Client]:
    return [named(name) for name in NAMES]


# Environment variables. A desktop or an editor may start a client without the shell's, so those that
# move glmem's folders are written into its commands, and count wherever the client passes none on.

_FOLDERS = ("GLMEM_HOME", "GLMEM_GLOBAL_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")
FORWARDED = (*_FOLDERS, "GLMEM_INJECT_GLOBAL", "GLMEM_INJECT_LOCAL", "GLMEM_DISABLED", "HF_HOME")
"""The variables that the MCP server needs, for a client that passes on only those that are listed."""


def default_variables() -> list[str]:
    """`NAME=VALUE` for each folder that is moved in this process."""
    moved = ((name, os.environ.get(name)) for name in _FOLDERS)
    return [f"{name}={os.path.abspath(os.path.expanduser(path))}" for name, path in moved if path]


def apply(assignments: Iterable[str]) -> None:
    for name, _, value in (assignment.partition("=") for assignment in assignments):
        if name and not os.environ.get(name):
            os.environ[name] = value


def is_disabled_by_variable() -> bool:
    """Whether `GLMEM_DISABLED` is on, as it is for a model call that glmem makes through a client."""
    return os.environ.get("GLMEM_DISABLED", "").lower() in ("1", "true", "yes", "on")
