"""One search through every known project."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from glmem.projects.overview import Project, discover, projects
from glmem.recall.highlighting import match_spans
from glmem.recall.hits import Hit
from glmem.store.errors import GlmemError
from glmem.store.memory import Memory
from glmem.store.model import Scope


class Found(NamedTuple):
    project: Project | None
    """None for global memory."""
    hit: Hit


def search_everywhere(
    memory: Memory,
    words: str,
    search: Callable[[Memory, Scope], Sequence[Hit]],
    scopes: Sequence[Scope] = tuple(Scope),
) -> list[Found]:
    """What `search` finds in each store, best first. A project that fails is a warning."""
    found = (
        [Found(None, hit) for hit in search(memory, Scope.GLOBAL)] if Scope.GLOBAL in scopes else []
    )
    discover(memory)
    for project in projects(memory) if Scope.LOCAL in scopes else ():
        if project.vanished:
            continue
        try:
            with Memory(project.path, actor=memory.actor, dirs=memory.dirs) as there:
                if there.local == project.store:
                    found += [Found(project, hit) for hit in search(there, Scope.LOCAL)]
                for warning in there.take_warnings():
                    memory.warn(warning)
        except GlmemError as error:
            memory.warn(f"{project.path} was not searched: {error}")

    # A score depends on what else its store holds, so the matched words count before it.
    def merit(one: Found) -> tuple[int, float]:
        entry = one.hit.entry
        text = "\n".join((entry.trail, *entry.cues, entry.text))
        return len({text[a:b].casefold() for a, b in match_spans(text, words)}), one.hit.score

    return sorted(found, key=merit, reverse=True)
