"""What pi's extension sends, checked field by field.

msgspec would do the checking, but importing it costs pi's first prompt about 20 ms.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

_OPS = ("hello", "look", "prompt", "result", "call", "command", "status", "ping", "bye")
_LONGEST_NAME = 200


class Message(NamedTuple):
    op: str
    client: str = ""
    """Tells apart the sessions that share a server."""
    session: str | None = None
    env: Mapping[str, str] | None = None
    trusted: bool = True
    """Whether pi trusts the project."""
    tools: Sequence[str] | None = None
    """The names of all the tools that the model is offered."""
    original: Mapping[str, Any] | None = None
    """Where pi says that another extension's memory tools came from."""
    renew: bool = False
    text: str = ""
    """The prompt, the output of a command that failed, or what follows a slash command."""
    paths: Sequence[str] = ()
    call: str = ""
    """The id of the tool call whose result this is about."""
    name: str = ""
    arguments: object = None
    turn: int | None = None
    """The same for all the calls of one reply."""
    nested: bool = False
    """Whether a script made the call, so that the model does not get its result."""


def _is(kind: type) -> Callable[[object], bool]:
    return lambda value: type(value) is kind


def _all_text(values: Iterable[object]) -> bool:
    return all(map(_is(str), values))


def _is_name(value: object) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_NAME


def _is_source(value: object) -> bool:
    if not (isinstance(value, dict) and "path" in value):
        return False
    return _all_text(value.get(k, "") for k in ("path", "source", "origin", "scope", "baseDir"))


_TEXT, _FLAG = ("text", _is(str)), ("true or false", _is(bool))
_NAME = (f"text of up to {_LONGEST_NAME} characters", _is_name)
_TEXTS = ("a list of texts", lambda value: isinstance(value, list) and _all_text(value))
_RULES: Mapping[str, tuple[str, Callable[[Any], bool]]] = {
    "op": (f"one of {', '.join(_OPS)}", _OPS.__contains__),
    "client": _NAME,
    "session": _NAME,
    "env": ("an object of texts", lambda v: isinstance(v, dict) and _all_text(v.values())),
    "trusted": _FLAG,
    "tools": _TEXTS,
    "original": ("an object with a `path`", _is_source),
    "renew": _FLAG,
    "text": _TEXT,
    "paths": _TEXTS,
    "call": _TEXT,
    "name": _TEXT,
    "nested": _FLAG,
    "turn": ("a whole number", _is(int)),
}


def read_message(raw: object) -> Message:
    """A null counts as left out, and an unknown field is ignored. Raises ValueError."""
    if not isinstance(raw, dict) or raw.get("op") is None:
        raise ValueError("it must be an object with `op`")
    given = {name: raw[name] for name in Message._fields if raw.get(name) is not None}
    for name, (expected, fits) in _RULES.items():
        if name in given and not fits(given[name]):
            raise ValueError(f"`{name}` must be {expected}")
    return Message(**given)
