"""A proposal in words, the same on the command line and in the UI. Credentials are masked."""

from __future__ import annotations

from glmem.safety.secrets import mask
from glmem.store.model import Entry
from glmem.store.moving import ARCHIVE
from glmem.store.proposals import Action, Waiting


def headline(waiting: Waiting) -> str:
    proposal = waiting.proposal
    place = f"{proposal.scope} {mask(proposal.file)}"
    if proposal.action is Action.ARCHIVE:
        place += f" → {ARCHIVE}"
    words = (proposal.action, place, proposal.type, f"from {proposal.source}")
    return " · ".join(filter(None, words))


def lines_of(waiting: Waiting) -> list[str]:
    """The change as a diff, whole. Each line begins with `-`, `+`, a space, or `§` for a place."""
    proposal, lines, place = waiting.proposal, [], ""
    for entry in waiting.entries:
        if entry.trail != place and (place := entry.trail):
            lines.append(f"§ {mask(place)}")
        lines += _signed(" " if proposal.action is Action.CUES else "-", entry.text)
    lines += _signed("+", proposal.text)
    return [*lines, f"+ cues: {mask(', '.join(proposal.cues))}"] if proposal.cues else lines


def evidence(waiting: Waiting) -> list[str]:
    proposal = waiting.proposal
    said = [f"Said by {proposal.said_in}: “{proposal.quote}”"] if proposal.quote else []
    return [mask(line) for line in (*said, *map(_stays, waiting.basis))]


def _stays(entry: Entry) -> str:
    facts = ", ".join(filter(None, (entry.id, (entry.time or "")[:10], entry.trail)))
    return f"This stays ({facts}): “{entry.text}”"


def _signed(sign: str, text: str) -> list[str]:
    return [f"{sign} {line}" for line in mask(text).split("\n")] if text else []
