"""What is best archived first, and how much of it gets memory under its budget.

Also the two steps by which a person decides what is always told: `promote` and `demote`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

from glmem.context.budget import Tier, signs_of
from glmem.context.render import cost
from glmem.context.snapshot import Context
from glmem.query.language import Facts
from glmem.store.audience import ARCHIVE, long_term_file, why_not_archived
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.store.write.draft import Draft, describe_entries, mark_entries, move_entries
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


# What is always told, and what waits for recall.


def promote(memory: Memory, entries: Sequence[Entry]) -> list[Entry]:
    """Pin entries, and bring those in notes and logs to long-term memory, as one step."""

    def home_of(entry: Entry) -> str:
        is_there = entry.file in names.LONG_TERM
        return entry.file if is_there else long_term_file(memory.store(entry.scope), entry.file)

    if all(entry.pinned and home_of(entry) == entry.file for entry in entries):
        raise RefusedError("That is pinned already, and so told first.")
    return _rank(memory, entries, "Promoted", home_of, pinned=True)


def demote(memory: Memory, entries: Sequence[Entry]) -> list[Entry]:
    """Unpin entries, and archive those in the project's MEMORY.md, as one step."""

    def home_of(entry: Entry) -> str:
        return ARCHIVE if (entry.scope, entry.file) == (Scope.LOCAL, names.MEMORY) else entry.file

    if not any(entry.pinned or home_of(entry) != entry.file for entry in entries):
        why = why_not_archived(entries[0]) or "is not in long-term memory"
        raise RefusedError(f"Not demoted: {describe_entries(entries[:1])} {why}.")
    return _rank(memory, entries, "Demoted", home_of, pinned=False)


def _rank(
    memory: Memory,
    entries: Sequence[Entry],
    verb: str,
    home_of: Callable[[Entry], str],
    *,
    pinned: bool,
) -> list[Entry]:
    stores = {entry.scope: memory.store(entry.scope) for entry in entries}

    def plan(draft: Draft) -> list[Entry]:
        marked = mark_entries(draft, stores, entries, lambda marks: marks._replace(pinned=pinned))
        done = [entry for entry in marked if home_of(entry) == entry.file]
        leaving = [entry for entry in marked if home_of(entry) != entry.file]
        for file in dict.fromkeys(map(home_of, leaving)):
            going = [entry for entry in leaving if home_of(entry) == file]
            done += move_entries(draft, stores, going, stores[Scope.LOCAL], file)
        draft.summary = f"{verb} {describe_entries(entries)}"
        return done

    return memory.change("move", plan, stores=stores.values())
