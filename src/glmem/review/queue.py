"""Every finder run over a memory, with the findings worst first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from glmem.review.conflicts import find_conflicts
from glmem.review.duplicates import find_duplicates
from glmem.review.finding import (
    Budget,
    Choice,
    Finding,
    Kind,
    about_entries,
    is_long_term,
    key_of,
    tokens_of,
)
from glmem.review.hazards import find_damage, find_hazards
from glmem.review.instructions import find_overlaps
from glmem.review.overruled import Overrulings, pair_key
from glmem.review.stale import Checkout, gone_files
from glmem.safety.secrets import mask
from glmem.store.errors import JournalError
from glmem.store.format import checklist
from glmem.store.format.checklist import Item
from glmem.store.format.document import Document, saved_at
from glmem.store.format.names import SCRATCHPAD, holds_entries
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.display import compact, counted, excerpt
from glmem.text.tokens import estimate_tokens

# Entries that cannot both hold.


def find_contradictions(entries: Sequence[Entry], overrulings: Overrulings) -> Iterator[Finding]:
    """Each overruled entry with the later one, and the conflicts in which time decides nothing.

    Two values saved on one day, or one for all projects and one for this, are a conflict.
    """
    in_conflict: set[str] = set()
    for conflict in find_conflicts(filter(is_long_term, entries)):
        first, last = conflict.entries[0], conflict.entries[-1]
        is_dated = saved_at(first)[:10] != saved_at(last)[:10] and first.scope is last.scope
        if not (is_dated and overrulings.of(first)):
            in_conflict.update(entry.id for entry in conflict.entries)
            yield conflict
    for old in entries:
        if (new := overrulings.of(old)) and not {old.id, new.id} <= in_conflict:
            reason = f"An entry of {saved_at(new)[:10]} seems to replace an earlier one."
            if (old.scope, new.scope) == (Scope.GLOBAL, Scope.LOCAL):
                reason += " The earlier is global, and may still hold in other projects."
            finding = about_entries(Kind.OVERRULED, reason, old, new)
            yield replace(
                finding, entries=(old, new), tokens=tokens_of([old]), key=pair_key(old, new)
            )


# Long-term entries that name a file which is gone.

_NAMED = 3


def find_stale(entries: Iterable[Entry], memory: Memory) -> Iterator[Finding]:
    if not (checkout := Checkout.of(memory, afresh=True)):
        return
    for entry in filter(is_long_term, entries):
        fates = [
            f"{excerpt(name, 80)}, which "
            + (f"was renamed to {excerpt(new, 120)}" if new else "is no longer in the project")
            for name, new in gone_files(entry, checkout).items()
        ]
        if fates:
            more = f"; and {len(fates) - _NAMED} more" if fates[_NAMED:] else ""
            reason = f"It names {'; '.join(fates[:_NAMED])}{more}."
            yield about_entries(Kind.STALE, mask(reason), entry)


# What crowds the budget or the scratchpad.

_LARGE_SHARE = 0.1
_NEVER_LARGE = 100
_PILE = 10


def find_bloat(budget: Budget, tasks: Sequence[Item]) -> Iterator[Finding]:
    large = max(_NEVER_LARGE, budget.tokens * _LARGE_SHARE)
    for entry in (*budget.injected, *budget.left_out) if budget.tokens else ():
        if (tokens := estimate_tokens(entry.text)) >= large:
            reason = (
                f"It needs {compact(tokens)} tokens, {tokens / budget.tokens:.0%} of the budget. "
                "Shorten it, or move it to a note with `glmem move --note`."
            )
            yield about_entries(Kind.BLOAT, reason, entry)
    if left_out := tuple(budget.crowded_out):
        reason = (
            f"The budget of {compact(budget.tokens)} tokens has no room for "
            f"{counted(len(left_out), 'entry', 'entries')} that you pinned or wrote. "
            "Shorten, unpin or archive some, or raise the budget."
        )
        key = key_of(Kind.BLOAT, ["left out", budget.tokens, _size_class(len(left_out))])
        scope = Scope.LOCAL if any(e.scope is Scope.LOCAL for e in left_out) else Scope.GLOBAL
        # No key deletes these: they were left out for lack of room, not for being wrong.
        yield Finding(Kind.BLOAT, reason, left_out, 0, key, scope, (Choice.DISMISS,))
    done = tuple(task for task in tasks if task.done)
    if len(done) >= _PILE:
        yield Finding(
            Kind.BLOAT,
            f"{counted(len(done), 'finished task')} have piled up in {SCRATCHPAD}.",
            (),
            tokens_of(done),
            key_of(Kind.BLOAT, ["finished", _size_class(len(done))]),
            Scope.LOCAL,
            (Choice.CLEAR_DONE, Choice.DISMISS),
            SCRATCHPAD,
            done,
        )


def _size_class(count: int) -> int:
    """A dismissed pile stays dismissed as it grows, until it reaches the next power of two."""
    return count.bit_length()


# Every finder run over a memory, with the findings worst first.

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
    hidden = set() if dismissed else _dismissed_keys(memory)
    overrulings = Overrulings(entries, lambda: hidden, lambda: memory.authority)
    findings = [
        *(finding for document in read for finding in find_hazards(document)),
        *(finding for document in read for finding in find_damage(document)),
        *find_contradictions(entries, overrulings),
        *find_duplicates(entries),
        *find_overlaps(entries, memory),
        *find_stale(entries, memory),
        *find_bloat(budget, tasks),
    ]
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
