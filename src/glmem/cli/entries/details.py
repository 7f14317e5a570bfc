"""All that `glmem show` says about an entry besides its text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from glmem.context.snapshot import Reason, build_context
from glmem.query.facts import Facts
from glmem.safety.secrets import mask
from glmem.store.errors import JournalError
from glmem.store.memory import Memory
from glmem.store.model import Actor, Entry
from glmem.text.display import counted, excerpt
from glmem.text.tokens import estimate_tokens
from glmem.transcripts.conversations import prompt_for


@dataclass(frozen=True)
class Details:
    entry: Entry
    parts: Sequence[Entry]
    omitted: Reason | None
    writer: Actor | None
    edited: bool
    recalls: int
    prompt: str | None
    """What the person had asked when the agent saved it."""

    def to_json(self) -> dict[str, Any]:
        return self.entry.to_json() | {
            "tokens": estimate_tokens(self.entry.text),
            "injected": self.omitted is None,
            "reason": self.omitted,
            "recalls": self.recalls,
            "edited_by_person": self.edited,
            "prompt": self.prompt,
            "parts": [part.to_json() for part in self.parts],
        }

    def rows(self) -> Iterator[tuple[str, str]]:
        entry = self.entry
        if entry.cues:
            yield "Cues", ", ".join(entry.cues)
        agent = f"the agent {entry.session}" if entry.session else "you or an agent"
        writer = self.writer or ("you" if entry.by_person else agent)
        reworded = ", then edited by you" if self.edited and not entry.by_person else ""
        yield "Written", f"by {writer}{reworded}"
        if self.prompt:
            yield "Prompt", excerpt(mask(self.prompt), 200)
        yield "Size", counted(estimate_tokens(entry.text), "token")
        yield "Injected", f"no: {self.omitted.label}" if self.omitted else "yes"
        yield "Recalled", counted(self.recalls, "time") if self.recalls else "never"
        for number, part in enumerate(self.parts):
            yield "" if number else "Parts", f"{part.id}  {excerpt(mask(part.text))}"


def details_of(memory: Memory, entry: Entry) -> Details:
    document, facts = memory.read(entry.scope, entry.file), Facts.of(memory)
    try:
        writer = memory.history.origins([entry]).get(entry.id)
    except JournalError:  # `Facts.of` has warned of it.
        writer = None
    session = writer.session if writer else None
    prompt = None if entry.by_person else prompt_for(entry, session, memory.project)
    # A part of a short entry is injected with the whole.
    whole = [e for e in document.entries if e.line <= entry.line][-1:] or [entry]
    return Details(
        entry,
        document.parts(entry),
        build_context(memory, [document]).reason(whole[0]),
        writer,
        entry.id in facts.edited,
        facts.recalls.get(entry.id, 0),
        prompt.text if prompt else None,
    )
