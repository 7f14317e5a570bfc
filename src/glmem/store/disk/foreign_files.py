"""Reading other programs' files, any of which may be missing, huge or no file at all."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_MAX_BYTES = 256 * 1024 * 1024


def read_bytes(path: Path) -> bytes:
    """The file's bytes; empty unless it is a readable, regular file under 256 MB."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size < _MAX_BYTES else b""
    except (OSError, ValueError):
        return b""


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def json_object(path: Path) -> dict[str, Any]:
    """The object in a JSON file; an empty one if the file holds anything else."""
    try:
        value = json.loads(read_text(path))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def dig(value: object, *path: str | int) -> Any:
    """What lies at `path` in another program's data; None if that has some other shape."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: object, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def list_at(value: object, *path: str | int) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []
