"""The messages that pi's extension sends."""

from typing import Annotated, Any, Literal

import msgspec

PROTOCOL = 1
"""The version of the messages and their replies. connection.js has the same number."""

_Name = Annotated[str, msgspec.Meta(max_length=200)]


class ToolSource(msgspec.Struct, rename="camel"):
    """Where pi says that a tool came from."""

    path: str
    source: str = ""
    origin: str = ""
    scope: str = ""
    base_dir: str = ""


class BridgeMessage(msgspec.Struct):
    op: Literal["hello", "look", "prompt", "result", "call", "command", "status", "ping", "bye"]
    client: _Name = ""
    """Tells apart the sessions that share a server. Every extension sends one."""
    protocol: int = 0
    """With `hello`: the extension's `PROTOCOL`."""
    session: _Name | None = None
    env: dict[str, str] = {}
    trusted: bool = True
    """Whether pi trusts the project."""
    tools: list[str] | None = None
    """The names of all the tools that the model is offered."""
    original: ToolSource | None = None
    """Where another extension's memory tools came from."""
    renew: bool = False
    """Whether the conversation has lost its past, as in compaction."""
    text: str = ""
    """The prompt, the output of a command that failed, or what follows a slash command."""
    paths: list[str] = []
    call: str = ""
    """The id of the tool call whose result this is about."""
    name: str = ""
    arguments: Any = None
    turn: int | None = None
    """The same for all the calls of one reply."""
    nested: bool = False
    """Whether a script made the call, so that the model does not get its result."""
