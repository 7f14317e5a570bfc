"""What the readers of all clients give: a conversation, and what was said in it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

T = TypeVar("T")

_HEADER_LINES = 200


class Message(NamedTuple):
    line: int
    """Its line in the file, from 1. Clients only append, so this tells how far one has read."""
    by_user: bool
    text: str
    day: str


@dataclass(frozen=True)
class Conversation:
    client: str
    id: str
    path: Path
    directory: str
    """Where the client was started."""
    read: Callable[[Path], Iterator[Message]]

    @property
    def key(self) -> str:
        return f"{self.client} {self.id}"


class Block(msgspec.Struct):
    type: str = ""
    text: str = ""


Content = str | list[Block] | None


def texts_in(content: Content) -> list[str]:
    """Without thinking, images, tool calls and their results."""
    if isinstance(content, str):
        return [content]
    kinds = ("text", "Text", "input_text", "output_text")
    return [block.text for block in content or () if block.type in kinds]


def records(path: Path, shape: type[T]) -> Iterator[tuple[int, T]]:
    """The numbered lines that have this shape. The client may be writing the last one just now."""
    decode = msgspec.json.Decoder(shape).decode
    with contextlib.suppress(OSError), path.open("rb") as file:
        for number, raw in enumerate(file, 1):
            try:
                record = decode(raw)
            except (ValueError, RecursionError):
                continue
            yield number, record


def header(path: Path, shape: type[T], is_header: Callable[[T], object]) -> T | None:
    start = (record for _, record in islice(records(path, shape), _HEADER_LINES))
    return next(filter(is_header, start), None)
