"""What the UI asks of the slower layers. It is imported, and called, off the UI's thread."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from glmem.context.render import cost
from glmem.context.snapshot import Context, build_context
from glmem.store.activity import Event
from glmem.store.format.document import Document
from glmem.store.format.names import LONG_TERM, FileKind, kind_of
from glmem.store.journal.rows import Change
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry, Scope, Who
from glmem.text.display import counted
from glmem.tui.contents import Contents

if TYPE_CHECKING:
    from glmem.review.finding import Finding

_RECENT_CHANGES = 1000


@dataclass(frozen=True)
class Injection:
    context: Context
    needs: Mapping[tuple[Scope, str], int]
    """The tokens that each long-term file would take if all of it were injected."""
    needed: int
    """The budget that would leave no long-term entry out."""
    merges: Sequence[Document]
    """The files in which git has left a conflict."""
    crowded_out: int
    """How many pins and entries of the person's own do not fit."""

    @property
    def is_over(self) -> bool:
        return self.context.long_term_left_out > 0

    def status(self, entry: Entry) -> str:
        reason = self.context.reason(entry)
        return "told at the start" if reason is None else f"not told: {reason.label}"


def injection_of(memory: Memory, contents: Contents) -> Injection:
    # This process's GLMEM_INJECT_* say nothing about the agents' processes.
    context = build_context(memory, contents.documents, env={})
    lasting = {
        (scope, name): file.entries
        for scope in Scope
        for name in LONG_TERM
        if (file := contents.file(scope, name))
    }
    needs = {place: sum(map(cost, entries)) for place, entries in lasting.items()}
    documents = [*contents.documents, *filter(None, [contents.scratchpad])]
    merges = [document for document in documents if document.has_conflict]
    return Injection(context, needs, context.needed, merges, len(context.crowded_out))


def findings_of(memory: Memory, contents: Contents, injection: Injection) -> Sequence[Finding]:
    from glmem.review.queue import review

    return review(memory, injection.context.review_budget(), contents.documents)


def prompts_of(
    memory: Memory, happenings: Sequence[Change | Event]
) -> dict[Actor, list[tuple[float, str]]]:
    """What the person typed in each of these conversations, and when.

    Where there is no transcript, the words by which a prompt recalled something stand for it.
    """
    from glmem.transcripts.conversations import Conversations, transcripts_named

    conversations = Conversations(memory.dirs, memory.project)
    prompts: dict[Actor, list[tuple[float, str]]] = {}
    for actor in {happening.actor for happening in happenings if happening.actor.is_agent}:
        prompts[actor] = typed = [
            (message.when.timestamp(), message.text)
            for transcript in transcripts_named(actor.session or "?", memory.project)
            if transcript.id == actor.session and not conversations.is_hidden(transcript)
            for message in conversations.own(transcript)
            if message.by_user and message.text and message.when
        ]
        if not typed:
            events = (h for h in happenings if isinstance(h, Event) and h.actor == actor)
            recalls = (event for event in events if event.detail.get("cause") == "prompt")
            typed += [(event.time, event.detail.get("trigger") or "…") for event in recalls]
        typed.sort()
    return prompts


def provenance(memory: Memory, entry: Entry) -> list[str]:
    """Who wrote an entry and how, how often it was recalled, and the prompt that led to it."""
    from glmem.transcripts.conversations import prompt_for

    actor = memory.history.origins([entry]).get(entry.id)
    if kind_of(entry.file) is FileKind.SLOT:  # It has no stamp to go by.
        changes = memory.history.changes(_RECENT_CHANGES)
        actor = next((change.actor for change in changes if entry.id in change.entries), None)
    facts = []
    if actor and actor.is_agent:
        facts.append(f"Saved by {actor}")
    elif actor and actor.who is Who.PERSON:
        facts.append(f"Written by you, through {actor.interface}")
    elif entry.session and not entry.by_person:
        facts.append(f"Stamped [{entry.session}]")
    times = memory.activity.times_recalled(entry)
    facts.append(f"recalled {counted(times, 'time')}" if times else "never recalled")
    story = " · ".join(facts)
    session = actor.session if actor else None
    prompt = prompt_for(entry, session, memory.project, memory.dirs)
    return [story[0].upper() + story[1:], *([f"Prompt: {prompt.text}"] if prompt else [])]
