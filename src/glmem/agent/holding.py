"""Writes that wait in the inbox for the person, instead of reaching a file."""

from __future__ import annotations

from collections.abc import Sequence

from glmem.agent.replies import Reply
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.stamps import MAX_WRITE_BYTES, checked
from glmem.store.memory import Memory
from glmem.store.model import Entry, EntryType, EventKind, Scope
from glmem.store.write.draft import Draft

_MOST_HELD = 200
_APPROVED = {"off": (), "global": (Scope.GLOBAL,), "all": tuple(Scope)}


def held(
    memory: Memory,
    scope: Scope,
    file: str,
    text: str | None,
    *,
    replaces: Sequence[Entry] = (),
    type: EntryType | None = None,
    cues: tuple[str, ...] = (),
) -> Reply | None:
    """Make the write a proposal if it has to be one, and give the reply. Without text, it deletes."""
    places = {(scope, file), *((entry.scope, entry.file) for entry in replaces)}
    planted = planted_reason(text or "", *cues)
    if not (planted or any(needs_approval(memory, *place) for place in places)):
        return None
    from glmem.store.proposals import Action, Proposal, Proposals, references

    Draft(memory.actor).spare_pinned(replaces)
    action = Action.DELETE if text is None else Action.REPLACE if replaces else Action.ADD
    reason = planted or f"An agent wrote it, and approve is {memory.config.approve}."
    proposal = Proposal(
        *(action, memory.actor, reason, scope, file, "" if text is None else checked(text)),
        *(type, cues, references(replaces)),
    )
    inbox = Proposals(memory)
    if any(other.substance == proposal.substance for other in inbox.rejected()):
        raise RefusedError(
            "Not saved: the user has rejected this very change. Do not try it again."
        )
    others = [w.proposal for w in inbox.waiting() if not w.proposal.is_from_model]
    if same := next((other for other in others if other.substance == proposal.substance), None):
        proposal = same
    elif len(others) >= _MOST_HELD:
        raise RefusedError(f"Not saved: {_MOST_HELD} writes wait for the user in `glmem inbox`.")
    else:
        inbox.add([proposal])
        memory.activity.record(EventKind.REFUSAL, f"Held for you: {action} in {scope} {file}")
    why = planted or "The user approves each change to this memory."
    return Reply(
        f"Nothing has changed yet. {why} It waits as proposal {proposal.id} until they accept it "
        "in `glmem inbox`. Tell them so, and do not write it again or elsewhere.",
        data={"id": None, "saved": False, "file": file, "proposal": proposal.id},
    )


def needs_approval(memory: Memory, scope: Scope, file: str) -> bool:
    return scope in _APPROVED[memory.config.approve] and file in names.LONG_TERM


def planted_reason(*texts: str) -> str:
    from glmem.safety.planted import planted_in

    # The store refuses a longer text anyway.
    planted = planted_in("\n".join(texts)[:MAX_WRITE_BYTES])
    return planted and f"It looks like a planted instruction: it {planted}."
