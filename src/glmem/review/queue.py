"""Every finder run over a memory, with the findings worst first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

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
from glmem.review.stale import find_stale
from glmem.store.errors import JournalError
from glmem.store.format import checklist
from glmem.store.format.checklist import Item
from glmem.store.format.document import Document
from glmem.store.format.names import LONG_TERM, SCRATCHPAD, holds_entries
from glmem.store.memory import Memory
from glmem.store.model import Scope
from glmem.text.display import compact, counted
from glmem.text.tokens import estimate_tokens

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
    if left_out := tuple(entry for entry in budget.left_out if entry.file in LONG_TERM):
        reason = (
            f"The budget of {compact(budget.tokens)} tokens has no room for "
            f"{counted(len(left_out), 'long-term entry', 'long-term entries')}. "
            "Run `glmem archive --to-budget`, or raise the budget."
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
