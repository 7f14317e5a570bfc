"""Reading other programs' files, any of which may be missing, huge or no file at all."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

_MAX_BYTES = 256 * 1024 * 1024


def read_bytes(path: Path) -> bytes:
    """Nothing, unless it is a regular file of a sane size that can be read."""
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
