"""What is best archived first, and how much of it gets memory under its budget."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from glmem.context.budget import Tier, signs_of
from glmem.context.render import cost
from glmem.context.snapshot import Context
from glmem.query.language import Facts
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.model import Entry, Scope
from glmem.text.display import counted

_ARCHIVE_NAME_TOKENS = 40
"""The tokens that the snapshot may spend on naming the new note."""


class ArchiveCandidate(NamedTuple):
    entry: Entry
    tokens: int
    """What archiving it frees."""
    reason: str

    def to_json(self) -> dict[str, Any]:
        return self.entry.to_json() | {"tokens": self.tokens, "reason": self.reason}


@dataclass(frozen=True)
class ArchivePlan:
    candidates: Sequence[ArchiveCandidate]
    """The project's MEMORY.md without its pins, the best to archive first."""
    excess: int
    """The tokens that have to go before no long-term entry is left out."""

    @property
    def enough(self) -> Sequence[ArchiveCandidate]:
        """The first candidates that together free the excess; all of them if they cannot."""
        freed = accumulate((candidate.tokens for candidate in self.candidates), initial=0)
        return self.candidates[: sum(total < self.excess for total in freed)]

    @property
    def shortfall(self) -> int:
        """What would still be over with every candidate archived: pins, slots, global and private."""
        return max(0, self.excess - sum(candidate.tokens for candidate in self.candidates))


def archive_plan(context: Context, facts: Facts) -> ArchivePlan:
    """The snapshot's order, backwards."""
    free = {
        entry.line: entry
        for document in context.documents
        if (document.scope, document.name) == (Scope.LOCAL, names.MEMORY)
        for entry in _standing_alone(document)
        if not entry.pinned
    }
    candidates = [
        ArchiveCandidate(entry, cost(entry), _reason(entry, tier, context, facts))
        for tier, ranked in reversed(context.best_first())
        if (ranked.scope, ranked.file) == (Scope.LOCAL, names.MEMORY)
        and (entry := free.pop(ranked.line, None))
    ]
    excess = max(1, context.needed - context.budget) if context.long_term_left_out else 0
    return ArchivePlan(candidates, excess + _ARCHIVE_NAME_TOKENS if excess else 0)


def _standing_alone(document: Document) -> list[Entry]:
    """The entries that can be archived alone: no lead-ins or numbered steps, which others need."""
    parts = [entry for entry in document.entries if entry.part]
    bound = {
        entry.id
        for entry, span in zip(parts, document.locate(parts) if parts else (), strict=True)
        if span.block and (span.block.title or span.block.procedure)
    }
    return [entry for entry in document.entries if entry.id not in bound]


def _reason(entry: Entry, tier: Tier, context: Context, facts: Facts) -> str:
    """Why an entry stands where it does in the list, and whether recall has found it yet."""
    recalls = facts.recalls.get(entry.id, 0)
    reasons = [
        context.overrulings.of(entry) and "overruled",
        *(sign.words for sign in signs_of(entry)),
        tier is Tier.NEWEST and "new",
        facts.is_mine(entry) and "yours",
        f"recalled {counted(recalls, 'time')}" if recalls else "never recalled",
    ]
    return ", ".join(reason for reason in reasons if isinstance(reason, str))
