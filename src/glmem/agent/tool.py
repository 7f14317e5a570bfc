"""What a tool is. One struct gives both the JSON Schema of its arguments and their validation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from glmem.agent.replies import Reply
from glmem.agent.session import Session
from glmem.store.errors import RefusedError

_SCHEMA_KEYS = ("type", "enum", "items", "minimum", "description")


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
        try:
            return msgspec.convert(present, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            problem, _, field = str(error).partition(" - at `$.")
            where = f" for `{field[:40]}" if field else ""
            raise RefusedError(f"{problem[:120]}{where}. Usage: {self.usage}") from None


def _plain(field: dict[str, Any]) -> dict[str, Any]:
    field = {"type": "string"} | field.get("anyOf", [{}])[0] | field
    return {key: field[key] for key in _SCHEMA_KEYS if key in field}
