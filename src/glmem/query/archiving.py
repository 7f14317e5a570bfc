"""What is best archived first, and how much of it gets memory under its budget."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple

from glmem.context.render import cost
from glmem.context.snapshot import Context, Reason
from glmem.query.language import Facts
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.model import Entry, EntryType, Scope
from glmem.text.display import age, counted
from glmem.text.folding import fold

# Each of these says that the statement itself will pass. "Temporary files go to tmp/" does not.
_TEMPORARY = re.compile(
    r"\b(?:for now|for the (?:moment|time being)|right now|at the moment|temporarily|wip"
    r"|temp(?:orary)? (?:fix|hack|workaround|note)|is temporary|(?:still|work) in progress"
    r"|currently (?:working|debugging|investigating|trying|blocked|waiting|looking|broken)"
    r"|(?:until|by|for|earlier|later) today|tonight|tomorrow"
    r"|(?:this|next) (?:morning|afternoon|week|sprint)|next steps?:|remind me)(?![\w(])"
    r"|^(?:[-*] )?(?:todo|temp|temporary|status|in progress):|^(?:[-*] )?today\b(?![('’])"
    r"|임시로|임시 ?(?:조치|방편|수정)|일단|당분간|오늘|내일|이번 ?(?:주|스프린트)"
    r"|(?:작업|진행|조사) ?중(?:[이입.]|$)"
    r"|一時的に|暫定|とりあえず|ひとまず|当面|今日|本日|明日|今週|(?:作業|調査|対応)中(?:[でだ。]|$)"
)
_RULE = re.compile(
    r"\b(?:never|always|must|do not|don't)\b|절대|반드시|항상|금지|지 ?(?:말|마[라세])|면 안 ?[된됨돼]"
    r"|必ず|絶対|常に|禁止|ないこと"
)
_LASTING_TYPES = (EntryType.PREFERENCE, EntryType.DECISION, EntryType.ARCHITECTURE)
_TEMPORARY_FOR_DAYS = 7
"""An entry that calls itself temporary is taken to be over after this long."""
_MAX_TEMPORARY_CHARACTERS = 400
"""In a longer text, one phrase such as `for now` says little about the whole."""
_OLD_DAYS = 60
"""From this age on, an entry's age is given as a reason."""
_MAX_COUNTED_DAYS = 730
"""A greater age adds no more to the score."""
_LARGE_TOKENS = 100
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
    now = datetime.now(UTC)
    scored = [
        _judge(entry, facts, now)
        for document in context.documents
        if (document.scope, document.name) == (Scope.LOCAL, names.MEMORY)
        for entry in _standing_alone(document)
        if not entry.pinned and context.reason(entry) is not Reason.COMMENT
    ]
    scored.sort(key=lambda pair: -pair[0])
    excess = max(1, context.needed - context.budget) if context.long_term_left_out else 0
    return ArchivePlan(
        [candidate for _, candidate in scored], excess + _ARCHIVE_NAME_TOKENS if excess else 0
    )


def _standing_alone(document: Document) -> list[Entry]:
    """The entries that can be archived alone: no lead-ins or numbered steps, which others need."""
    parts = [entry for entry in document.entries if entry.part]
    bound = {
        entry.id
        for entry, span in zip(parts, document.locate(parts) if parts else (), strict=True)
        if span.block and (span.block.title or span.block.procedure)
    }
    return [entry for entry in document.entries if entry.id not in bound]


def _judge(entry: Entry, facts: Facts, now: datetime) -> tuple[float, ArchiveCandidate]:
    """Score an entry for archiving: the higher, the less is lost.

    Doubling its age or its size adds about one point.
    """
    tokens, text, when = cost(entry), fold(entry.text), entry.when
    days = max(0, (now - when).days) if when else 0
    score = math.log2(1 + min(days, _MAX_COUNTED_DAYS) / 30) + math.log2(1 + tokens / 50)
    reasons = []
    is_rule = bool(_RULE.search(text) or _RULE.search(fold(entry.trail)))
    may_be_over = (
        days >= _TEMPORARY_FOR_DAYS and len(text) <= _MAX_TEMPORARY_CHARACTERS and not is_rule
    )
    if may_be_over and (temporary := _TEMPORARY.search(text)):
        score += 5
        reasons.append(f"temporary (“{temporary[0].strip('-*:.。 ')}”)")
    if days >= _OLD_DAYS:
        reasons.append(f"{age(when)} old")
    if tokens >= _LARGE_TOKENS:
        reasons.append("large")
    recalls = facts.recalls.get(entry.id, 0)
    score -= 2 * math.log2(1 + recalls)
    reasons.append(f"recalled {counted(recalls, 'time')}" if recalls else "never recalled")
    # A rule has to be known before any prompt happens to match it.
    if is_rule or entry.type in _LASTING_TYPES:
        score -= 4 if is_rule or entry.type is EntryType.PREFERENCE else 1
        reasons.append("but a rule" if is_rule else f"but typed {entry.type}")
    if facts.is_mine(entry):
        score -= 2
        reasons.append("yours")
    return score, ArchiveCandidate(entry, tokens, ", ".join(reasons))
