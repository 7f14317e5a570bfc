"""A JSON object as people save it, with comments and trailing commas, edited in place."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from glmem.store.format.markdown import newline_of
from glmem.text.patterns import regex

_SKIP = regex(rb"(?:\s++|\xc2\xa0|//[^\n]*+|/\*.*?\*/|```\w*+)*+", re.DOTALL)
_STRING = regex(rb'"(?:[^"\\\n]++|\\.)*+"')
_WORD = regex(rb"[\w.+-]++")
_WORDS = {b"true": True, b"false": False, b"null": None}
_MAX_DEPTH = 50


class JsonError(ValueError):
    def __init__(self, data: bytes, offset: int, reason: str) -> None:
        self.line = data.count(b"\n", 0, offset) + 1
        super().__init__(reason)


class Member(NamedTuple):
    key: str
    value: Any
    key_start: int
    start: int
    end: int


class _Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def peek(self) -> bytes:
        if skipped := _SKIP.match(self.data, self.at):
            self.at = skipped.end()
        return self.data[self.at : self.at + 1]

    def take(self, char: bytes) -> bool:
        found = self.peek() == char
        self.at += found
        return found

    def fail(self, reason: str) -> JsonError:
        return JsonError(self.data, min(self.at, len(self.data.rstrip())), reason)

    def members(self, depth: int) -> list[Member]:
        found = []
        while not self.take(b"}"):
            if self.peek() != b'"':
                raise self.fail("expected a key in double quotes, or }")
            key_start, key = self.at, self.value(depth)
            if not self.take(b":"):
                raise self.fail("expected a colon")
            self.peek()
            start, value = self.at, self.value(depth)
            found.append(Member(key, value, key_start, start, self.at))
            if not self.take(b",") and self.peek() != b"}":
                raise self.fail("expected a comma or }")
        return found

    def items(self, depth: int) -> list[Member]:
        found = []
        while not self.take(b"]"):
            start, value = self.at, self.value(depth)
            found.append(Member("", value, start, start, self.at))
            if not self.take(b",") and self.peek() != b"]":
                raise self.fail("expected a comma or ]")
        return found

    def value(self, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise self.fail("nested too deeply")
        if self.take(b"{"):
            return {member.key: member.value for member in self.members(depth + 1)}
        if self.take(b"["):
            return [item.value for item in self.items(depth + 1)]
        token = _STRING.match(self.data, self.at) or _WORD.match(self.data, self.at)
        if token is None:
            raise self.fail("expected a value")
        word = token[0].lower()
        try:
            value = (
                _WORDS[word] if word in _WORDS else json.loads(token[0].decode(errors="replace"))
            )
        except ValueError:
            raise self.fail("this is not a JSON value") from None
        self.at = token.end()
        return value


def members(data: bytes) -> list[Member]:
    """The members of the object that `data` holds. Raises JsonError."""
    reader = _Reader(data)
    if not reader.take(b"{"):
        raise reader.fail("expected {" if data.strip() else "the file is empty")
    found = reader.members(0)
    if reader.peek():
        raise reader.fail("unexpected text after the closing }")
    return found


def container(data: bytes, path: Sequence[str | int]) -> tuple[list[Member], int, int]:
    """What the object or array at `path` holds, and the span between its brackets."""
    reader = _Reader(data)
    if path:
        outer, last = container(data, path[:-1])[0], path[-1]
        reader.at = outer[index_of(outer, last)].start
    is_object = reader.take(b"{") or not reader.take(b"[")
    start = reader.at
    return reader.members(0) if is_object else reader.items(0), start, reader.at - 1


def index_of(found: Sequence[Member], key: str | int) -> int:
    """The position of the member with this name. Of two with one name, the last counts."""
    return key if isinstance(key, int) else max(n for n, m in enumerate(found) if m.key == key)


def comma_after(data: bytes, member: Member) -> int | None:
    reader = _Reader(data, member.end)
    return reader.at if reader.peek() == b"," else None


def loads(data: bytes) -> dict[str, Any]:
    return {member.key: member.value for member in members(data)}


def set_member(data: bytes, key: str, value: object) -> bytes:
    """Set every member that is named `key` in any letter case, or add one. None removes them."""
    found = members(data)
    named = [member for member in found if member.key.casefold() == key.casefold()]
    if value is None:
        while named:
            data = _without(data, found, named.pop())
            found = members(data)
        return data
    encoded = json.dumps(value).encode()
    if named:
        starts, ends = [0, *(m.end for m in named)], [*(m.start for m in named), len(data)]
        return encoded.join(data[start:end] for start, end in zip(starts, ends, strict=True))
    addition = json.dumps(key).encode()
    if not found:
        reader = _Reader(data)
        reader.take(b"{")
        return data[: reader.at] + addition + b":" + encoded + data[reader.at :]
    last = found[-1]
    lead = data[data.rfind(b"\n", 0, last.key_start) + 1 : last.key_start]
    space = b" " if data[last.start - 1 : last.start] == b" " else b""
    gap = space if lead.strip() else newline_of(data) + lead
    return data[: last.end] + b"," + gap + addition + b":" + space + encoded + data[last.end :]


def _without(data: bytes, found: list[Member], member: Member) -> bytes:
    reader = _Reader(data, member.end)
    start = len(data[: member.key_start].rstrip(b" \t"))
    if reader.take(b","):
        return data[:start] + data[member.end : reader.at - 1] + data[reader.at :]
    if len(found) == 1:
        return data[:start] + data[member.end :]
    reader.at = found[-2].end
    reader.take(b",")
    between = data[reader.at : member.key_start]
    return data[: reader.at - 1] + (between if between.strip() else b"") + data[member.end :]
