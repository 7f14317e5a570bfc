"""What the UI asks of the slower layers. It is imported, and called, off the UI's thread."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from glmem.context.prompt_text import cost
from glmem.context.snapshot import Context, build_context
from glmem.store.format.names import MEMORY
from glmem.store.memory import Memory
from glmem.store.model import Entry, Scope
from glmem.text.display import counted
from glmem.tui.contents import Contents

if TYPE_CHECKING:
    from glmem.review.finding import Finding


@dataclass(frozen=True)
class Injection:
    context: Context
    tokens: Mapping[Scope, int]
    """What each MEMORY.md costs in the prompt."""

    def status(self, entry: Entry) -> str:
        reason = self.context.reason(entry)
        return "injected" if reason is None else f"not injected: {reason.label}"


def injection_of(memory: Memory, contents: Contents) -> Injection:
    # This process's GLMEM_INJECT_* say nothing about the agents' processes.
    context = build_context(memory, contents.documents, env={})
    tokens: Counter[Scope] = Counter()
    for entry in context.entries:
        tokens[entry.scope] += cost(entry) * (entry.file == MEMORY)
    return Injection(context, tokens)


def findings_of(memory: Memory, contents: Contents, injection: Injection) -> Sequence[Finding]:
    from glmem.review.queue import review

    return review(memory, injection.context.review_budget(), contents.documents)


def provenance(memory: Memory, entry: Entry) -> list[str]:
    """Who wrote an entry and how, how often it was recalled, and the prompt that led to it."""
    from glmem.agent.pi.transcripts import prompt_for

    actor = memory.history.origins([entry]).get(entry.id)
    facts = []
    if actor and actor.is_agent:
        facts.append(
            f"Saved through {actor.interface}"
            + f" in session {actor.session}" * bool(actor.session)
        )
    elif actor:
        facts.append(f"Written by you, through {actor.interface}")
    times = memory.activity.times_recalled(entry)
    facts.append(f"recalled {counted(times, 'time')}" if times else "never recalled")
    story = " · ".join(facts)
    prompt = (
        None
        if entry.by_person
        else prompt_for(entry, actor.session if actor else None, memory.project)
    )
    return [story[0].upper() + story[1:], *([f"Prompt: {prompt.text}"] if prompt else [])]
