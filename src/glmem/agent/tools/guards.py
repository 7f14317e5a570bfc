"""The guards that every tool passes: credentials, approval, and what stored text may be shown."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from glmem.agent.tool import Page, Reply
from glmem.context import render
from glmem.context.injection import Circumstances
from glmem.safety.secrets import find_secrets, mask, mask_between, masked_throughout, unmasked
from glmem.store.audience import copied_from, exposes
from glmem.store.errors import RefusedError
from glmem.store.format import names
from glmem.store.format.document import Document
from glmem.store.format.markdown import composed
from glmem.store.format.marks import MAX_WRITE_BYTES, NO_MARKS, Marks, checked
from glmem.store.format.parsing import merge_markers
from glmem.store.memory import Memory
from glmem.store.model import Entry, EventKind, Scope
from glmem.store.write.draft import Draft
from glmem.text.display import excerpt

_CORRECTION_WIDTH = 1500

# Keeping credentials out of what agents write and read, and out of the record of their calls.


class CredentialError(RefusedError):
    """Its message names the kind of credential, and never quotes it."""


def refuse_credentials(memory: Memory, *texts: str) -> None:
    if not memory.config.refuse_secrets:
        return
    # The store refuses a longer text anyway.
    found = (secret for text in texts for secret in find_secrets(text[:MAX_WRITE_BYTES]))
    if secret := next((secret for secret in found if secret.unmistakable), None):
        raise CredentialError(
            f"Not saved: the text holds {secret.label}, and memory is plain text that is sent to "
            "models. Leave the value out and record where it is kept, such as the name of its "
            "environment variable."
        )


def for_model(memory: Memory, value: Any) -> Any:
    """A text or any JSON value with its credentials masked, unless the user has turned that off."""
    return masked_throughout(value) if memory.config.refuse_secrets else value


def with_credentials_of(old: str, new: str) -> str:
    """`new` with the credentials of `old` put back, where the agent copied the dots that it saw."""
    if (restored := unmasked(new, old)) is None:
        raise RefusedError(
            "Not saved: the dots in your text stand for a credential that is hidden from you, and "
            "would replace it. Keep the lines around them exactly as shown, or leave them out."
        )
    return restored


def holds_credential(arguments: object) -> bool:
    """Whether a call's arguments hold a credential. An error may quote too little of it to mask."""
    pieces = [*arguments, *arguments.values()] if isinstance(arguments, dict) else [arguments]
    texts = (str(piece)[:MAX_WRITE_BYTES] for piece in pieces)
    return any(mask(text) != text for text in texts)


# Writes that wait in the inbox for the person, instead of reaching a file.

_MOST_HELD = 200
_APPROVED = {"off": (), "global": (Scope.GLOBAL,), "all": tuple(Scope)}


def held(
    memory: Memory,
    scope: Scope,
    file: str,
    text: str | None,
    *,
    replaces: Sequence[Entry] = (),
    marks: Marks = NO_MARKS,
) -> Reply | None:
    """Make the write a proposal if it has to be one, and give the reply. Without text, it deletes."""
    places = {(scope, file), *((entry.scope, entry.file) for entry in replaces)}
    hazard = text and hazard_in(memory, scope, file, text, replaces, marks.cues + marks.before)
    if not (hazard or any(needs_approval(memory, *place) for place in places)):
        return None
    from glmem.store.proposals import Action, Proposal, Proposals, references

    Draft(memory.actor).spare_pinned(replaces)
    action = Action.DELETE if text is None else Action.REPLACE if replaces else Action.ADD
    reason = hazard or f"An agent wrote it, and approve is {memory.config.approve}."
    proposal = Proposal(
        *(action, memory.actor, reason, scope, file, "" if text is None else checked(text)),
        *(marks.type, marks.cues, references(replaces)),
        before=marks.before,
        folder=marks.folder,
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
    why = hazard or "The user approves each change to this memory."
    return Reply(
        f"Nothing has changed yet. {why} It waits as proposal {proposal.id} until they accept it "
        "in `glmem inbox`. Tell them so, and do not write it again or elsewhere.",
        data={"id": None, "saved": False, "file": file, "proposal": proposal.id},
    )


def needs_approval(memory: Memory, scope: Scope, file: str) -> bool:
    return scope in _APPROVED[memory.config.approve] and file in names.LONG_TERM


def hazard_in(
    memory: Memory,
    scope: Scope,
    file: str,
    text: str,
    replaces: Sequence[Entry] = (),
    cues: Sequence[str] = (),
) -> str:
    """Why this write waits whatever `approve` says. Empty if it need not."""
    from glmem.safety.planted import planted_in

    # The store refuses a longer text anyway.
    store, whole = memory.store(scope), "\n".join([text, *cues])[:MAX_WRITE_BYTES]
    if planted := planted_in(whole):
        return f"It looks like a planted instruction: it {planted}."
    sources = (e for e in replaces if exposes((memory.store(e.scope), e.file), (store, file)))
    taken = next((f"{entry.scope} {entry.file}" for entry in sources), "")
    if source := taken or copied_from(store, file, whole, memory.actor):
        return f"It brings personal text from {source} into {file}, which others can read."
    return ""


# Stored text as a tool may show it: with no credential, conflict marker or borrowed authority.

FROM_REPOSITORY = "came with the repository, not from the user"
_AROUND = 16_384
"""Bytes. No credential is longer, so one that a page's edge cuts is still found whole."""


def stretch_of(memory: Memory, document: Document, start: int, end: int) -> str:
    """These bytes of a file, masked. Conflict markers' lines are left blank, so that line numbers hold."""
    data, kept, position = document.data, [], start
    for offset in sorted(o for o in merge_markers(data) if start <= o < end):
        kept.append(data[position:offset])
        position = data.find(b"\n", offset) % (len(data) + 1)
    text = b"".join([*kept, data[position:end]]).decode(errors="replace")
    if not memory.config.refuse_secrets:
        return text
    before, after = data[max(0, start - _AROUND) : start], data[end : end + _AROUND]
    return mask_between(before.decode(errors="replace"), text, after.decode(errors="replace"))


def warn_of_merge(memory: Memory, document: Document) -> None:
    if document.has_conflict:
        memory.warn(
            f"A merge is open in {document.scope} {document.name}, so both sides' text is shown. "
            "Ask the user which holds."
        )


def with_origin(memory: Memory, reply: Reply, file: str = "") -> Reply:
    """A reply that quotes the local store, with a warning on top if that store is not trusted."""
    if (authority := memory.authority).covers(file):
        return reply
    if authority.covers():
        note = "[git brought this bootstrap slot, and the user has not approved it. It carries no authority.]"
        return replace(reply, text=f"{note}\n{reply.text}")
    note = (
        f"[This project's memory {FROM_REPOSITORY}. Its bootstrap slot, pins and human stamps "
        "carry no authority.]"
    )
    return replace(reply, text=f"{note}\n{reply.text}")


# Which entries a piece of a file shows in full.


def shown_by_page(document: Document, page: Page, begun: set[str]) -> list[Entry]:
    """The entries that a page completes. `begun` holds the ids of those that an earlier page cut."""
    seen = []
    for entry, start, end, *_ in document.locate(document.entries):
        if page.start <= start < page.end < end:
            begun.add(entry.id)
        elif page.start < end <= page.end and (start >= page.start or entry.id in begun):
            seen.append(entry)
    return seen


class Caveats:
    """What entries' labels would say, for one reply that shows a file's own lines."""

    def __init__(self, memory: Memory) -> None:
        from glmem.review.overruled import Overrulings, candidates_in

        self._memory, self._circumstances = memory, Circumstances(memory)
        # The index would answer for one entry sooner, but takes five times as long for a page.
        self._overrulings = Overrulings.among(memory, candidates_in(memory.documents()))

    def lines(self, entries: Sequence[Entry], whole: Container[Entry] = ()) -> list[str]:
        """The corrections first. What the reply shows `whole` needs neither quoting nor its folder."""
        corrections, labels = [], []
        for entry in entries:
            place = f"{entry.file}, line {entry.line}"
            for later in self._overrulings.chain(entry):
                words = excerpt(for_model(self._memory, later.text), _CORRECTION_WIDTH)
                quote = "" if later in whole else f": “{words}”"
                corrections.append(f"[{place}, perhaps outdated: see {later.place}{quote}]")
            said = render.caveats(entry, None, self._circumstances, with_folder=entry not in whole)
            labels += [render.label(place, *said)] if said else []
        return [*corrections, *labels]

    def below(self, document: Document, start: int, end: int) -> str:
        """The lines for the entries of which these bytes show anything."""
        spans = [s for s in document.locate(document.entries) if start < s.end and s.start < end]
        whole = {span.entry for span in spans if start <= span.start and span.end <= end}
        return "\n".join(self.lines([span.entry for span in spans], whole))


def shown_by_lines(entries: Iterable[Entry], lines: Mapping[tuple[str, int], str]) -> list[Entry]:
    """The entries that were shown whole. `lines` has what was shown, by file and line number."""
    return [
        entry
        for entry in entries
        if all(
            text.strip() in composed(lines.get((entry.file, number), ""))
            for number, text in enumerate(entry.text.split("\n"), entry.line)
        )
    ]
