"""What crowds the budget or the scratchpad."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from glmem.review.finding import Budget, Choice, Finding, Kind, about_entries, key_of, tokens_of
from glmem.store.format.checklist import Item
from glmem.store.format.names import LONG_TERM, SCRATCHPAD
from glmem.store.model import Scope
from glmem.text.display import compact, counted
from glmem.text.tokens import estimate_tokens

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
