"""Global and per-project memory for coding agents, in plain Markdown."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from glmem.store.errors import GlmemError
    from glmem.store.memory import Memory
    from glmem.store.model import Entry, EntryType, Scope

__version__ = "0.1.0"
__all__ = ["Entry", "EntryType", "GlmemError", "Memory", "Scope", "__version__"]

_HOMES = {
    "Entry": "model",
    "EntryType": "model",
    "GlmemError": "errors",
    "Memory": "memory",
    "Scope": "model",
}


def __getattr__(name: str) -> object:
    # Resolved on first use, so that `glmem --version` and shell completion stay quick.
    if name not in _HOMES:
        raise AttributeError(f"module 'glmem' has no attribute {name!r}")
    return getattr(import_module(f"glmem.store.{_HOMES[name]}"), name)
