"""Which tools work where, and their definitions, without the code that runs them.

pi's first prompt waits for the definitions, and that code takes a third of the child's start to
import. `python -m tests.support.tool_reference` writes catalogue.json from the registry.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from glmem.store.memory import Memory

FILE = Path(__file__).with_suffix(".json")


@cache
def _catalogue() -> dict[str, Any]:
    return dict(json.loads(FILE.read_bytes()))


def definitions() -> Mapping[str, Mapping[str, Any]]:
    """Each tool as a model is told about it, by name."""
    return dict(_catalogue()["definitions"])


def offered_names(memory: Memory) -> list[str]:
    """The tools that work here: outside a project none, unless `global_everywhere` is set."""
    if memory.local:
        return list(definitions())
    return list(_catalogue()["without_project"]) if memory.config.global_everywhere else []
