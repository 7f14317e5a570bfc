"""A tool and its reply. One struct gives both the JSON Schema of a tool's arguments and their check."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Generic, TypeVar

import msgspec

from glmem.agent.session import Session
from glmem.store.errors import RefusedError
from glmem.text.display import counted, excerpt
from glmem.text.patterns import regex

# What a tool answers, and the cutting that keeps an answer within pi's limits.

# pi allows 50 KB and 2,000 lines. The rest is room for how to read on, and for warnings.
_PAGE_BYTES = 46_000
_PAGE_LINES = 1980
_MAX_WARNINGS = 3
_WARNING_WIDTH = 300
# A very long line counts as several, so that paging by line reaches the end of any file.
_LINE = regex(rb"[^\n]{1,8000}[\x80-\xbf]{0,3}\n?|\n")


@dataclass(frozen=True)
class Reply:
    text: str
    error: bool = False
    data: Any = None
    """The same answer for programs, as JSON values."""

    def to_json(self) -> dict[str, Any]:
        return {"text": self.text, "error": self.error, "data": self.data}

    def with_warnings(self, warnings: Sequence[str]) -> Reply:
        lines = [f"Warning: {excerpt(w, _WARNING_WIDTH)}" for w in warnings[:_MAX_WARNINGS]]
        if (more := len(warnings) - len(lines)) > 0:
            lines.append(f"({counted(more, 'more warning')}: see `glmem doctor`.)")
        text = "\n\n".join([self.text, "\n".join(lines)]) if lines else self.text
        # A file's name can hold bytes that are not UTF-8, which no transport can send.
        return replace(self, text=text.encode(errors="replace").decode())


@dataclass(frozen=True)
class Page:
    text: str
    start: int
    end: int
    """The bytes of the content that `text` shows."""


def page(
    content: bytes,
    offset: int,
    show: Callable[[int, int], str] | None = None,
    below: Callable[[int, int], str] = lambda _start, _end: "",
) -> Page:
    """As much as fits from line `offset` on, saying how to get the rest.

    `show` gives the text for a range of bytes, and `below` what must be on the same page as that.
    """
    lines = islice(_LINE.finditer(content), min(offset - 1, len(content)), None)
    spans = [line.span() for line in islice(lines, _PAGE_LINES)]
    if not spans:
        raise RefusedError(f"offset {offset} is past the end. Start again from offset 1.")
    start = spans[0][0]
    spans = [span for span in spans if span[1] - start <= _PAGE_BYTES]
    while True:
        end, following = spans[-1][1], offset + len(spans)
        text = show(start, end) if show else content[start:end].decode(errors="replace")
        notes = below(start, end)
        # Even without notes it may not fit: dots take more bytes than short passwords do.
        is_short = len(spans) + notes.count("\n") <= _PAGE_LINES
        if len(spans) == 1 or (is_short and len((text + notes).encode()) <= _PAGE_BYTES):
            break
        spans = spans[: len(spans) * 3 // 4]
    text = text.replace("\r\n", "\n")
    if notes:
        text = text.removesuffix("\n") + f"\n\n{notes}"
    if end < len(content):
        text = text.removesuffix("\n") + (
            f"\n\n[Lines {offset}-{following - 1}; {counted(len(content) - end, 'more byte')}. "
            f"Call again with offset={following} to read on.]"
        )
    return Page(text, start, end)


def fitting(blocks: Iterable[str]) -> list[str]:
    """The first blocks that fit in one reply, with a blank line between each two."""
    taken, size, lines = [], 0, 0
    for block in blocks:
        size += len(block.encode(errors="replace")) + 2
        lines += block.count("\n") + 2
        if size > _PAGE_BYTES or lines > _PAGE_LINES:
            break
        taken.append(block)
    return taken


# A tool and its arguments.

_SCHEMA_KEYS = ("type", "enum", "items", "minimum", "description")
_ADDED_BY_CLIENTS = ("wait_for_previous",)
"""Gemini CLI adds this to every tool's schema for its own use, and passes it on."""


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A misspelt name is refused, since ignoring it could send a write to the wrong place."""


A = TypeVar("A", bound=Arguments)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    handler: Callable[[Session, A], Reply]
    read_only: bool = False
    needs_project: bool = True
    destructive: bool = False
    """Whether a call can remove or overwrite text. Saving a correction does not count."""
    idempotent: bool = False
    """Whether the same call made twice leaves memory as it would after one."""

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Only the keywords that every model provider accepts: no references, unions or nulls."""
        whole = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        properties = {name: _plain(field) for name, field in whole["properties"].items()}
        required = {"required": whole["required"]} if whole["required"] else {}
        return {"type": "object", "properties": properties, **required}

    def to_json(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.schema}

    @property
    def usage(self) -> str:
        """Such as `local_scratchpad(action: add|done, text?)`."""
        required = self.schema.get("required", ())
        words = [
            name
            + ("" if name in required else "?")
            + (": " + "|".join(field["enum"]) if "enum" in field else "")
            for name, field in self.schema["properties"].items()
        ]
        return f"{self.name}({', '.join(words)})"

    def parse(self, given: object) -> A:
        if given is None:
            given = {}
        if not isinstance(given, dict):
            raise RefusedError(f"The arguments must be a JSON object. Usage: {self.usage}")
        # Many models fill in an argument that they mean to leave out with null or "".
        optional = self.schema["properties"].keys() - set(self.schema.get("required", ()))
        present = {k: v for k, v in given.items() if k not in optional or v not in (None, "")}
        present = {k: v for k, v in present.items() if k not in _ADDED_BY_CLIENTS}
        try:
            return msgspec.convert(present, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            problem, _, field = str(error).partition(" - at `$.")
            where = f" for `{field[:40]}" if field else ""
            raise RefusedError(f"{problem[:120]}{where}. Usage: {self.usage}") from None


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    field = {"type": "string"} | field.get("anyOf", [{}])[0] | field
    return {key: field[key] for key in _SCHEMA_KEYS if key in field}
