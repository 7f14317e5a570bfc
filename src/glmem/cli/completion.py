"""What the shell offers for ids, types, notes, slots, tools and queries."""

from __future__ import annotations

import contextlib
import os
from itertools import islice
from typing import TYPE_CHECKING

import typer

from glmem.store.errors import GlmemError
from glmem.text.display import excerpt

if TYPE_CHECKING:
    from glmem.store.memory import Memory

_MOST_IDS = 200


def _bash_words() -> list[str]:
    """The line, if bash is completing. It breaks words at a colon: `type:b` is `type`, `:` and `b`."""
    is_bash = os.environ.get("_GLMEM_COMPLETE") == "complete_bash"
    return os.environ.get("COMP_WORDS", "").split() if is_bash else []


def step_past_colon() -> None:
    """Straight after `type:`, bash says that the colon is being completed, but inserts after it."""
    if (words := _bash_words()) and words[(at := int(os.environ["COMP_CWORD"])) :] == [":"]:
        os.environ["COMP_CWORD"] = str(at + 1)


def _memory(context: typer.Context) -> Memory:
    """No callback runs while the shell completes, so -C has not been acted on."""
    from glmem.store.memory import Memory

    return Memory(os.path.expanduser(context.find_root().params.get("directory") or "."))


def _described(text: str) -> str:
    """typer writes a description into a line of shell code, so only harmless characters stay."""
    from glmem.safety.secrets import mask

    words = "".join(c if c.isalnum() or c in ".,/-_" else " " for c in mask(text[:2000]))
    return excerpt(words, 50)


def ids(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    with contextlib.suppress(GlmemError, OSError), _memory(context) as memory:
        entries = (entry for document in memory.documents() for entry in document.entries)
        found = islice((entry for entry in entries if entry.id.startswith(incomplete)), _MOST_IDS)
        return [(entry.id, _described(entry.text)) for entry in found]
    return []


def types(incomplete: str) -> list[str]:
    from glmem.store.model import EntryType

    return [type.value for type in EntryType if type.startswith(incomplete)]


def ids_then_type(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    is_first = not (context.params.get("words") or context.params.get("where"))
    names = [] if is_first else [(name, "type") for name in [*types(""), "none"]]
    return [pair for pair in names if pair[0].startswith(incomplete)] or ids(context, incomplete)


def files(context: typer.Context, incomplete: str) -> list[str]:
    with contextlib.suppress(GlmemError, OSError), _memory(context) as memory:
        names = memory.store("local").scan().files
        # A repository can bring any name, and typer does not quote what it hands to the shell.
        plain = (name for name in names if all(c.isalnum() or c in "./-_ " for c in name))
        found = sorted(name for name in plain if name.startswith(incomplete))
        return [name.replace(" ", "\\ ") for name in found] if _bash_words() else found
    return []


def _titles(context: typer.Context, folder: str, incomplete: str) -> list[str]:
    found = files(context, folder + incomplete)
    return [name.removeprefix(folder).removesuffix(".md") for name in found]


def notes(context: typer.Context, incomplete: str) -> list[str]:
    return _titles(context, "notes/", incomplete)


def slots(context: typer.Context, incomplete: str) -> list[str]:
    return _titles(context, "slots/", incomplete)


def tools(incomplete: str) -> list[str]:
    from glmem.agent.registry import TOOLS

    return [name for name in TOOLS if name.startswith(incomplete)]


def query(incomplete: str) -> list[str]:
    from glmem.query.hints import completions

    words = _bash_words()[: int(os.environ.get("COMP_CWORD") or 0)]
    if len(words) > 1 and words[-1] == ":":
        key = f"{words[-2]}:"
        return [term.removeprefix(key) for term in completions(key + incomplete)]
    return completions(incomplete)
