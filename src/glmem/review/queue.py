"""Every finder run over a memory, with the findings worst first."""

from __future__ import annotations

from collections.abc import Iterable

from glmem.review.finders.bloat import find_bloat
from glmem.review.finders.conflicts import find_conflicts
from glmem.review.finders.damage import find_damage
from glmem.review.finders.duplicates import find_duplicates
from glmem.review.finders.hazards import find_hazards
from glmem.review.finders.places import is_long_term
from glmem.review.finders.stale import find_stale
from glmem.review.finding import Budget, Finding, Kind
from glmem.store.errors import JournalError
from glmem.store.format import checklist
from glmem.store.format.document import Document
from glmem.store.format.names import SCRATCHPAD, holds_entries
from glmem.store.memory import Memory

_UNLIMITED = Budget()
_RANK = {kind: rank for rank, kind in enumerate(Kind)}


def review(
    memory: Memory,
    budget: Budget = _UNLIMITED,
    documents: Iterable[Document] | None = None,
    *,
    dismissed: bool = False,
) -> list[Finding]:
    """The findings that are not dismissed, or with `dismissed` all. Nothing is changed.

    `documents` are the entry files of both stores, if the caller has already read them.
    """
    files = memory.documents() if documents is None else documents
    read = [document for document in files if holds_entries(document.name)]
    entries = [entry for document in read for entry in document.entries]
    tasks = []
    if memory.local:
        read.append(memory.local.read(SCRATCHPAD))
        tasks = checklist.items(read[-1].data)
    findings = [
        *(finding for document in read for finding in find_hazards(document)),
        *(finding for document in read for finding in find_damage(document)),
        *find_conflicts(entries),
        *find_duplicates(entries),
        *(find_stale(entries, memory.directory, memory.project) if memory.project else ()),
        *find_bloat(budget, tasks),
    ]
    hidden = set() if dismissed else _dismissed_keys(memory)
    return sorted((finding for finding in findings if finding.key not in hidden), key=_rank)


def _dismissed_keys(memory: Memory) -> set[str]:
    try:
        return memory.dismissals.keys()
    except JournalError as error:
        memory.warn(f"Dismissed findings are shown again. {error}")
        return set()


def _rank(finding: Finding) -> tuple[int, bool, int, str]:
    """Within a kind, what the agent is told in every session comes first, then the costliest."""
    long_term = any(map(is_long_term, finding.entries))
    return _RANK[finding.kind], not long_term, -finding.tokens, finding.key
